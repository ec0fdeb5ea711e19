import re
import subprocess
import sys

import pytest

from tests.support.broker import free_port
from zonecast.demo.building import HISTORY_BINS, START_BIN, DemoBuilding
from zonecast.signals import Signal
from zonecast.timebase import BINS_PER_HOUR


def test_rooms_cool_under_a_setback_and_an_arrival_finds_them_off():
    building = DemoBuilding(1)
    past = building.table.values[:HISTORY_BINS, 0]
    assert past[:, Signal.TEMPERATURE].min() < building.own[0, 0] - 2, "there is a lesson in it"
    building.held[0, 0] -= 5
    night = range(START_BIN, START_BIN + 8 * BINS_PER_HOUR)
    building.let_in("office-1", night[-1])
    for number in night:
        building.run_bin(number)
    assert building.temperature[0] < building.own[0, 0] - 2
    assert 0.05 < building.saving() < 0.25
    assert building.arrivals_off == 1
    shown = building.readings(night[-1], tuple(Signal)).values[0, 0]
    assert shown[Signal.HEAT_SETPOINT] == building.own[0, 0] - 5


@pytest.mark.accept
def test_the_demo_shows_a_night_of_cooling_and_a_recovery_in_time():
    command = [sys.executable, "-m", "zonecast", "demo", "--port", str(free_port())]
    shown = subprocess.check_output([*command, "--seconds", "210"], text=True)
    cooled, recovered = set(), set()
    for zone, people, room, own in re.findall(r"^(\S+) +(in|-) +([\d.]+)° +([\d.]+)°", shown, re.M):
        short_by = float(own) - float(room)
        if people == "in":
            assert short_by <= 1, zone
            recovered |= cooled & {zone}
        elif short_by > 1.5:
            cooled.add(zone)
    assert recovered
    assert int(re.findall(r"saving so far: (-?\d+)%", shown)[-1]) > 0
