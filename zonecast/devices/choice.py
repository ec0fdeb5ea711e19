"""Which of a device's values gives each signal. One is chosen; none are averaged."""

import re
from collections.abc import Collection
from math import isnan, nan

from zonecast.devices.slots import (
    COOL_TYPES,
    COOLING_STATES,
    HEAT_TYPES,
    HEATING_STATES,
    MODE_MEANINGS,
    ON,
    OPERATING_STATES,
    ROOT,
    Direction,
    SlotKind,
    Slots,
    ValueSlot,
    mode_when_on,
)
from zonecast.signals import ANY_MOMENT, POWERS, PRESENCE, SETPOINTS, Mode, Signal

Choice = tuple[ValueSlot | None, float]
NOTHING: Choice = (None, nan)

OPENINGS = (Signal.WINDOW_OPEN, Signal.DOOR_OPEN)
_SOURCES = {
    Signal.TEMPERATURE: (SlotKind.TEMPERATURE,),
    Signal.OUTDOOR_TEMPERATURE: (SlotKind.OUTDOOR,),
    Signal.HUMIDITY: (SlotKind.HUMIDITY,),
    Signal.CO2: (SlotKind.CO2,),
    Signal.HEAT_SETPOINT: (SlotKind.SETPOINT, SlotKind.MODE, SlotKind.DIRECTION),
    Signal.COOL_SETPOINT: (SlotKind.SETPOINT, SlotKind.MODE, SlotKind.DIRECTION),
    Signal.MODE: (SlotKind.MODE, SlotKind.SETPOINT, SlotKind.DIRECTION),
    Signal.HEATING: (SlotKind.OPERATING_STATE,),
    Signal.COOLING: (SlotKind.OPERATING_STATE,),
    Signal.WINDOW_OPEN: (SlotKind.CONTACT, SlotKind.TILT),
    Signal.DOOR_OPEN: (SlotKind.CONTACT, SlotKind.TILT),
    Signal.MOTION: (SlotKind.MOTION,),
    Signal.OCCUPIED: (SlotKind.PRESENCE,),
    Signal.POWER: (SlotKind.POWER, SlotKind.ENERGY),
    Signal.BATTERY: (SlotKind.BATTERY,),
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
_OPENING_WORDS = {"door", "lock", "window"}
_CONTACT_WORDS = {"door", "doors", "window", "windows", "contact"}


def sources(signal: Signal, wanted: Collection[Signal]) -> tuple[SlotKind, ...]:
    """The kinds of value that bear on a signal, best first, given all that a device is to give."""
    kinds = _SOURCES[Signal.POWER if signal in POWERS else signal]
    if (usual := _STANDS_IN_FOR.get(signal)) is not None and usual not in wanted:
        kinds += _SOURCES[usual]
    rivals = OPENINGS if signal in PRESENCE else PRESENCE
    if signal in ANY_MOMENT and not any(rival in wanted for rival in rivals):
        kinds += (SlotKind.UNCLEAR,)
    return kinds


def words_in(text: str) -> set[str]:
    return set(re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower()))


def offered(slots: Slots, name: str, description: str) -> list[Signal]:
    """The signals that a device gives when nobody says otherwise."""
    kinds = {slot.kind for slot in slots}
    if SlotKind.UNCLEAR in kinds and not kinds & {SlotKind.CONTACT, SlotKind.MOTION}:
        kinds |= _kinds_named_in(description) or _kinds_named_in(name)
    if SlotKind.TILT in kinds:
        kinds.add(SlotKind.CONTACT)
    if SlotKind.ENERGY in kinds:
        kinds.add(SlotKind.POWER)
    signals = {signal for signal, (main, *_) in _SOURCES.items() if main in kinds}
    types = {slot.variant for slot in slots if slot.kind is SlotKind.SETPOINT}
    if not types & HEAT_TYPES:
        signals.discard(Signal.HEAT_SETPOINT)
    if not (types & COOL_TYPES or (types and SlotKind.DIRECTION in kinds)):
        signals.discard(Signal.COOL_SETPOINT)
    named = words_in(name) & {"door", "window"} or words_in(description) & _OPENING_WORDS
    is_door = named and "window" not in named and not types
    signals.discard(Signal.WINDOW_OPEN if is_door else Signal.DOOR_OPEN)
    return sorted(signals)


