from math import isnan, nan

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from zonecast.inference.checkpoint import SavedAdvisor
from zonecast.inference.expiry import Expiry
from zonecast.inference.live.open_bin import OpenBin
from zonecast.inference.live.setback import Setback
from zonecast.inference.live.tracks import Change
from zonecast.inference.rules import ZoneRules
from zonecast.readings import Channel, Liveness, Reading
from zonecast.signals import Signal

T0 = 1_800_000_000
HOUR = 3600
CHANNELS = {
    "a": Channel("z", Signal.TEMPERATURE, "a"),
    "b": Channel("z", Signal.TEMPERATURE, "b"),
    "dial": Channel("z", Signal.HEAT_SETPOINT, "dial"),
    "desk": Channel("z", Signal.OCCUPIED, "desk"),
    "sofa": Channel("z", Signal.OCCUPIED, "sofa"),
    "pir": Channel("z", Signal.MOTION, "pir"),
    "meter": Channel("z", Signal.POWER, "meter"),
    "lamp": Channel("z", Signal.POWER, "lamp"),
}


class Zone:
    def __init__(self, *names, silent_after_s=None, start=0):
        self.changes = []
        channels = [CHANNELS[name] for name in names]
        self.open_bin = OpenBin(
            {"z": Setback()}, channels, T0 + start, self._note, Expiry(silent_after_s, 6 * HOUR)
        )

    def _note(self, _zone, change, _now):
        self.changes.append(change)

    def send(self, second, name, value, measured=None, **flags):
        measured_at = None if measured is None else T0 + measured
        self.open_bin.add(Reading(CHANNELS[name], value, measured_at, **flags), T0 + second)

    def close(self, signal, bins=1):
        return [self.open_bin.close().values[0, signal] for _ in range(bins)][-1]


def test_a_mean_is_weighted_by_duration_and_carried_into_quiet_bins():
    zone = Zone("a")
    zone.send(0, "a", 20)
    zone.send(600, "a", 23)
    assert zone.close(Signal.TEMPERATURE) == 21
    assert zone.close(Signal.TEMPERATURE, bins=40) == 23


def test_a_setpoint_bin_holds_its_last_value():
    zone = Zone("dial")
    zone.send(0, "dial", 20)
    zone.send(899, "dial", 23)
    assert zone.close(Signal.HEAT_SETPOINT) == 23


def test_several_sensors_are_averaged_and_meters_added():
    zone = Zone("a", "b", "meter", "lamp")
    for name, value in {"a": 20, "b": 22, "meter": 1, "lamp": 0.5}.items():
        zone.send(0, name, value)
    values = zone.open_bin.close().values[0]
    assert (values[Signal.TEMPERATURE], values[Signal.POWER]) == (21, 1.5)


@pytest.mark.parametrize(("sofa", "expected"), [(0, 0), (1, 1), (nan, nan)])
def test_a_room_is_empty_only_if_every_sensor_says_so(sofa, expected):
    zone = Zone("desk", "sofa")
    zone.send(0, "desk", 0)
    zone.send(0, "sofa", sofa)
    np.testing.assert_equal(zone.close(Signal.OCCUPIED), expected)


def test_a_bin_that_was_mostly_unwatched_is_not_empty():
    zone = Zone("desk")
    zone.send(600, "desk", 0)
    assert isnan(zone.close(Signal.OCCUPIED))
    assert zone.close(Signal.OCCUPIED) == 0


def test_an_older_value_is_discarded_and_a_clock_far_ahead_blocks_nothing():
    zone = Zone("a")
    zone.send(10, "a", 19, measured=10**8)
    zone.send(20, "a", 22, measured=20)
    zone.send(30, "a", 17, measured=15)
    assert zone.close(Signal.TEMPERATURE, bins=2) == 22


def test_a_value_that_arrives_already_too_old_is_unknown():
    zone = Zone("desk")
    zone.send(0, "desk", 0, measured=-100 * HOUR, restated=True)
    assert isnan(zone.close(Signal.OCCUPIED))


@pytest.mark.parametrize(
    ("old", "is_event"), [({"restated": True}, False), ({"measured": -20 * HOUR}, True)]
)
def test_motion_and_a_dial_change_are_events_unless_restated(old, is_event):
    zone = Zone("pir", "dial")
    for name, value in [("dial", 20), ("dial", 23), ("pir", 1)]:
        zone.send(5, name, value, **old)
    assert (Change.ARRIVAL in zone.changes) == (Change.DIAL in zone.changes) == is_event
    assert (zone.close(Signal.MOTION) == 1) == is_event


