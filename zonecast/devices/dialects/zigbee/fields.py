"""Which fields of a Zigbee device's state are read, and as what.

Its `exposes` decide. A field that they lack, or any before they are known, goes by its name.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

import msgspec

from zonecast.config.points import Point
from zonecast.config.words import folded
from zonecast.devices.choice import sources
from zonecast.devices.slots import ROOT, Direction, SlotKind, ValueSlot

CAN_SET, CAN_GET = 2, 4
POWER_SWITCH = -1
"""The variant of a mode that only ever says "off", and then beats the thermostat's own."""


class Expose(msgspec.Struct, omit_defaults=True, frozen=True):
    """What zonecast keeps of one entry of a device's `exposes`. It is stored."""

    type: str = ""
    name: str | None = None
    property: str | None = None
    endpoint: str | None = None
    access: int = CAN_SET | CAN_GET
    unit: str | None = None
    description: str | None = None
    values: tuple[Any, ...] = ()
    value_on: Any = None
    value_off: Any = None
    value_min: Any = None
    value_max: Any = None
    value_step: Any = None
    features: "tuple[Expose, ...]" = ()


class Definition(msgspec.Struct, omit_defaults=True, frozen=True):
    """A product, as the bridge lists it. It is stored."""

    model: str = ""
    description: str = ""
    exposes: tuple[Expose, ...] = ()


class Field(NamedTuple):
    """One field of a device's state, and the slot that it fills."""

    key: str
    slot: ValueSlot
    expose: Expose
    doubt: str = ""
    """Why it is read only if a row asks for it."""
    is_declared: bool = False


def _named(kind: SlotKind, *names: str, first: int = 0) -> dict[str, tuple[SlotKind, int, int]]:
    return {name: (kind, first, rank) for rank, name in enumerate(names)}


# Each name has a kind, a variant, and a rank among those that would fill the same slot.
_KNOWN_BY_NAME = {
    **_named(SlotKind.TEMPERATURE, "local_temperature"),
    **_named(SlotKind.TEMPERATURE, "temperature", first=1),
    **_named(SlotKind.HUMIDITY, "humidity"),
    **_named(SlotKind.CO2, "co2"),
    **_named(SlotKind.SETPOINT, "current_heating_setpoint", "occupied_heating_setpoint", first=1),
    **_named(SlotKind.SETPOINT, "current_cooling_setpoint", "occupied_cooling_setpoint", first=2),
    **_named(SlotKind.MODE, "system_mode"),
    **_named(SlotKind.OPERATING_STATE, "running_state"),
    **_named(SlotKind.CONTACT, "contact", "opening_state"),
    **_named(SlotKind.CONTACT, "window_open", first=1),
    **_named(SlotKind.MOTION, "occupancy"),
    **_named(SlotKind.PRESENCE, "presence"),
    **_named(SlotKind.PRESENCE, "presence_state", first=1),
    **_named(SlotKind.BATTERY, "battery"),
    **_named(SlotKind.POWER, "power"),
    **_named(SlotKind.ENERGY, "energy"),
}
_KNOWN_IF_DECLARED = {
    **_named(SlotKind.TEMPERATURE, "current_temperature", first=2),
    **_named(SlotKind.OUTDOOR, "outdoor_temperature", "outdoor_air_temperature"),
    **_named(SlotKind.CO2, "eco2", first=1),
    **_named(SlotKind.SETPOINT, "target_temperature", first=1),
    **_named(SlotKind.CONTACT, "contact_alarm_1", "garage_door_contact", "door_state", first=2),
    **_named(
        SlotKind.CONTACT,
        *("window", "window_state", "window_status", "window_open_flag", "window_open_internal"),
        *("open_window_detected", "open_window_state"),
        first=3,
    ),
    **_named(SlotKind.MOTION, "occupancy_alarm_1", "occupancy_or", "motion_status", first=1),
}
_KNOWN = _KNOWN_BY_NAME | _KNOWN_IF_DECLARED
_BARE_ALARMS = ("alarm_1", "alarm")
"""The first bit of a security sensor, of which only the description says what it senses."""
_CHANGEOVERS = (
    "control_sequence_of_operation",
    "heating_cooling_mode",
    "run_mode",
    "system_status_water",
)
_SIGNS_OF_A_LOAD = frozenset(("power", "energy", "current", "state"))
_OF_ONE_LOAD = re.compile(
    r"consumption|(state|power|energy|current)_(l?\d+|[abc]|left|right|center|top|bottom|usb)"
)
_SIGNS_OF_A_ROOM = frozenset(("humidity", "co2", "occupancy", "presence", "system_mode"))
_KEPT = {*_KNOWN, *_BARE_ALARMS, *_CHANGEOVERS, *_SIGNS_OF_A_LOAD, "running_mode"}
_SOIL = "soil_moisture"
_NUMBERED = re.compile(r"(.+)_(l?[0-9]{1,3})")

