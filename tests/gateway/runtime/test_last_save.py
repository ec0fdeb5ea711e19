"""A setback's start or end is saved alone only where that fits the rest of what is on disk."""

import pytest

from tests.support import office
from zonecast.config.site import load_site
from zonecast.gateway.runtime.last_save import LastSave
from zonecast.gateway.runtime.pipeline import Pipeline
from zonecast.inference.checkpoint import Checkpoint, SavedSession
from zonecast.readings import LINK_TOPIC, Message
from zonecast.timebase import BIN_S

NOW = office.EVENING.timestamp()
POINTS = "zone,signal,topic\noffice,occupied,office/occupied\nhall,occupied,hall/occupied"


@pytest.fixture
def pipeline(tmp_path):
    site = load_site(office.write_site(tmp_path, "", POINTS))
    pipeline = Pipeline(*site, NOW, lambda _: None)
    for zone in pipeline.zones:
        pipeline.receive(Message(NOW, f"{zone}/occupied", b"false", False))
    return pipeline


def test_it_holds_one_zone_and_claims_nothing_newer_of_the_others(pipeline):
    checkpoint = pipeline.checkpoint()
    checkpoint.advisor.sessions = sessions = {"mqtt": SavedSession(["#"], 2)}
    last = LastSave(checkpoint, {"office"})
    for zone in pipeline.zones:
        pipeline.receive(Message(NOW + 30, f"{zone}/occupied", b"true", False))
    added = last.addition(pipeline)
    assert (added.saved_at, added.sessions, list(added.zones)) == (NOW, sessions, ["office"])
    assert [(each.name, each.tracks[0].held) for each in added.devices] == [("office/occupied", 1)]
    assert last.set_back == set()
    assert len(pipeline.checkpoint(changed_only=True).advisor.devices) == 2


def test_a_zone_that_is_ahead_of_the_site_is_not_taken_for_a_clock_set_back(tmp_path):
    site = load_site(office.write_site(tmp_path, "", f"{POINTS}\noffice,heat_setpoint,dial"))
    pipeline = Pipeline(*site, NOW, lambda _: None)
    checkpoint = pipeline.checkpoint()
    pipeline.receive(Message(NOW + 30, "dial", b"21", False))
    added = LastSave(checkpoint, {"office"}).addition(pipeline)
    added.devices[0].tracks[0].dial.ended_at = NOW + 20
    restarted = Pipeline(*site, NOW, lambda _: None, saved=Checkpoint(added, b""))
    assert restarted.checkpoint().advisor.devices[0].tracks[0].dial.ended_at == NOW + 20


@pytest.mark.parametrize(
    "message",
    [
        Message(NOW + 1, LINK_TOPIC, b"down", False),
        Message(NOW + BIN_S, "hall/occupied", b"true", False),
    ],
    ids=["a link is lost", "the bin has closed"],
)
def test_a_change_of_the_whole_site_takes_a_save_of_everything(pipeline, message):
    last = LastSave(pipeline.checkpoint(), {"office"})
    pipeline.receive(message)
    assert last.addition(pipeline) is None
    assert last.set_back == {"office"}
