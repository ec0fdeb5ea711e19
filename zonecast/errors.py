"""Errors that reach the user as one sentence."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from typing import Any


class ZonecastError(Exception):
    """Something failed that is not the input's fault."""

    exit_code = 1


class InputError(ZonecastError):
    """A file, setting or argument is wrong. The message names the place, the cause and the fix."""

    exit_code = 2


def from_os_error(error: OSError) -> ZonecastError:
    """Word a failed file operation for the user. A wrong path is the input's fault."""
    place = f"{error.filename}: " if error.filename else ""
    message = f"{place}{error.strerror or error}"
    if isinstance(error, FileNotFoundError | IsADirectoryError | NotADirectoryError):
        return InputError(message)
    return ZonecastError(message)


@contextmanager
def file_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise from_os_error(error) from error


def check_types(allowed: Any, expected: str, /, **arguments: object) -> None:
    for name, value in arguments.items():
        if not isinstance(value, allowed):
            raise InputError(f"{name} must be {expected}, not {type(value).__name__}")


def suggestion(word: str, choices: Iterable[str], likeness: float = 0.6) -> str:
    """Return "; did you mean 'x'?" for the nearest choice, or "" when none is near."""
    by_folded = {choice.casefold(): choice for choice in choices}
    nearest = get_close_matches(word.casefold(), by_folded, n=1, cutoff=likeness)
    return f"; did you mean {by_folded[nearest[0]]!r}?" if nearest else ""
