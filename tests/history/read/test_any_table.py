"""Whatever a table holds, it is read into plausible bins or refused in a sentence."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.histories import at, save
from zonecast.errors import InputError
from zonecast.history import read_history
from zonecast.signals import PLAUSIBLE

HEADERS = {
    "time,zone,temperature,motion,mode,power (W)": "T,lab,21,1,heat,5",
    "time,zone,signal,value,unit": "T,lab,occupied,1,",
    "entity_id,state,last_changed,temperature": "climate.lab,heat,T,21",
    "Date,Time,System Setting,Heat Stage 1 (sec)": "2026-01-19,08:00,heat,300",
}
ODD_CELLS = st.sampled_from(
    [
        *("", "0", "-1", "1e999", "1e39", "nan", "٣", "1..2", '"1,234"', "F", "unavailable", "%"),
        *("0001-01-01", "9999-12-31 24:00", "1/2/3", "2025-11-02 01:30", "2026-03-08 02:30"),
        *("2099-12-31T23:59:59-23:00", "1990-01-01T00:00+23:00", "1/1/26 1:00+99", "9" * 19),
        *("total", "time", "outdoor_temperature", "sensor.x_co2", "20261399", "1 Foo 2026"),
    ]
)
CHANGES = st.lists(st.tuples(st.integers(0, 2), st.integers(0, 5), ODD_CELLS), max_size=4)


@settings(max_examples=200)
@given(st.sampled_from(list(HEADERS)), st.integers(1, 3), CHANGES)
def test_odd_cells_give_plausible_bins_or_a_refusal(tmp_path_factory, header, count, changes):
    rows = [HEADERS[header].replace("T", at(20 * n)).split(",") for n in range(count)]
    for row, column, cell in changes:
        rows[row % count][column % len(rows[0])] = cell
    text = "\n".join([header, *map(",".join, rows)])
    try:
        history = read_history(
            save(tmp_path_factory.getbasetemp() / "odd.csv", text), "Canada/Atlantic"
        )
    except InputError:
        return
    assert history.describe()
    for block in history.blocks():
        assert history.first_bin <= block.first_bin < block.end_bin <= history.end_bin
        for signal, (low, high) in PLAUSIBLE.items():
            known = block.values[..., signal][~np.isnan(block.values[..., signal])]
            assert ((low <= known) & (known <= high)).all()
