import json

import numpy as np

from zonecast.numerals import Numerals, joined


def test_numbers_are_spelled_as_json_spells_them_once_rounded():
    values = np.random.default_rng(0).uniform(0, 50, 5000)
    spelled = joined(Numerals(2, 50, repr, nan="null")(values))
    assert b"[%b]" % spelled[1:] == json.dumps(values.round(2).tolist()).replace(" ", "").encode()


def test_unknown_has_its_own_text_and_numbers_out_of_range_get_the_nearest():
    assert joined(Numerals(1, 2, repr, nan="?")(np.array([np.nan, -3, np.inf]))) == b",?,0.0,2.0"