def on_endpoint(slots: Slots, endpoint: str) -> Slots:
    """One endpoint's values, with a changeover that is the whole device's."""
    return {
        slot: last
        for slot, last in slots.items()
        if slot.endpoint == endpoint or (slot.endpoint == ROOT and slot.kind is SlotKind.DIRECTION)
    }


def rooms_of(slots: Slots) -> list[str]:
    """The endpoints of a device with several thermostats. Its root only repeats one of them."""
    dials = (s for s in slots if s.kind is SlotKind.SETPOINT and s.variant == 1)
    rooms = [slot.endpoint for slot in sorted(dials, key=_order) if slot.endpoint != ROOT]
    return rooms if len(rooms) > 1 else []


def _kinds_named_in(text: str) -> set[SlotKind]:
    words = words_in(text)
    moves, opens = bool(words & _MOTION_WORDS), bool(words & _CONTACT_WORDS)
    if moves == opens:
        return set()
    return {SlotKind.MOTION if moves else SlotKind.CONTACT}


def choose(signal: Signal, kinds: tuple[SlotKind, ...], slots: Slots, endpoint: str = "") -> Choice:
    """Return a signal's slot and value. `endpoint` is the operator's choice, if there is one."""
    own = slots
    if endpoint:
        own = on_endpoint(slots, endpoint)
        if signal is Signal.BATTERY and not any(slot.kind is SlotKind.BATTERY for slot in own):
            own = slots
    if signal in ANY_MOMENT:
        return _any_endpoint(signal, kinds, own)
    if signal in SETPOINTS:
        return _setpoint(signal, own, _best((SlotKind.MODE,), slots, endpoint)[1])
    if signal is Signal.MODE:
        return _mode(own)
    slot, value = _best(kinds, own)
    if signal in (Signal.HEATING, Signal.COOLING):
        running = HEATING_STATES if signal is Signal.HEATING else COOLING_STATES
        value = float(value in running) if value in OPERATING_STATES else nan
    return slot, value


def _order(slot: ValueSlot) -> tuple[int, str, int]:
    return len(slot.endpoint), slot.endpoint, slot.variant


def _best(kinds: tuple[SlotKind, ...], slots: Slots, endpoint: str = "") -> Choice:
    """Prefer the thermostat's own endpoint, then the lowest."""
    candidates = [slot for slot, last in slots.items() if slot.kind in kinds and last.reports]
    if len(candidates) > 1:
        setpoints = [slot for slot in slots if slot.kind is SlotKind.SETPOINT]
        if setpoints and not endpoint:
            endpoint = min(setpoints, key=_order).endpoint
        candidates.sort(key=lambda s: (kinds.index(s.kind), s.endpoint != endpoint, _order(s)))
    return (candidates[0], slots[candidates[0]].value) if candidates else NOTHING


def _setpoint(signal: Signal, slots: Slots, mode_code: float) -> Choice:
    """The setpoint that heating, or cooling, would follow in the present mode."""
    heats = signal is Signal.HEAT_SETPOINT
    setpoints = [
        slot for slot, last in slots.items() if slot.kind is SlotKind.SETPOINT and last.reports
    ]
    meaning = MODE_MEANINGS[ON if isnan(mode_code) else int(mode_code)]
    wanted = meaning.heat if heats else meaning.cool
    if (dial := _single_dial(slots, mode_code)) is not None:
        wanted = 1 if dial is (Mode.HEAT if heats else Mode.COOL) else 0
    elif len(setpoints) == 1 and not any(slot.kind is SlotKind.MODE for slot in slots):
        only_type = setpoints[0].variant
        wanted = only_type if only_type in (HEAT_TYPES if heats else COOL_TYPES) else 0
    slot = min((slot for slot in setpoints if slot.variant == wanted), key=_order, default=None)
    return (slot, slots[slot].value) if slot else NOTHING


