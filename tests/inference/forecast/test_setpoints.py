from datetime import date

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.forecasting import FIRST_BIN, UTC, at, base_bundle, office_hours, table_of
from zonecast.bins import Table, unknown
from zonecast.inference.calendar import Calendar, day_of
from zonecast.inference.forecast.setpoints import SetpointMethod
from zonecast.inference.forecast.setpoints.history import SetpointHistory
from zonecast.inference.ticks import COOL, HEAT, HIGH, LOW, VALUE
from zonecast.signals import PLAUSIBLE, SETPOINTS, Signal
from zonecast.simulation.building import simulate_building
from zonecast.simulation.thermostats import as_logged
from zonecast.timebase import BINS_PER_DAY


def new_method(table, calendar=UTC):
    return SetpointMethod(len(table.zones), calendar, base_bundle().setpoints)


def observe(method, table, start=0, end=None, steps=lambda issued_bin: 0):
    """Observe a table's bins by position, asking each tick for its number of `steps`."""
    for position in range(start, len(table.values) if end is None else end):
        method.observe(table.first_bin + position, table.values[position])
        if count := steps(table.first_bin + position + 1):
            method.forecast(count)
    return method


def heating_forecast(table, position, calendar=UTC):
    """The first zone's forecast from a position, and what really followed."""
    method = observe(new_method(table, calendar), table, end=position)
    actual = table.values[position : position + 96, 0, Signal.HEAT_SETPOINT]
    return method.forecast(96)[0, HEAT, VALUE], actual


def programmed(calendar, first_day, days, warm):
    """A zone at 21 °C where `warm` says so of the calendar's span, and otherwise at 17 °C."""
    first_bin = day_of(first_day) * BINS_PER_DAY
    setpoints = np.where(warm(calendar.span(first_bin, at(days))), 21, 17)
    return Table(("room",), first_bin, table_of({"heat_setpoint": setpoints}).values)


def daytime(span):
    return (span.slot >= at(0, 7)) & (span.slot < at(0, 18))


def on_full_ticks(issued_bin):
    return 96 * UTC.is_full_tick(issued_bin)


@pytest.fixture(scope="module")
def building():
    return as_logged(simulate_building(9, UTC, FIRST_BIN, at(12), seed=3), seed=3)


@pytest.mark.parametrize("day", range(21, 28))
def test_a_weekly_programme_is_forecast_on_every_weekday(day):
    table = table_of({"heat_setpoint": 17 + 4 * office_hours(30)})
    forecast, actual = heating_forecast(table, at(day, 12))
    assert forecast == pytest.approx(actual)


def test_a_changed_programme_is_followed_within_three_days():
    hour = np.arange(at(26)) % BINS_PER_DAY / 4
    old, new = (hour >= 6) & (hour < 22), (hour >= 10) & (hour < 19)
    setpoints = np.where(np.arange(at(26)) < at(21), 17 + 4 * old, 16 + 6 * new)
    forecast, actual = heating_forecast(table_of({"heat_setpoint": setpoints}), at(24))
    assert forecast == pytest.approx(actual)


@pytest.mark.parametrize("kept", [True, False])
def test_a_holiday_is_forecast_as_the_zone_spent_earlier_ones(kept):
    def warm(span):
        return daytime(span) & (span.weekday < 5) & ~(span.holiday & kept)

    calendar, first_day, labour_day = Calendar("UTC", "DE"), date(2025, 3, 31), date(2025, 5, 1)
    table = programmed(calendar, first_day, 34, warm)
    for hour in (-6, 0, 12):
        position = at((labour_day - first_day).days, hour)
        forecast, actual = heating_forecast(table, position, calendar)
        assert forecast == pytest.approx(actual)


def test_a_long_absence_is_held_and_the_programme_resumes_after_it():
    setpoints = 17 + 4 * daytime(UTC.span(FIRST_BIN, at(40)))
    setpoints[at(14) : at(35)] = 12
    table = table_of({"heat_setpoint": setpoints})
    for day in (18, 37):
        forecast, actual = heating_forecast(table, at(day))
        assert forecast == pytest.approx(actual)


