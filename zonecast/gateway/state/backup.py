"""Makes a backup that is whole and verified or absent, and brings a site back from one.

A backup holds the state as a state folder does, so it can also be put in the place of one.
"""

import os
import re
import shutil
import sqlite3
import stat
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec

from zonecast import __version__
from zonecast.config.model import Settings
from zonecast.config.redaction import without_secrets
from zonecast.config.section import Section
from zonecast.config.settings import load_settings, overriding_variables
from zonecast.errors import InputError, ZonecastError
from zonecast.files import ReservedFile, remove, scratch_folder, sync
from zonecast.gateway.actions.file import ActionFile, merged_with_backup
from zonecast.gateway.state.damage.manifest import (
    MANIFEST,
    SITE_FOLDER,
    UNFINISHED,
    BackupFile,
    BackupManifest,
    listing_of,
    read_manifest,
    refusal,
    verified_manifest,
    write_manifest,
)
from zonecast.gateway.state.damage.records import DamagedRecord
from zonecast.gateway.state.damage.repair import ask_for_check, open_salvaged, salvage_outbox
from zonecast.gateway.state.database import (
    connect_to_read,
    copies_before_upgrades,
    copy_database,
    is_damage,
    open_checked,
)
from zonecast.gateway.state.folder import (
    ACTIONS_FILE,
    ATTRIBUTES_FILE,
    CONTROL_FILE,
    JSON_FILES,
    MODELS_FOLDER,
    OUTBOX_FILE,
    PAUSE_FILE,
    STATE_FILE,
    exclusively,
    finish_replacing,
    replace_state,
)
from zonecast.gateway.state.maintenance import require_state
from zonecast.gateway.state.migrations import OUTBOX_MIGRATIONS
from zonecast.gateway.state.store import Store

SITE_FILE = "site.toml"
_POINTS = "site.points"
_SECRET_FILES = ("password_file", "token_file", "key_file")


@dataclass(frozen=True, slots=True)
class BackupReport:
    """What a backup does not hold."""

    to_put_back: list[str]
    """Secrets and environment variables, by name."""
    damaged: set[DamagedRecord]


@dataclass(frozen=True, slots=True)
class RestoreReport:
    """What a restore did beside putting the state in place."""

    state_dir: Path
    earlier_state: Path | None
    written: list[Path]
    kept: list[Path]
    """Files that were there already, and differ from the backup's."""
    to_put_back: list[str]


class _ZoneAttributes(msgspec.Struct):
    attributes: dict[str, object] = {}
    carried: dict[str, object] = {}


def back_up(site_file: Path, folder: Path) -> BackupReport:
    """Copy a site, which may be running, into a new or empty folder."""
    settings = load_settings(site_file)
    require_state(settings)
    if folder.resolve().is_relative_to(settings.site.state_dir.resolve()):
        raise InputError(f"{folder}: lies inside the state folder; name one elsewhere")
    try:
        with _drafting(folder) as draft:
            damaged = _copy_state(settings, draft)
            files = [listing_of(draft, path) for path in _files_in(draft) if path.name != MANIFEST]
            site_files, to_put_back = _copy_site(site_file, settings, draft)
            mode = stat.S_IMODE(site_file.stat().st_mode)
            manifest = BackupManifest(__version__, files + site_files, mode, to_put_back)
            write_manifest(draft, manifest)
            _sync_all(draft)
            verified_manifest(draft)
    except (sqlite3.Error, OSError) as error:
        raise ZonecastError(f"{folder}: no backup was made: {error}") from None
    return BackupReport(to_put_back, damaged)


