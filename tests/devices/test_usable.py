"""The rule on what is a reading, which live devices and histories share."""

from math import inf, nan

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from zonecast.devices.meter import EnergyMeter
from zonecast.devices.usable import false_zeros, usable
from zonecast.signals import Signal

ZEROED = (Signal.TEMPERATURE, Signal.OUTDOOR_TEMPERATURE, Signal.HUMIDITY, Signal.POWER)


@pytest.mark.parametrize(
    ("signal", "value", "right"),
    [(Signal.HUMIDITY, 101.3, 100), (Signal.BATTERY, 104, 100), (Signal.POWER, -0.002, 0)],
)
def test_noise_just_past_a_limit_is_the_limit(signal, value, right):
    assert usable(value, signal) == right


@pytest.mark.parametrize(
    ("signal", "value"),
    [(Signal.HUMIDITY, 120), (Signal.BATTERY, 255), (Signal.POWER, -2), (Signal.CO2, nan)],
)
def test_what_is_far_past_a_limit_is_refused(signal, value):
    with pytest.raises(ValueError, match="not a plausible"):
        usable(value, signal)


@settings(derandomize=True, max_examples=100)
@given(st.sampled_from(ZEROED), st.lists(st.sampled_from([0, 0, 0.5, 5, 7, 21, nan, inf])))
def test_a_history_loses_the_zeros_that_a_live_sensor_would(signal, values):
    last, refused = nan, []
    for value in values:
        try:
            last = usable(value, signal, last)
            refused.append(False)
        except ValueError:
            refused.append(value == 0)
    assert false_zeros(np.array(values, float), signal).tolist() == refused


@pytest.mark.parametrize(
    ("counts", "powers"),
    [
        ([1.15, 0, 0, 1.3, 1.35], [0.6, 0.6]),
        ([1.15, 0, 0.05, 1.3, 1.35], [0.6, 0.6, 0.6]),
        ([1.15, *[0] * 7, 1.55], [0, 0.6]),
        ([0.12, 0, 0.05, 0.1, 0.15], [0.6, 0.6, 0.6]),
    ],
    ids=["zeros", "counts from zero for a while", "zeros for long", "a true reset"],
)
def test_a_meter_that_comes_back_to_its_count_used_nothing_for_that(counts, powers):
    meter = EnergyMeter()
    given = [meter.count(kwh, 300 * step) for step, kwh in enumerate(counts)]
    assert [kw for kw in given if kw is not None] == pytest.approx(powers)
