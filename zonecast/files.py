"""Writing a file without harming the one that it replaces."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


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
