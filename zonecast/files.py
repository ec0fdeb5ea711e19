"""Writing a file without harming the one that it replaces."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

import msgspec

from zonecast.errors import InputError, ZonecastError, check_types

AnyPath = str | os.PathLike[str]
T = TypeVar("T")

_SPARE_BYTES = 2**15


def path_text(name: str, value: AnyPath) -> str:
    """A source stays text, since `Path` would change an address."""
    check_types(str | os.PathLike, "a path", **{name: value})
    if not (text := os.fsdecode(value)):
        raise InputError(f"{name} must be a path, and is empty")
    return text


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | str | None]) -> None:
    """Refuse, before a long run, a file that cannot be written or that would replace another."""
    taken = {Path(path).resolve() for path in inputs if path}
    for path in filter(None, outputs):
        if path.resolve() in taken:
            raise InputError(f"{path}: this command already uses that file; choose another name")
        if path.is_dir():
            raise InputError(f"{path}: is a folder; give a file name")
        if not path.parent.is_dir():
            raise InputError(f"{path}: there is no folder {path.parent}")
        taken.add(path.resolve())


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a private draft with the same suffix, which takes `path`'s place if all goes well."""
    if path.exists() and not path.is_file():  # such as /dev/stdout
        yield path
        return
    descriptor, name = tempfile.mkstemp(f"-{path.name}", ".", path.resolve().parent)
    os.close(descriptor)
    draft = Path(name)
    try:
        yield draft
        draft.replace(path.resolve())
    finally:
        draft.unlink(missing_ok=True)


def write_durably(path: Path, content: bytes) -> None:
    """Replace a file of the site's state, so that a power cut leaves the old one or the new one."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with replacing(path) as draft, draft.open("wb") as file:
        give_to_owner_of(path.parent, file.fileno())
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    sync(path.parent)


def give_to_owner_of(folder: Path, descriptor: int) -> None:
    """A command run with sudo must not lock the daemon out of a file."""
    owner = folder.stat()
    with suppress(OSError):
        os.fchown(descriptor, owner.st_uid, owner.st_gid)


def sync(path: Path) -> None:
    """Return when a file, or a folder's list of files, would outlast a power cut."""
    with opened_descriptor(path) as descriptor:
        os.fsync(descriptor)


@contextmanager
def opened_descriptor(path: Path) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


@contextmanager
def scratch_folder(path: Path) -> Iterator[Path]:
    """Yield it empty and private, and remove it unless it was renamed. A kill's leftovers go."""
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    with opened_descriptor(path) as descriptor:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise ZonecastError(f"{path}: another zonecast is working here; wait for it") from None
        try:
            for leftover in path.iterdir():
                remove(leftover)
            yield path
        finally:
            shutil.rmtree(path, ignore_errors=True)


def remove(path: Path) -> None:
    """A file or a whole folder, if it is there."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


class ReservedFile:
    """A JSON file of the site's state that can be written on a full disk, or else says so.

    It ends in spare blanks, so that it can grow in place. If even that fails, it gets another
    name, which takes no room, and so tells the next start that it is behind.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._behind = path.with_name(f"{path.name}.behind")

    def read(self, kind: type[T]) -> T | None:
        """None if nothing was ever written. Damage raises `OSError` or `ValueError`."""
        if self.path.exists():
            return msgspec.json.decode(self.path.read_bytes(), type=kind)
        if self._behind.exists() and (content := self._behind.read_bytes()):
            return msgspec.json.decode(content, type=kind)
        return None

    def is_behind(self) -> bool:
        """Whether something vital may be missing. A read-only disk could not even have said so."""
        is_read_only = self.path.exists() and not os.access(self.path.parent, os.W_OK)
        return is_read_only or self._behind.exists()

    def write(self, content: bytes, *, is_vital: bool) -> bool:
        """Return whether it is on disk. If not, and the change `is_vital`, mark the file."""
        try:
            try:
                write_durably(self.path, content + b" " * (_SPARE_BYTES + len(content) // 2))
            except OSError:
                self._overwrite(content)
            self._behind.unlink(missing_ok=True)
        except OSError:
            if is_vital:
                with suppress(OSError):
                    self.mark_behind()
            return False
        return True

    def mark_behind(self) -> None:
        if self.path.exists():
            self.path.replace(self._behind)
        else:
            self._behind.touch(mode=0o600)
        sync(self.path.parent)

    def _overwrite(self, content: bytes) -> None:
        with self.path.open("r+b") as file:
            padded = (content + b" ").ljust(file.seek(0, os.SEEK_END))
            # The end first: a disk that refuses it then leaves the old content whole.
            file.seek(len(padded) - 1)
            file.write(b" ")
            file.seek(0)
            file.write(padded)
            file.flush()
            os.fsync(file.fileno())
