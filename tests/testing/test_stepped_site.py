import json

import pytest

from tests.support import office
from zonecast.api import read_history
from zonecast.errors import InputError
from zonecast.testing import Message, SteppedSite, replay

EVENING = [
    *office.resting(),
    (31, "office/heat", 16),
    (40, "office/temperature", 19.5),
    (70, "office/occupied", True),
    (71, "office/heat", 21),
]
IN_MEMORY = [(office.at(minutes), topic, json.dumps(value)) for minutes, topic, value in EVENING]


@pytest.fixture
def files(tmp_path):
    return office.write_site(tmp_path), office.write_history(tmp_path)


def test_a_file_messages_in_memory_and_stepping_give_the_same_advice(tmp_path, files):
    site_file, history = files
    from_file = replay(office.write_recording(tmp_path, EVENING), *files, until=office.at(90))
    assert replay(IN_MEMORY, *files, until=office.at(90)).messages == from_file.messages
    messages = (Message(t.timestamp(), topic, text.encode()) for t, topic, text in IN_MEMORY)
    read = read_history(history, "UTC", site=site_file)
    assert replay(messages, site_file, read, office.at(90)).messages == from_file.messages

    site = SteppedSite(site_file, office.EVENING, history)
    for message in IN_MEMORY:
        site.send(*message)
        if message[0] > office.EVENING:
            assert site.advice("office") == from_file.advice("office", at=message[0])
    assert site.advice("office")["setback_reason"] == "someone is there"
    assert from_file.advice("office", at=office.at(60))["setback_recommended"]
    assert not (tmp_path / "state").exists()


def test_the_report_counts_applied_setbacks_and_cold_arrivals(files):
    site = SteppedSite(files[0], office.EVENING, files[1])
    assert site.report()["setback_share"] is None
    for message in IN_MEMORY:
        site.send(*message)
    site.advance(office.at(90))
    report = json.loads(json.dumps(site.report()))
    shares = {
        zone: (of["setback_share"], of["arrivals_off"]) for zone, of in report["zones"].items()
    }
    assert shares == {"office": (round(2 / 6, 4), 1), "hall": (0, None)}
    assert (report["setback_share"], report["saving_share"]) == (round(2 / 12, 4), None)


@pytest.mark.parametrize(
    ("misuse", "cause"),
    [
        (lambda site: site.advice("ofice"), "did you mean 'office'"),
        (lambda site: site.send(office.at(1), "office/heat", 21), "must be text"),
        (lambda site: site.send("soon", "office/heat", "21"), "'soon' is not a time"),
        (lambda site: site.send(office.at(-2000), "office/heat", "21"), "must be in order"),
        (lambda site: site.advance("9026-11-10"), "year cannot be right"),
    ],
)
def test_misuse_is_named_and_changes_nothing(tmp_path, misuse, cause):
    site = SteppedSite(office.write_site(tmp_path), office.EVENING)
    before = site.advice("office")
    with pytest.raises(InputError, match=cause):
        misuse(site)
    assert (site.advice("office"), site.received) == (before, 0)


@pytest.mark.parametrize(
    ("recording", "cause"),
    [
        ([], "no messages"),
        (None, "recording must be a path"),
        ([IN_MEMORY[0], ("2026-11-10T21:00", "office/heat")], "message 2: give"),
        ("absent.jsonl", "absent.jsonl: No such file"),
    ],
)
def test_a_bad_recording_is_named(tmp_path, recording, cause):
    with pytest.raises(InputError, match=cause):
        replay(recording, office.write_site(tmp_path))


def test_a_site_or_history_of_the_wrong_type_is_named(tmp_path):
    with pytest.raises(InputError, match="site must be a path"):
        SteppedSite(None, office.EVENING)
    with pytest.raises(InputError, match="history must be a path"):
        SteppedSite(office.write_site(tmp_path), office.EVENING, history=[1])
