import json
from itertools import permutations

import pytest
from paho.mqtt.client import topic_matches_sub

from tests.support.devices import Bench, event, liveness, network, node, readings, update, value
from tests.support.shared import shared
from zonecast.config.points import load_points
from zonecast.devices.dialects.zwave.server import read_frame, scrubbed
from zonecast.devices.discovery.inventory import DeviceInventory
from zonecast.devices.discovery.listing import add_devices
from zonecast.gateway.offline.recording import read_recording
from zonecast.readings import Message
from zonecast.signals import Mode

ZWAY = "zway/status/ZWayVDev_zway_5"


def discovered_and_run(folder, messages):
    """Write the list that the traffic suggests, then deliver what that list subscribes to."""
    inventory = DeviceInventory()
    for message in messages:
        inventory.hear(message)
    add_devices(folder / "points.csv", inventory.devices(), restore=False)
    bench = Bench(load_points(folder / "points.csv"))
    filters = bench.router.subscriptions("mqtt")
    for message in messages:
        if not message.topic or any(topic_matches_sub(f, message.topic) for f in filters):
            bench.take(message)
    return bench


def values_of(bench, signal):
    return {number for (_, key), number in bench.values.items() if key == signal}


@pytest.mark.parametrize(
    "capture",
    [
        f"{name}{kind}"
        for name in (
            "valueid-time-value",
            "valueid-numeric-raw",
            "named-full-object-discovery",
            "named-time-value-events",
        )
        for kind in ("", ".retained")
    ],
)
def test_zwave_js_ui_captures_end_in_the_devices_true_state(tmp_path, capture):
    messages = list(read_recording(shared(f"data/zwave/captures/{capture}.jsonl")))
    bench = discovered_and_run(tmp_path, messages)
    assert values_of(bench, "temperature") == {21.11, 20.1}
    assert values_of(bench, "heat_setpoint") == {18.89, 19.5}
    assert values_of(bench, "cool_setpoint") == {24.44}
    assert values_of(bench, "power") == {1.25}
    assert values_of(bench, "window_open") == values_of(bench, "motion") == {0}
    assert not bench.rejected


def test_the_websocket_capture_ends_in_the_devices_true_state(tmp_path):
    text = shared("data/zwave/captures/websocket.frames.jsonl").read_text(encoding="utf-8")
    lines = [json.loads(line) for line in text.splitlines()]
    frames = (
        read_frame(json.dumps(line["message"])) for line in lines if line["direction"] == "in"
    )
    kept = filter(None, map(scrubbed, frames))
    bench = discovered_and_run(tmp_path, [Message(2e9, "", frame, link="hub") for frame in kept])
    assert values_of(bench, "temperature") == {21.11, 20.1}
    assert values_of(bench, "heat_setpoint") == {18.89, 19}
    assert values_of(bench, "power") == {1.25}
    assert bench.rejected == ["setpoint: 66 is not a plausible heat_setpoint (1 to 40)"]


def test_a_sleeping_node_is_healthy_and_a_dead_or_missing_one_is_not(bench_of):
    bench = bench_of("".join(f"1,motion,node {n},,,zwave-js,hub\n" for n in (2, 3, 4)))
    events = bench.frame(network(node(2, status=1), node(3, status=3)))
    nodes = {e.devices[0]: e.alive for e in events if not e.controller}
    assert nodes == {"node 2": True, "node 3": False, "node 4": False}
    assert liveness(bench.frame(update(3, 49, "Illuminance", to=5))) == [(("node 3",), True)]
    assert liveness(bench.frame(event("dead", 2))) == [(("node 2",), False)]


def test_the_operator_can_pick_an_endpoint(bench_of):
    bench = bench_of("1,temperature,node 2,4,,zwave-js,hub\n2,temperature,node 2,,,zwave-js,hub")
    probes = ((1, 0), (2, 22.5), (4, 15.3))
    air = (value(49, "Air temperature", to=to, unit="°C", endpoint=e) for e, to in probes)
    bench.frame(network(node(2, *air)))
    assert bench.values == {("1", "temperature"): 15.3, ("2", "temperature"): 22.5}


