"""Zigbee devices are read by what they declare, whenever their bridge lists them."""

import json

import pytest

from tests.support.devices import readings
from tests.support.stepped_control import ON, VACANT, SteppedControl
from zonecast.signals import Mode

LIST = "z/bridge/devices"
ROW = "1,,z/a,,,zigbee2mqtt"


def field(name, kind="binary", endpoint=None, access=1, **more):
    key = f"{name}_{endpoint}" if endpoint else name
    return {
        "type": kind,
        "name": name,
        "property": key,
        "endpoint": endpoint,
        "access": access,
    } | more


def climate(*modes, endpoint=None):
    features = [
        field("current_heating_setpoint", "numeric", endpoint, 7, value_min=5, value_max=30),
        field("local_temperature", "numeric", endpoint),
        field("system_mode", "enum", endpoint, 7, values=modes),
        field("running_state", "enum", endpoint, values=["idle", "heat", "cool"]),
    ]
    return {"type": "climate", "features": features}


def listed(description, *exposes):
    return [{"friendly_name": "a", "definition": {"description": description, "exposes": exposes}}]


def known(bench):
    return {signal: value for (_, signal), value in bench.values.items() if value is not None}


PRODUCTS = {
    "a thermostat's own sensor": (
        listed("Heater", climate("heat"), field("occupancy")),
        {"current_heating_setpoint": 21, "occupancy": True},
        {"heat_setpoint": 21, "motion": 1},
    ),
    "a key fob": (listed("Smart fob", field("presence")), {"presence": True}, {}),
    "a water sensor": (listed("Water level sensor", field("contact")), {"contact": False}, {}),
    "a PIR that says presence": (
        listed("PIR sensor", field("presence")),
        {"presence": True},
        {"motion": 1},
    ),
    "a radar that says occupancy": (
        listed("24 GHz sensor", field("occupancy")),
        {"occupancy": True},
        {"occupied": 1},
    ),
    "a bare alarm": (listed("Door sensor", field("alarm_1")), {"alarm_1": True}, {"door_open": 1}),
    "words": (
        listed("Sensor", field("presence_state", "enum"), field("opening_state", "enum")),
        {"presence_state": "NONE", "opening_state": "tilted"},
        {"occupied": 0, "window_open": 1},
    ),
    "a soil probe": (
        listed("Soil sensor", field("temperature", "numeric")),
        {"temperature": 9},
        {},
    ),
    "a dial that cools": (
        listed("Fan coil", climate("cool", "heat")),
        {"current_heating_setpoint": 24, "system_mode": "cool"},
        {"cool_setpoint": 24, "mode": Mode.COOL},
    ),
    "a dial that does both": (
        listed("Fan coil", climate("cool", "heat", "auto")),
        {"current_heating_setpoint": 24, "system_mode": "auto"},
        {"mode": Mode.AUTO},
    ),
    "a changeover": (
        listed("Valve", climate("heat"), field("run_mode", "enum", values=["heat", "cool"])),
        {"current_heating_setpoint": 24, "system_mode": "heat", "run_mode": "cool"},
        {"cool_setpoint": 24, "mode": Mode.COOL},
    ),
    "a switch in place of off": (
        listed("Fan coil", climate("heat"), field("state", access=3)),
        {"current_heating_setpoint": 24, "system_mode": "heat", "state": "OFF"},
        {"heat_setpoint": 24, "mode": Mode.OFF},
    ),
}


@pytest.mark.parametrize("product", PRODUCTS)
@pytest.mark.parametrize("when", ["first", "after the reading", "before a restart"])
def test_a_device_is_read_by_its_definition(bench_of, product, when):
    devices, state, right = PRODUCTS[product]
    bench = bench_of(ROW)
    if when == "after the reading":
        bench.send("z/a", state)
    bench.send(LIST, devices, retain=True)
    if when == "before a restart":
        bench.restart()
    if when != "after the reading":
        bench.send("z/a", state)
    found = known(bench)
    if when == "after the reading" and "that says" in product:  # the guessed signal goes on
        right = {"occupied": 1} | ({"motion": 1} if "radar" in product else {})
    assert (found, bench.rejected) == (right, [])


def test_a_row_that_names_a_signal_beats_a_doubt(bench_of):
    bench = bench_of("1,temperature occupied,z/a,,,zigbee2mqtt")
    bench.send(LIST, listed("Keypad", field("presence"), field("power", "numeric")))
    bench.send("z/a", {"presence": True, "temperature": 22, "power": 3})
    assert known(bench) == {"occupied": 1, "temperature": 22}


