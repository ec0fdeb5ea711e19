"""Real buildings, replayed under release 0.1.0 and under this source, get the same forecasts.

Only the advice on a setback may differ, since it now waits after a withdrawal, needs a value, is
timed by the thermal model and comes as recommended setpoints too.
Offices get other windows too, since one late evening no longer closes far ones for weeks.
Keys may have been added. The sets have no CO2, which would change what is learned.
"""

import gzip
import json

import pytest

from tests.released.opening import ROOT, checkout_of_release, python, version_of, zonecast
from tests.support.shared import data_set, shared
from zonecast.timebase import BIN_MS

pytestmark = pytest.mark.accept

MAY_DIFFER = ("setback_recommended", "setback_reason", "recommended_from", "recommended_to")
MAY_DIFFER_IN_A_WINDOW = ("resume_at", "worthwhile", "open_ended")
POWER_DIGITS_KW = 0.00056
"""The release published power to the watt."""


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    return checkout_of_release(tmp_path_factory.mktemp("release"))


def without(keys, values):
    return {key: value for key, value in values.items() if key not in keys}


def ticks_in(path):
    """All that each zone published at each tick, apart from what may differ."""
    with path.open("rb") as lines:
        published = [
            (line["topic"], json.loads(line["payload"])) for line in map(json.loads, lines)
        ]
    return {
        (topic, advice["ts"]): without(MAY_DIFFER, advice)
        | {"empty_windows": [without(MAY_DIFFER_IN_A_WINDOW, w) for w in advice["empty_windows"]]}
        for topic, advice in published
        if advice["ts"] % BIN_MS == 0
    }


@pytest.mark.parametrize(
    ("name", "first_day", "series"),
    [
        ("vienna", "2013-02-04", "p_occupied"),
        ("hpdmobile", "2019-11-20", "p_occupied"),
        ("fraunhofer-flat", "2017-03-09", "from"),
    ],
)
def test_a_real_set_gets_the_same_forecasts_and_windows(release, tmp_path, name, first_day, series):
    source, timezone, _ = data_set(name)
    table = tmp_path / "table.csv"
    with gzip.open(source, "rt") as rows:
        table.write_text(next(rows) + "".join(row for row in rows if row >= first_day))
    tool = shared("tools/table_to_traffic.py")
    python(ROOT, tmp_path, tool, table, ".", "--timezone", timezone, "--days", 21)
    before, now = tmp_path / "before.jsonl", tmp_path / "now.jsonl"
    for checkout, out in ((release, before), (ROOT, now)):
        version_of(checkout, tmp_path)
        zonecast(
            checkout, tmp_path, "replay", "recording.jsonl.gz", "-c", "site.toml", "--out", out
        )

    wanted, found = ticks_in(before), ticks_in(now)
    assert sum(series in advice["forecast"] for advice in wanted.values()) > 1000
    assert found.keys() == wanted.keys()
    for place, advice in wanted.items():
        if "power" in advice:
            advice["power"] = pytest.approx(advice["power"], abs=POWER_DIGITS_KW)
        if name == "vienna":
            del advice["empty_windows"]
        assert {key: found[place][key] for key in advice} == advice, place
