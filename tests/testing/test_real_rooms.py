"""Simulated offices with the flaws of real ones follow the recommended setpoints for weeks."""

from dataclasses import dataclass
from datetime import timedelta

import numpy as np
import pytest

from tests.support import office
from zonecast.testing import SteppedSite

pytestmark = pytest.mark.accept

OWN, DAYS, UNSCORED_DAYS, STEPS_PER_BIN = 21, 56, 14, 5
HOURS = 0.25 / STEPS_PER_BIN


@dataclass
class Room:
    plant: float = 4
    """°C an hour at full power."""
    lag_hours: float = HOURS
    resolution: float = 0.1
    report_every: int = 1
    offset: float = 0
    plant_from: int = 0
    has_thermometer: bool = True

    def __post_init__(self):
        self.air = self.mass = OWN
        self.radiator = self.energy = 0

    def run_bin(self, setpoint, outdoors, hour):
        for _ in range(STEPS_PER_BIN):
            valve = min(max(2 * (setpoint - self.air) + 0.5, 0), 1) * (hour >= self.plant_from)
            self.radiator += (valve * self.plant - self.radiator) * HOURS / self.lag_hours
            lost = 0.06 * (self.air - outdoors) + 0.4 * (self.air - self.mass)
            self.mass += (self.air - self.mass) * HOURS / 8
            self.air += (self.radiator - lost) * HOURS
            self.energy += valve * self.plant * HOURS

    def reading(self):
        return round((self.air - self.offset) / self.resolution) * self.resolution


FLAWS = {
    "sound": {},
    "slow-radiator": {"lag_hours": 1},
    "whole-degrees": {"resolution": 1},
    "hourly-readings": {"resolution": 0.5, "report_every": 4},
    "reads-low": {"offset": 1.5},
    "off-at-night": {"plant_from": 6},
    "small-plant": {"plant": 1.5},
    "no-thermometer": {"has_thermometer": False},
}
KNOWN_TO_MISS = {"whole-degrees": 3, "small-plant": 4}
"""Arrivals of 30 that find these rooms off, which is over the limit. The manual says why."""


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    """By flaw: the saving, and how much colder than under a held setpoint each arrival found it."""
    rooms, held = ({name: Room(**flaw) for name, flaw in FLAWS.items()} for _ in range(2))
    rows = [
        f"{name},{signal},{name}/{signal}"
        for name, room in rooms.items()
        for signal in ("occupied", "heat_setpoint", *["temperature"] * room.has_thermometer)
    ]
    points = "\n".join(["zone,signal,topic", ",outdoor_temperature,outdoors", *rows])
    start = office.at(4 * 60)
    site = SteppedSite(office.write_site(tmp_path_factory.mktemp("rooms"), points=points), start)
    comes_at = 8 + np.random.default_rng(1).integers(-3, 4, DAYS) / 4
    colder, was_there = {name: [] for name in rooms}, False
    for quarter in range(DAYS * 96):
        time, day, hour = start + timedelta(minutes=15 * quarter), quarter // 96, quarter % 96 / 4
        is_there = bool(time.weekday() < 5 and comes_at[day] <= hour < 17)
        outdoors = 5 + 5 * np.sin(day / 2) - 3 * np.cos((hour - 3) * np.pi / 12)
        site.send(time, "outdoors", f"{outdoors:.1f}")
        for name, room in rooms.items():
            site.send(time, f"{name}/occupied", str(is_there))
            setpoint = site.advice(name).get("recommended_from", OWN)
            site.send(time, f"{name}/heat_setpoint", str(setpoint))
            if quarter % room.report_every == 0:
                site.send(time, f"{name}/temperature", f"{room.reading():.1f}")
            if is_there and not was_there and day >= UNSCORED_DAYS:
                colder[name].append(round(held[name].air - room.air, 1))
            room.run_bin(setpoint, outdoors, hour)
            held[name].run_bin(OWN, outdoors, hour)
        was_there = is_there
    return {name: (1 - rooms[name].energy / held[name].energy, colder[name]) for name in rooms}


@pytest.mark.parametrize("flaw", FLAWS)
def test_the_room_saves_and_is_ready_in_time(outcomes, flaw):
    saving, colder = outcomes[flaw]
    print(f"\n{flaw}: {saving:.1%} saved; {sum(c > 1 for c in colder)} of {len(colder)} off")
    assert saving > 0.05
    assert sum(degrees > 1 for degrees in colder) <= KNOWN_TO_MISS.get(flaw, 2)
    assert max(colder) < 2