@pytest.mark.parametrize("signal", ["door_open", "motion", "occupied"])
def test_the_operator_can_say_what_an_unclear_sensor_is(bench_of, signal):
    bench = bench_of(f"1,{signal},node 2,,,zwave-js,hub")
    bench.frame(update(2, 48, "Any", to=True))
    assert bench.values == {("1", signal): 1}


def test_look_alikes_are_not_taken_for_the_room(bench_of):
    bench = bench_of("1,,node 2,,,zwave-js,hub")
    others = (
        value(49, "Water temperature", to=40, unit="°C"),
        value(49, "Humidity", to=9, unit="g/m³"),
        value(49, "Carbon monoxide (CO) level", to=400, unit="ppm"),
        value(112, "Humidity", to=50),
        value(50, "value", 131585, to=900, unit="W"),
        value(48, "Any", to=True),
    )
    bench.frame(network(node(2, *others, value(49, "Carbon dioxide (CO₂) level", to=800))))
    assert bench.values == {("1", "co2"): 800}


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_retained_values_give_the_same_setpoint_in_any_order(bench_of, order):
    bench = bench_of("1,heat_setpoint,zwave/7,,,zwave-js-ui")
    retained = (("64/0/mode", 30, 1), ("67/0/setpoint/1", 20, 21), ("67/0/setpoint/11", 10, 16))
    times = []
    for topic, age, to in (retained[at] for at in order):
        payload = {"time": bench.now - age, "value": to}
        times += (r.measured_at for r in bench.send(f"zwave/7/{topic}", payload, True, after=0))
    assert bench["heat_setpoint"] == 21
    assert times == sorted(set(times))


def test_the_echo_of_a_write_is_not_the_thermostats_word(bench_of):
    bench = bench_of("1,,zwave/7,,,zwave-js-ui")
    bench.send("zwave/7/67/0/setpoint/1", {"time": 1.8e12, "value": 21})
    bench.send("zwave/7/67/0/setpoint/1/set", 17)
    bench.send("zwave/7/67/0/setpoint/1", {"time": 1.8e12, "value": 17})
    assert bench["heat_setpoint"] == 21


@pytest.mark.parametrize(
    ("row", "topic", "payload"),
    [
        ("site/zwave/a/b,,,zwave-js-ui", "site/zwave/driver/status", False),
        ("zwave/a,,,zwave-js-ui", "zwave/_CLIENTS/ZWAVE_GATEWAY-x/status", {"value": False}),
        ("zwave/a,,,zwave-js-ui", "zwave/a/status", {"value": False, "status": "Dead"}),
        ("z/a/b,,,zigbee2mqtt", "z/bridge/state", {"state": "offline"}),
        ("z/a/b,,,zigbee2mqtt", "z/a/b/availability", "offline"),
        ("zway/ZWayVDev_zway_5,,,zway", "zway/connected", 0),
        (
            f"{ZWAY},,,zway",
            "zway/data/ZWayVDev_zway_5-0-48-12",
            {"metrics": {"level": "off", "isFailed": True}},
        ),
    ],
)
def test_a_device_or_its_controller_going_down_is_heard(bench_of, row, topic, payload):
    bench = bench_of(f"1,motion,{row}")
    assert any(topic_matches_sub(f, topic) for f in bench.router.subscriptions("mqtt"))
    assert liveness(bench.send(topic, payload)) == [((row.partition(",")[0],), False)]
    assert not bench.values


