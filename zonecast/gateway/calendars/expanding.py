"""Turns calendars into bookings in a child process.

A large calendar takes seconds and tens of megabytes, and a bad rule for ever. The child can be
stopped, holds up no message, and gives its memory back.
"""

import subprocess
import sys
from datetime import date
from pathlib import Path
from typing import NamedTuple

import msgspec

import zonecast
from zonecast.gateway.calendars.outline import Outline

EventTime = tuple[int, int]
"""Its start and end, in Unix seconds."""
Outcome = list[EventTime] | str
"""A calendar's bookings, or what is wrong with it."""


class Request(NamedTuple):
    """Which calendars to expand, and over which local days."""

    outlines: list[Outline]
    timezone: str
    first_day: date
    days: int


class Expander:
    """Owns the child, which another thread may end."""

    def __init__(self) -> None:
        self._child: subprocess.Popen[bytes] | None = None
        self._is_stopped = False

    def expand(self, request: Request) -> list[Outcome]:
        if not request.outlines:
            return []
        try:
            with subprocess.Popen(
                [sys.executable, "-m", "zonecast.gateway.calendars.occurrences"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                cwd=Path(zonecast.__file__).parents[1],  # so that it imports this very package
            ) as self._child:
                if self._is_stopped:
                    self._child.kill()
                answer, _ = self._child.communicate(msgspec.msgpack.encode(request))
            if self._child.returncode == 0:
                return msgspec.msgpack.decode(answer, type=list[Outcome])
            cause = f"its reader ended with status {self._child.returncode}"
        except OSError as error:
            cause = str(error.strerror)
        return [f"could not be read: {cause}"] * len(request.outlines)

    def stop(self) -> None:
        self._is_stopped = True
        if self._child:
            self._child.kill()
