"""Tells °C from °F indoors, since a device may change its scale from one report to the next."""

from zonecast.signals import celsius

_STEADY_C = 8
"""No room changes by this much between reports; a change of scale always does."""
_SURELY_CELSIUS_UP_TO = 31
_LIKELY_CELSIUS_UP_TO = 38
SURELY_FAHRENHEIT_FROM = 45


def likely_scale(number: float, believed: str, last_c: float) -> str:
    """Return "C", "F", or "" where nothing tells. `last_c` is NaN before the first report."""
    if believed and abs((celsius(number) if believed == "F" else number) - last_c) < _STEADY_C:
        return believed
    if number >= SURELY_FAHRENHEIT_FROM:
        return "F"
    if number <= _SURELY_CELSIUS_UP_TO or abs(number - last_c) < _STEADY_C / 2:
        return "C"
    return believed or ("C" if number <= _LIKELY_CELSIUS_UP_TO else "")
