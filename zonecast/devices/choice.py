"""Which of a device's values gives each signal. One is chosen; none are averaged."""

import re
from collections.abc import Collection
from math import isnan, nan

from zonecast.devices.slots import (
    COOL_TYPES,
    COOLING_STATES,
    HEAT_TYPES,
    HEATING_STATES,
    ON,
    OPERATING_STATES,
    SETTINGS,
    Kind,
    Slot,
    Slots,
    mode_when_on,
)
from zonecast.signals import ANY_MOMENT, PRESENCE, SETPOINTS, Signal

Choice = tuple[Slot | None, float]
NOTHING: Choice = (None, nan)

OPENINGS = (Signal.WINDOW_OPEN, Signal.DOOR_OPEN)
_SOURCES = {
    Signal.TEMPERATURE: (Kind.TEMPERATURE,),
    Signal.OUTDOOR_TEMPERATURE: (Kind.OUTDOOR,),
    Signal.HUMIDITY: (Kind.HUMIDITY,),
    Signal.CO2: (Kind.CO2,),
    Signal.HEAT_SETPOINT: (Kind.SETPOINT, Kind.MODE),
    Signal.COOL_SETPOINT: (Kind.SETPOINT, Kind.MODE),
    Signal.MODE: (Kind.MODE, Kind.SETPOINT),
    Signal.HEATING: (Kind.OPERATING_STATE,),
    Signal.COOLING: (Kind.OPERATING_STATE,),
    Signal.WINDOW_OPEN: (Kind.CONTACT, Kind.TILT),
    Signal.DOOR_OPEN: (Kind.CONTACT, Kind.TILT),
    Signal.MOTION: (Kind.MOTION,),
    Signal.OCCUPIED: (Kind.PRESENCE,),
    Signal.POWER: (Kind.POWER, Kind.ENERGY),
    Signal.BATTERY: (Kind.BATTERY,),
}
_STANDS_IN_FOR = {
    Signal.OUTDOOR_TEMPERATURE: Signal.TEMPERATURE,
    Signal.OCCUPIED: Signal.MOTION,
    Signal.MOTION: Signal.OCCUPIED,
}
SAME_SENSOR = {
    Signal.WINDOW_OPEN: Signal.DOOR_OPEN,
    Signal.DOOR_OPEN: Signal.WINDOW_OPEN,
    Signal.MOTION: Signal.OCCUPIED,
}
"""A device that already gives the second is not offered as the first too."""
_MOTION_WORDS = {"motion", "pir", "occupancy", "presence"}
_CONTACT_WORDS = {"door", "doors", "window", "windows", "contact"}


def sources(signal: Signal, wanted: Collection[Signal]) -> tuple[Kind, ...]:
    """The kinds of value that bear on a signal, best first, given all that a device is to give."""
    kinds = _SOURCES[signal]
    if (usual := _STANDS_IN_FOR.get(signal)) is not None and usual not in wanted:
        kinds += _SOURCES[usual]
    rivals = OPENINGS if signal in PRESENCE else PRESENCE
    if signal in ANY_MOMENT and not any(rival in wanted for rival in rivals):
        kinds += (Kind.UNCLEAR,)
    return kinds


def words_in(text: str) -> set[str]:
    return set(re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower()))


def offered(slots: Slots, name: str, description: str) -> list[Signal]:
    """The signals that a device gives when nobody says otherwise."""
    kinds = {slot.kind for slot in slots}
    if Kind.UNCLEAR in kinds and not kinds & {Kind.CONTACT, Kind.MOTION}:
        kinds |= _nature(description) or _nature(name)
    if Kind.TILT in kinds:
        kinds.add(Kind.CONTACT)
    if Kind.ENERGY in kinds:
        kinds.add(Kind.POWER)
    signals = {signal for signal, (main, *_) in _SOURCES.items() if main in kinds}
    types = {slot.variant for slot in slots if slot.kind is Kind.SETPOINT}
    if not types & HEAT_TYPES:
        signals.discard(Signal.HEAT_SETPOINT)
    if not types & COOL_TYPES:
        signals.discard(Signal.COOL_SETPOINT)
    named = words_in(name) & {"door", "window"} or words_in(description) & {"door", "window"}
    signals.discard(Signal.WINDOW_OPEN if named == {"door"} else Signal.DOOR_OPEN)
    return sorted(signals)


