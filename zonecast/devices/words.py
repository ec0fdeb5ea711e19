"""States, as devices spell them."""

from zonecast.config.words import folded, state_words
from zonecast.devices.payloads import is_decimal, number, shown
from zonecast.signals import ANY_MOMENT, PRESENCE, Signal

SAY_WHAT_IT_MEANS = "say what it means in the values column"

# Z-Wave's numbers for tilted, open, closed, open wide and tilted again.
_OPENING_CODES = {0: 0.0, 1: 1.0, 2: 1.0, 22: 1.0, 23: 0.0, 255: 1.0, 5632: 1.0, 5633: 1.0}


def state(raw: object, signal: Signal, inverted: bool = False) -> float:
    """Read a yes or no; for heating and cooling, also a share of the time.

    Words such as 'open' mean what they say, so `inverted` leaves them alone.
    """
    if raw is True or raw is False:
        return float(raw != inverted)
    if isinstance(raw, str) and not is_decimal(raw):
        word = folded(raw)
        if word in (own := state_words(signal)):
            return own[word]
        if (
            raw in ("none", "NONE") and signal in PRESENCE
        ):  # a radar's word; "None" is a missing value
            return 0.0
        value = state_words(None).get(word)
    elif 0 < (code := number(raw)) < 1 and signal in ANY_MOMENT:
        return 1.0  # a share of some time, so both states occurred in it
    else:
        value = _numbered_state(code, signal)
    if value is None:
        raise ValueError(f"{shown(raw)} is not a state of {signal.key}; {SAY_WHAT_IT_MEANS}")
    return 1 - value if inverted else value


def _numbered_state(code: float, signal: Signal) -> float | None:
    if signal in PRESENCE:  # a head count, or Z-Wave's 7, 8 or 255
        return min(code, 1.0) if code.is_integer() and 0 <= code <= 255 else None
    if signal in (Signal.HEATING, Signal.COOLING):
        return code if 0 <= code <= 1 else None
    return _OPENING_CODES.get(int(code)) if code.is_integer() else None
