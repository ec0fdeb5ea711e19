"""Faults that users of Z-Wave JS and Zigbee2MQTT have reported."""

from math import nan

import pytest

from tests.support.devices import event, liveness, network, node, readings, update, value

HUB = "1,,node 7,,,zwave-js,hub"
UI = "1,,zwave/7,,,zwave-js-ui"
ZIGBEE = "1,,zigbee2mqtt/valve,,,zigbee2mqtt"
AIR = (49, "Air temperature")
KWH = (50, "value", 65537)
MOTION = (113, "Home Security", "Motion sensor status")
DOOR = (113, "Access Control", "Door state")
MOTION_TOPIC = "zwave/7/113/0/Home_Security/Motion_sensor_status"


def test_a_sensor_that_flips_its_scale_is_followed(bench_of):
    bench, seen = bench_of(HUB), []
    for degrees, unit in ((70, "°F"), (21.1, "°C"), (71, "°F")):
        assert not bench.frame(event("metadata updated", 7, args=value(*AIR, unit=unit)))
        bench.frame(update(7, *AIR, to=degrees))
        seen.append(bench["temperature"])
    assert seen == [21.11, 21.1, 21.67]


def test_a_flip_of_scale_is_resolved_over_mqtt_without_units(bench_of):
    bench, seen = bench_of(UI), []
    for degrees in (70, 21.1, 71, 90, 32.5):
        bench.send("zwave/7/49/0/Air_temperature", degrees)
        seen.append(bench["temperature"])
    assert seen == [21.11, 21.1, 21.67, 32.22, 32.5]


@pytest.mark.parametrize(
    ("unit", "good", "flipped", "reason"),
    [("F", 70, 21.1, "21.1 looks like °C"), ("", 21.11, 52, "52 looks like °F")],
)
def test_a_plain_value_in_the_other_scale_is_refused(bench_of, unit, good, flipped, reason):
    bench = bench_of(f"1,temperature,t,,{unit}")
    for degrees in (flipped, good, flipped):
        bench.send("t", degrees)
        assert bench["temperature"] == (21.11 if degrees == good else None)
    assert [reason in refusal for refusal in bench.rejected] == [True, True]


def test_an_outdoor_temperature_with_no_unit_is_not_guessed(bench_of):
    bench = bench_of(",outdoor_temperature,zwave/7,,,zwave-js-ui\n1,co2,t")
    bench.send("zwave/7/49/0/Air_temperature", 20)
    assert bench["outdoor_temperature"] is None
    assert "set this device's unit" in bench.rejected[0]


def test_each_value_has_its_own_unit_and_setpoint_type_0_is_ignored(bench_of):
    bench = bench_of(HUB)
    heating = value(67, "setpoint", 1, to=67, unit="°F")
    junk = value(67, "setpoint", 0, to=0, unit="°C")
    bench.frame(network(node(7, value(*AIR, to=17.7, unit="°C"), heating, junk)))
    assert (bench["temperature"], bench["heat_setpoint"], bench.rejected) == (17.7, 19.44, [])


def test_absurd_temperatures_are_refused_and_the_setpoint_beside_them_is_kept(bench_of):
    bench = bench_of(ZIGBEE)
    bench.send("zigbee2mqtt/valve", {"local_temperature": -327.68, "occupied_heating_setpoint": 5})
    bench.send("zigbee2mqtt/valve", {"local_temperature": 26134.5})
    assert bench.values == {("1", "heat_setpoint"): 5, ("1", "temperature"): None}
    assert len(bench.rejected) == 2


@pytest.mark.parametrize(
    ("counts", "kilowatts"),
    [
        ((0.34, -21474836.13, 0.36), [nan, 0.3]),
        ((12.75, 125.271, 12.75), [0]),
        ((12.75, 0, 12.76), [0.15]),
        ((12.75, 0, 0.01), [0.3]),
        ((100, 104, 108, 112), [120, 120]),
    ],
    ids=["negative", "spike", "dip", "reset", "large load"],
)
def test_energy_counts_two_minutes_apart_give_only_power_that_was_used(bench_of, counts, kilowatts):
    bench = bench_of(HUB)
    events = [e for kwh in counts for e in bench.frame(update(7, *KWH, to=kwh), after=120)]
    assert [reading.value for reading in readings(events)] == pytest.approx(kilowatts, nan_ok=True)


