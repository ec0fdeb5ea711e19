"""Recordings as people type them."""

import json

import pytest

from zonecast.errors import InputError
from zonecast.gateway.offline.recording import read_recording


def read(folder, **line):
    path = folder / "typed.jsonl"
    path.write_text(json.dumps({"time": "2027-01-04T08:00Z", "topic": "a", "payload": "1"} | line))
    return list(read_recording(path))


def test_an_accent_saved_apart_from_its_letter_is_the_same_topic(tmp_path):
    assert read(tmp_path, topic="cafe\u0301/heat")[0].topic == "caf\u00e9/heat"


@pytest.mark.parametrize("year", ["0027", "9999"])
def test_a_mistyped_year_is_named(tmp_path, year):
    with pytest.raises(InputError, match=f"line 1: the year {int(year)}"):
        read(tmp_path, time=f"{year}-12-31T23:59:59Z")
