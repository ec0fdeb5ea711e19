"""What each product is, and the states that it would send. It uses no code of zonecast.

The lists are model-labelled, from each product's definition and converters.
"""

import re
from typing import NamedTuple


def models(text):
    return {model.strip() for model in text.split(",")}


RADARS = models(
    """Presence_Sensor_v2.6, Presence_Sensor_v2, MS01, ZB-24GMS02, TS0225_EKAZA, MG3-5RZ, MG1_5RZ,
    HS2FD-EF1-3.0, HS8OS-EF1-3.0, VZM32-SN, eMotion Air, ES1ZZ(TY), HE300_ZB, OPS305, FP400,
    S4SN-0U61X, HPM-300-WZ, SR-ZG9030F-PS, 3RPL01084Z, 3RPS01083Z, NAS-PS09B2, ZY_HPS01, MTD085-ZB,
    HS208Z, HS209Z, ZIS-01P, ZG-204ZV-z, ZG-204ZV1-z, ZG-204ZV2-z, ZG-204ZV2-TH-z, THPZ1,
    TS0601_motion_sensor"""
)
"""Their `occupancy` is a state."""
PIRS = models("ZG-204ZQ, ZP-301Z, ZG-301A")
"""Their `presence` is only motion."""
NO_ROOM_SENSORS = models(
    """3400-D, KEYPAD001, ZS130000078, XHK1-TC, XHK1-UE, UEHK2AZ0, 3450-L, STS-PRS-251,
    KMPCIL-tag-001, AV2010/33, ND-01, POK003, POK010, SPM915, SLC631, MD-GATE-ZB1, ACN002,
    ZB-WS01, MIR-SM100-E, 3RWK0148Z, ZigUSB_C6, SDC-4-1-00, ZG-210Z, MS032Z, AE-5503-S-H-ZIGBEE"""
)
"""Keypads, key fobs, alarms of water, smoke or vibration, a gate, a toilet, stairs and a sauna."""
INVERTED_AT_THE_RADIO = {"HS-SEDR00ZB-VNM"}
ODD_SENSORS = {
    # The field that senses, and its values for no and for yes.
    **dict.fromkeys(
        models("ZB-DS01, S901D-ZG, 1811680, FB56-DOS06HM1.1"), ("opening", "alarm_1", False, True)
    ),
    "ZD1-EN": ("opening", "alarm", False, True),
    "CS-T2C": ("opening", "contact_alarm_1", True, False),
    "S8": ("opening", "position", "down", "left"),
    "ZB-MS01": ("motion", "alarm_1", False, True),
    "VES-ZB-PIR-21": ("motion", "occupancy_alarm_1", False, True),
    "DMS-300ZB": ("motion", "occupancy_or", False, True),
    "E13-A21": ("motion", "motion_status", False, True),
}
TRUE_IF_SHUT = ("contact", "garage_door_contact")
OPENINGS = (
    "opening_state door_state window window_open window_state window_status window_open_flag "
    "window_open_internal open_window_detected open_window_state"
)
SENSING = ("occupied", "motion", "opening", "co2", "heat_setpoint", "cool_setpoint")
"""Of these, a product must give none that it lacks."""


class Moment(NamedTuple):
    """A state, and the signals that it shows in each room. One that is None must be unknown."""

    state: dict
    rooms: dict


def fields_of(definition):
    for expose in definition["exposes"]:
        yield from expose["features"] if expose["type"] in ("climate", "switch") else [expose]


def thermostats_of(definition):
    """Each one's fields, by their names. An air conditioner's adapter has them side by side."""
    groups = [e["features"] for e in definition["exposes"] if e["type"] == "climate"]
    flat = {field.get("name"): field for field in fields_of(definition)}
    beside = flat if len(groups) == 1 else {}
    named = [beside | {field["name"]: field for field in group} for group in groups]
    if not named and ({"target_temperature", "system_mode"} <= set(flat) or _dial(flat)):
        named = [flat]
    return [each for each in named if _dial(each) and _dial(each).get("endpoint") != "water"]


def _dial(fields):
    names = ("current_heating_setpoint", "occupied_heating_setpoint", "target_temperature")
    return next((fields[name] for name in names if name in fields), None)


