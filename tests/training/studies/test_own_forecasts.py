import numpy as np

from tests.support.forecasting import FIRST_BIN, UTC, at, base_bundle, feed, forecaster_for
from zonecast.inference.ticks import VALUE
from zonecast.signals import Signal
from zonecast.simulation.building import simulate_building
from zonecast.training.studies.own_forecasts import OwnForecasts


def test_zonecast_is_scored_on_what_it_would_have_said_at_that_lead():
    table = simulate_building(2, UTC, FIRST_BIN, at(4), seed=6, kinds=["office", "home"])
    table.values[..., Signal.HEAT_SETPOINT] += np.arange(at(4))[:, None] % 3 - 3
    midnight, morning = (np.array([[FIRST_BIN + at(3, hour), 1]]) for hour in (0, 7.5))
    own = OwnForecasts()
    own.ask_for_days(midnight)
    own.ask_for_setpoints(morning)
    own.run(table, UTC, base_bundle(), lambda share: None)
    live = forecaster_for(table)
    day_before, at_midnight, just_before = (
        feed(live, table, until, when=lambda issued_bin: True)
        for until in (at(2, 7.75), at(3), at(3, 7.5))
    )
    np.testing.assert_allclose(own.chances(midnight)[0], at_midnight.p_occupied[1], atol=1e-5)
    for lead, outlook in {96: day_before, 1: just_before}.items():
        expected = outlook.setpoints[1, :, VALUE, lead - 1]
        np.testing.assert_allclose(own.setpoints(morning, lead)[0], expected, atol=1e-4)