def test_an_override_is_held_at_first_and_gone_by_tomorrow():
    setpoints = 17 + 4 * daytime(UTC.span(FIRST_BIN, at(17)))
    setpoints[at(15, 10) : at(15, 11)] = 23
    forecast, actual = heating_forecast(table_of({"heat_setpoint": setpoints}), at(15, 10.5))
    assert forecast[0] == pytest.approx(23)
    assert forecast[48:] == pytest.approx(actual[48:])


@pytest.mark.parametrize("change", [date(2025, 3, 30), date(2025, 10, 26)])
@pytest.mark.parametrize("hours", [-12, -1, 0.25, 0.75, 1.25, 12, 30])
def test_a_programme_keeps_to_the_wall_clock_over_daylight_saving(change, hours):
    calendar = Calendar("Europe/Berlin")
    table = programmed(calendar, date.fromordinal(change.toordinal() - 16), 20, daytime)
    forecast, actual = heating_forecast(table, at(16, hours), calendar)
    assert forecast == pytest.approx(actual)


def test_a_gap_is_not_learned_as_a_held_setpoint():
    setpoints = 17.0 + 4 * daytime(UTC.span(FIRST_BIN, at(20)))
    setpoints[at(10) : at(18)] = np.nan
    forecast, actual = heating_forecast(table_of({"heat_setpoint": setpoints}), at(18, 1))
    assert forecast == pytest.approx(actual)


def test_skipped_bins_count_as_unknown_ones(building):
    blanked = Table(building.zones, building.first_bin, building.values.copy())
    blanked.values[at(7, 5) : at(9, 2)] = np.nan
    told = observe(new_method(building), blanked, end=at(7, 5), steps=on_full_ticks)
    skipping = observe(new_method(building), blanked, end=at(7, 5), steps=on_full_ticks)
    observe(told, blanked, start=at(7, 5))
    observe(skipping, blanked, start=at(9, 2))
    np.testing.assert_array_equal(skipping.forecast(96), told.forecast(96))


def test_a_zone_is_forecast_from_its_first_bin_and_only_for_the_setpoints_it_has():
    table = table_of({"heat_setpoint": [20.5]}, {"cool_setpoint": [25]}, {"temperature": [21]})
    assert np.isnan(new_method(table).forecast(96)).all()
    forecast = observe(new_method(table), table).forecast(96)
    assert forecast[0, HEAT, VALUE] == pytest.approx(20.5)
    assert forecast[1, COOL, VALUE] == pytest.approx(25)
    assert np.isnan([forecast[0, COOL], forecast[1, HEAT], *forecast[2]]).all()


def test_a_setpoint_that_is_no_longer_reported_stops_being_forecast():
    table = table_of({"heat_setpoint": np.where(np.arange(at(7)) < at(2), 20, np.nan)})
    assert heating_forecast(table, at(4))[0] == pytest.approx(20)
    assert np.isnan(heating_forecast(table, at(6))[0]).all()


def test_a_saved_method_goes_on_identically(building):
    original = observe(new_method(building), building, end=at(9, 1), steps=on_full_ticks)
    restored = new_method(building)
    restored.load(original.export(), np.arange(len(building.zones)))
    for method in (original, restored):
        observe(method, building, start=at(9, 1), steps=on_full_ticks)
    np.testing.assert_array_equal(restored.forecast(96), original.forecast(96))


def test_a_zone_learned_apart_can_join_a_site(building):
    site = observe(new_method(building), building, steps=on_full_ticks)
    apart = observe(new_method(building), building, start=at(5, 7), steps=on_full_ticks)
    site.load(apart.export(), np.array([-1, -1, 2, *[-1] * 6]))
    np.testing.assert_array_equal(site.forecast(96)[2], apart.forecast(96)[2])