def test_a_meter_that_reports_power_is_believed_over_its_energy(bench_of):
    bench = bench_of(HUB)
    bench.frame(update(7, 50, "value", 66049, to=0))
    for kwh in (12.75, 13, 13.25):
        bench.frame(update(7, *KWH, to=kwh), after=120)
    assert bench["power"] == 0


def test_each_report_of_motion_is_new_motion_even_with_no_idle_between(bench_of):
    bench = bench_of(HUB)
    for _ in range(2):
        (reading,) = bench.frame(update(7, *MOTION, to=7), after=43_200)
        assert (reading.value, reading.restated, reading.channel.latches) == (1, False, True)


def test_one_opening_on_three_value_ids_is_one_sensor(bench_of):
    bench = bench_of(HUB)
    reports = (("Opening state", 1), ("Door state (simple)", 22), ("Door state", 22))
    events = [
        e for key, to in reports for e in bench.frame(update(7, 113, "Access Control", key, to=to))
    ]
    assert len({(reading.channel, reading.value) for reading in events}) == 1


def test_a_repeated_report_is_no_second_event(bench_of):
    bench = bench_of(UI)
    payload = {"time": bench.now * 1000, "value": 8}
    first, second = (bench.send(MOTION_TOPIC, payload, after=0.05)[0] for _ in range(2))
    assert (first.restated, second.restated) == (False, True)


def test_a_gateway_that_restarts_replays_motion_with_its_age(bench_of):
    bench = bench_of(UI)
    yesterday = bench.now - 86_400
    (reading,) = bench.send(MOTION_TOPIC, {"time": yesterday * 1000, "value": 8})
    assert reading.measured_at == yesterday


def test_bare_values_that_a_restarting_gateway_repeats_are_no_events(bench_of):
    bench = bench_of(UI)
    bench.send(MOTION_TOPIC, 8)
    bench.send("zwave/driver/status", True, after=3600)
    assert bench.send(MOTION_TOPIC, 8)[0].restated
    assert not bench.send(MOTION_TOPIC, 8, after=600)[0].restated


def test_a_battery_report_does_not_make_cached_occupancy_new(bench_of):
    bench = bench_of(ZIGBEE)
    bench.send("zigbee2mqtt/valve", {"occupancy": True, "battery": 91})
    events = bench.send("zigbee2mqtt/valve", {"occupancy": True, "battery": 90})
    assert {r.channel.signal.key: r.restated for r in readings(events)} == {
        "motion": True,
        "battery": False,
    }
    assert liveness(events) == [(("zigbee2mqtt/valve",), True)]


def thermostat(mode, setpoints):
    dials = (value(67, "setpoint", kind, to=to, unit="°C") for kind, to in setpoints.items())
    return network(node(7, value(64, "mode", to=mode), *dials))


@pytest.mark.parametrize(
    ("mode", "setpoints", "heat", "cool"),
    [
        (11, {1: 21, 11: 16, 7: 0}, 16, None),
        (11, {1: 21, 7: 0}, None, None),
        (12, {1: 21, 2: 24, 12: 28}, 21, 28),
        (13, {1: 21, 2: 24, 13: 15, 14: 29}, 15, 29),
        (10, {10: 22}, 22, 22),
        (31, {1: 21}, None, None),
        (0, {1: 21, 11: 16}, 21, None),
    ],
)
def test_the_mode_picks_the_setpoint(bench_of, mode, setpoints, heat, cool):
    bench = bench_of(HUB)
    bench.frame(thermostat(mode, setpoints))
    assert (bench["heat_setpoint"], bench["cool_setpoint"], bench.rejected) == (heat, cool, [])


