"""A history that is written comes back unchanged."""

import csv

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from zonecast.bins import Table, unknown
from zonecast.errors import InputError
from zonecast.history import read_history, write_history
from zonecast.signals import ANY_MOMENT, Signal

AUTUMN_NIGHT = 1_762_052_400 // 900
NAMES = [
    "=1+1",
    "+4",
    "-1.02",
    "@home",
    "'=x",
    "007",
    'a "b", c;d',
    "Büro",
    "会议室",
    "#1",
    "total",
]


def random_table(zones, seed):
    random = np.random.default_rng(seed)
    values = unknown(48, len(zones), len(Signal))
    values[:] = random.uniform(15, 25, values.shape)
    values[..., Signal.CO2] *= 50
    values[..., [Signal.HEATING, Signal.COOLING]] /= 25
    values[..., ANY_MOMENT] = values[..., ANY_MOMENT] > 20
    values[..., Signal.MODE] = random.integers(0, 6, values.shape[:2])
    for _ in range(5):
        start = random.integers(1, 40)
        values[start : start + 7, random.integers(len(zones)), random.integers(len(Signal))] = (
            np.nan
        )
    values[20:23] = np.nan
    return Table(tuple(sorted(zones)), AUTUMN_NIGHT, values)


@given(
    zones=st.lists(st.sampled_from(NAMES), min_size=1, max_size=4, unique=True),
    seed=st.integers(0, 1000),
    name=st.sampled_from(["out.csv", "out.csv.gz"]),
)
def test_a_written_history_reads_back_exactly(tmp_path_factory, zones, seed, name):
    table, path = random_table(zones, seed), tmp_path_factory.getbasetemp() / name
    assert write_history(table, path, "America/Halifax") == 45 * len(zones)
    again = Table.of(read_history(path, "Asia/Tokyo"))
    assert (again.zones, again.first_bin) == (table.zones, table.first_bin)
    np.testing.assert_array_equal(again.values, table.values)


def test_no_zone_name_is_a_formula_and_only_the_owner_can_read_the_file(tmp_path):
    path = tmp_path / "out.csv"
    write_history(random_table(NAMES, 0), path)
    with path.open(encoding="utf-8-sig") as file:
        assert not {row["zone"][0] for row in csv.DictReader(file)} & set("=+-@")
    assert path.stat().st_mode & 0o777 == 0o600


def test_csv_is_not_written_under_a_workbooks_name(tmp_path):
    with pytest.raises(InputError, match=r"end the name in \.csv"):
        write_history(random_table(["lab"], 0), tmp_path / "out.xlsx")
