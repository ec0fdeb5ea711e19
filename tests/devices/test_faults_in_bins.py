"""Reported faults of motion sensors, followed from the payload to the published bins."""

import json
from datetime import UTC, datetime

from tests.support.devices import HEADER, NOW
from zonecast.cli import main
from zonecast.gateway.offline.recording import RecordingWriter, read_recording
from zonecast.readings import Message
from zonecast.timebase import BIN_S

MOTION = "zwave/7/113/0/Home_Security/Motion_sensor_status"
AIR = "zwave/7/49/0/Air_temperature"


def bins(folder, traffic, count):
    """Replay `(minute, topic, payload)`, and return the zone's message as each bin closes."""
    (folder / "site.toml").write_text('[site]\nname = "a"\ntimezone = "UTC"\n')
    (folder / "points.csv").write_text(f"{HEADER}1,motion temperature,zwave/7,,,zwave-js-ui\n")
    with RecordingWriter(folder / "in.jsonl") as recording:
        for minute, topic, payload in traffic:
            recording.write(Message(NOW + minute * 60, topic, json.dumps(payload).encode()))
    until = datetime.fromtimestamp(NOW + count * BIN_S + 1, UTC).isoformat()
    files = [folder / "in.jsonl", "-c", folder / "site.toml", "--out", folder / "out.jsonl"]
    assert main(["replay", *map(str, files), "--until", until]) == 0
    at = {m.time: m for m in read_recording(folder / "out.jsonl") if m.topic == "zonecast/a/1"}
    return [json.loads(at[NOW + (n + 1) * BIN_S].payload) for n in range(count)]


def test_one_report_of_motion_holds_until_the_sensor_says_idle(tmp_path):
    closed = bins(tmp_path, [(0, MOTION, 8), (40, MOTION, 0)], 4)
    assert [values["motion"] for values in closed] == [1, 1, 1, 0]


def test_motion_that_never_clears_becomes_unknown_and_is_flagged_until_the_next(tmp_path):
    temperatures = [(minute, AIR, 21) for minute in range(1, 720, 10)]
    closed = bins(tmp_path, [(0, MOTION, 7), *temperatures, (721, MOTION, 7)], 49)
    assert [closed[at].get("motion") for at in (8, 47, 48)] == [1, None, 1]
    assert [closed[at]["alarm_sensor_stuck"] for at in (8, 47, 48)] == [False, True, False]


def test_yesterdays_motion_from_a_restarted_gateway_is_no_motion(tmp_path):
    replayed = {"time": (NOW - 86_400) * 1000, "value": 8}
    restart = [(0.9, "zwave/driver/status", True), (1, MOTION, replayed)]
    (closed,) = bins(tmp_path, [(0, AIR, 21), *restart], 1)
    assert "motion" not in closed