def test_a_change_of_mode_is_not_a_turn_of_the_dial_even_after_a_restart(bench_of):
    bench = bench_of(HUB)
    bench.frame(thermostat(1, {1: 21, 11: 16}))
    bench.restart()
    assert not readings(bench.frame(update(7, 67, "setpoint", 11, to=17)))
    setpoint, _mode = bench.frame(update(7, 64, "mode", to=11))
    assert (setpoint.value, setpoint.by_mode) == (17, True)
    (turned,) = bench.frame(update(7, 67, "setpoint", 11, to=18))
    assert (turned.value, turned.by_mode) == (18, False)


@pytest.mark.parametrize(
    ("values", "is_open"),
    [
        ([value(*DOOR, to=5633)], 1),
        ([value(*DOOR, to=23), value(48, "Tilt", to=True)], 1),
        ([value(*DOOR), value(48, "Door/Window", to=True)], 1),
        ([value(*DOOR), value(48, "Tilt", to=False)], None),
        ([value(*DOOR, to=0)], None),
        ([value(*DOOR, to=22, endpoint=1), value(*DOOR, to=23, endpoint=2)], 1),
        ([value(*DOOR, to=23), value(48, "Any", to=True)], 0),
    ],
)
def test_a_tilted_window_is_open_and_no_value_is_not_closed(bench_of, values, is_open):
    bench = bench_of(HUB)
    bench.frame(network(node(7, *values)))
    assert bench["window_open"] == is_open


def test_the_contact_value_that_reports_is_followed_over_one_that_is_stale(bench_of):
    bench = bench_of(HUB)
    bench.frame(network(node(7, value(*DOOR, to=23), value(48, "Door/Window", to=False))))
    bench.frame(update(7, 48, "Door/Window", to=True))
    bench.frame(network(node(7, value(*DOOR, to=23), value(48, "Door/Window", to=True))))
    assert bench["window_open"] == 1


def test_a_multisensor_that_reports_motion_as_a_binary_sensor_is_followed(bench_of):
    bench, seen = bench_of(HUB), []
    bench.frame(network(node(7, value(*MOTION, to=0), value(48, "Any", to=False))))
    for moving in (True, False):
        bench.frame(update(7, 48, "Any", to=moving))
        seen.append(bench["motion"])
    assert seen == [1, 0]


def test_a_node_that_is_interviewed_again_keeps_its_zone_and_returns_without_an_event(bench_of):
    bench = bench_of(HUB)
    bench.frame(network(node(7, value(*MOTION, to=0), value(67, "setpoint", 1, to=21))))
    channels = bench.router.channels
    bench.frame(event("interview started", 7))
    bench.frame(network(node(7, ready=False)))
    assert (bench["motion"], bench.router.channels) == (None, channels)
    assert bench["heat_setpoint"] == 21
    ready = event("ready", 7, nodeState=node(7, value(*MOTION, to=8)))
    reading = readings(bench.frame(ready, after=7200))[-1]
    assert (reading.value, reading.restated) == (1, True)


@pytest.mark.parametrize(("product", "warnings"), [(1, 0), (2, 1)])
def test_a_replaced_node_keeps_its_zone_but_not_its_units_or_meter(bench_of, product, warnings):
    bench, ids = bench_of(HUB), {"manufacturerId": 2, "productType": 5}
    bench.frame(network(node(7, value(*AIR, to=70, unit="°F"), productId=1, **ids)))
    bench.frame(update(7, *KWH, to=1))
    removed = bench.frame(event("node removed", source="controller", node=node(7)))
    assert (liveness(removed), bench["temperature"]) == ([(("node 7",), False)], None)
    bench.frame(event("node added", source="controller", node=node(7, productId=product, **ids)))
    bench.frame(update(7, *AIR, to=20))
    bench.frame(update(7, *KWH, to=2), after=3600)
    assert (bench["temperature"], bench["power"], len(bench.rejected)) == (20, None, warnings)