def test_the_steps_asked_for_never_change_a_later_forecast(building):
    sparing, eager = (observe(new_method(building), building, end=at(10)) for _ in range(2))
    observe(sparing, building, start=at(10), steps=lambda issued: 16 * UTC.is_full_tick(issued))
    observe(eager, building, start=at(10), steps=lambda issued: 96)
    np.testing.assert_array_equal(sparing.forecast(96), eager.forecast(96))


def test_intervals_come_to_cover_four_fifths_of_an_erratic_setpoint():
    jumps = 20 + np.random.default_rng(1).uniform(-3, 3, at(30) // 2).repeat(2)
    table = table_of({"cool_setpoint": jumps})
    method = observe(new_method(table), table, end=at(14), steps=on_full_ticks)
    inside = []
    for position in range(at(14), at(29), 12):
        forecast, actual = method.forecast(96)[0, COOL], jumps[position : position + 96]
        inside.append((forecast[LOW] <= actual) & (actual <= forecast[HIGH]))
        observe(method, table, position, position + 12)
    assert np.mean(inside) == pytest.approx(0.8, abs=0.04)


@pytest.mark.parametrize("signal", [Signal.WINDOW_OPEN, Signal.DOOR_OPEN])
def test_the_base_model_invents_no_effect_of_openings(building, signal):
    forecasts = []
    for state in (0, 1, np.nan):
        values = building.values.copy()
        values[..., signal] = state
        table = Table(building.zones, building.first_bin, values)
        forecasts.append(observe(new_method(table), table).forecast(96))
    np.testing.assert_array_equal(forecasts[0], forecasts[1])
    np.testing.assert_array_equal(forecasts[0], forecasts[2])


def test_an_explanation_gives_the_real_numbers_and_changes_nothing():
    table = table_of(
        {"heat_setpoint": 17 + 4 * daytime(UTC.span(FIRST_BIN, at(15, 7)))}, {"co2": 500}
    )
    method = observe(new_method(table), table)
    before = {key: array.copy() for key, array in method.export().items()}
    strongest = method.explain(0, range(16))[0]
    assert strongest.inputs == "for heating, it was set to about {} at these times on earlier days"
    assert strongest.celsius == pytest.approx(21)
    assert 0 < strongest.effect <= 4
    assert method.explain(1, range(16)) == []
    np.testing.assert_equal(method.export(), before)


@settings(derandomize=True, max_examples=25, deadline=None)
@given(
    st.lists(st.tuples(st.sampled_from([1, 1, 2, 95, 700, 4000]), st.integers(0, 999)), min_size=1)
)
def test_any_plausible_readings_give_a_plausible_forecast_inside_its_interval(bins):
    method, bin_number = SetpointMethod(2, UTC, base_bundle().setpoints), FIRST_BIN
    for skip, seed in bins:
        rng, values = np.random.default_rng(seed), unknown(2, len(Signal))
        for signal, bounds in PLAUSIBLE.items():
            values[:, signal] = rng.choice([*bounds, np.nan], 2)
        method.observe(bin_number := bin_number + skip, values)
    forecast = method.forecast(96)
    for target, signal in enumerate(SETPOINTS):
        least, most = PLAUSIBLE[signal]
        value, low, high = forecast[~np.isnan(values[:, signal]), target].transpose(1, 0, 2)
        assert ((least <= low) & (low <= value) & (value <= high) & (high <= most)).all()


@pytest.mark.parametrize("change_of_clocks", ["2026-03-08", "2026-11-01"])
def test_the_medians_that_are_kept_are_those_of_a_history_that_was_just_loaded(change_of_clocks):
    calendar, random = Calendar("America/Halifax"), np.random.default_rng(0)
    first = int(np.datetime64(change_of_clocks, "s").astype(int)) // 900 - at(4)
    history, series = SetpointHistory(1, calendar), np.arange(2)
    for number in range(first, first + at(6)):
        if random.random() < 0.9:
            history.observe(number, random.uniform(15, 25, (1, len(Signal))).astype(np.float32))
        if random.random() < 0.3:
            loaded = SetpointHistory(1, calendar)
            loaded.load(history.export(), np.arange(1))
            assert (history.snapshot(series).profile == loaded.snapshot(series).profile).all()