def dial_of(fields, signal):
    own = fields.get("occupied_cooling_setpoint") if signal == "cool_setpoint" else None
    return own or _dial(fields)


def is_in_scope(listed):
    definition = listed["definition"]
    names = {field.get("name") for field in fields_of(definition)}
    return bool(
        definition["model"] in NO_ROOM_SENSORS
        or names & {"co2", "occupancy", "presence", "contact"}
        or moment(listed, 1).rooms[None]
        or thermostats_of(definition)
    )


def moment(listed, step):
    """At step 0 it heats, and senses nothing. At 1 it cools if it can, and senses all it can."""
    definition = listed["definition"]
    state = {f["property"]: _filler(f) for f in fields_of(definition) if "property" in f}
    shown = _sense(definition, state, step)
    sensed = listed["sensed"][step != (definition["model"] in INVERTED_AT_THE_RADIO)]
    state |= {k: v for k, v in sensed.items() if k in state and re.match("contact|occup|alarm", k)}
    rooms = {None: shown}
    thermostats = thermostats_of(definition)
    for number, fields in enumerate(thermostats):
        room = _dial(fields).get("endpoint") if len(thermostats) > 1 else None
        rooms[room] = rooms.get(room, {}) | _run(fields, state, step, number)
    return Moment(state, {None: {}} if definition["model"] in NO_ROOM_SENSORS else rooms)


def _filler(field):
    """Something for each field that plays no part. A switch is on, and a changeover heats."""
    if values := field.get("values"):
        return next((v for v in values if re.match("heat|hot", str(v))), values[0])
    if field["type"] == "binary":
        return field["value_on" if field["name"] == "state" else "value_off"]
    return 33 if field["type"] == "numeric" else None


def _sense(definition, state, step):
    model, shown = definition["model"], {}
    fields = [field for field in fields_of(definition) if "property" in field]
    has_state = any(field["name"] in ("presence", "presence_state") for field in fields)
    for field in fields:
        name, key = field["name"], field["property"]
        words = field.get("values") or [field.get("value_off"), field.get("value_on")]
        if name == "co2":
            state[key] = shown["co2"] = 600 + 300 * step
        elif name in TRUE_IF_SHUT:
            state[key], shown["opening"] = not step, step
        elif name in OPENINGS.split() and not field["access"] & 2:
            plain = (w for w in words if re.match("open" if step else "close", str(w).lower()))
            state[key], shown["opening"] = next(plain, words[step]), step
        elif name in ("presence", "presence_state"):
            state[key], shown["motion" if model in PIRS else "occupied"] = words[step], step
        elif name == "occupancy":
            is_state = model in RADARS and not has_state
            state[key], shown["occupied" if is_state else "motion"] = bool(step), step
    if model in ODD_SENSORS:
        signal, key, *values = ODD_SENSORS[model]
        state[key], shown[signal] = values[step], step
    return shown


def _run(fields, state, step, number):
    modes = fields.get("system_mode", {}).get("values", [])
    cools = "cool" in modes and (step == 1 or "heat" not in modes)
    mode = "cool" if cools else next((m for m in ("heat", "auto") if m in modes), None)
    shown = {"heat_setpoint": min(21 + number % 5, _dial(fields).get("value_max", 30) - 1) + step}
    for name in ("current_heating_setpoint", "occupied_heating_setpoint", "target_temperature"):
        if name in fields:
            state[fields[name]["property"]] = shown["heat_setpoint"]
    if "occupied_cooling_setpoint" in fields:
        state[fields["occupied_cooling_setpoint"]["property"]] = shown["cool_setpoint"] = 25 + step
    elif cools:
        shown = {"cool_setpoint": shown["heat_setpoint"], "heat_setpoint": None}
    if mode:
        state[fields["system_mode"]["property"]] = shown["mode"] = mode
    for name in ("running_state", "running_mode"):
        if (working := "cool" if cools else "heat") in fields.get(name, {}).get("values", []):
            state[fields[name]["property"]] = working
    if sensor := fields.get("local_temperature") or fields.get("current_temperature"):
        state[sensor["property"]] = shown["temperature"] = 17 + number / 4 + step
    return shown