_SENSING = re.compile("open|window|door|contact|presen|occup|motion|human|alarm")
_RADAR = re.compile(r"radar|mm ?wave|millimet|\d ?ghz|\d ?g\b|fall detect|breath")
_PIR = re.compile(r"\bz?pir\b")
_NOT_A_ROOMS_PRESENCE = re.compile(r"keypad|\bfob\b|arrival|^vibration sensor|intrusion")
_NOT_A_ROOMS_OPENING = re.compile(r"keypad|water|leak|\bpad\b|doorbell|\bgate\b")
_NOT_A_ROOMS_AIR = re.compile(
    r"soil|plant|flower|pool|tank|sauna|freezer|water (heater|meter|level|quality)|pressure monitor"
)
_NOT_THE_AIR = re.compile(r"^(measured )?(floor|soil)|\bcpu\b")

_PRESENCE_KINDS = (SlotKind.MOTION, SlotKind.PRESENCE)
_THERMOSTAT_KINDS = (SlotKind.SETPOINT, SlotKind.MODE, SlotKind.OPERATING_STATE)
_STATE_KINDS = (*_PRESENCE_KINDS, SlotKind.CONTACT)


def essentials(definition: Definition) -> Definition:
    """Without the exposes that bear on nothing here, and with a thermostat's or a switch's flat."""
    flat = (
        inner
        for outer in definition.exposes
        for inner in (outer.features if outer.features and not outer.property else (outer,))
    )
    kept = tuple(_trimmed(each) for each in flat if each.name in _KEPT or _may_sense(each))
    return Definition(definition.model, definition.description, kept)


def _may_sense(expose: Expose) -> bool:
    is_state = expose.type in ("binary", "enum") and not expose.access & CAN_SET
    return is_state and bool(_SENSING.search(expose.name or ""))


def _trimmed(expose: Expose) -> Expose:
    return msgspec.structs.replace(
        expose,
        property=expose.property or "_".join(filter(None, (expose.name, expose.endpoint))),
        description=expose.description if expose.name in ("temperature", "humidity") else None,
    )


def guessed(key: str, endpoints: Collection[str]) -> Expose | None:
    """What a field's name shows. That of an endpoint has its suffix: `temperature_l1`."""
    if key in _KNOWN_BY_NAME or key in _SIGNS_OF_A_LOAD or key in ("running_mode", _SOIL):
        return Expose(name=key, property=key)
    splits = [(key.removesuffix(f"_{each}"), each) for each in endpoints]
    if numbered := _NUMBERED.fullmatch(key):
        splits.append((numbered[1], numbered[2]))
    known = (Expose(name=n, property=key, endpoint=e) for n, e in splits if n in _KNOWN_BY_NAME)
    return next(
        known, Expose(name="current", property=key) if _OF_ONE_LOAD.fullmatch(key) else None
    )


