"""The model bundles that updates have brought, and which bundle is to be used."""

import hashlib
from pathlib import Path
from typing import Annotated

import msgspec

from zonecast.config.model import Settings
from zonecast.errors import InputError
from zonecast.files import write_durably
from zonecast.gateway.state.folder import MODELS_FOLDER
from zonecast.inference.forecast.methods import check_bundle
from zonecast.models.bundle import Bundle, load_bundle

KEPT_UPDATES = 3
KEPT_REFUSALS = 50


class Update(msgspec.Struct, frozen=True):
    """A model update that has been installed."""

    key: str
    title: str
    version: str
    file: Annotated[str, msgspec.Meta(pattern=r"\A[0-9a-f]+\.zip\Z")]


class _Index(msgspec.Struct):
    updates: list[Update] = []
    """The last is in use."""
    declined: dict[str, str] = {}
    """Why a package is not to be fetched again, by its key."""


class ModelStore:
    """Owns the updates on disk. It reads its index each time, since `rollback` writes it too."""

    def __init__(self, settings: Settings) -> None:
        self._site_model = settings.site.model
        self._folder = settings.site.state_dir / MODELS_FOLDER
        self._index = self._folder / "index.json"
        self._staged = self._folder / "package.zip"
        self._active = self.installed()

    def active(self) -> tuple[Bundle, str]:
        """The last update, else the site's model, else the base bundle.

        With it comes why the base bundle stands in for one of the others, or "".
        """
        self._active = self.installed()
        path = self._folder / self._active.file if self._active else self._site_model
        if path is None:
            return load_bundle(), ""
        try:
            return _load_checked(path), ""
        except InputError as error:
            return load_bundle(), str(error)

    def changed(self) -> bool:
        """Whether another process has changed what `active` would give."""
        return self.installed() != self._active

    def installed(self) -> Update | None:
        return next(reversed(self._read().updates), None)

    def declined(self, key: str) -> str:
        return self._read().declined.get(key, "")

    def stage(self, content: bytes) -> Bundle:
        """Keep a package's zip file for `install` or `decline`, and return its bundle."""
        write_durably(self._staged, content)
        try:
            return _load_checked(self._staged)
        except InputError as error:
            cause = str(error).replace(str(self._staged), "package")  # it goes to ThingsBoard
            raise InputError(cause) from None

    def install(self, key: str, title: str, version: str) -> None:
        update = Update(key, title, version, hashlib.sha256(key.encode()).hexdigest()[:16] + ".zip")
        self._staged.replace(self._folder / update.file)
        index = self._read()
        index.updates = [*(old for old in index.updates if old != update), update][-KEPT_UPDATES:]
        self._write(index)
        self._active = update

    def decline(self, key: str, cause: str) -> None:
        index = self._read()
        index.declined[key] = cause
        self._write(index)

    def roll_back(self) -> Update:
        """Give up the last update for good, and return it."""
        index = self._read()
        if not index.updates:
            raise InputError(f"{self._folder}: no model update is in use, so none can be undone")
        undone = index.updates.pop()
        index.declined[undone.key] = "it was rolled back on the gateway"
        self._write(index)
        return undone

    def _read(self) -> _Index:
        try:
            return msgspec.json.decode(self._index.read_bytes(), type=_Index)
        except (OSError, ValueError):
            return _Index()  # ThingsBoard offers its package again

    def _write(self, index: _Index) -> None:
        index.declined = dict(list(index.declined.items())[-KEPT_REFUSALS:])
        write_durably(self._index, msgspec.json.encode(index))
        kept = {update.file for update in index.updates}
        for file in self._folder.glob("*.zip"):
            if file.name not in kept:
                file.unlink(missing_ok=True)


def _load_checked(path: Path) -> Bundle:
    bundle = load_bundle(path)
    check_bundle(bundle)
    return bundle
