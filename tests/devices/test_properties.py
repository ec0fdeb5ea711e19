import json
from math import isnan

from hypothesis import given, settings
from hypothesis import strategies as st
from paho.mqtt.client import topic_matches_sub

from tests.support.devices import NOW, event, network, node, readings, value
from zonecast.config.points import Point
from zonecast.devices.discovery.inventory import DeviceInventory
from zonecast.devices.router import Router, covering_filters
from zonecast.readings import Message
from zonecast.signals import PLAUSIBLE, Signal

seeded = settings(derandomize=True, deadline=None, max_examples=100, database=None)

POINTS = [
    *(Point("1", signal, "plain", field) for signal in Signal for field in ("", "value", "a.0")),
    Point("2", Signal.POWER, "plain", "value", "kWh"),
    Point("2", Signal.COOLING, "w/7/66/0/state", "value"),
    Point("3", None, "node 7", dialect="zwave-js"),
    Point("4", None, "w/7", dialect="zwave-js-ui"),
    Point("5", None, "y/ZWayVDev_zway_7", dialect="zway"),
    Point("6", None, "zigbee2mqtt/7", dialect="zigbee2mqtt"),
]
VALUE_IDS = [
    (49, "Air temperature", None),
    (49, "Outside temperature", None),
    (48, "Any", None),
    (50, "value", 65537),
    (64, "mode", None),
    (66, "state", None),
    (67, "setpoint", 1),
    (67, "setpoint", 10),
    (113, "Access Control", "Door state"),
]
TOPICS = [
    *("", "plain", "r/temperature", "w/7/status", "w/7/lastActive", "w/7/nodeinfo"),
    *(f"w/7/{cc}/0/{name}/{key or ''}".strip("/") for cc, name, key in VALUE_IDS),
    *(f"y/ZWayVDev_zway_7-0-{subtype}" for subtype in ("49-1", "50-0", "64", "67-1", "48-12")),
    *(f"zigbee2mqtt/{rest}" for rest in ("7", "7/co2", "7/availability")),
    *("w/driver/status", "y/connected", "zigbee2mqtt/bridge/state", "zigbee2mqtt/bridge/devices"),
]
KEYS = [
    *("value", "time", "unit", "a", "status", "state", "nodeId", "metrics", "level", "contact"),
    *("temperature", "system_mode", "running_state", "energy", "occupied_heating_setpoint"),
]
SCALARS = [
    *(None, True, False, 0, 1, 7, 11, 21.5, 40, 70, -5, 1e308, 10**30, 10**400, NOW, float("nan")),
    *(
        "",
        "on",
        "heat",
        "°F",
        "kWh",
        "21",
        "²",
        "\u0661",
        "1e999",
        "9" * 5000,
        "0001-01-01T00:00+01:00",
    ),
    *([], [1], {}, {"level": 20}, {"level": [], "scaleTitle": "W"}),
]
scalars = st.sampled_from(SCALARS)


def value_frames(value_id, to, unit, endpoint):
    args = value(*value_id, to=to, unit=unit, endpoint=endpoint) | {"newValue": to}
    names = ("value updated", "metadata updated", "value removed")
    return [network(node(7, args)), *(event(name, 7, args=args) for name in names)]


frames = st.builds(
    value_frames,
    st.sampled_from(VALUE_IDS),
    scalars,
    st.sampled_from([None, "°C", "°F", "K", "?"]),
    st.sampled_from([0, 1, None, -1, 999]),
).flatmap(st.sampled_from)
documents = scalars | st.dictionaries(st.sampled_from(KEYS), scalars, max_size=4)
payloads = documents.map(lambda document: json.dumps(document).encode()) | st.binary(max_size=12)
sendings = st.tuples(st.sampled_from(TOPICS), payloads) | frames.map(
    lambda frame: ("", json.dumps(frame).encode())
)


def check(router, message):
    for reading in readings(router.decode(message)):
        low, high = PLAUSIBLE[reading.channel.signal]
        assert isnan(reading.value) or low <= reading.value <= high


