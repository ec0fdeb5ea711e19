"""Z-Wave values are read by their `ccSpecific`, and end when they are no reading."""

import pytest

from tests.support.devices import event, network, node, readings, update, value

HUB = "1,,node 7,,,zwave-js,hub"


def declared(command_class, name, to, **specifics):
    return value(command_class, name, to=to) | {"metadata": {"ccSpecific": specifics}}


@pytest.mark.parametrize(
    ("listed", "right"),
    [
        (declared(49, "Lufttemperatur", 41, sensorType=1, scale=1), {"temperature": 5}),
        (declared(49, "Air temperature", 45, sensorType=23, scale=0), {}),
        (declared(49, "Humidity", 9, sensorType=5, scale=1), {}),
        (declared(50, "value", 900, meterType=1, scale=2, rateType=1), {"power": 0.9}),
        (declared(50, "value", 900, meterType=1, scale=2, rateType=2), {}),
        (declared(50, "value", 900, meterType=2, scale=2, rateType=1), {}),
        (declared(67, "setpoint", 24, setpointType=2), {"cool_setpoint": 24}),
        (value(50, "value", 66048, to=900), {"power": 0.9}),
    ],
)
def test_a_value_is_what_it_declares(bench_of, listed, right):
    bench = bench_of(HUB)
    bench.frame(network(node(7, listed)))
    assert {signal: number for (_, signal), number in bench.values.items()} == right


def test_a_meter_with_no_rate_type_counts_energy(bench_of):
    bench = bench_of(HUB)
    for kwh in (10, 10.5):
        bench.frame(update(7, 50, "value", 65536, to=kwh), after=1800)
    assert bench["power"] == 1


def test_later_reports_of_a_setpoint_without_a_key_are_read(bench_of):
    bench = bench_of(f"{HUB}\n2,,zwave/8,,,zwave-js-ui")
    args = {"commandClass": 67, "property": "setpoint", "propertyKeyName": "Heating"}
    bench.frame(event("value updated", 7, args=args | {"newValue": 20}))
    bench.send("zwave/8/67/0/setpoint", {"value": 19, "ccSpecific": {"setpointType": 1}})
    assert bench.values == {("1", "heat_setpoint"): 20, ("2", "heat_setpoint"): 19}


@pytest.mark.parametrize("bad", [None, "NaN", 0, 85, -327.68])
@pytest.mark.parametrize(
    ("row", "topic"),
    [
        ("zwave/8,,,zwave-js-ui", "zwave/8/49/0/Air_temperature"),
        ("z/status/ZWayVDev_zway_5,,,zway", "z/status/ZWayVDev_zway_5-0-49-1"),
    ],
)
def test_what_is_no_reading_ends_a_value_until_the_next(bench_of, row, topic, bad):
    bench = bench_of(f"1,,{row}")
    for _ in range(2):
        bench.send(topic, 21)
        assert bench["temperature"] == 21
        for _ in range(2):
            (reading,) = readings(bench.send(topic, bad))
            assert (bench["temperature"], bool(reading.fault)) == (None, True)
