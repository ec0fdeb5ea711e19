"""Fitting a setback to what a thermostat can hold."""

from hypothesis import example, given
from hypothesis import strategies as st

from zonecast.devices.writing import Wiring, Writable
from zonecast.readings import SetpointId


@given(st.floats(5, 35), st.sampled_from(["C", "F", "C/100"]))
@example(20.98, "C")
def test_no_setback_leaves_the_own_setpoint_as_it_is(own, unit):
    writable = Writable(SetpointId("mqtt", "heat", ""), Wiring("heat/set"), unit)
    assert writable.fitted(own, own) == own
