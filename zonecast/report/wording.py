"""Numbers and dates as a reader wants them: rounded to what is known, in the site's unit."""

from dataclasses import dataclass
from datetime import date
from math import floor, log10
from typing import Any

UNKNOWN = "–"


@dataclass(frozen=True, slots=True)
class Scale:
    """The temperature scale that a site shows."""

    unit: str

    def of(self, celsius: Any) -> Any:
        return celsius * 1.8 + 32 if self.unit == "F" else celsius

    def difference(self, kelvin: Any) -> Any:
        return self.of(kelvin) - self.of(0)

    def temperature(self, celsius: float | None) -> str:
        return UNKNOWN if celsius is None else f"{self.of(celsius):.1f}\N{NBSP}°{self.unit}"

    def degrees(self, kelvin: float) -> str:
        return f"{round(self.difference(kelvin), 1):g}\N{NBSP}°{self.unit}"

    def degree_hours(self, kelvin_hours: float | None) -> str:
        return UNKNOWN if kelvin_hours is None else whole(self.difference(kelvin_hours))


def percent(share: float | None) -> str:
    if share is None:
        return UNKNOWN
    return f"{share:.1%}" if 0 < share < 0.0995 else f"{share:.0%}"


def whole(number: float | None) -> str:
    return UNKNOWN if number is None else f"{round(number):,}".replace("-", "−")


def roughly(number: float | None) -> str:
    """Two significant digits, which is as many as an estimate has."""
    if not number:
        return whole(number)
    decimals = 1 - floor(log10(abs(number)))
    return f"{round(number, decimals):,.{min(max(decimals, 0), 2)}f}"


def counted(count: float, noun: str) -> str:
    return f"{whole(count)} {noun}{'' if round(count) == 1 else 's'}"


def duration(hours: float) -> str:
    if hours < 1:
        return counted(60 * hours, "minute")
    return counted(hours, "hour") if hours < 72 else counted(hours / 24, "day")


def long_date(day: date | str) -> str:
    when = date.fromisoformat(str(day)[:10])
    return f"{when.day} {when:%b %Y}"


def date_range(since: str, until: str) -> str:
    """A single day is named once."""
    return " to ".join(dict.fromkeys(map(long_date, (since, until))))
