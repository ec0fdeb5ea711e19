"""Which zone of an earlier points list each zone is."""

import pytest

from tests.support.rosters import roster
from zonecast.config.identity import former_names

CASES = {
    "devices replaced": ("a=12", "a=34", "aa"),
    "most devices kept": ("a=12", "b=123", "ba"),
    "half of the devices kept": ("a=12", "b=13", ""),
    "stated, with new devices": ("a=12", "b<a=34", "ba"),
    "stated beats devices": ("a=12", "c=12 b<a=34", "ba"),
    "swapped with their devices": ("a=12 b=34", "a=34 b=12", "ab ba"),
    "swapped as stated": ("a=12 b=34", "a<b=12 b<a=34", "ab ba"),
    "a stated swap counts once": ("a<b=12 b<a=34", "a<b=12 b<a=34", "aa bb"),
    "one device exchanged": ("a=12 b=34", "a=14 b=32", "aa bb"),
    "renumbered in a row": ("a=1 b=2", "b=1 c=2", "ba cb"),
    "merged": ("a=123 b=4", "b=1234", "bb"),
    "split": ("a=123", "a=1 b<a=23", "aa"),
    "given a removed zone's devices": ("a=1 b=2", "b=1", "bb"),
    "stated in a removed zone's place": ("a=1 b=2", "b<a=1", "ba"),
    "the old name used again at once": ("a=1", "b<a=1 a=2", "ba"),
    "the old name used again later": ("b<a=1 a=2", "b<a=3 a=4", "aa bb"),
}


@pytest.mark.parametrize(("before", "now", "pairs"), CASES.values(), ids=CASES)
def test_zones_are_paired_only_where_the_list_is_clear(before, now, pairs):
    assert former_names(roster(before), roster(now)) == dict(map(tuple, pairs.split()))
    assert former_names(roster(now), roster(now)) == {zone: zone for zone in roster(now)}
