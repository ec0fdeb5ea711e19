import pytest

from tests.support.devices import NOW, liveness, readings
from zonecast.devices.words import state
from zonecast.signals import Mode, Signal

MOTION = "zwave/hall/113/0/Home_Security/Motion_sensor_status"


@pytest.mark.parametrize(
    ("row", "payload", "expected"),
    [
        ("temperature,t,value,F", '{"value": 69.5}', 20.83),
        ("temperature,t,value,F", '{"value": 50}', 10),
        ("temperature,t,value,", '{"value": 69.5, "unit": "°F"}', 20.83),
        ("temperature,t,,K", "293.15", 20),
        ("temperature,t,,", " 21,5\r\n", 21.5),
        ("temperature,t,a.1.b,", '{"a": [0, {"b": "21.5"}]}', 21.5),
        ("temperature,t,temp.1,", '{"temp.1": 21.5}', 21.5),
        ("outdoor_temperature,t,,F", "5", -15),
        ("power,t,,W", "1250", 1.25),
        ("power,t,,", "1.25", 1.25),
        ("heating,t,,%", "40", 0.4),
        ("heating,t,,", "0.25", 0.25),
        ("heating,t,,", "cooling", 0),
        ("occupied,t,,", "ON", 1),
        ("occupied,t,,", "True", 1),
        ("occupied,t,,", "3", 1),
        ("occupied,t,,", "not_occupied", 0),
        ("occupied,t,,inverted", "false", 1),
        ("motion,t,,", "8", 1),
        ("window_open,t,,", "23", 0),
        ("window_open,t,,%", "23", 1),
        ("humidity,t,,fraction", "0.45", 45),
        ("outdoor_temperature,t,,", "0", 0),
        ("window_open,t,,", "5633", 1),
        ("window_open,t,,inverted", "Closed", 0),
        ("window_open,t,contact,", '{"contact": true}', 0),
        ("window_open,t,contact,bool", '{"contact": true}', 1),
        ("door_open,t,closed,", '{"closed": 1}', 0),
        ("door_open,t,closed,inverted", '{"closed": 1}', 0),
        ("door_open,t,closed,bool", '{"closed": 1}', 1),
        ("window_open,t,state.isClosed,", '{"state": {"isClosed": false}}', 1),
        ("window_open,t,not_closed,", '{"not_closed": true}', 1),
        ("occupied,t,vacant,", '{"vacant": false}', 1),
        ("motion,t,no_motion,", '{"no_motion": "ON"}', 0),
        ("heating,t,fan,", '{"fan": true}', 1),
        ("mode,t,,", "Heat", Mode.HEAT),
        ("mode,t,,", "heat_cool", Mode.AUTO),
        ("mode,t,,", "fan only", Mode.FAN),
        ("mode,t,,", "11", Mode.HEAT),
        ("mode,t,,", "off", Mode.OFF),
    ],
)
def test_values_are_read_as_devices_spell_them(bench_of, row, payload, expected):
    bench = bench_of(f"1,{row}")
    bench.send("t", payload)
    assert bench[row.partition(",")[0]] == expected


@pytest.mark.parametrize(
    ("payload", "reason"),
    [
        (b'{"value": 21', "truncated"),
        (b"\xff\xfe", "decode"),
        (b'{"value": 1e999}', "out of range"),
        (b'{"value": 21, "x": "' + b"x" * 70_000 + b'"}', "larger than"),
        (b'{"value": 21, "x": ' + b"[" * 200 + b"]" * 200 + b"}", "nested too deeply"),
        (b"[" * 60_000, "nested too deeply"),
    ],
    ids=lambda case: case[:24],
)
def test_a_bad_payload_is_refused_and_changes_nothing(bench_of, payload, reason):
    bench = bench_of("1,temperature,t,value")
    bench.send("t", {"value": 20})
    (event,) = bench.send("t", payload)
    assert event.topic == "t"
    assert reason in event.reason
    assert bench["temperature"] == 20