def test_a_broken_definition_leaves_the_others(bench_of):
    bench = bench_of(f"{ROW}\n2,,z/b,,,zigbee2mqtt")
    broken = {"friendly_name": "b", "definition": {"exposes": 5}}
    bench.send(LIST, [broken, *listed("Door sensor", field("alarm_1"))])
    bench.send("z/a", {"alarm_1": True})
    assert (known(bench), len(bench.rejected)) == ({"door_open": 1}, 1)


def test_an_unlisted_dial_keeps_cooling_while_idle_and_across_a_restart(bench_of):
    bench = bench_of(ROW)
    dial = {"current_heating_setpoint": 24, "system_mode": "heat"}
    bench.send("z/a", dial | {"running_state": "cool"})
    bench.restart()
    bench.send("z/a", dial | {"running_state": "idle"})
    assert (bench["heat_setpoint"], bench["cool_setpoint"], bench["mode"]) == (None, 24, Mode.COOL)
    bench.send("z/a", dial | {"running_state": "heat"})
    assert (bench["heat_setpoint"], bench["cool_setpoint"], bench["mode"]) == (24, None, Mode.HEAT)


def test_a_null_ends_a_value_also_after_a_restart_but_is_nothing_where_there_was_none(bench_of):
    bench = bench_of(ROW)
    bench.send("z/a", {"presence": False, "battery": None})
    assert (bench.values, bench.rejected) == ({("1", "occupied"): 0}, [])
    bench.restart()
    for _ in range(2):
        (reading,) = readings(bench.send("z/a", {"presence": None, "battery": None}))
        assert reading.fault == "it sent null"
    assert (bench["occupied"], len(bench.rejected)) == (None, 1)
    bench.send("z/a", {"presence": False})
    assert bench["occupied"] == 0


def test_a_room_is_not_empty_while_one_of_a_radars_zones_gives_no_reading(bench_of):
    bench = bench_of("1,occupied,z/a,,,zigbee2mqtt")
    bench.send("z/a", {"presence_1": False, "presence_2": False, "presence_3": None})
    assert bench["occupied"] == 0
    events = bench.send("z/a", {"presence_1": None, "presence_2": False})
    assert bench["occupied"] is None
    assert readings(events)[-1].fault


def test_each_room_of_a_controller_has_its_own_values(bench_of):
    bench = bench_of("1,,z/a,l1,,zigbee2mqtt\n2,,z/a,l2,,zigbee2mqtt")
    bench.send(LIST, listed("Hub", climate("heat", endpoint="l1"), climate("heat", endpoint="l2")))
    bench.send("z/a", {"local_temperature_l1": 18, "local_temperature_l2": 22})
    bench.send("z/a", {"local_temperature_l1": None, "local_temperature_l2": 22})
    assert bench.values == {("1", "temperature"): None, ("2", "temperature"): 22}


class FanCoil(SteppedControl):
    """An empty office with a single dial, which does as it is told."""

    def __init__(self, folder, mode, is_listed):
        self.state = {"current_heating_setpoint": 24, "system_mode": mode}
        super().__init__(folder, ["office,,z/a,,,,,,zigbee2mqtt"], ON + VACANT)
        if is_listed:
            self.tell(LIST, json.dumps(listed("Fan coil", climate("cool", "heat", "auto"))))
        self.set()

    def set(self, **changes):
        self.state |= changes
        self.tell("z/a", json.dumps(self.state))

    def written(self):
        sets = (json.loads(payload) for topic, payload in self.sent if topic == "z/a/set")
        return [command["current_heating_setpoint"] for command in sets]

    def _obey(self, command_topic, payload):
        self.sent.append((command_topic, payload))
        self.state |= json.loads(payload) if command_topic.endswith("/set") else {}
        self.site.send(self.now, "z/a", json.dumps(self.state))


@pytest.mark.parametrize("is_listed", [True, False])
def test_an_empty_room_is_never_cooled_harder(tmp_path, is_listed):
    site = FanCoil(tmp_path, "cool", is_listed)
    site.wait(1200)
    advice = site.advice()
    assert (advice.get("recommended_from"), advice["recommended_to"]) == (None, 29)
    assert site.written() == [29]
    site.set_present(True)
    assert site.state["current_heating_setpoint"] == 24


@pytest.mark.parametrize("mode", ["cool", "auto"])
def test_a_heating_setback_ends_at_once_when_the_dial_may_cool(tmp_path, mode):
    site = FanCoil(tmp_path, "heat", is_listed=True)
    site.wait(1200)
    assert site.written() == [19]
    site.set(system_mode=mode)
    site.wait(10, step_s=1)
    assert site.state["current_heating_setpoint"] >= 24
    site.wait(3600)
    assert min(site.written()[1:]) >= 24
    assert site.advice().get("recommended_from", 24) >= 24
    site.set_present(True)
    site.wait(60)
    assert site.state["current_heating_setpoint"] == 24
