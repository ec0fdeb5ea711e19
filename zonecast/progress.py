"""Shows how far a long read has got."""

import sys
from typing import Any

from tqdm import tqdm

_QUIET_IN_A_LOG_S = 30


def progress_bar(stage: str, total: int, unit: str, shown: bool) -> "tqdm[Any]":
    """A short read shows nothing, and a log gets only a line now and then."""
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
    )