def restore(folder: Path, site_file: Path) -> RestoreReport:
    """Check a backup and put it back. Nothing that is there is destroyed."""
    manifest = verified_manifest(folder)
    settings = _settings_for(site_file, folder, manifest)
    state_dir = settings.site.state_dir
    if folder.resolve() == state_dir.resolve():
        raise InputError(f"{folder}: is this site's state folder; name the backup")
    with (
        exclusively(state_dir, "daemon", "stop it before you restore"),
        exclusively(state_dir, "command", "wait until it has finished"),
        scratch_folder(state_dir / UNFINISHED) as ready,
    ):
        finish_replacing(state_dir)
        _stage_state(folder, manifest, ready)
        kept = _keep_declarations(state_dir, ready)
        written = []
        for source, target, mode in _site_files(folder, manifest, site_file, settings):
            if not target.exists():
                _put_file(source, target, mode)
                written.append(target)
            elif target.read_bytes() != source.read_bytes():
                kept.append(target)
        for path in (ready, *ready.rglob("*"), *state_dir.glob("*.lock")):
            with suppress(PermissionError):  # a command run with sudo must not lock the daemon out
                shutil.chown(path, state_dir.stat().st_uid, state_dir.stat().st_gid)
        _sync_all(ready)
        earlier_state = replace_state(state_dir, ready)
    to_put_back = manifest.to_put_back if manifest and site_file not in kept else []
    return RestoreReport(state_dir, earlier_state, written, kept, to_put_back)


# Making one.


@contextmanager
def _drafting(folder: Path) -> Iterator[Path]:
    """Yield a hidden folder, whose content becomes `folder`'s if all goes well."""
    # A mount point cannot be renamed over, so an existing folder gets its draft inside.
    is_new = not folder.exists()
    draft = folder.with_name(f".{folder.name}{UNFINISHED}") if is_new else folder / UNFINISHED
    if not is_new:
        _require_empty(folder)
    for leftover in folder.absolute().parent.glob(f".*{UNFINISHED}"):
        with suppress(ZonecastError, OSError), scratch_folder(leftover):  # unless it is in use
            pass
    with scratch_folder(draft):
        (draft / MANIFEST).touch()  # so that a draft never passes for a backup that has none
        yield draft
        if is_new:
            draft.rename(folder)
        else:
            # Without the state's file a folder is no backup, so that one goes last.
            others = {path.name for path in draft.iterdir()} - {MANIFEST, STATE_FILE}
            for name in (MANIFEST, *others, STATE_FILE):
                sync(folder)
                (draft / name).rename(folder / name)
            with suppress(OSError):
                folder.chmod(0o700)
    sync(folder.absolute().parent if is_new else folder)


def _require_empty(folder: Path) -> None:
    """What a backup had moved in when it was killed is removed."""
    if (folder / UNFINISHED / STATE_FILE).exists() and (folder / MANIFEST).exists():
        for name in {Path(file.name).parts[0] for file in read_manifest(folder).files}:
            remove(folder / name)
        (folder / MANIFEST).unlink()
    if not folder.is_dir() or {path.name for path in folder.iterdir()} - {UNFINISHED, "lost+found"}:
        raise InputError(f"{folder}: already holds something; name a new folder")


def _copy_state(settings: Settings, draft: Path) -> set[DamagedRecord]:
    """Copy, read every record of the copy, and return those that are damaged."""
    state_dir = settings.site.state_dir
    secrets = {path.resolve() for path in _paths_named(settings, _SECRET_FILES).values()}
    for path in _plain_state_files(state_dir):
        if path.resolve() not in secrets:
            _copy_file(path, draft / path.relative_to(state_dir))
    for name in (STATE_FILE, OUTBOX_FILE, CONTROL_FILE):
        if (state_dir / name).exists():
            _copy_live_database(state_dir / name, draft / name)
    with open_salvaged(draft) as store:
        store.checkpoint()
        salvage_outbox(store)
        store.mark_checkpoint_gap()  # by the time it is restored, anyone may have come in
        damaged, has_news = store.records.damaged(), bool(store.records.found)
    has_news = has_news or any(draft.glob("*.damaged-*"))
    if has_news:
        ask_for_check(state_dir)
    for path in draft.glob("*.damaged-*"):
        path.unlink()
    for path in copies_before_upgrades(draft / STATE_FILE):
        if has_news:
            path.unlink()
        else:  # a backup from before an upgrade must still suit the older release
            path.replace(draft / STATE_FILE)
    return damaged