def test_no_odd_value_on_any_topic_raises_or_gives_an_absurd_reading():
    router = Router(POINTS)
    for scalar in SCALARS:
        for document in (scalar, dict.fromkeys(KEYS, scalar), {"value": 21, "time": scalar}):
            for topic in TOPICS:
                check(router, Message(NOW, topic, json.dumps(document).encode()))


@seeded
@given(st.lists(st.tuples(sendings, st.booleans()), min_size=5, max_size=20))
def test_no_sequence_of_payloads_raises_or_spoils_what_is_saved(sequence):
    router, inventory = Router(POINTS), DeviceInventory()
    for minute, ((topic, payload), retain) in enumerate(sequence):
        message = Message(NOW + 60 * minute, topic, payload, retain)
        check(router, message)
        inventory.hear(message)
    json.dumps([device.as_json() for device in inventory.devices()], allow_nan=False)
    restarted = Router(POINTS)
    restarted.load(router.export())
    assert restarted.export() == router.export()


NAMES = [
    *("system_mode", "running_state", "state", "current_heating_setpoint", "temperature", "power"),
    *("occupied_cooling_setpoint", "occupancy", "presence", "window", "alarm_1", "run_mode"),
]
exposes = st.fixed_dictionaries(
    {"name": st.sampled_from(NAMES)},
    optional={
        "endpoint": st.sampled_from(["1", "2", "water"]),
        "type": st.sampled_from(["numeric", "binary"]),
        "access": st.sampled_from([1, 7]),
        "values": st.just(["heat", "cool", [], None]),
        "value_on": scalars,
        "value_min": scalars,
        "value_max": scalars,
        "value_step": scalars,
    },
)
definitions = st.fixed_dictionaries(
    {"description": st.sampled_from(["", "PIR", "radar keypad"]), "exposes": st.lists(exposes)}
)
states = st.dictionaries(
    st.sampled_from([name + suffix for name in NAMES for suffix in ("", "_1", "_2")]),
    scalars | st.sampled_from(["cool", "auto", "OFF"]),
)
zigbee_sendings = states.map(lambda state: ("7", state)) | definitions.map(
    lambda each: ("bridge/devices", [{"friendly_name": "7", "definition": each}])
)


@seeded
@given(st.lists(zigbee_sendings, min_size=2, max_size=6))
def test_no_zigbee_definition_or_state_raises_or_spoils_what_is_saved(sequence):
    points = [*POINTS, Point("7", Signal.MODE, "zigbee2mqtt/7", "2", dialect="zigbee2mqtt")]
    router, inventory = Router(points, written=points), DeviceInventory()
    for leaf, document in sequence:
        message = Message(NOW, f"zigbee2mqtt/{leaf}", json.dumps(document).encode())
        check(router, message)
        inventory.hear(message)
        saved, router = router.export(), Router(points, written=points)
        router.load(saved)
        assert router.export() == saved
    json.dumps([device.as_json() for device in inventory.devices()], allow_nan=False)
    assert all(inventory.unread.lines())


first_levels = st.sampled_from(["", "$SYS", *(f"root{n}" for n in range(60))])
later_levels = st.lists(st.sampled_from(["a", "b", "", "+"]), max_size=2)


@seeded
@given(st.lists(st.tuples(first_levels, later_levels), min_size=1, max_size=40), st.booleans())
def test_subscriptions_deliver_each_wanted_message_exactly_once(parts, crowded):
    wanted = {"/".join([first, *later]) or "a" for first, later in parts}
    wanted |= {f"root{n}/a" for n in range(50 * crowded)}
    filters = list(covering_filters(wanted))
    for topic in wanted:
        assert sum(topic_matches_sub(f, topic.replace("+", "a")) for f in filters) == 1


def test_thousands_of_topics_take_few_subscriptions_and_leave_the_rest_of_the_broker():
    rooms = [f"site/rooms/{n}/{signal}" for n in range(500) for signal in ("co2", "motion")]
    plugs = [f"plug-{n}/power" for n in range(500)]
    assert list(covering_filters([*rooms, *plugs, "weather/now/temperature"])) == [
        "+/power",
        "site/rooms/+/+",
        "weather/now/temperature",
    ]