@pytest.mark.parametrize(
    ("payload", "reason"),
    [
        (b'{"value": NaN}', "it sent null"),
        (b'{"name": "nan", "value": -nan}', "it sent null"),
        (b'{"value": null}', "it sent null"),
        (b"null", "it sent null"),
        (b'{"value": "N/A"}', "it sent 'N/A'"),
        (b'{"value": "inf"}', "not a number"),
        (b'{"value": "1,234"}', "not a number"),
        (b'{"value": true}', "not a number"),
        (b'{"value": -327.68}', "not a plausible temperature"),
        (b'{"value": 0}', "exactly 0"),
        (b'{"value": 85}', "not a plausible temperature"),
        (b'{"value": 1' + b"0" * 400 + b"}", "too large"),
        (b'{"value": {"c": 21}}', "name a field of it, such as 'value.c'"),
    ],
    ids=lambda case: case[:24],
)
def test_what_is_no_reading_ends_the_value_and_says_why(bench_of, payload, reason):
    bench = bench_of("1,temperature,t,value")
    bench.send("t", {"value": 20})
    refusal, reading = bench.send("t", payload)
    assert reason in refusal.reason
    assert reason in reading.fault
    assert bench["temperature"] is None
    (reading,) = bench.send("t", {"value": 20})
    assert (reading.value, reading.fault) == (20, "")


def test_a_run_of_malformed_messages_ends_the_value(bench_of):
    bench = bench_of("1,occupied,t,value")
    seen = []
    for payload in ('{"value": 0}', "{", "{", '{"value": 0}', "{", "{", "{"):
        bench.send("t", payload)
        seen.append(bench["occupied"])
    assert seen == [0] * 6 + [None]


def test_one_bad_field_leaves_the_others(bench_of):
    bench = bench_of("1,temperature,t,t\n1,humidity,t,h\n1,battery,t,b")
    bench.send("t", {"t": 900, "h": 40})
    assert (bench["temperature"], bench["humidity"], len(bench.rejected)) == (None, 40, 1)


def test_an_unavailable_sensor_is_unknown_and_not_empty(bench_of):
    bench = bench_of("1,occupied,t")
    bench.send("t", "off")
    bench.send("t", "unavailable")
    assert bench.values == {("1", "occupied"): None}


@pytest.mark.parametrize(
    ("time", "expected"),
    [
        ((NOW - 5) * 1000, NOW - 5),
        (int(NOW) - 5, NOW - 5),
        ("2027-01-15T07:59:55Z", NOW - 5),
        ("2027-01-15T07:59:55", None),
        (NOW + 86_400, None),
        (12_345, None),
        (10**400, None),
        ("soon", None),
    ],
    ids=lambda case: str(case)[:20],
)
def test_a_payloads_time_is_used_only_where_it_can_be_trusted(bench_of, time, expected):
    (reading,) = bench_of("1,co2,t,value").send("t", {"time": time, "value": 500})
    assert reading.measured_at == expected


def test_a_retained_message_is_old_state(bench_of):
    (reading,) = bench_of("1,motion,t").send("t", "1", retain=True)
    assert reading.restated


def test_a_room_that_freezes_slowly_is_still_read_in_fahrenheit(bench_of):
    bench = bench_of("1,temperature,t,,F")
    for degrees in (45, 38, 32, 25):
        bench.send("t", degrees)
    assert (bench["temperature"], bench.rejected) == (-3.89, [])


def test_two_fields_of_one_topic_are_two_sensors(bench_of):
    events = bench_of("1,occupied,t,a\n1,occupied,t,b").send("t", {"a": True, "b": False})
    assert len({reading.channel for reading in events}) == 2


def test_a_zwave_topic_brings_its_codes_its_units_and_its_nodes_status(bench_of):
    state, watts = "zwave/hall/66/0/state", "zwave/hall/50/0/value/66049"
    bench = bench_of(f"1,motion,{MOTION}\n1,heating,{state}\n1,cooling,{state}\n1,power,{watts}")
    (motion,) = readings(bench.send(MOTION, 8))
    bench.send(state, 1)
    bench.send(watts, 1250)
    assert motion.channel.latches
    assert (bench["heating"], bench["cooling"], bench["power"]) == (1, 0, 1.25)
    assert liveness(bench.send("zwave/hall/status", False)) == [((motion.channel.device,), False)]


def test_a_meters_baseline_survives_a_restart(bench_of):
    bench = bench_of("1,power,t,,kWh")
    bench.send("t", 100)
    bench.restart()
    bench.send("t", 101, after=1800)
    assert bench["power"] == 2


def test_the_same_topic_on_two_brokers_is_two_devices(bench_of):
    bench = bench_of("1,co2,t\n2,co2,t,,,,annex")
    bench.send("t", 500)
    bench.send("t", 900, link="annex")
    assert bench.values == {("1", "co2"): 500, ("2", "co2"): 900}


@pytest.mark.parametrize("code", ["12ABC7", "A2ABC7"])
def test_an_unknown_code_for_a_state_is_refused_with_its_cure(code):
    with pytest.raises(ValueError, match="values column"):
        state(code, Signal.WINDOW_OPEN)
