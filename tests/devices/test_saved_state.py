"""What the router saves. zonecast 0.1.0 wrote RELEASED, after hearing `send_released_traffic`."""

from pathlib import Path

import msgspec
import pytest

from tests.support.devices import Bench, liveness, network, node, readings, update, value
from zonecast.config.points import Point
from zonecast.devices.meter import EnergyMeter
from zonecast.devices.slots import LastReport, SlotKind, ValueSlot
from zonecast.signals import Signal

RELEASED = Path(__file__).with_name("router-0.1.0.msgpack").read_bytes()
POINTS = [
    Point("1", None, "node 7", dialect="zwave-js", link="hub"),
    Point("2", None, "zigbee2mqtt/radar", dialect="zigbee2mqtt"),
    Point("3", Signal.POWER, "meter", "count", "kWh"),
]
LAST_SEEN = 1_799_999_940.0
SAVED_AT = 1_800_010_802.0


def send_released_traffic(bench):
    """A value of every kind, and two meters that are each holding back a jump."""
    values = [
        value(49, "Air temperature", to=68, unit="°F"),
        value(49, "Outside temperature", to=5, unit="°C"),
        value(49, "Humidity", to=40, unit="%"),
        value(49, "Carbon dioxide (CO₂) level", to=600, unit="ppm"),
        value(67, "setpoint", 1, to=70, unit="°F"),
        value(67, "setpoint", 11, to=16, unit="°C"),
        value(64, "mode", to=1),
        value(66, "state", to=1),
        value(113, "Access Control", "Door state", to=23),
        value(48, "Tilt", to=False),
        value(48, "Motion", to=False, endpoint=2),
        value(48, "Any", to=False),
        value(128, "level", to=90),
        value(49, "Power", to=10, unit="W", endpoint=1),
        value(50, "value", 65537, to=100, unit="kWh"),
    ]
    product = {"label": "T1", "manufacturerId": 1, "productType": 2, "productId": 3}
    bench.frame(network(node(7, *values, name="Lab", lastSeen="2027-01-15T07:59:00Z", **product)))
    bench.send("zigbee2mqtt/radar", {"presence": True})
    for kwh in (100, 101, 900):
        bench.frame(update(7, 50, "value", 65537, to=kwh), after=1800)
        bench.send("meter", {"count": kwh}, after=1800)


def as_released(exported):
    """Without the fields that have since been added at the end of each record."""
    saved = msgspec.msgpack.decode(exported)
    for device in saved["devices"].values():
        del device[4:]
        for _, report in device[3]:
            del report[8:]
            del (report[7] or [])[4:]
    for meter in saved["meters"].values():
        del meter[4:]
    return msgspec.msgpack.encode(saved)


@pytest.fixture
def upgraded():
    bench = Bench(POINTS)
    bench.router.load(RELEASED)
    bench.now = SAVED_AT
    return bench


def test_the_same_traffic_is_saved_as_the_release_saved_it():
    bench = Bench(POINTS)
    send_released_traffic(bench)
    assert as_released(bench.router.export()) == RELEASED


def test_each_kind_of_slot_keeps_its_stored_number():
    assert {kind.value: kind.name for kind in SlotKind} == {
        0: "TEMPERATURE",
        1: "OUTDOOR",
        2: "HUMIDITY",
        3: "CO2",
        4: "SETPOINT",
        5: "MODE",
        6: "OPERATING_STATE",
        7: "CONTACT",
        8: "TILT",
        9: "MOTION",
        10: "PRESENCE",
        11: "UNCLEAR",
        12: "BATTERY",
        13: "POWER",
        14: "ENERGY",
        15: "WAKE_UP",
        16: "DIRECTION",
    }


