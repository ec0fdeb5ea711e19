import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from zonecast.report.totals import known_median


@settings(derandomize=True, deadline=None)
@given(st.lists(st.floats(-1e6, 1e6), min_size=1), st.integers(0, 3))
def test_the_median_is_numpys_of_what_is_known(known, unknown):
    assert known_median(np.array([np.nan] * unknown + known)) == np.median(known)


def test_the_median_of_nothing_is_unknown():
    assert np.isnan(known_median(np.array([np.nan])))