@pytest.mark.parametrize(
    ("address", "topic", "payload", "signal", "expected"),
    [
        (ZWAY, f"{ZWAY}-0-49-1", "70", "temperature", 21.11),
        (ZWAY, f"{ZWAY}-0-113-6-Tilt-A", "on", "window_open", 1),
        (ZWAY, f"{ZWAY}-0-113-7-8-A", "off", "motion", 0),
        (ZWAY, f"{ZWAY}-0-50-2", "1250", "power", 1.25),
        (
            ZWAY,
            "zway/data/ZWayVDev_zway_5-0-67-1",
            {"metrics": {"level": 41, "scaleTitle": "°F"}},
            "heat_setpoint",
            5,
        ),
        ("zway/hall/ZWayVDev_zway_5", "zway/hall/ZWayVDev_zway_5-0-128", "80", "battery", 80),
        ("/devices/zway/controls/5", "/devices/zway/controls/Door 5-0-48-10", "1", "door_open", 1),
    ],
)
def test_each_zway_app_is_read(bench_of, address, topic, payload, signal, expected):
    bench = bench_of(f"1,{signal},{address},,,zway")
    assert any(topic_matches_sub(f, topic) for f in bench.router.subscriptions("mqtt"))
    bench.send(topic, payload)
    assert bench[signal] == expected


def test_zways_mode_switch_takes_its_meaning_from_the_setpoints(bench_of):
    bench = bench_of(f"1,,{ZWAY},,,zway")
    seen = []
    for subtype, level in (("64", "on"), ("67-1", 21), ("67-2", 25), ("64", "off")):
        bench.send(f"{ZWAY}-0-{subtype}", level)
        seen.append(bench["mode"])
    assert seen == [None, Mode.HEAT, Mode.AUTO, Mode.OFF]


def test_a_star_takes_what_else_a_device_gives_but_no_sensor_twice(bench_of):
    bench = bench_of(f"1,door_open *,{ZWAY},,,zway")
    bench.send(f"{ZWAY}-0-48-10", "on")
    bench.send(f"{ZWAY}-0-128", 80)
    assert bench.values == {("1", "door_open"): 1, ("1", "battery"): 80}


def test_a_door_is_still_a_door_after_a_restart(bench_of):
    bench = bench_of("1,,node 2,,,zwave-js,hub")
    bench.frame(network(node(2, value(48, "Door/Window", to=True), name="Front door")))
    bench.restart()
    assert [channel.signal.key for channel in bench.router.channels] == ["door_open"]


def test_zigbee_fields_keep_their_polarity_and_a_thermostats_away_flag_is_no_sensor(bench_of):
    bench = bench_of("1,,z/a/valve,,,zigbee2mqtt\n1,door_open,z/door,,,zigbee2mqtt")
    valve = {"local_temperature": 20.5, "device_temperature": 35, "humidity": None}
    valve |= {"current_heating_setpoint": 21, "system_mode": "auto", "running_state": "heat"}
    bench.send("z/a/valve", valve | {"window_open": True, "occupancy": False})
    bench.send("z/a/valve/set", {"current_heating_setpoint": 5})
    bench.send("z/door/contact", True)
    assert {key: number for (_, key), number in bench.values.items()} == {
        "temperature": 20.5,
        "heat_setpoint": 21,
        "mode": Mode.AUTO,
        "heating": 1,
        "cooling": 0,
        "window_open": 1,
        "door_open": 0,
    }


def test_a_zigbee_endpoint_is_picked_by_its_suffix(bench_of):
    bench = bench_of("1,temperature,z/a,l2,,zigbee2mqtt")
    events = bench.send("z/a", {"temperature_l1": 18, "temperature_l2": 22})
    assert [reading.value for reading in readings(events)] == [22]


def test_saved_state_does_not_change_with_every_temperature(bench_of):
    bench = bench_of("1,,z/a,,,zigbee2mqtt")
    bench.send("z/a", {"temperature": 20})
    saved, channels = bench.router.export(), bench.router.channels
    bench.send("z/a", {"temperature": 21})
    assert bench.router.export() == saved
    bench.restart()
    assert bench.router.channels == channels != []
