"""Shows how far long work has got. Short work shows nothing, and a log gets a line now and then."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tqdm import tqdm

_QUIET_IN_A_LOG_S = 30
_REDRAW_S = 0.5


def progress_bar(
    stage: str, total: int, unit: str, shown: bool = True, **options: Any
) -> "tqdm[Any]":
    on_terminal = sys.stderr.isatty()
    return tqdm(
        desc=stage,
        total=total or None,
        unit=unit,
        unit_scale=unit == "B",
        delay=1 if on_terminal else _QUIET_IN_A_LOG_S,
        mininterval=0.2 if on_terminal else _QUIET_IN_A_LOG_S,
        leave=not on_terminal,
        disable=not shown,
        **options,
    )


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
