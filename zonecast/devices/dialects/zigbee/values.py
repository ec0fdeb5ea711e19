"""What a Zigbee field's value means, as the number that its slot holds."""

from typing import Any

from zonecast.config.words import MODE_WORDS, ON_WORDS, folded, state_words
from zonecast.devices.dialects.zigbee.fields import Field, says_cooling
from zonecast.devices.payloads import number, shown
from zonecast.devices.slots import MODE_CODES, ON, SlotKind
from zonecast.devices.words import SAY_WHAT_IT_MEANS, state
from zonecast.signals import Signal

_TRUE_IF_CLOSED = ("contact", "contact_alarm_1", "garage_door_contact")
_WORDS = {
    SlotKind.MODE: {word: MODE_CODES[mode] for word, mode in MODE_WORDS.items()}
    | dict.fromkeys(ON_WORDS, ON),
    SlotKind.OPERATING_STATE: {"idle": 0, "off": 0, "heat": 1, "cool": 2, "fanonly": 3}
    | {"heating": 1, "cooling": 2},
}
_STATE_WORDS = {
    SlotKind.CONTACT: {"quarantine": 0.0, "hold": 0.0, "externalopen": 1.0}
    | dict(state_words(Signal.WINDOW_OPEN)),
    **dict.fromkeys(
        (SlotKind.MOTION, SlotKind.PRESENCE), {"none": 0.0} | dict(state_words(Signal.OCCUPIED))
    ),
}


def value_of(field: Field, raw: Any) -> float | None:
    """The number for its slot, or None if a value says nothing of that. May raise a ValueError."""
    kind = field.slot.kind
    if kind in _STATE_WORDS:
        return _state(field, raw)
    if kind is SlotKind.DIRECTION:
        return says_cooling(folded(raw)) if isinstance(raw, str) else None
    if kind not in _WORDS:
        return number(raw)
    if (code := _WORDS[kind].get(folded(raw) if isinstance(raw, str) else "")) is None:
        raise ValueError(f"{shown(raw)} is not known; {SAY_WHAT_IT_MEANS}")
    return float(code)


def _state(field: Field, raw: Any) -> float:
    """A word such as OPEN means what it says, even where a definition has it the other way."""
    expose, words = field.expose, _STATE_WORDS[field.slot.kind]
    if isinstance(raw, str):
        if (meant := words.get(folded(raw))) is not None:
            return meant
        if raw in (expose.value_on, expose.value_off) and expose.name not in _TRUE_IF_CLOSED:
            return float(raw == expose.value_on)
    signal = Signal.WINDOW_OPEN if field.slot.kind is SlotKind.CONTACT else Signal.OCCUPIED
    return state(raw, signal, inverted=expose.name in _TRUE_IF_CLOSED)
