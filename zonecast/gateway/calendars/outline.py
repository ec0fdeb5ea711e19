"""A calendar cut down to its times. Titles and people are dropped before it is parsed."""

import re
from hashlib import sha256
from typing import NamedTuple

from zonecast.errors import InputError

MOST_BYTES = 16 * 2**20
MOST_EVENTS = 20_000
DEEPEST = 6

_FOLDED_LINE = re.compile(r"^.*(?:\n[ \t].*)*", re.MULTILINE)
_FOLD = re.compile(r"\n[ \t]")
_ABOUT_TIME = re.compile(
    r"(BEGIN|END|METHOD|CALSCALE|X-WR-TIMEZONE|TZID|TZOFFSETFROM|TZOFFSETTO|UID|SEQUENCE|STATUS"
    r"|DTSTART|DTEND|DURATION|RRULE|RDATE|EXDATE|RECURRENCE-ID)(?![\w-])(.*)",
    re.IGNORECASE,
)
_FREE_TEXT = ("UID", "TZID", "X-WR-TIMEZONE")
_PARTS = re.compile(r"\n(?=BEGIN:VEVENT|END:VCALENDAR)")


class Outline(NamedTuple):
    """iCalendar text, and the line of the original on which each event began."""

    text: str
    event_lines: list[int]

    @property
    def fingerprint(self) -> str:
        """Some servers send the same events in another order each time."""
        return sha256("\n".join(sorted(_PARTS.split(self.text))).encode()).hexdigest()


def outline_of(content: bytes) -> Outline:
    if len(content) > MOST_BYTES:
        raise InputError(f"is over the limit of {MOST_BYTES // 2**20} MiB")
    text = content.decode("utf-8-sig", "replace").replace("\r\n", "\n").replace("\r", "\n")
    nesting = _Nesting()
    kept = []
    number = 1
    for match in _FOLDED_LINE.finditer(text):
        line = _FOLD.sub("", match[0]).strip()
        if about := _ABOUT_TIME.fullmatch(line):
            name, (parameters, colon, value) = about[1].upper(), about[2].rpartition(":")
            if not colon:
                raise InputError(f"line {number}: {name} needs a colon before its value")
            if name not in _FREE_TEXT:
                value = value.upper().replace(" ", "")  # Exchange has written "BYDAY=MO, TU"
            if name in ("BEGIN", "END"):
                nesting.follow(name, value, number)
            if value and (nesting.open or name == "END"):
                kept.append(f"{name}{parameters.strip()}:{value.strip()}")
        number += match[0].count("\n") + 1
    if nesting.open:
        part, number = nesting.open[-1]
        raise InputError(f"line {number}: this {part} has no END; the calendar was cut short")
    if not kept:
        raise InputError(
            "has no line BEGIN:VCALENDAR; it must be iCalendar (.ics) in UTF-8, not a web page"
        )
    return Outline("\n".join(kept), nesting.event_lines)


class _Nesting:
    """Checks that each BEGIN has its END, which the library does not."""

    def __init__(self) -> None:
        self.open: list[tuple[str, int]] = []
        self.event_lines: list[int] = []

    def follow(self, name: str, part: str, number: int) -> None:
        inside = self.open[-1][0] if self.open else None
        if name == "END":
            if part != inside:
                expected = f"END:{inside}" if inside else "BEGIN:VCALENDAR"
                raise InputError(f"line {number}: expected {expected}")
            self.open.pop()
            return
        if not re.fullmatch(r"[A-Z0-9-]{1,40}", part):
            raise InputError(f"line {number}: BEGIN must name a part, such as VEVENT")
        if inside is None and part != "VCALENDAR":
            raise InputError(f"line {number}: expected BEGIN:VCALENDAR")
        if part == "VFREEBUSY":
            raise InputError(f"line {number}: a free/busy list is not read; share the events")
        if len(self.open) == DEEPEST:
            raise InputError(f"line {number}: parts are nested over the limit of {DEEPEST} deep")
        if part == "VEVENT":
            if inside != "VCALENDAR":
                raise InputError(f"line {number}: expected END:{inside}")
            self.event_lines.append(number)
            if len(self.event_lines) > MOST_EVENTS:
                raise InputError(f"has over the limit of {MOST_EVENTS:,} events")
        self.open.append((part, number))
