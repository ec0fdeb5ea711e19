"""CO2 vetoes "empty" in closed bins, in rooms whose air follows a mass balance."""

import numpy as np
import pytest

from tests.support.forecasting import UTC, at, office_hours, table_of
from zonecast.inference.presence.closed_bins import PresenceWatch

FRESH = 430


def air(people, air_changes=1.0, plateau=600):
    """CO2 in a room whose people would keep it `plateau` ppm above fresh air."""
    kept, excess, series = np.exp(-air_changes / 4), 0, []
    for there in people:
        excess = kept * excess + (1 - kept) * plateau * there
        series.append(FRESH + excess)
    return np.array(series) + np.random.default_rng(0).normal(0, 3, len(series))


def stay(days, start, end):
    return ((np.arange(at(days)) >= start) & (np.arange(at(days)) < end)).astype(float)


def held(co2, bins):
    return co2[np.arange(len(co2)) // bins * bins]


class Watched:
    """One zone's series, by bin."""

    def __init__(self, **signals):
        table, watch = table_of(signals), PresenceWatch(1, UTC)
        has_state, rows = np.array(["occupied" in signals]), []
        for closed_bin, values in enumerate(table.values, table.first_bin):
            occupied = watch.without_vetoed(watch.observe(closed_bin, values, has_state))
            rows.append([occupied[0], watch.co2.vetoes[0], watch.needs_a_look[0], watch.stuck[0]])
        self.occupied = np.array(rows)[:, 0]
        self.vetoed, self.alarm, self.stuck = np.array(rows)[:, 1:].T > 0


SENSORS = {
    "exact": lambda co2: co2,
    "reads 500 ppm high": lambda co2: co2 + 500,
    "reads 150 ppm low": lambda co2: co2 - 150,
    "steps of 50 ppm": lambda co2: co2 // 50 * 50,
    "hourly, held": lambda co2: held(co2, 4),
    "hourly, with gaps": lambda co2: np.where(np.arange(len(co2)) % 4, np.nan, co2),
}


@pytest.mark.parametrize("air_changes", [0.2, 1, 4])
@pytest.mark.parametrize("sensor", SENSORS)
def test_a_blind_day_is_vetoed_and_the_night_after_it_is_not(sensor, air_changes):
    people = office_hours(4)
    seen = people * (1 - stay(4, at(2), at(3)))
    zone = Watched(occupied=seen, co2=SENSORS[sensor](air(people, air_changes)))
    assert zone.vetoed[at(2, 11) : at(2, 17)].all()
    assert zone.vetoed[at(2, 20) : at(3, 9)].mean() < 0.1


def test_a_veto_makes_empty_unknown_and_changes_nothing_else():
    people = office_hours(2)
    seen = people * stay(2, 0, at(1))
    zone = Watched(occupied=seen, co2=air(people))
    expected = np.where(zone.vetoed & (seen == 0), np.nan, seen)
    np.testing.assert_array_equal(zone.occupied, expected)
    assert np.isnan(zone.occupied[at(1, 9) : at(1, 17)]).all()
    assert np.isnan(Watched(co2=air(people)).occupied).all()


@pytest.mark.parametrize(("signal", "plateau"), [("motion", 200), ("occupied", 400)])
def test_a_sleeper_who_is_missed_every_night_is_never_learned_away(signal, plateau):
    hour = np.arange(at(10)) % at(1) / 4
    awake, asleep = (hour >= 21) & (hour < 22), (hour >= 22) | (hour < 7)
    zone = Watched(**{signal: awake, "co2": air(awake | asleep, 2, plateau)})
    assert zone.vetoed[at(8, 22) : at(9, 7)].all()


def test_a_sleeper_is_found_once_the_air_of_a_party_has_gone():
    people = 3 * stay(2, at(0, 18), at(0, 22)) + stay(2, at(0, 22), at(1, 8))
    zone = Watched(occupied=people > 1, co2=air(people))
    assert zone.vetoed[at(1, 2) : at(1, 8)].all()


def test_a_zone_learns_a_small_rise_and_blind_days_do_not_spoil_that():
    people = office_hours(12)
    co2 = air(people, 3, plateau=85)
    untaught = Watched(occupied=0 * people, co2=co2)
    taught = Watched(occupied=people * stay(12, 0, at(2)), co2=co2)
    last_day = slice(at(11, 10), at(11, 17))
    assert untaught.vetoed[last_day].mean() < 0.3
    assert taught.vetoed[last_day].all()


def test_a_veto_lingers_through_lulls_only_where_co2_shows_people_faintly():
    people = office_hours(5)
    seen = people * stay(5, 0, at(4))
    aired = np.arange(at(5)) % at(0, 4) >= at(0, 2)
    faint = Watched(occupied=seen, co2=air(people * ~aired, 4, plateau=150))
    clear = Watched(occupied=seen, co2=air(people, 4))
    assert faint.vetoed[at(4, 10) : at(4, 17)].all()
    assert not faint.vetoed[at(4, 22) :].any()
    assert not clear.vetoed[at(4, 17.5) :].any()


def test_a_slow_drift_is_nobody():
    assert not Watched(occupied=0, co2=np.linspace(FRESH, FRESH + 500, at(3))).vetoed.any()


def test_it_stands_down_for_a_neighbours_air_but_not_for_a_large_rise():
    people, visitor = office_hours(12), stay(12, at(11, 20), at(11, 23))
    neighbour = np.roll(people, at(0, 10))
    co2 = air(0.2 * neighbour + 0.05 * people + visitor, plateau=1000)
    zone = Watched(occupied=people, co2=co2)
    assert zone.vetoed[at(0, 20) : at(1)].all()
    assert not zone.vetoed[at(7) : at(11, 19)].any()
    assert zone.vetoed[at(11, 20.5) : at(11, 23)].all()


@pytest.mark.parametrize(
    ("error", "bins", "hours_lost"),
    [(4000, 1, 0.25), (-300, 1, 1.5), (-150, at(3), 0), (150, at(3), 16), (450, at(3), 28)],
    ids=["spike", "dip", "calibrated down", "calibrated up", "calibrated far up"],
)
def test_a_false_reading_or_a_new_calibration_vetoes_only_for_a_time(error, bins, hours_lost):
    zone = Watched(occupied=0, co2=FRESH + error * stay(4, at(1), at(1) + bins))
    assert zone.vetoed.sum() <= at(0, hours_lost)
    assert not zone.vetoed[at(3) :].any()


def test_air_that_no_offset_explains_is_vetoed_from_the_first_bin_and_for_days():
    assert Watched(occupied=0, co2=np.full(at(4), 1500)).vetoed.all()


def test_a_veto_outlasts_a_short_silence_but_not_a_dead_sensor():
    co2 = air(stay(2, at(1), at(2)))
    co2[at(1, 4) :] = np.nan
    zone = Watched(occupied=0, co2=co2)
    assert zone.vetoed[at(1, 1) : at(1, 6)].all()
    assert not zone.vetoed[at(1, 6) :].any()


def test_a_blind_day_raises_the_alarm_and_five_stop_the_windows_until_someone_is_seen():
    people = office_hours(16)
    zone = Watched(occupied=people * (1 - stay(16, at(7), at(15))), co2=air(people))
    assert np.flatnonzero(zone.alarm).tolist() == list(range(at(8), at(15, 9)))
    assert not zone.stuck[: at(12)].any()
    assert zone.stuck[at(12, 1) : at(15, 9)].all()