def _plain_state_files(state_dir: Path) -> list[Path]:
    patterns = (*JSON_FILES, PAUSE_FILE, f"{MODELS_FOLDER}/*")
    found = (path for pattern in patterns for path in state_dir.glob(pattern))
    return [path for path in found if path.is_file() and not path.name.startswith(".")]


def _copy_live_database(path: Path, target: Path) -> None:
    """One that SQLite cannot open is copied byte for byte, to be salvaged."""
    if path.stat().st_size:
        try:
            with closing(connect_to_read(path)) as database:
                copy_database(database, target)
                return
        except sqlite3.Error as error:
            if not is_damage(error):
                raise
    for suffix in ("", "-wal"):
        with suppress(FileNotFoundError):
            _copy_file(Path(f"{path}{suffix}"), Path(f"{target}{suffix}"))


def _copy_site(
    site_file: Path, settings: Settings, draft: Path
) -> tuple[list[BackupFile], list[str]]:
    """Return the files copied, and what was left out."""
    text, to_put_back = without_secrets(site_file.read_text(encoding="utf-8-sig"))
    (copy := draft / SITE_FOLDER / SITE_FILE).parent.mkdir()
    copy.write_text(text, encoding="utf-8")
    listed = [listing_of(draft, copy)]
    left_out = _paths_named(settings, _SECRET_FILES)
    # A calendar holds the titles of meetings.
    left_out |= {setting: at.path for setting, at in settings.calendars.items() if at.path}
    for setting, path in _public_paths(settings).items():
        is_certificate = setting.endswith("_file")
        if not path.exists() or (is_certificate and b"PRIVATE KEY" in path.read_bytes()):
            left_out[setting] = path
            continue
        if setting == _POINTS:
            home = copy.with_name(f"points{''.join(path.suffixes)}")
        else:
            home = copy.parent / re.sub(r"[^\w.-]", "_", setting) / path.name
        for file in _files_in(path) if path.is_dir() else [path]:
            part = file.relative_to(path)
            _copy_file(file, home / part)
            listed.append(listing_of(draft, home / part, setting, part.as_posix()))
    to_put_back += [f"{path} ({setting})" for setting, path in left_out.items()]
    return listed, to_put_back + overriding_variables(os.environ)


def _public_paths(settings: Settings) -> dict[str, Path]:
    return _paths_named(settings, ("points", "model", "ca_file", "cert_file"))


def _paths_named(settings: Settings, keys: tuple[str, ...]) -> dict[str, Path]:
    """The files that these keys name in any section, by setting."""
    sections: dict[str, Section | None] = dict(settings)
    sections |= {f"brokers.{name}": broker for name, broker in settings.brokers.items()}
    return {
        f"{name}.{key}": path
        for name, section in sections.items()
        for key in keys
        if (path := getattr(section, key, None))
    }


# Putting one back.


def _settings_for(site_file: Path, folder: Path, manifest: BackupManifest | None) -> Settings:
    """Those of the site file that is there, else those that the backup's will give in its place."""
    # Only paths are wanted, and a page that needs its password must not stand in the way.
    environment = {**os.environ, "ZONECAST_HTTP__PASSWORD": "unused"}
    if site_file.exists():
        return load_settings(site_file, environment)
    if not manifest:
        raise InputError(f"{site_file}: a backup of 0.1.0 has no site file; put yours there first")
    return load_settings(folder / SITE_FOLDER / SITE_FILE, environment, site_file.absolute().parent)