class Product:
    """All that is known of what a device is: its definition, and the other fields it has sent."""

    def __init__(self, definition: Definition, heard: Sequence[Expose]) -> None:
        declared = {expose.property for expose in definition.exposes}
        self._declared = definition.exposes
        self._exposes = [*self._declared, *(e for e in heard if e.property not in declared)]
        self._names = {expose.name for expose in self._exposes}
        self._text = definition.description.casefold()
        self._model = definition.model.casefold()

    def fields(self, nulls: Collection[str]) -> list[Field]:
        """In the order to read them: a dial first, and then what says which setpoint it is.

        Of two names for one value it takes the better, unless only `nulls` have come for that.
        """
        best: dict[ValueSlot, Field] = {}
        for expose in sorted(self._exposes, key=lambda e: (e.property in nulls, _rank(e))):
            key = expose.property or ""
            for kind, variant in self._meanings(expose):
                is_shared = kind is SlotKind.DIRECTION and variant == Direction.BY_SWITCH
                slot = ValueSlot(kind, ROOT if is_shared else expose.endpoint or ROOT, variant)
                doubt = self._doubt(kind, expose)
                best.setdefault(slot, Field(key, slot, expose, doubt, expose in self._declared))
        return sorted(best.values(), key=lambda field: (field.slot.kind, field.slot.variant))

    def not_understood(self, fields: Sequence[Field]) -> list[str]:
        """States that may be of a person or an opening, where no field is known to be."""
        if any(field.slot.kind in _STATE_KINDS for field in fields) or self._has_dial():
            return []
        return [expose.property or "" for expose in self._declared if _may_sense(expose)]

    def _meanings(self, expose: Expose) -> Iterator[tuple[SlotKind, int]]:
        name, words = expose.name or "", {folded(str(each)) for each in expose.values}
        has_one_dial = self._has_dial() and not any("cooling_set" in str(n) for n in self._names)
        if name in _KNOWN and self._is_as_named(expose):
            kind, variant, _ = _KNOWN[name]
            if kind in _PRESENCE_KINDS and (sensed := self._presence_kind(kind)) is not kind:
                kind, variant = sensed, variant + 2
            yield kind, variant
        elif name in _BARE_ALARMS and not expose.access & CAN_SET:
            yield from self._bare_alarm()
        elif name == "state" and self._has_dial() and self._lacks_off():
            yield SlotKind.MODE, POWER_SWITCH
        if not has_one_dial:
            return
        if name == "system_mode":
            yield SlotKind.DIRECTION, Direction.BY_MODE
        elif name in ("running_state", "running_mode"):
            yield SlotKind.DIRECTION, Direction.BY_WORK
        elif name in _CHANGEOVERS and {says_cooling(word) for word in words} == {0, 1}:
            yield SlotKind.DIRECTION, Direction.BY_SWITCH

    def _is_as_named(self, expose: Expose) -> bool:
        kind = _KNOWN[expose.name or ""][0]
        if expose.name == "target_temperature":
            return "system_mode" in self._names
        if kind in _STATE_KINDS:  # one that can be set switches the detection on
            return expose.name in _KNOWN_BY_NAME or not expose.access & CAN_SET
        return kind in (SlotKind.MODE, SlotKind.OPERATING_STATE) or expose.type in ("", "numeric")

    def _has_dial(self) -> bool:
        named = any(str(name).endswith("_heating_setpoint") for name in self._names)
        return named or {"target_temperature", "system_mode"} <= self._names

    def _lacks_off(self) -> bool:
        modes = [each.values for each in self._declared if each.name == "system_mode"]
        return len(modes) == 1 and "off" not in modes[0]

    def _presence_kind(self, named: SlotKind) -> SlotKind:
        """Only a radar sees someone who sits still, whatever its field is called."""
        is_radar = _RADAR.search(self._text)
        if _PIR.search(f"{self._model} {self._text}") and not is_radar:
            return SlotKind.MOTION
        has_state = not self._names.isdisjoint(("presence", "presence_state"))
        is_state = (is_radar or "presence" in self._text) and not has_state
        return SlotKind.PRESENCE if is_state else named

    def _bare_alarm(self) -> Iterator[tuple[SlotKind, int]]:
        if any(_KNOWN[name][0] in _STATE_KINDS for name in _KNOWN.keys() & self._names):
            return
        if re.search(r"\b(motion|pir) sensor", self._text):
            yield SlotKind.MOTION, 4
        elif re.search(r"\b(door|window|contact|opening) sensor", self._text):
            yield SlotKind.CONTACT, 4

    def _doubt(self, kind: SlotKind, expose: Expose) -> str:
        is_air = kind in (SlotKind.TEMPERATURE, SlotKind.HUMIDITY)
        is_load = not self._names.isdisjoint(_SIGNS_OF_A_LOAD) and not (
            self._names & _SIGNS_OF_A_ROOM or self._has_dial() or "thermostat" in self._text
        )
        is_thermostats = kind in (*_THERMOSTAT_KINDS, SlotKind.DIRECTION) or is_air
        doubts = {
            "it heats water": expose.endpoint == "water",
            "it is a thermostat's away setting": kind is SlotKind.MOTION
            and self._has_dial()
            and expose not in self._declared,
            "it does not watch a room": kind in _PRESENCE_KINDS
            and _NOT_A_ROOMS_PRESENCE.search(self._text),
            "it is not on a window or a door": kind is SlotKind.CONTACT
            and _NOT_A_ROOMS_OPENING.search(self._text)
            and not self._has_dial(),
            "it is the device's own": expose.name == "temperature" and is_load,
            "it is not of a room's air": (is_thermostats and _NOT_A_ROOMS_AIR.search(self._text))
            or (is_air and _SOIL in self._names)
            or _NOT_THE_AIR.search((expose.description or "").casefold()),
            "it is an estimate, from other gases": expose.name == "eco2",
            "it may have no sensor of its own": kind is SlotKind.OUTDOOR,
        }
        return next((text for text, holds in doubts.items() if holds), "")


