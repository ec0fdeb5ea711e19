"""Which steps of the wall clock the site believes, and what time it keeps meanwhile."""

import pytest

from zonecast.gateway.runtime.clock import EARLIEST, HOLD_S, Clock, ClockState, SiteClock
from zonecast.timebase import BIN_S, DAY_S, HOUR_S

START = EARLIEST + 300 * DAY_S


class Host:
    def __init__(self, error_s=0):
        self.passed_s, self.error_s = 0, error_s
        clock = Clock(lambda: START + self.passed_s + self.error_s, lambda: self.passed_s)
        self.site = SiteClock(clock, START)
        self._reached = START

    def look(self, after_s=0, step_s=0):
        """The state, and the site's time in seconds from the start."""
        self.passed_s += after_s
        self.error_s += step_s
        self._reached = max(self._reached, self.site.now())  # as a message would
        self.site.look(self._reached)
        return self.site.state, self.site.now() - START


def test_small_steps_forward_are_believed_however_many():
    host = Host()
    for count in range(1, 200):
        assert host.look(step_s=BIN_S) == (ClockState.SOUND, count * BIN_S)


def test_small_steps_back_add_up():
    host = Host()
    assert host.look(step_s=-50)[0] is ClockState.SOUND
    assert host.look(step_s=-50)[0] is ClockState.DOUBTED


def test_a_leap_is_believed_once_it_has_held_and_another_starts_the_wait_again():
    host = Host()
    assert host.look(step_s=DAY_S) == (ClockState.DOUBTED, 0)
    assert host.look(HOLD_S - 1, step_s=HOUR_S) == (ClockState.DOUBTED, HOLD_S - 1)
    assert host.look(HOLD_S - 1)[0] is ClockState.DOUBTED
    assert host.look(1) == (ClockState.SOUND, 25 * HOUR_S + 2 * HOLD_S - 1)


def test_after_a_step_back_that_holds_the_time_stands_still_until_it_is_reached():
    host = Host()
    host.look(step_s=-HOUR_S)
    assert host.site.step_to_weigh() is None
    assert host.look(HOLD_S) == (ClockState.BEHIND, HOLD_S)
    assert host.site.step_to_weigh().landed == START - HOUR_S
    assert host.look(HOUR_S / 2) == (ClockState.BEHIND, HOLD_S)
    assert host.site.step_to_weigh() is None
    assert host.look(HOUR_S / 2) == (ClockState.SOUND, HOLD_S)


def test_a_clock_that_was_behind_may_return_at_once_but_not_leap():
    host = Host()
    host.look(step_s=-DAY_S)
    host.look(HOLD_S)
    assert host.look(step_s=3 * DAY_S) == (ClockState.BEHIND, HOLD_S)
    assert host.look(HOUR_S / 60, step_s=-2 * DAY_S) == (ClockState.SOUND, HOLD_S + 60)


@pytest.mark.parametrize("behind_s", [58 * 60, 21 * DAY_S, START])
def test_after_a_start_behind_any_correction_past_the_data_is_believed(behind_s):
    host = Host(-behind_s)
    assert host.look(300) == (ClockState.BEHIND, 0)
    assert host.look(step_s=behind_s + 9 * DAY_S) == (ClockState.SOUND, 300 + 9 * DAY_S)