def _nature(text: str) -> set[Kind]:
    words = words_in(text)
    moves, opens = bool(words & _MOTION_WORDS), bool(words & _CONTACT_WORDS)
    return set() if moves == opens else {Kind.MOTION if moves else Kind.CONTACT}


def choose(signal: Signal, kinds: tuple[Kind, ...], slots: Slots, endpoint: str = "") -> Choice:
    """Return a signal's slot and value. `endpoint` is the operator's choice, if there is one."""
    own = slots
    if endpoint and signal is not Signal.BATTERY:
        own = {slot: held for slot, held in slots.items() if slot.endpoint == endpoint}
    if signal in ANY_MOMENT:
        return _any_endpoint(signal, kinds, own)
    if signal in SETPOINTS:
        return _setpoint(signal, own, _best((Kind.MODE,), slots, endpoint)[1])
    if signal is Signal.MODE:
        return _mode(own)
    slot, value = _best(kinds, own)
    if signal in (Signal.HEATING, Signal.COOLING):
        running = HEATING_STATES if signal is Signal.HEATING else COOLING_STATES
        value = float(value in running) if value in OPERATING_STATES else nan
    return slot, value


def _order(slot: Slot) -> tuple[int, str, int]:
    return len(slot.endpoint), slot.endpoint, slot.variant


def _best(kinds: tuple[Kind, ...], slots: Slots, endpoint: str = "") -> Choice:
    """Prefer the thermostat's own endpoint, then the lowest."""
    candidates = [slot for slot, held in slots.items() if slot.kind in kinds and held.reports]
    if len(candidates) > 1:
        dials = [slot for slot in slots if slot.kind is Kind.SETPOINT]
        if dials and not endpoint:
            endpoint = min(dials, key=_order).endpoint
        candidates.sort(key=lambda s: (kinds.index(s.kind), s.endpoint != endpoint, _order(s)))
    return (candidates[0], slots[candidates[0]].value) if candidates else NOTHING


def _setpoint(signal: Signal, slots: Slots, mode_code: float) -> Choice:
    """The setpoint that heating, or cooling, would follow in the present mode."""
    heats = signal is Signal.HEAT_SETPOINT
    dials = [slot for slot, held in slots.items() if slot.kind is Kind.SETPOINT and held.reports]
    setting = SETTINGS[ON if isnan(mode_code) else int(mode_code)]
    wanted = setting.heat if heats else setting.cool
    if len(dials) == 1 and not any(slot.kind is Kind.MODE for slot in slots):
        wanted = (
            dials[0].variant if dials[0].variant in (HEAT_TYPES if heats else COOL_TYPES) else 0
        )
    slot = min((slot for slot in dials if slot.variant == wanted), key=_order, default=None)
    return (slot, slots[slot].value) if slot else NOTHING


def _mode(slots: Slots) -> Choice:
    slot, code = _best((Kind.MODE,), slots)
    if isnan(code):
        return NOTHING
    if (mode := SETTINGS[int(code)].mode) is None:
        types = {slot.variant for slot in slots if slot.kind is Kind.SETPOINT}
        if not types:
            return NOTHING
        mode = mode_when_on(bool(types & HEAT_TYPES), bool(types & COOL_TYPES))
    return slot, float(mode)


def _any_endpoint(signal: Signal, kinds: tuple[Kind, ...], slots: Slots) -> Choice:
    """Each endpoint follows the value that reported last, and any one of them makes it true."""
    known = [s for s, held in slots.items() if s.kind in kinds and not isnan(held.value)]
    known.sort(key=lambda slot: (slots[slot].heard_at, -slot.variant))
    latest = {(slot.kind, slot.endpoint): slot for slot in known}.values()
    clear = [slot for slot in latest if slot.kind not in (Kind.TILT, Kind.UNCLEAR)]

    def counts(slot: Slot) -> bool:
        held = slots[slot]
        if slot.kind is Kind.TILT:  # "not tilted" does not say that a contact is closed
            return bool(held.value) or not any(other.kind is Kind.CONTACT for other in slots)
        if slot.kind is Kind.UNCLEAR and clear:  # it may be tampering, but miss no person
            return signal in PRESENCE and all(held.heard_at > slots[s].heard_at for s in clear)
        return True

    ranked = [(slots[slot].value, slots[slot].heard_at, slot) for slot in latest if counts(slot)]
    value, _, slot = max(ranked, default=(nan, 0.0, None))
    return slot, value
