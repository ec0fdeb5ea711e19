"""No time stamp hides a person, in any dialect."""

import json

import pytest

from tests.support.devices import HEADER, NOW
from zonecast.readings import Message
from zonecast.testing import SteppedSite

IN_2020 = 1_577_836_800
ZWAVE_MOTION = "zwave/7/113/0/Home_Security/Motion_sensor_status"
SENSORS = {
    "plain": ("occupied,desk,value,,", "desk", "value", "last_seen", (False, True)),
    "zigbee": ("occupied,z/desk,,,zigbee2mqtt", "z/desk", "presence", "last_seen", (False, True)),
    "zwave": ("motion,zwave/7,,,zwave-js-ui", ZWAVE_MOTION, "value", "time", (0, 8)),
    "dial": (
        "heat_setpoint,z/v,,,zigbee2mqtt",
        "z/v",
        "current_heating_setpoint",
        "time",
        (21, 23),
    ),
    "door": ("door_open,z/door,,,zigbee2mqtt", "z/door", "contact", "last_seen", (True, False)),
}


class Room:
    """Declared vacant, with one sensor."""

    def __init__(self, folder, sensor):
        row, self.topic, self.field, self.stamp, self.states = SENSORS[sensor]
        self.signal = row.partition(",")[0]
        (folder / "points.csv").write_text(f"{HEADER}1,{row}\n")
        (folder / "site.toml").write_text(
            '[site]\nname = "a"\ntimezone = "UTC"\n[advice]\nvacant = "2027-01-01/2027-02-01"'
        )
        self.site = SteppedSite(folder / "site.toml", NOW)

    def report(self, second, is_there, stamp, **more):
        payload = {self.field: self.states[is_there], self.stamp: stamp * 1000, **more}
        self.site.receive(Message(NOW + second, self.topic, json.dumps(payload).encode()))
        return self.site.advice("1")

    def closed(self, bins):
        self.site.advance(NOW + 900 * bins)
        return self.site.advice("1").get(self.signal)


@pytest.mark.parametrize("sensor", SENSORS)
@pytest.mark.parametrize("wrong", [NOW - 1800, IN_2020, NOW + 86_400])
def test_a_person_counts_and_so_does_their_leaving(tmp_path, sensor, wrong):
    room = Room(tmp_path, sensor)
    assert room.report(1, False, NOW + 1)["setback_recommended"]
    assert not room.report(60, True, wrong)["setback_recommended"]
    room.report(120, False, wrong + 60)
    assert room.closed(2) == (21 if sensor == "dial" else 0)
    assert room.site.rejected == 0


@pytest.mark.parametrize("sensor", ["plain", "zigbee", "zwave"])
def test_an_empty_from_before_the_arrival_is_dropped_and_counted(tmp_path, sensor):
    room = Room(tmp_path, sensor)
    room.report(60, True, NOW + 60)
    room.report(61, False, NOW + 30)
    assert (room.closed(2), room.site.rejected) == (1, 1)


@pytest.mark.parametrize("sensor", ["plain", "zigbee"])
def test_a_repeat_of_an_old_report_is_no_new_arrival(tmp_path, sensor):
    room = Room(tmp_path, sensor)
    assert room.report(1, True, IN_2020)["p_occupied"] == 1
    room.closed(1)
    assert room.report(960, True, IN_2020, battery=80)["p_occupied"] < 1
