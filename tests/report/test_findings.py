import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.flats import Flats, days, found, plant
from zonecast.report.findings import KINDS

NO_PRESENCE = ["occupied", "hvac_power"]


def test_each_fault_is_found_in_its_flat_alone_and_harm_comes_first():
    flats = Flats(12, 21, depth=3)
    for zone, kind in enumerate(KINDS):
        plant(flats, kind, zone, days(5, 19))
    report = flats.run(NO_PRESENCE).report()
    assert found(report) == set(zip(flats.zones, KINDS, strict=False))
    kinds = [finding["kind"] for finding in report["findings"]]
    assert kinds.index("too_cold") < kinds.index("overheated") < kinds.index("probably_vacant")
    vacant = report["findings"][kinds.index("probably_vacant")]
    assert (vacant["since"], vacant["until"], vacant["days"]) == ("2026-01-10", "2026-01-23", 14)


@settings(max_examples=4)
@given(st.integers(0, 1000), st.sampled_from([0, 3]))
def test_sound_flats_that_air_shower_and_turn_down_at_night_get_none(seed, depth):
    report = Flats(8, 14, seed, depth).run(NO_PRESENCE).report()
    assert report["enough_data"]
    assert (report["findings"], report["alarms"]) == ([], [])


@pytest.mark.parametrize("kind", ["overheated", "too_cold", "window_open"])
@pytest.mark.parametrize("lacking", ["temperature", "outdoor_temperature"])
def test_one_thermometer_less_hides_no_fault(kind, lacking):
    flats = Flats(5, 8)
    plant(flats, kind, 0, days(1, 8))
    assert found(flats.run([*NO_PRESENCE, lacking]).report()) == {("Flat 101", kind)}


def test_a_summer_of_warm_rooms_and_open_windows_is_no_fault():
    flats = Flats(5, 8)
    flats["outdoor_temperature"][:] = 18
    flats["outdoor_temperature"][:, 0] = 23
    flats["window_open"][:] = 1
    flats["door_open"][:] = 0
    assert found(flats.run(NO_PRESENCE).report()) == set()


@pytest.mark.parametrize("sign", ["dial", "window", "silent door", "a week away", "set back"])
def test_a_quiet_door_alone_is_not_vacancy(sign):
    flats = Flats(2, 16)
    plant(flats, "probably_vacant", 0, days(1, 7 if sign == "a week away" else 16))
    for day in range(16):
        if sign == "dial":
            flats["heat_setpoint"][day * 96 + 30 + 3 * day, 0] += 0.5
        elif sign == "window" and day % 5 == 0:
            flats["window_open"][day * 96 + 40, 0] = 1
    if sign == "set back":
        flats["applied_from"][:, 0] = flats["recommended_from"][:, 0] = 18
    if sign == "silent door":
        flats["door_open"][days(1, 16), 0] = np.nan
    assert found(flats.run(NO_PRESENCE).report()) == set()
