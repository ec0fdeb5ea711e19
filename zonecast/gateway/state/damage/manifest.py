"""A backup's list of its files, by which a whole one is told from a damaged or partial one."""

import hashlib
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import msgspec

from zonecast.errors import InputError
from zonecast.gateway.state.folder import STATE_FILE

MANIFEST = "backup.manifest"
SITE_FOLDER = "site"
UNFINISHED = ".zonecast-unfinished"
_InnerPath = Annotated[str, msgspec.Meta(pattern=r"\A(?!/|(.*/)?\.\.(/|\Z))")]


class BackupFile(msgspec.Struct):
    """One file of a backup, as it was written."""

    name: _InnerPath
    size: int
    sha256: str
    setting: str = ""
    """The setting that says where a file of the site goes."""
    part: _InnerPath = ""
    """Its place inside, where that setting names a folder."""


class BackupManifest(msgspec.Struct):
    """What a backup holds, and which secrets it leaves out."""

    version: str
    files: list[BackupFile]
    site_file_mode: int
    to_put_back: list[str]


def write_manifest(folder: Path, manifest: BackupManifest) -> None:
    """Its last line is the checksum of the rest."""
    body = msgspec.json.format(msgspec.json.encode(manifest))
    (folder / MANIFEST).write_bytes(b"%s\n%s\n" % (body, _digest_of(body)))


def verified_manifest(folder: Path) -> BackupManifest | None:
    """None for a backup of release 0.1.0, which holds only the state."""
    if not folder.is_dir():
        raise InputError(f"{folder}: there is no such folder")
    if not any((folder / name).exists() for name in (MANIFEST, SITE_FOLDER, UNFINISHED)):
        if not (folder / STATE_FILE).is_file():
            raise refusal(folder / STATE_FILE, "is missing")
        if journal := next(folder.glob("*.db-journal"), None):
            raise refusal(journal, "shows that the backup was never finished")
        return None
    manifest = read_manifest(folder)
    for file in manifest.files:
        if not (path := folder / file.name).is_file():
            raise refusal(path, "is missing")
        if listing_of(folder, path, file.setting, file.part) != file:
            raise refusal(path, "is damaged or cut short")
    return manifest


def read_manifest(folder: Path) -> BackupManifest:
    if not (path := folder / MANIFEST).is_file():
        raise refusal(path, "is missing")
    body, _, digest = path.read_bytes().removesuffix(b"\n").rpartition(b"\n")
    with suppress(msgspec.DecodeError):
        if digest == _digest_of(body):
            return msgspec.json.decode(body, type=BackupManifest)
    raise refusal(path, "is damaged or cut short")


def refusal(path: Path, cause: str) -> InputError:
    return InputError(f"{path} {cause}, so this is not a whole backup; use another")


def listing_of(folder: Path, path: Path, setting: str = "", part: str = "") -> BackupFile:
    with path.open("rb") as file:
        sha256 = hashlib.file_digest(file, "sha256").hexdigest()
    name = path.relative_to(folder).as_posix()
    return BackupFile(name, path.stat().st_size, sha256, setting, part)


def _digest_of(body: bytes) -> bytes:
    return hashlib.sha256(body).hexdigest().encode()
