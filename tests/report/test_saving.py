"""The estimate, against simulated flats that are run with and without their setbacks."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.flats import KW_PER_K, Flats, days
from zonecast.config.report import ReportSettings

ENDS = ("saving_low", "saving_share", "saving_high")


def flats_and_truth(seed=0, depth=4, without=()):
    flats = Flats(3, 21, seed, depth).run(without)
    held_kwh = Flats(3, 21, seed).run().kwh
    return flats, 1 - flats.kwh / held_kwh, held_kwh - flats.kwh


@settings(max_examples=4)
@given(st.integers(0, 1000), st.sampled_from([1, 2, 4]))
def test_meters_give_a_share_and_kwh_whose_ranges_hold_the_truth(seed, depth):
    flats, share, kwh = flats_and_truth(seed, depth)
    report = flats.report()
    assert report["saving_share"] == pytest.approx(share, rel=0.25)
    assert report["saving_low"] < share < report["saving_high"]
    assert report["saving_kwh_low"] < kwh < report["saving_kwh_high"]
    of_zones = sum(zone["saving_kwh"] for zone in report["zones"].values())
    assert of_zones == pytest.approx(report["saving_kwh"], abs=0.1)


def test_days_from_before_any_advice_do_not_dilute_the_share():
    flats, share, _ = flats_and_truth()
    for key in ("applied_from", "recommended_from"):
        flats.columns[key][days(0, 10)] = np.nan
    assert flats.report()["saving_share"] == pytest.approx(share, rel=0.3)


def test_a_site_meter_is_counted_once():
    flats, _, kwh = flats_and_truth()
    total = flats.columns.pop("hvac_power").sum(axis=1, keepdims=True)
    flats.columns["site_hvac_power"] = total.repeat(3, axis=1)
    report = flats.report()
    assert report["saving_basis"] == ["site_meter"]
    assert report["saving_kwh"] == pytest.approx(kwh, rel=0.2)


def test_with_no_meter_there_is_a_share_alone_and_a_heat_loss_adds_the_amounts():
    flats, share, kwh = flats_and_truth(without=["hvac_power"])
    bare = flats.report(prices=ReportSettings(tariff=0.2))
    assert bare["saving_share"] == pytest.approx(share, rel=0.2)
    assert (bare["saving_kwh"], bare["saving_money"]) == (None, None)
    prices = ReportSettings(
        heat_loss_w_per_k=1000 * KW_PER_K, plant_efficiency=2, tariff=0.3, co2_kg_per_kwh=0.5
    )
    report = flats.report(prices=prices)
    assert report["saving_kwh"] == pytest.approx(kwh, rel=0.15)
    assert report["saving_money"] == pytest.approx(0.15 * report["saving_kwh"], abs=0.01)
    assert report["saving_co2_kg_low"] == pytest.approx(0.25 * report["saving_kwh_low"], abs=0.01)


def test_advice_that_nothing_applied_could_have_saved_and_did_not():
    _, share, _ = flats_and_truth()
    flats = Flats(3, 21, depth=4)
    flats["applied_from"][:] = np.nan
    report = flats.run().report()
    assert [report[key] for key in (*ENDS, "saving_kwh", "setback_hours")] == [0] * 5
    assert report["advised_hours"] == 3 * 21 * 7
    assert report["could_have_saved_low"] < share < report["could_have_saved_high"]


def test_a_setback_that_the_room_never_followed_saves_nothing():
    flats = Flats(3, 7).run()
    flats.columns["applied_from"] = Flats(3, 7, depth=4)["applied_from"]
    report = flats.report()
    assert report["degree_hours"] == 3 * 7 * 7 * 4
    assert report["saving_share"] < 0.001


@pytest.mark.parametrize("offset", [-2, 1])
def test_a_thermometer_that_is_off_does_not_inflate_the_saving(offset):
    flats, share, _ = flats_and_truth()
    flats["temperature"][:] += offset
    assert 0 < flats.report()["saving_share"] < 1.25 * share


def test_with_no_thermometer_the_range_is_wide_and_still_holds():
    flats, share, _ = flats_and_truth(without=["temperature"])
    low, _, high = map(flats.report().get, ENDS)
    assert low < share < high
    assert high > 4 * low


def test_a_gap_is_named_and_is_not_filled_in():
    flats, share, kwh = flats_and_truth()
    flats.blank(days(7, 14))
    report = flats.report()
    assert report["gaps"] == [{"since": "2026-01-12", "until": "2026-01-18"}]
    assert report["coverage"] == pytest.approx(2 / 3, abs=1e-3)
    assert report["saving_kwh"] < 0.8 * kwh
    assert report["saving_low"] < share < report["saving_high"]
    assert report["alarms"] == []


@pytest.mark.parametrize(
    ("length", "without", "outdoors", "reason"),
    [
        (2, [], None, "under 3 days of data"),
        (4, ["outdoor_temperature"], None, "outdoor temperature"),
        (4, ["heat_setpoint"], None, "known setpoint"),
        (4, [], 19, "next to no heating"),
    ],
)
def test_a_saving_that_cannot_be_told_is_null_with_its_reason(length, without, outdoors, reason):
    flats = Flats(2, length, depth=3)
    if outdoors:
        flats["outdoor_temperature"][:] = outdoors
    report = flats.run(without).report()
    assert [report[key] for key in (*ENDS, "saving_kwh")] == [None] * 4
    assert reason in report["no_saving_reason"]
