"""Errors that reach the user as one sentence."""

from collections.abc import Iterable
from difflib import get_close_matches


class ZonecastError(Exception):
    """Something failed that is not the input's fault."""

    exit_code = 1


class InputError(ZonecastError):
    """A file, setting or argument is wrong. The message names the place, the cause and the fix."""

    exit_code = 2


def suggestion(word: str, choices: Iterable[str]) -> str:
    """Return "; did you mean 'x'?" for the nearest choice, or "" when none is near."""
    by_folded = {choice.casefold(): choice for choice in choices}
    nearest = get_close_matches(word.casefold(), by_folded, n=1)
    return f"; did you mean {by_folded[nearest[0]]!r}?" if nearest else ""
