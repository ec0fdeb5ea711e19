"""CO2 takes the setbacks off people whom a blind presence sensor misses, in real offices."""

import pytest

from tests.accuracy.blind_days import SEEDS, TIMEZONES, measure, shares_gone

pytestmark = [pytest.mark.accept, pytest.mark.timeout(3600)]


@pytest.mark.parametrize("name", TIMEZONES)
def test_most_setbacks_on_people_go_and_few_others(name):
    on_people, others = shares_gone(measure(name, SEEDS)["all"].sum(axis=0))
    assert on_people >= 0.55
    assert others <= 0.10
