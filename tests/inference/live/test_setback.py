from math import isnan, nan

import pytest
from hypothesis import given
from hypothesis import strategies as st

from zonecast.inference.live.setback import APPLIED_PHASES, ECHO_S, Dial, Phase, Setback
from zonecast.signals import Signal

ADVISE, END = "advise", "end"


def after(steps):
    """A dial at 21 °C, advised 19 °C or nothing, whose thermostat reports the numbers."""
    dial, own = Dial(), 21.0
    for step in steps:
        if step in (ADVISE, END):
            dial.follow(19.0 if step == ADVISE else None, 0)
        else:
            own, _ = dial.take(own, step, 1)
    return dial, own


@pytest.mark.parametrize(
    ("steps", "phase", "own"),
    [
        ([19], Phase.IDLE, 19),
        ([ADVISE], Phase.REQUESTED, 21),
        ([ADVISE, END], Phase.IDLE, 21),
        ([ADVISE, 19], Phase.CONFIRMED, 21),
        ([ADVISE, 19, nan], Phase.CONFIRMED, 21),
        ([ADVISE, 19, 21], Phase.REQUESTED, 21),
        ([ADVISE, 19, END], Phase.RESTORING, 21),
        ([ADVISE, END, 19], Phase.RESTORING, 21),
        ([ADVISE, 19, END, ADVISE], Phase.CONFIRMED, 21),
        ([ADVISE, 19, END, 21.25], Phase.IDLE, 21),
        ([ADVISE, 19, 23, END], Phase.OVERRIDDEN, 23),
        ([ADVISE, 23, END, ADVISE], Phase.REQUESTED, 23),
    ],
)
def test_a_setback_goes_through_its_phases(steps, phase, own):
    dial, found = after(steps)
    assert (dial.phase, found) == (phase, own)


def test_long_after_a_setback_its_value_is_the_occupants_choice():
    dial, own = after([ADVISE, END])
    assert dial.take(own, 19, ECHO_S + 1) == (19, True)


@given(st.lists(st.sampled_from([ADVISE, END, 19, 19.1, 21, 23, nan])))
def test_an_advised_setback_never_becomes_the_own_setpoint(steps):
    dial, own = after([ADVISE, *steps])
    assert own in (21, 23)
    assert (dial.applied is not None) == (dial.phase in APPLIED_PHASES)


def after_a_start(signal=Signal.HEAT_SETPOINT, unseen_s=60):
    setback = Setback()
    dial = setback.add_dial(signal)
    setback.carry_over([21, 24])
    setback.lose_track(unseen_s)
    return setback, dial


@pytest.mark.parametrize(
    ("signal", "unseen_s", "shown", "own"),
    [
        (Signal.HEAT_SETPOINT, 60, 21, 21),
        (Signal.HEAT_SETPOINT, 60, 15.9, 21),
        (Signal.HEAT_SETPOINT, 60, 17.9, 21),
        (Signal.HEAT_SETPOINT, 60, 20, None),
        (Signal.HEAT_SETPOINT, 60, 22, 22),
        (Signal.HEAT_SETPOINT, 86_400, 22, None),
        (Signal.COOL_SETPOINT, 60, 29, 24),
        (Signal.COOL_SETPOINT, 60, 27, 24),
        (Signal.COOL_SETPOINT, 60, 25, None),
        (Signal.COOL_SETPOINT, 60, 23, 23),
    ],
)
def test_the_first_retained_setpoint_may_be_a_forgotten_setback(signal, unseen_s, shown, own):
    setback, dial = after_a_start(signal, unseen_s)
    found, turned = dial.take(nan, shown, 1, is_news=False)
    assert (None if isnan(found) else found, turned) == (own, False)
    assert setback.is_in_doubt == (own is None)


def test_a_doubt_ends_when_someone_has_been_there_for_an_hour():
    setback, dial = after_a_start()
    dial.take(nan, 20, 1)
    settled = []
    for issued_bin, was_occupied in enumerate([True, False, *[True] * 5], 100):
        setback.take_tick(issued_bin, was_occupied, [21, 24])
        settled.append(dial.settle(1))
    assert all(map(isnan, settled[:-1]))
    assert (settled[-1], setback.is_in_doubt) == (20, False)


def test_a_change_across_a_stop_ends_no_doubt():
    setback, dial = after_a_start()
    dial.take(nan, 20, 1)
    setback.lose_track(60)
    assert isnan(dial.take(nan, 19.5, 2)[0])
    assert dial.take(nan, 22, 3) == (22, True)


def test_a_thermostat_that_holds_one_setback_for_days_may_still_show_the_next_late():
    dial, own = Dial(), 21.0
    for now in range(0, 50 * 3600, 900):
        dial.follow(16.0, now, 16.0)
        own, _ = dial.take(own, 16.0, now + 1)
    dial.follow(None, now + 900, 17.5)
    dial.follow(None, now + 1800, 18.5)
    assert dial.take(own, 17.5, now + 2000) == (21, False)


def test_a_recommended_setpoint_that_nothing_applies_is_soon_a_turn_of_the_dial():
    dial = Dial()
    for now in range(0, 50 * 3600, 900):
        dial.follow(None, now, 20.0)
    dial.follow(None, now + 900)
    assert dial.take(21.0, 20.0, now + 1200) == (20, True)
