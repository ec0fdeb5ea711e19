"""Writing a file without harming the one that it replaces."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from zonecast.errors import InputError, check_types

AnyPath = str | os.PathLike[str]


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
        owner = path.parent.stat()
        with suppress(PermissionError):  # a command run with sudo must not lock the daemon out
            os.fchown(file.fileno(), owner.st_uid, owner.st_gid)
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