def _single_dial(slots: Slots, mode_code: float) -> Mode | None:
    """What a dial that can heat and cool does now. None for any other thermostat.

    `Mode.AUTO` is both at once, or not known. Such a dial is neither setpoint: whichever way it
    was set back, the device might work against the room.
    """
    told = [slot for slot in slots if slot.kind is SlotKind.DIRECTION]
    if not told or any(s.kind is SlotKind.SETPOINT and s.variant in COOL_TYPES for s in slots):
        return None
    dial = min((s for s in slots if s.kind is SlotKind.SETPOINT), key=_order, default=told[0])
    own = {s.variant: slots[s] for s in told if s.endpoint in (ROOT, dial.endpoint)}
    if Direction.BY_MODE in own:
        mode = None if isnan(mode_code) else MODE_MEANINGS[int(mode_code)].mode
        cools = own[Direction.BY_MODE].value
        if isnan(mode_code) or mode is Mode.AUTO or (isnan(cools) and mode is not Mode.OFF):
            return Mode.AUTO
    else:
        cools = next((last.value for _, last in sorted(own.items()) if last.reports), 0)
    return Mode.COOL if cools == 1 else Mode.HEAT


def _mode(slots: Slots) -> Choice:
    slot, code = _best((SlotKind.MODE,), slots)
    if isnan(code):
        return NOTHING
    mode = MODE_MEANINGS[int(code)].mode
    if mode in (None, Mode.HEAT) and (dial := _single_dial(slots, code)) is not None:
        mode = dial  # with a changeover, "heat" means no more than "on"
    if mode is None:
        types = {slot.variant for slot in slots if slot.kind is SlotKind.SETPOINT}
        if not types:
            return NOTHING
        mode = mode_when_on(bool(types & HEAT_TYPES), bool(types & COOL_TYPES))
    return slot, float(mode)


def _any_endpoint(signal: Signal, kinds: tuple[SlotKind, ...], slots: Slots) -> Choice:
    """Each endpoint follows the value that reported last, and any one of them makes it true."""
    known = [s for s, last in slots.items() if s.kind in kinds and not isnan(last.value)]
    known.sort(key=lambda s: (_insists(s, slots), slots[s].heard_at, -s.variant))
    latest = {(slot.kind, slot.endpoint): slot for slot in known}.values()
    clear = [slot for slot in latest if slot.kind not in (SlotKind.TILT, SlotKind.UNCLEAR)]

    def counts(slot: ValueSlot) -> bool:
        last = slots[slot]
        if slot.kind is SlotKind.TILT:  # "not tilted" does not say that a contact is closed
            return bool(last.value) or not any(other.kind is SlotKind.CONTACT for other in slots)
        if slot.kind is SlotKind.UNCLEAR and clear:  # it may be tampering, but miss no person
            return signal in PRESENCE and all(last.heard_at > slots[s].heard_at for s in clear)
        return True

    ranked = [(slots[slot].value, slots[slot].heard_at, slot) for slot in latest if counts(slot)]
    value, _, slot = max(ranked, default=(nan, 0.0, None))
    if value == 0 and signal in PRESENCE:  # a value that gives no reading may hide someone
        ended = (s for s, last in slots.items() if s.kind in kinds and last.is_ended)
        if not all(_is_superseded(each, known, slots) for each in ended):
            return NOTHING
    return slot, value


def _insists(slot: ValueSlot, slots: Slots) -> bool:
    """While a radar's main value says that someone is there, no finer one overrules it."""
    return slot.kind is SlotKind.PRESENCE and slot.variant == 0 and slots[slot].value == 1


def _is_superseded(ended: ValueSlot, known: Collection[ValueSlot], slots: Slots) -> bool:
    """Whether the same sensor has since spoken through another value. A PIR is not the radar."""
    return any(
        other.endpoint == ended.endpoint
        and (
            ended.kind is SlotKind.UNCLEAR
            or (other.kind is ended.kind and slots[other].heard_at > slots[ended].heard_at)
        )
        for other in known
    )