def _stage_state(folder: Path, manifest: BackupManifest | None, ready: Path) -> None:
    """Copy the state, and see that this release can open all of it."""
    if manifest:
        names = (Path(file.name) for file in manifest.files)
        paths = [folder / name for name in names if name.parts[0] != SITE_FOLDER]
    else:
        paths = [*_plain_state_files(folder), *folder.glob("*.db"), *folder.glob("*.db-wal")]
    checked = STATE_FILE
    try:
        for path in paths:
            _copy_file(path, ready / path.relative_to(folder))
        with Store(ready, open_checked) as store:
            store.records.check_all()
            store.checkpoint()
            if store.records.found and not manifest:
                raise refusal(folder / STATE_FILE, "has damaged records")
            store.mark_checkpoint_gap()
        if (ready / (checked := OUTBOX_FILE)).exists():
            open_checked(ready / OUTBOX_FILE, OUTBOX_MIGRATIONS).close()
    except (sqlite3.Error, OSError) as error:
        if is_damage(error):
            raise refusal(folder / checked, "is damaged or cut short") from None
        raise ZonecastError(f"{ready.parent}: nothing was restored: {error}") from None
    for path in copies_before_upgrades(ready / STATE_FILE):
        path.unlink()  # the backup is that copy


def _keep_declarations(state_dir: Path, ready: Path) -> list[Path]:
    """What was declared since the backup, such as a pause, must outlast the restore."""
    kept, lacking = [], _attributes_in(ready) - _attributes_in(state_dir)
    actions = merged_with_backup(state_dir, ready)
    for path in (path for pattern in JSON_FILES for path in state_dir.glob(pattern)):
        with suppress(msgspec.DecodeError, UnicodeError):
            msgspec.json.decode(path.read_bytes())
            for older in ready.glob(f"{path.name.removesuffix('.behind')}*"):
                older.unlink()
                kept.append(path)
    if (state_dir / STATE_FILE).exists():  # a pause may have been lifted since, too
        (ready / PAUSE_FILE).unlink(missing_ok=True)
    if (state_dir / CONTROL_FILE).exists():  # only this one knows what is set back now
        for older in ready.glob(f"{CONTROL_FILE}*"):
            older.unlink()
    if lacking and state_dir / ATTRIBUTES_FILE in kept:
        # Either they were removed since, or a daemon began this file anew and never heard them.
        ReservedFile(ready / ATTRIBUTES_FILE).mark_behind()
    if actions and not ActionFile(ready).store(actions):
        raise ZonecastError(f"{state_dir}: nothing was restored: the disk refuses {ACTIONS_FILE}")
    return [path for path in kept if not (actions and path.name.startswith(ACTIONS_FILE))]


def _attributes_in(folder: Path) -> set[tuple[str, str]]:
    """Each zone's keys that are set in ThingsBoard."""
    with suppress(OSError, ValueError):
        zones = ReservedFile(folder / ATTRIBUTES_FILE).read(dict[str, _ZoneAttributes]) or {}
        return {(zone, key) for zone, has in zones.items() for key in has.attributes | has.carried}
    return set()


def _site_files(
    folder: Path, manifest: BackupManifest | None, site_file: Path, settings: Settings
) -> Iterator[tuple[Path, Path, int]]:
    """Each one's copy, its place and its mode. Whoever may read the site file may read the rest."""
    if manifest:
        places, mode = _public_paths(settings), manifest.site_file_mode
        for file in manifest.files:
            if file.setting in places:
                yield folder / file.name, places[file.setting] / file.part, mode
        yield folder / SITE_FOLDER / SITE_FILE, site_file, mode


def _put_file(source: Path, target: Path, mode: int) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{target.name}{UNFINISHED}")
    _copy_file(source, draft)
    draft.chmod(mode)
    sync(draft)
    draft.replace(target)
    sync(target.parent)


def _copy_file(source: Path, target: Path) -> None:
    target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    target.touch(mode=0o600)
    shutil.copyfile(source, target)


def _files_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_file())


def _sync_all(folder: Path) -> None:
    for path in (*folder.rglob("*"), folder):
        sync(path)
