"""What a history cannot say for itself."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Literal

from zonecast.errors import InputError

DateOrder = Literal["dmy", "mdy", "ymd"]
Sampling = Literal["regular", "changes"]
UNIX_TIME = "%s"


@dataclass(frozen=True, slots=True, kw_only=True)
class ReadOptions:
    """What the user states about a history: its layout, dates, units and how to reach it."""

    time_column: Sequence[str] = ()
    """Several are read as one, with spaces between. A column is stated by name or by number."""
    time_format: str | None = None
    times_in: str | None = None
    """The time zone of a file's times, where it is not the site's."""
    zone_column: str | None = None
    key_column: str | None = None
    value_column: str | None = None

    date_order: DateOrder | None = None
    decimal_mark: str | None = None
    unit: str | None = None
    """C or F, for temperatures whose column names no unit."""
    sampling: Sampling | None = None
    zone: str | None = None
    """For a file with no zone column."""
    sheet: str | None = None
    encoding: str = "utf-8-sig"
    since: date | None = None
    with_setbacks: bool = False
    """Also read what an export says was applied and advised. Nothing is learned from that."""

    silent_after_s: float | None = None
    motion_limit_s: float = 6 * 3600

    ca_file: Path | None = None
    allow_plaintext: bool = False
    show_progress: bool = True
    """Of a long read, on standard error."""


def check_encoding(name: str) -> None:
    try:
        "".encode(name)
    except LookupError:
        raise InputError(f"{name!r} is not an encoding; try cp1252 or utf-16") from None


def check_time_format(pattern: str) -> None:
    """A format must give back the day that it writes, so one with no year is refused."""
    moment = datetime(2026, 3, 25, 14, 30, tzinfo=UTC)
    with suppress(ValueError, re.error):
        read = datetime.strptime(moment.strftime(pattern), pattern)  # noqa: DTZ007
        if "%I" in pattern and "%p" not in pattern:
            raise InputError(f"{pattern!r} has a 12-hour clock (%I), and so needs %p for AM or PM")
        if read.date() == moment.date():
            return
    if pattern != UNIX_TIME:
        raise InputError(
            f"{pattern!r} is not a format with a year, month and day; write it like "
            f"'%d/%m/%Y %H:%M:%S', in the codes of strptime, or {UNIX_TIME} for Unix time"
        )
