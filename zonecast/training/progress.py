"""Progress of long commands, on standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm import tqdm

Progress = Callable[[float], None]
"""Takes the share of the work that is done."""


def no_progress(share: float) -> None:
    """Show nothing."""


@contextmanager
def progress_bar(title: str, *, quiet_in_logs: bool = False) -> Iterator[Progress]:
    """Yield a function that takes the share done. A log gets an update only twice a minute.

    With `quiet_in_logs` it gets none from work that is over by the first.
    """
    seconds = 0.2 if sys.stderr.isatty() else 30
    layout = "{desc}: {percentage:3.0f}% |{bar:20}| {elapsed}<{remaining}"
    with tqdm(
        desc=title,
        total=1,
        bar_format=layout,
        mininterval=seconds,
        miniters=0,
        delay=seconds if quiet_in_logs and not sys.stderr.isatty() else 0,
    ) as bar:

        def advance(share: float) -> None:
            bar.update(min(share, 1) - bar.n)

        yield advance
        advance(1)
