"""What the advice saves on EnergyPlus's simulated rooms, with real people's comings and goings."""

import pytest

from tests.accuracy.energy import (
    BASELINES,
    CONTROLLERS,
    MAIN,
    METERED,
    OTHERS,
    run,
    run_all,
    saving,
    share_of_oracle,
)

pytestmark = [pytest.mark.accept, pytest.mark.timeout(3600)]

RIVAL = "timer with a sensor"


@pytest.fixture(scope="module", autouse=True)
def side_by_side():
    run(MAIN[0], "always-on")  # a skip must not come from another thread
    run_all(MAIN, [*CONTROLLERS, *METERED, *BASELINES])


def for_each_scenario(*bounds):
    cases = list(zip(MAIN, bounds, strict=True))
    return pytest.mark.parametrize(("scenario", "bound"), cases, ids=str)


@for_each_scenario(0.90, 0.90, 0.85)
def test_it_saves_nearly_as_much_as_knowing_every_arrival(scenario, bound):
    assert share_of_oracle(scenario, "zonecast") >= bound


@pytest.mark.parametrize("scenario", MAIN, ids=str)
def test_few_arrivals_find_the_room_off(scenario):
    assert run(scenario, "zonecast")["arrivals_off_share"] <= 0.05


@pytest.mark.parametrize("scenario", MAIN, ids=str)
def test_it_beats_a_timer_with_a_sensor_on_energy_and_on_comfort(scenario):
    ours, rival = run(scenario, "zonecast"), run(scenario, RIVAL)
    assert ours["energy_kwh"] < rival["energy_kwh"]
    assert ours["kelvin_hours"] <= 0.6 * rival["kelvin_hours"]


@pytest.mark.parametrize("scenario", MAIN, ids=str)
def test_thermostats_are_spared(scenario):
    assert run(scenario, "zonecast")["changes_per_zone_day"] <= 10


@pytest.mark.parametrize("scenario", MAIN, ids=str)
def test_a_stricter_limit_is_kept_and_still_saves(scenario):
    assert run(scenario, "zonecast, limit 0.02")["arrivals_off_share"] <= 0.025
    if scenario.weather == "Chicago":
        assert share_of_oracle(scenario, "zonecast, limit 0.02") >= 0.7


@pytest.mark.parametrize("controller", METERED)
@pytest.mark.parametrize("scenario", MAIN, ids=str)
def test_with_meters_the_report_is_near_the_true_saving(scenario, controller):
    report, truth = run(scenario, controller)["report"], saving(scenario, controller)
    assert report["saving_share"] == pytest.approx(truth, abs=0.03)
    assert report["saving_low"] <= truth <= report["saving_high"] <= report["saving_low"] + 0.12


@pytest.mark.parametrize("scenario", MAIN, ids=str)
def test_with_no_meter_the_report_errs_low(scenario):
    error = run(scenario, "zonecast")["report"]["saving_share"] - saving(scenario, "zonecast")
    assert -0.06 <= error <= 0.02


def test_an_on_or_off_program_stays_safe_and_saves_more_than_under_the_first_release():
    assert run(MAIN[0], "zonecast, on or off")["arrivals_off_share"] <= 0.05
    assert saving(MAIN[0], "zonecast, on or off") > 0.076


@pytest.mark.parametrize("scenario", OTHERS, ids=str)
def test_elsewhere_it_saves_and_leaves_people_less_uncomfortable_than_a_sensor_alone(scenario):
    assert saving(scenario, "zonecast") > 0
    assert run(scenario, "zonecast")["kelvin_hours"] < run(scenario, "sensor alone")["kelvin_hours"]