def test_a_change_of_mode_is_not_a_hand_on_the_dial():
    zone = Zone("dial")
    zone.send(0, "dial", 21)
    zone.send(5, "dial", 16, by_mode=True)
    assert Change.DIAL not in zone.changes


def test_bare_motion_is_a_moment_and_latched_motion_lasts_until_idle():
    zone = Zone("pir")
    zone.send(0, "pir", 1)
    assert [zone.close(Signal.MOTION) for _ in range(2)] == [1, 0]
    zone.send(1800, "pir", 0)
    zone.send(1900, "pir", 1)
    assert zone.close(Signal.MOTION, bins=3) == 1


def test_a_dead_device_is_unknown_and_its_presence_is_not_revived():
    zone = Zone("desk", "dial")
    zone.send(0, "desk", 0)
    zone.send(0, "dial", 21)
    zone.open_bin.set_liveness(Liveness("mqtt", ("desk", "dial"), alive=False), T0 + 10)
    assert np.isnan(zone.open_bin.close().values).all()
    zone.open_bin.set_liveness(Liveness("mqtt", ("desk", "dial"), alive=True), T0 + 900)
    values = zone.open_bin.close().values[0]
    assert values[Signal.HEAT_SETPOINT] == 21
    assert isnan(values[Signal.OCCUPIED])


@pytest.mark.parametrize(("gap_bins", "held_bins", "lost_bins"), [(1, 7, 12), (96, 400, 500)])
def test_silence_is_judged_by_each_devices_own_habit(gap_bins, held_bins, lost_bins):
    zone = Zone("a")
    for report in range(200 // gap_bins + 1):
        zone.send(report * gap_bins * 900, "a", 20 + report % 2)
        zone.close(Signal.TEMPERATURE, gap_bins)
    assert not isnan(zone.close(Signal.TEMPERATURE, held_bins - gap_bins))
    assert isnan(zone.close(Signal.TEMPERATURE, lost_bins - held_bins))


def test_the_silence_limit_can_be_set():
    zone = Zone("dial", silent_after_s=HOUR)
    zone.send(0, "dial", 21)
    assert zone.close(Signal.HEAT_SETPOINT, bins=4) == 21
    assert isnan(zone.close(Signal.HEAT_SETPOINT, bins=2))


traffic = st.lists(
    st.tuples(st.integers(0, 899), st.sampled_from(sorted(CHANNELS)), st.integers(0, 1)),
    max_size=30,
).map(lambda messages: sorted(messages, key=lambda message: message[0]))


def closed_after(messages, zone=None):
    zone = zone or Zone(*CHANNELS)
    for message in messages:
        zone.send(*message)
    return zone.open_bin.close().values


@given(traffic)
def test_repeating_every_message_changes_no_bin(messages):
    doubled = [message for message in messages for _ in range(2)]
    np.testing.assert_array_equal(closed_after(doubled), closed_after(messages))


@pytest.mark.parametrize(("exact", "tolerance"), [(True, 0), (False, 0.011)])
@given(traffic, st.integers(0, 899))
def test_a_save_and_load_at_any_moment_changes_no_bin(exact, tolerance, messages, moment):
    before, after = Zone(*CHANNELS), Zone(*CHANNELS, start=moment)
    for message in messages:
        if message[0] <= moment:
            before.send(*message)
    devices = before.open_bin.save_devices(T0 + moment, changed_only=False, exact=exact)
    saved = msgspec.msgpack.encode(SavedAdvisor(T0 + moment, devices, {}, {}, {}))
    after.open_bin.load(msgspec.msgpack.decode(saved, type=SavedAdvisor), T0 + moment)
    resumed = closed_after([message for message in messages if message[0] > moment], after)
    np.testing.assert_allclose(resumed, closed_after(messages), atol=tolerance)


@pytest.mark.parametrize(
    ("caps", "depth", "lowest", "highest"),
    [(ZoneRules().caps, 5, 16, 30), (ZoneRules().sleeper_caps, 3, 18, 28)],
)
@given(own_from=st.floats(5, 30), own_to=st.floats(15, 35))
def test_a_setback_is_bounded_and_never_asks_for_more_than_the_occupant(
    caps, depth, lowest, highest, own_from, own_to
):
    low, high = caps.setbacks(own_from, own_to)
    assert max(own_from - depth, min(own_from, lowest)) == low <= own_from
    assert own_to <= high == min(own_to + depth, max(own_to, highest))
