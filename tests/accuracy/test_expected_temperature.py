"""The page's expected temperature, against what the demo's simulated rooms then do."""

import numpy as np
import pytest

from zonecast.demo.building import START_BIN, TIMEZONE, DemoBuilding
from zonecast.inference.forecast.thermal.expected import expected_temperatures
from zonecast.signals import Signal
from zonecast.simulation.traffic import messages_of, write_points
from zonecast.testing import SteppedSite
from zonecast.timebase import BIN_S, BINS_PER_DAY, BINS_PER_HOUR

BINS = 3 * BINS_PER_DAY


@pytest.mark.accept
def test_it_is_nearer_than_the_room_as_it_is(tmp_path):
    building = DemoBuilding(12)
    zones = building.table.zones
    write_points(building.table, tmp_path / "points.csv")
    (tmp_path / "site.toml").write_text(f'[site]\nname = "a"\ntimezone = "{TIMEZONE}"\n')
    site = SteppedSite(tmp_path / "site.toml", building.table.first_bin * BIN_S)
    for message in messages_of(building.table, building.table.first_bin, START_BIN):
        site.receive(message)
    rooms, expected = [], []
    for number in range(START_BIN, START_BIN + BINS):
        site.advance(number * BIN_S)
        rooms.append(building.temperature.tolist())
        advice = [site._advisor.advice_in_force(zone) for zone in zones]
        planner = site._forecaster.planner
        expected.append(list(map(expected_temperatures, [planner] * 12, advice, rooms[-1])))
        building.held[:] = [(a.advice.recommended_from, a.advice.recommended_to) for a in advice]
        building.run_bin(number)
        for message in messages_of(building.readings(number, tuple(Signal)), number, number + 1):
            site.receive(message)
    rooms, expected = np.array(rooms), np.array(expected)
    for hours in (1, 4, 8):
        steps = hours * BINS_PER_HOUR
        error = np.abs(expected[:-steps, :, steps - 1] - rooms[steps:]).mean()
        unchanged = np.abs(rooms[:-steps] - rooms[steps:]).mean()
        print(f"{hours} h ahead: {error:.2f} °C, against {unchanged:.2f} °C")
        assert error < unchanged