def _rank(expose: Expose) -> int:
    if expose.name in _KNOWN:
        return _KNOWN[expose.name][2] + 2 * (expose.name in _KNOWN_IF_DECLARED)
    return 1


def wanted(fields: Sequence[Field], points: Sequence[Point]) -> list[Field]:
    """The undoubted fields, and any other that alone can give what a row asks for."""
    chosen = {field.slot for field in fields if not field.doubt}
    named = {point.signal for point in points if point.signal is not None}
    for point in points:
        own = [field for field in fields if point.field in ("", field.slot.endpoint)]
        if point.signal is not None:
            kinds = sources(point.signal, named)
            own = [field for field in own if field.slot.kind in kinds]
            # A plain thermometer stands in for an outdoor one only if there is none.
            own = [field for field in own if field.slot.kind is SlotKind.OUTDOOR] or own
            if all(field.doubt for field in own):
                chosen.update(field.slot for field in own)
        elif point.field and all(field.doubt for field in own):
            chosen.update(field.slot for field in own)
    return [field for field in fields if field.slot in chosen]


def is_certain(field: Field) -> bool:
    """Whether a device has this slot before it reports it. One that only heats has no direction."""
    if field.slot.kind is SlotKind.DIRECTION:
        return field.slot.variant != Direction.BY_WORK and any(
            says_cooling(folded(str(each))) for each in field.expose.values
        )
    return field.is_declared and field.slot.variant != POWER_SWITCH


def says_cooling(word: str) -> float | None:
    if word.startswith(("cool", "dry", "precool")) and "heat" not in word:
        return 1.0
    return 0.0 if re.match("heat|hot|emergency", word) and "cool" not in word else None
