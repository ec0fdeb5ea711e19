"""`zonecast run` against the real Z-Wave JS server."""

import json
import time
from datetime import UTC, datetime

import pytest

from tests.support.broker import Listener, Mosquitto, wait_for
from tests.support.daemon import Daemon
from tests.support.zwave import ZwaveNetwork
from zonecast.cli import main
from zonecast.config.points import load_points
from zonecast.gateway.offline.recording import read_recording

OFFICE = "zonecast/test/Office"
SIGNALS = {"temperature", "heat_setpoint", "mode", "window_open", "motion"}


def discover_every_signal(daemon):
    """The nodes are still being interviewed when the server first answers."""
    path = daemon.folder / "points.csv"

    def complete():
        time.sleep(1)
        path.unlink(missing_ok=True)
        main(["discover", "-c", str(daemon.site_file), "--seconds", "0"])
        points = load_points(path) if path.exists() else ()
        return {p.signal.key for p in points if p.zone == "Office"} == SIGNALS

    wait_for(complete, "the interviews", timeout=120)


def advice_after(daemon, dashboard, action, signal, expected):
    """Act, and return the first advice that shows the zone's reading."""

    def shown():
        action()
        time.sleep(0.5)
        due = daemon.tick()
        wait_for(lambda: dashboard.latest(OFFICE).get("ts", 0) >= due * 1000, "the advice")
        advice = dashboard.latest(OFFICE)
        return advice.get(signal) == pytest.approx(expected, abs=0.06) and advice

    return wait_for(shown, f"{signal} to be {expected}")


def check_that_a_recording_replays(daemon):
    recording, out = daemon.folder / "traffic.jsonl", daemon.folder / "out.jsonl"
    daemon.command("record", recording, "--seconds", 4)
    until = datetime.fromtimestamp(max(m.time for m in read_recording(recording)) + 1000, UTC)
    daemon.command("replay", recording, "--out", out, "--until", until.isoformat())
    *_, last = (json.loads(m.payload) for m in read_recording(out) if m.topic == OFFICE)
    assert (last["heat_setpoint"], last["window_open"]) == (15, 1)


def test_a_discovered_network_drives_the_advice_and_outlives_a_restart_of_its_server(tmp_path):
    with (
        ZwaveNetwork(tmp_path) as network,
        Mosquitto(tmp_path) as broker,
        Listener(broker.port, "zonecast/#") as dashboard,
        Daemon(tmp_path, broker.url, f'[zwave_js.hub]\nurl = "{network.url}"') as daemon,
    ):
        network.start_server()
        discover_every_signal(daemon)
        daemon.start()
        before = advice_after(daemon, dashboard, network.move, "heat_setpoint", 20)
        assert (before["temperature"], before["mode"]) == (20, "heat")
        assert before["predicted_from"] == pytest.approx(20, abs=0.5)

        after = advice_after(daemon, dashboard, lambda: network.turn_dial(77), "heat_setpoint", 25)
        assert after["predicted_from"] == pytest.approx(25, abs=1)
        assert after["motion"]

        network.stop_server()
        wait_for(lambda: daemon.events("link_down"), "the loss of the link")
        blind = advice_after(daemon, dashboard, lambda: None, "heat_setpoint", None)
        assert not blind["setback_recommended"]

        network.start_server()
        again = advice_after(daemon, dashboard, lambda: network.turn_dial(59), "heat_setpoint", 15)
        assert again["predicted_from"] == pytest.approx(15, abs=2)
        advice_after(daemon, dashboard, network.open_window, "window_open", 1)
        assert daemon.metric("messages_rejected_total") == 0
        assert daemon.stop() == 0
        check_that_a_recording_replays(daemon)