def test_each_field_that_the_release_saved_loads_into_its_place(upgraded):
    device, radar = upgraded.router.devices()
    assert device.identity == "product 0001-0002-0003"
    assert (device.name, device.description) == ("Lab", "T1")
    assert {slot.kind for slot in (*device.slots, *radar.slots)} == set(SlotKind) - {
        SlotKind.WAKE_UP,
        SlotKind.DIRECTION,
    }
    assert device.slots[ValueSlot(kind=SlotKind.SETPOINT, endpoint="0", variant=1)] == LastReport(
        stated_unit="F",
        unit="F",
        reports=True,
        number=70,
        value=pytest.approx(21.11, abs=0.01),
        measured_at=LAST_SEEN,
        heard_at=LAST_SEEN,
    )
    energy = device.slots[ValueSlot(SlotKind.ENERGY)]
    assert (energy.stated_unit, energy.unit) == ("kWh", "")
    assert (energy.measured_at, energy.heard_at) == (None, SAVED_AT - 5400)
    assert energy.meter == EnergyMeter(
        baseline=(SAVED_AT - 5400, 101), suspect=(SAVED_AT - 1800, 900), last_kw=1, last_kwh=900
    )


def test_units_setpoints_and_meters_go_on_from_the_release(upgraded):
    upgraded.frame(update(7, 49, "Air temperature", to=41), after=1800)
    upgraded.frame(update(7, 64, "mode", to=11), after=0)
    upgraded.send("meter", {"count": 902}, after=1800)
    assert (upgraded["temperature"], upgraded["heat_setpoint"]) == (5, 16)
    assert upgraded.values["3", "power"] == 2


def test_a_part_that_a_later_version_adds_is_passed_over():
    bench = Bench(POINTS)
    saved = msgspec.msgpack.decode(RELEASED) | {"later": 1}
    saved["devices"]["hub", "node 7"].extend([b"", "later"])
    bench.router.load(msgspec.msgpack.encode(saved))
    assert as_released(bench.router.export()) == RELEASED


def test_sensor_reports_leave_the_saved_bytes_alone(upgraded):
    upgraded.frame(update(7, 49, "Air temperature", to=71))
    upgraded.frame(update(7, 48, "Motion", to=True, endpoint=2))
    upgraded.send("zigbee2mqtt/radar", {"presence": False})
    assert len(upgraded.values) == 3
    assert as_released(upgraded.router.export()) == RELEASED


def test_a_bridge_that_just_started_is_still_sending_its_cache_after_a_restart(bench_of):
    bench = bench_of("1,,z/lab,,,zigbee2mqtt")
    bench.send("z/bridge/state", "online")
    started = bench.now
    bench.restart()
    assert msgspec.msgpack.decode(bench.router.export())["controllers"] == {
        ("mqtt", "zigbee2mqtt"): {"started_at": {"z": started}, "parts_up": {}}
    }
    during = bench.send("z/lab", {"temperature": 20})
    assert readings(during)
    assert not liveness(during)
    assert liveness(bench.send("z/lab", {"temperature": 20}, after=60))
    assert liveness(bench.send("z/lab", {"temperature": 20}, after=-3600))  # the clock is set back


def test_a_gateway_whose_driver_is_down_stays_down_after_a_restart(bench_of):
    bench = bench_of("1,,w/7,,,zwave-js-ui")
    bench.send("w/driver/status", "false")
    bench.restart()
    assert liveness(bench.send("w/_CLIENTS/a/status", "true")) == [(("w/7",), False)]


def test_a_gateway_client_that_was_cleared_from_the_broker_hides_no_crash(bench_of):
    bench = bench_of("1,,w/7,,,zwave-js-ui")
    bench.send("w/_CLIENTS/old/status", "true")
    bench.send("w/_CLIENTS/old/status", "")
    bench.restart()
    assert liveness(bench.send("w/_CLIENTS/new/status", "false")) == [(("w/7",), False)]


def test_a_node_with_no_value_yet_is_known_to_be_replaced_after_a_restart(bench_of):
    bench = bench_of("1,,w/7,,,zwave-js-ui")
    bench.send("w/7/status", {"value": True, "nodeId": 7})
    bench.restart()
    bench.send("w/7/status", {"value": True, "nodeId": 9})
    assert bench.rejected == ["it was node 7 and is now node 9; its earlier values are dropped"]
