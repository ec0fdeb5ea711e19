"""Shows how far long work has got. Short work shows nothing, and a log gets a line now and then."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from tqdm import tqdm

Progress = Callable[[float], None]
"""Takes the share of the work that is done."""

_QUIET_IN_A_LOG_S = 30
_REDRAW_S = 0.5


def no_progress(share: float) -> None:
    """Show nothing."""


class _LogLines:
    """Standard error off a terminal, where each drawing must be a line of its own."""

    def write(self, drawing: str) -> None:
        if line := drawing.strip():
            with suppress(OSError):  # a log on a full disk must not stop the work
                sys.stderr.write(line + "\n")


def progress_bar(
    stage: str, total: int, unit: str, shown: bool = True, **options: Any
) -> "tqdm[Any]":
    on_terminal = sys.stderr.isatty()
    pace: dict[str, Any] = {
        "delay": 1 if on_terminal else _QUIET_IN_A_LOG_S,
        "mininterval": 0.2 if on_terminal else _QUIET_IN_A_LOG_S,
        "leave": not on_terminal,
        "file": sys.stderr if on_terminal else _LogLines(),
    }
    return tqdm(
        desc=stage,
        total=total or None,
        unit=unit,
        unit_scale=unit == "B",
        disable=not shown,
        **pace | options,
    )


@contextmanager
def showing_share(stage: str, may_be_short: bool = False) -> Iterator[Progress]:
    """Unless it `may_be_short`, it shows at once and stays, as a record of a long command."""
    layout = "{desc}: {percentage:3.0f}% |{bar:20}| {elapsed}<{remaining}"
    lasting: dict[str, Any] = {} if may_be_short else {"delay": 0, "leave": True}
    with progress_bar(stage, 1, "", bar_format=layout, miniters=0, **lasting) as bar:

        def advance(share: float) -> None:
            bar.update(min(share, 1) - bar.n)

        yield advance
        advance(1)


@contextmanager
def showing_time(stage: str) -> "Iterator[tqdm[Any]]":
    """For work that cannot be counted. The bar's postfix may say more."""

    def keep_drawing() -> None:
        while not is_done.wait(_REDRAW_S):
            bar.update(0)

    is_done = threading.Event()
    with progress_bar(stage, 0, "", bar_format="{desc}: {elapsed}{postfix}", miniters=0) as bar:
        (drawing := threading.Thread(target=keep_drawing, name="progress")).start()
        try:
            yield bar
        finally:
            is_done.set()
            drawing.join()
