import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.forecasting import UTC, at, office_hours, table_of
from tests.support.shared import data_set
from zonecast.bins import Table
from zonecast.history import read_history
from zonecast.inference.calendar import Calendar
from zonecast.inference.presence.closed_bins import PresenceWatch
from zonecast.inference.presence.evidence import with_presence
from zonecast.signals import Signal

NAN = np.nan


def watch(table, calendar=UTC):
    """Return each zone's occupancy and whether its sensor counts as stuck, [zone, bin]."""
    presence = PresenceWatch(len(table.zones), calendar)
    has_state = np.logical_or.accumulate(~np.isnan(table.values[..., Signal.OCCUPIED]))
    rows = [
        (presence.observe(table.first_bin + n, values, has_state[n]), presence.stuck)
        for n, values in enumerate(table.values)
    ]
    return tuple(np.array(column).T for column in zip(*rows, strict=True))


@pytest.mark.parametrize(
    ("signals", "expected"),
    [
        pytest.param(
            {"motion": [0, 1, 0, 0, 0]}, [0, 1, 1, 1, 0], id="motion holds for 30 minutes"
        ),
        pytest.param({"motion": [0, NAN, 0]}, [0, NAN, 0], id="silence is not stillness"),
        pytest.param({"door_open": [0, 1, 0]}, [NAN] * 3, id="contacts never imply empty"),
        pytest.param(
            {"occupied": [0, NAN, 1], "motion": 0}, [0, NAN, 1], id="stillness replaces no state"
        ),
        pytest.param({"occupied": 0, "motion": [NAN, 1]}, [0, 1], id="motion overrules a state"),
        pytest.param(
            {"motion": 0, "door_open": [0, 1, 1, 0]}, [0, NAN, 0, 0], id="a door is opened"
        ),
        pytest.param(
            {"motion": 0, "heat_setpoint": [20, 22, 22]}, [0, NAN, 0], id="the dial is turned"
        ),
    ],
)
def test_what_the_sensors_say_about_people(signals, expected):
    np.testing.assert_array_equal(watch(table_of(signals))[0][0], expected)


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.tuples(*[st.sampled_from([0, 1, NAN])] * 2), min_size=1, max_size=20))
def test_training_sees_the_occupancy_that_the_gateway_sees(readings):
    occupied, motion = zip(*readings, strict=True)
    table = table_of({"occupied": occupied, "motion": motion})
    fused = with_presence(table).values[:, 0, Signal.OCCUPIED]
    np.testing.assert_array_equal(fused, watch(table)[0][0])


@pytest.mark.parametrize("signal", ["occupied", "motion"])
def test_a_sensor_stuck_on_is_disbelieved_until_it_clears(signal):
    readings = office_hours(14)
    readings[at(8, 9) : at(12)] = 1
    (occupied,), (stuck,) = watch(table_of({signal: readings}))
    assert not stuck[: at(9)].any()
    assert stuck[at(10, 12) : at(12)].all()
    assert np.isnan(occupied[stuck]).all()
    assert not stuck[at(12, 1) :].any()


def test_a_covered_sensor_is_given_away_by_the_door_and_a_holiday_is_not():
    people = office_hours(21)
    sensor = np.where(np.arange(len(people)) < at(7), people, 0)
    door = people * (np.arange(len(people)) % 6 == 0)
    programme = 18 + 3 * people
    _, (covered, on_holiday) = watch(
        table_of(
            {"motion": sensor, "door_open": door},
            {"motion": sensor, "door_open": door * sensor, "heat_setpoint": programme},
        )
    )
    assert not covered[: at(7)].any()
    assert covered[at(9) :].all()
    assert not on_holiday.any()


def test_six_weeks_without_anyone_is_no_longer_believed():
    _, (stuck,) = watch(table_of({"occupied": np.zeros(at(43))}))
    assert not stuck[: at(42)].any()
    assert stuck[-1]


@pytest.mark.parametrize(
    "name", ["robod", "aalborg", "hpdmobile", pytest.param("vienna", marks=pytest.mark.accept)]
)
def test_real_absences_and_stays_are_not_taken_for_faults(name):
    path, timezone, _ = data_set(name)
    table = Table.of(read_history(path, timezone))
    heard = ~np.isnan(table.values).all(axis=(1, 2))
    _, stuck = watch(Table(table.zones, table.first_bin, table.values[heard]), Calendar(timezone))
    assert not stuck.any()
