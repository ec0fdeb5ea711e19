"""What a history cannot say for itself."""

from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Literal

from zonecast.errors import InputError

DateOrder = Literal["dmy", "mdy", "ymd"]
Sampling = Literal["regular", "changes"]


@dataclass(frozen=True, slots=True, kw_only=True)
class ReadOptions:
    """What the user states about a history: its dates, units, sampling and how to reach it."""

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
    """Of a download, on standard error."""


def check_encoding(name: str) -> None:
    try:
        "".encode(name)
    except LookupError:
        raise InputError(f"{name!r} is not an encoding; try cp1252 or utf-16") from None
