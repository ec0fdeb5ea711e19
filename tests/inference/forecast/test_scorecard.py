import numpy as np
import pytest

from tests.support.forecasting import UTC, at, feed, forecaster_for, office_hours, table_of
from zonecast.inference.ticks import HEAT, VALUE


def test_imported_history_is_not_scored():
    table = table_of({"occupied": office_hours(9), "heat_setpoint": 21})
    forecaster = forecaster_for(table)
    feed(forecaster, table)
    assert np.isnan(list(forecaster.scorecard.figures(28).values())).all()


def test_a_bad_day_leaves_the_weekly_figures_first_and_a_long_outage_leaves_none():
    dial = np.full(at(50), 21.0)
    dial[at(8) : at(9)] = 24
    dial[at(18) : -1] = np.nan
    table = table_of({"heat_setpoint": dial})
    forecaster = forecaster_for(table)
    feed(forecaster, table, at(18), UTC.is_full_tick)
    assert forecaster.scorecard.figures(7)["setpoint_mae_hold"] == [0]
    assert forecaster.scorecard.figures(28)["setpoint_mae_hold"] == pytest.approx([0.3], abs=0.02)
    forecaster.observe(table.end_bin - 1, table.values[-1])
    assert np.isnan(forecaster.scorecard.figures(28)["setpoint_mae_hold"]).all()


def test_a_zone_falls_back_to_the_baselines_while_its_models_do_worse(monkeypatch):
    people = office_hours(30)
    # Every other week is a holiday, which a schedule cannot follow.
    people[at(7) : at(14)] = people[at(21) : at(28)] = 0
    dial = np.tile(np.repeat([18, 21], at(0, 12)), 30)
    table = table_of(*[{"occupied": people, "heat_setpoint": dial}] * 2)
    forecaster = forecaster_for(table)

    def spoil_first_zone(method, wrong):
        forecast = method.forecast

        def spoiled(steps):
            result = forecast(steps).copy()
            result[0] = wrong
            return result

        monkeypatch.setattr(method, "forecast", spoiled)

    spoil_first_zone(forecaster.occupancy, 0.9)
    spoil_first_zone(forecaster.setpoints, 25)
    assert not feed(forecaster, table, at(10), UTC.is_full_tick).on_baseline.any()
    outlook = feed(forecaster, table, at(17), UTC.is_full_tick)
    assert outlook.on_baseline.tolist() == [[True, True], [False, False]]
    assert outlook.p_occupied[0, [at(0, 3), at(0, 12)]].tolist() == [0, 0.5]
    assert (outlook.setpoints[0, HEAT, VALUE] == 21).all()
    monkeypatch.undo()
    assert not feed(forecaster, table, when=UTC.is_full_tick).on_baseline.any()
