"""What a gap in listening does to "empty", and what confirms it again."""

import json
from types import SimpleNamespace

import pytest

from tests.support.office import EVENING, write_site
from zonecast.config.site import load_site
from zonecast.gateway.runtime.pipeline import Pipeline
from zonecast.inference.presence.sensors import doubt_about, sees_someone
from zonecast.readings import LINK_TOPIC, Message

POINTS = """\
zone,signal,topic,field,dialect
office,occupied,seen,,
lab,motion,moved,,
hall,occupied,dated,value,
den,motion,zigbee2mqtt/den,,zigbee2mqtt
"""
CUT = ["down", 5, "resuming"]
BRIDGED, UNBRIDGED = [*CUT, "kept", "up"], [*CUT, "lost", "up"]


def live(payload, qos=0, topic="seen"):
    return SimpleNamespace(topic=topic, payload=payload, retain=False, qos=qos)


def retained(payload, topic="seen"):
    return SimpleNamespace(topic=topic, payload=payload, retain=True, qos=0)


def dated(seconds):
    return json.dumps({"value": False, "time": EVENING.timestamp() + seconds})


@pytest.fixture(params=["steady", "reloaded at each step"])
def state_after(request, tmp_path):
    """A step is a message, a link's notice, or seconds to wait."""

    def state_after(steps, zone="office"):
        site = load_site(write_site(tmp_path, points=POINTS))
        now = EVENING.timestamp()
        pipeline = Pipeline(*site, now, print)
        for step in steps:
            if isinstance(step, int):
                for _ in range(step):
                    now = pipeline.advance(now + 1)
            elif isinstance(step, str):
                pipeline.receive(Message(now, LINK_TOPIC, step.encode()))
            else:
                payload = step.payload.encode()
                pipeline.receive(Message(now, step.topic, payload, step.retain, qos=step.qos))
            if request.param != "steady":
                pipeline = pipeline.successor(*site, now)
        sensors = pipeline.advisor._open_bin.presence(pipeline.zones.index(zone))
        if sees_someone(sensors):
            return "occupied"
        return "unknown" if doubt_about(sensors, now) else "empty"

    return state_after


@pytest.mark.parametrize(
    ("steps", "state"),
    [
        ([live("false", 1), "down", "up"], "unknown"),
        ([live("false", 1), *UNBRIDGED], "unknown"),
        ([live("false", 1), *UNBRIDGED, live("false")], "empty"),
        ([live("false", 1), *BRIDGED], "empty"),
        ([live("false", 0), *BRIDGED], "unknown"),
        ([live("false", 1), *CUT, "kept"], "unknown"),
        ([live("false", 1), *CUT, live("true", 1), "kept", "up"], "occupied"),
        ([live("true", 1), *CUT, live("false", 1), "kept", "up"], "empty"),
        ([live("true", 1), *CUT, live("false", 1), "lost", "up"], "unknown"),
        ([live("false", 1), "down", 1000, "resuming", live("false", 1), "kept", "up"], "unknown"),
        ([live("true"), *UNBRIDGED], "occupied"),
        ([live("false", 1), "lost"], "unknown"),
        ([live("false", 1), "kept"], "empty"),
        ([live("false", 0), "kept"], "unknown"),
        ([live("false", 1), "skipped seen"], "unknown"),
        ([live("false"), "skipped moved"], "empty"),
    ],
)
def test_only_a_bridged_gap_leaves_empty_standing(state_after, steps, state):
    assert state_after(steps) == state


RESTATED = [*CUT, "lost", retained("false"), "up"]


@pytest.mark.parametrize(
    ("steps", "state"),
    [
        ([retained("false"), "down", 9, "up"], "empty"),
        ([retained("false"), *RESTATED], "empty"),
        ([retained("false"), *UNBRIDGED], "unknown"),
        ([retained("false"), live("false"), *RESTATED], "unknown"),
        ([retained("false"), live("true"), live("false"), *RESTATED], "unknown"),
        ([retained("false"), live("true"), "down", 100, "up", retained("false")], "occupied"),
        ([retained("false"), live("true"), retained("true"), live("false"), *RESTATED], "empty"),
        ([retained("true"), live("false"), retained("true")], "empty"),
        ([retained("false"), *CUT, "lost", retained("true"), "up"], "occupied"),
    ],
)
def test_a_retained_state_counts_only_from_a_sensor_that_retains(state_after, steps, state):
    assert state_after(steps) == state


@pytest.mark.parametrize(("retained_at", "state"), [(0, "unknown"), (10, "empty")])
def test_a_retained_state_must_be_as_new_as_the_last_report(state_after, retained_at, state):
    before = [retained(dated(0), "dated"), 10, live(dated(10), topic="dated")]
    gap = [*CUT, "lost", retained(dated(retained_at), "dated"), "up"]
    assert state_after([*before, *gap], "hall") == state


@pytest.mark.parametrize(
    ("qos", "gap", "state"),
    [
        (1, BRIDGED, "empty"),
        (0, BRIDGED, "unknown"),
        (1, [*UNBRIDGED, live("false", topic="moved"), 1790], "unknown"),
        (1, [*UNBRIDGED, 1810], "empty"),
        (1, ["down", 3600, "up", 60], "unknown"),
    ],
)
def test_stillness_is_not_empty_while_unseen_motion_would_hold(state_after, qos, gap, state):
    assert state_after([live("false", qos, "moved"), *gap], "lab") == state


def test_motion_may_have_been_missed_while_a_controller_was_down(state_after):
    still = live('{"occupancy": false}', topic="zigbee2mqtt/den")
    away = [live(word, topic="zigbee2mqtt/bridge/state") for word in ("offline", "online")]
    assert state_after([still], "den") == "empty"
    assert state_after([still, *away, still], "den") == "unknown"
