"""Real buildings, replayed under release 0.1.0 and under this source, give the same bytes."""

import gzip
import io
import json
import shutil
import subprocess
import tarfile
from collections import Counter
from itertools import zip_longest

import pytest

from tests.released.opening import ROOT, python, version_of, zonecast
from tests.support.shared import data_set, shared

pytestmark = pytest.mark.accept

RELEASE = "f83ea42"
OUTPUTS = """
[thingsboard]
url = "mqtt://127.0.0.1:1885"

[home_assistant]
discovery = true
"""
# Under the default settings, no window in a few weeks of these homes is worth a setback.
BOLD = "[advice]\nconflict_limit = 0.1\narrival_limit = 0.4\nsetback_c = 0.5\n"


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    command = ["git", "-C", ROOT, "archive", RELEASE, "zonecast"]
    archive = shutil.which("git") and subprocess.run(command, capture_output=True, check=False)
    if not archive or archive.returncode:
        pytest.skip(f"needs git, and a history that has commit {RELEASE}")
    checkout = tmp_path_factory.mktemp("release")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(checkout, filter="data")
    return checkout


def tally(path):
    """Count the messages for each receiver, and the advice that has something to say."""
    counts = Counter()
    with path.open("rb") as lines:
        for message in map(json.loads, lines):
            counts[message["topic"].partition("/")[0]] += 1
            if message["topic"].startswith("zonecast/"):
                advice = json.loads(message["payload"])
                counts["setbacks"] += advice["setback_recommended"]
                counts["setpoints"] += bool({"predicted_from", "predicted_to"} & advice.keys())
    return counts


@pytest.mark.parametrize(
    ("name", "first_day", "days", "settings", "advised"),
    [
        ("robod", "2021-09-07", 21, "", ["setbacks", "setpoints"]),
        ("hpdmobile", "2019-11-20", 21, BOLD, ["setbacks"]),
        ("fraunhofer-flat", "2017-03-09", 21, "", ["setpoints"]),
    ],
    ids=["robod", "hpdmobile", "fraunhofer-flat"],
)
def test_a_real_set_replays_to_the_same_bytes(
    release, tmp_path, name, first_day, days, settings, advised
):
    source, timezone, _ = data_set(name)
    table = tmp_path / "table.csv"
    with gzip.open(source, "rt") as rows:
        table.write_text(next(rows) + "".join(row for row in rows if row >= first_day))
    tool = shared("tools/table_to_traffic.py")
    python(ROOT, tmp_path, tool, table, ".", "--timezone", timezone, "--days", days)
    with (tmp_path / "site.toml").open("a") as site:
        site.write(OUTPUTS + settings)
    before, now = tmp_path / "before.jsonl", tmp_path / "now.jsonl"
    for checkout, out in ((release, before), (ROOT, now)):
        version_of(checkout, tmp_path)
        zonecast(
            checkout, tmp_path, "replay", "recording.jsonl.gz", "-c", "site.toml", "--out", out
        )

    with before.open("rb") as old_lines, now.open("rb") as new_lines:
        for number, (old, new) in enumerate(zip_longest(old_lines, new_lines), 1):
            assert new == old, f"line {number}"
    counts = tally(now)
    assert counts["homeassistant"]
    assert all(counts[kind] > 100 for kind in ("zonecast", "v1", *advised)), counts
