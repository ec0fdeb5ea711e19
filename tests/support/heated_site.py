"""Simulated rooms whose thermostats follow a stepped site's advice."""

from datetime import UTC, datetime, timedelta

import numpy as np

from tests.support import office
from zonecast.simulation.rooms import RoomPhysics, Rooms, steady_weather
from zonecast.testing import SteppedSite

MONDAY = datetime(2027, 1, 4, tzinfo=UTC)
OWN = 21.0
ROOMS = {"light": (0.08, 0.3, 3.5), "heavy": (0.05, 0.9, 2.5), "tight": (0.02, 0.3, 2.0)}
"""Each one's loss, coupling and plant."""


def graded(advice):
    return advice.get("recommended_from", OWN)


def on_or_off(advice):
    return advice["empty_windows"][0]["setback_from"] if advice["setback_recommended"] else OWN


def run(folder, extra, follow, days, rooms=ROOMS, has_sensor=False):
    """Return, by zone and by each quarter-hour's start, the air, the setpoint and the advice."""
    rows = [f"{z},{s},{z}/{s}" for z in rooms for s in ("heat_setpoint", "temperature")]
    rows += [f"{zone},occupied,occupied" for zone in rooms if has_sensor]
    points = "\n".join(["zone,signal,topic", ",outdoor_temperature,outdoors", *rows])
    site = SteppedSite(office.write_site(folder, extra, points), MONDAY)
    loss, coupling, plant = np.array(list(rooms.values()), np.float32).T
    physics = RoomPhysics(loss, coupling, np.column_stack([plant, plant]))
    air = Rooms(physics, np.full(len(rooms), OWN))
    record = {zone: {} for zone in rooms}
    for quarter in range(days * 96):
        time = MONDAY + timedelta(minutes=15 * quarter)
        outdoors = float(steady_weather(quarter % 96, 0, 4))
        site.send(time, "outdoors", f"{outdoors:.1f}")
        site.send(time, "occupied", str(int(office.is_working_time(time))))
        advice = [site.advice(zone) for zone in rooms]
        held = [follow(each) for each in advice]
        before = air.air[0].tolist()
        setpoints = np.array([[(each, np.nan) for each in held]], np.float32)
        means = air.step(setpoints, outdoors, np.zeros(len(rooms))).temperature[0]
        for at, zone in enumerate(rooms):
            site.send(time + timedelta(seconds=5), f"{zone}/heat_setpoint", str(held[at]))
            site.send(time + timedelta(seconds=5), f"{zone}/temperature", f"{means[at]:.2f}")
            record[zone][time] = before[at], held[at], advice[at]
    return record
