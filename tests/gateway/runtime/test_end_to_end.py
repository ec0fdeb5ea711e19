"""`zonecast run` as a process, between real brokers."""

import csv
import gzip
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
from datetime import datetime
from functools import partial

import pytest
import trustme

from tests.support import office
from tests.support.broker import Listener, Mosquitto, free_port, wait_for
from tests.support.daemon import Daemon
from tests.support.shared import data_set
from zonecast.testing import replay


def test_real_history_gives_advice_at_thingsboard_and_an_arrival_withdraws_it(tmp_path):
    source, timezone, _ = data_set("robod")
    with gzip.open(source, "rt") as file:
        rows = list(csv.DictReader(file))
    zone = rows[0]["zone"]
    own = [row for row in rows if row["zone"] == zone]
    last = max(row["time"] for row in own if "T22:45" in row["time"] and row["occupied"] == "0")
    with (tmp_path / "history.csv").open("w", newline="") as file:
        # What the points list has. The room's temperatures would show that nothing cools at night.
        columns = ["time", "zone", "occupied", "cool_setpoint"]
        table = csv.DictWriter(file, columns, extrasaction="ignore")
        table.writeheader()
        table.writerows(row for row in own if row["time"] <= last)
    (tmp_path / "points.csv").write_text(
        f"zone,signal,topic\n{zone},occupied,presence\n{zone},cool_setpoint,dial\n"
    )
    # Whole years later, to the weekday: the daemon takes a clock before 2026 as not set.
    weeks_on = 5 * 52 * 7 * 86_400
    shift(tmp_path / "history.csv", weeks_on)
    now = datetime.fromisoformat(last).timestamp() + weeks_on + 930

    with (
        Mosquitto(tmp_path) as devices,
        Mosquitto(tmp_path) as server,
        Listener(devices.port, "none") as sensors,
        Listener(server.port, "v1/gateway/#") as thingsboard,
        Daemon(
            tmp_path,
            devices.url,
            f'[thingsboard]\nurl = "{server.url}"\ntoken = "t"',
            now,
            timezone,
        ) as daemon,
    ):

        def advice():
            batches = thingsboard.on("v1/gateway/telemetry")
            entries = [entry for batch in batches for entry in batch[f"test {zone}"]]
            issued = sorted(entries, key=lambda entry: entry["ts"])
            return {key: value for entry in issued for key, value in entry["values"].items()}

        daemon.command("import", tmp_path / "history.csv")
        sensors.publish("presence", "false", retain=True)
        sensors.publish("dial", "24", retain=True)
        daemon.start()
        wait_for(lambda: advice().get("setback_recommended") and "forecast" in advice(), "advice")
        assert advice()["empty_windows"][0]["start"] <= now * 1000
        assert 16 < advice()["predicted_to"] < 32
        assert thingsboard.on("v1/gateway/connect")[0]["device"] == f"test {zone}"

        sensors.publish("presence", "true")
        wait_for(lambda: not advice()["setback_recommended"], "the withdrawal")
        assert all(window["start"] > now * 1000 for window in advice()["empty_windows"])
        assert daemon.metric("ticks_total") == 1
        assert daemon.stop() == 0


def shift(history, seconds):
    header, *rows = history.read_text().splitlines()
    for number, (time, rest) in enumerate(row.split(",", 1) for row in rows):
        moment = datetime.fromisoformat(time)
        later = datetime.fromtimestamp(moment.timestamp() + seconds, moment.tzinfo)
        rows[number] = f"{later.isoformat()},{rest}"
    history.write_text("\n".join([header, *rows]))


def recorded(recording):
    """The number of devices' messages in a recording."""
    text = recording.read_text()
    return text.count('"topic"') - text.count("$zonecast/link")


def test_live_and_a_replay_of_its_recording_give_the_same_advice(site, tmp_path):
    daemon, recording = site.daemon, tmp_path / "traffic.jsonl"
    daemon.set_time(office.at(2).timestamp())
    recorder = subprocess.Popen(daemon.argv("record", recording), stderr=subprocess.PIPE)
    try:
        assert b"link_up" in recorder.stderr.readline()
        site.start_at_rest()
        live = []
        for topic, value in [
            ("hall/heat", 22),
            ("office/occupied", True),
            ("office/occupied", False),
            ("office/heat", "absurd"),
            ("office/heat", 16),
        ]:
            site.send(topic, value)
            count = daemon.metric("messages_received_total")
            wait_for(lambda: recorded(recording) == count)  # noqa: B023
            site.tick("hall")
            live += [(zone, site.advice(zone)) for zone in ("office", "hall")]
        recorder.send_signal(signal.SIGINT)
        assert recorder.wait(60) == 0
    finally:
        recorder.kill()
        recorder.communicate()

    replayed = replay(recording, daemon.site_file, tmp_path / "history.csv", office.at(75))
    assert len({advice["setback_recommended"] for _, advice in live}) == 2
    for zone, advice in live:
        assert advice in replayed.timeline(zone)


def test_a_restart_publishes_the_same_advice_from_all_that_was_learned(site):
    site.start_at_rest().tick()
    site.send("office/heat", 16)
    before = site.tick()
    assert site.daemon.stop() == 0
    after = site.restart()
    assert after["setback_recommended"]
    assert after | {"ts": 0, "valid_until": 0} == before | {"ts": 0, "valid_until": 0}
    assert site.daemon.get("/healthz")[0] == 200
    for path in [site.daemon.state_dir, *site.daemon.state_dir.rglob("*")]:
        assert path.stat().st_mode & 0o077 == 0, path


def test_a_flood_of_bad_payloads_is_counted_and_logged_once(site):
    site.start_at_rest()
    for payload in ["NaN", "400", "{", "x" * 500_000] * 50:
        site.listener.publish("office/temperature", payload)
    wait_for(lambda: site.daemon.metric("messages_rejected_total") == 200, "the count")
    logged = site.daemon.events("message_rejected")
    assert 1 <= len(logged) <= 2
    assert logged[0]["topic"] == "office/temperature"
    assert site.tick()["temperature"] == 21


def test_both_links_use_tls_and_credentials_and_keep_them_out_of_the_log(tmp_path):
    if not shutil.which("mosquitto_passwd"):
        pytest.skip("needs mosquitto_passwd")
    authority, tls_port = trustme.CA(), free_port()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    trustme.CA().cert_pem.write_to_path(tmp_path / "other.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(
        server := tmp_path / "server.pem"
    )
    (passwords := tmp_path / "passwords").write_text("gateway:s3cret\n")
    settings = (
        f"allow_anonymous false\npassword_file {passwords}\n"
        f"listener {tls_port} 127.0.0.1\ncertfile {server}\nkeyfile {server}"
    )
    broker = Mosquitto(tmp_path, settings)
    subprocess.run(["mosquitto_passwd", "-U", passwords], check=True, capture_output=True)
    office.write_site(tmp_path)
    url = f"mqtts://127.0.0.1:{tls_port}"

    def site_with(ca_file="ca.pem", password="s3cret"):
        login = f'username = "gateway"\npassword = "{password}"\nca_file = "{ca_file}"\n'
        return Daemon(tmp_path, url, f'{login}[thingsboard]\nurl = "{url}"\n{login}')

    with broker:
        for wrong, cause in [
            ({"ca_file": "other.pem"}, "not trusted"),
            ({"password": "s3cre"}, "refused"),
        ]:
            refused = site_with(**wrong).command("check", "--seconds", 0.1, check=False)
            assert refused.returncode == 1
            assert cause in refused.stdout
            assert "s3cre" not in refused.stdout + refused.stderr
        with site_with().start() as daemon:
            wait_for(lambda: daemon.metric("outbox_delivered_total"), "a delivery over TLS")
            assert daemon.metric('link_up{link="mqtt"}') == 1
            assert "s3cret" not in daemon.log() + daemon.get("/api/zones")[1]


def all_devices_were_heard(daemon, zone):
    status, body = daemon.get(f"/api/zones/{zone}")
    assert status == 200, body
    assert json.loads(body)["devices"]
    return "not heard" not in body


def test_retained_state_of_more_devices_than_the_brokers_queue_holds_all_arrives(tmp_path):
    rows = [f"z{n % 30},heat_setpoint,dials/{n}" for n in range(2500)]
    (tmp_path / "points.csv").write_text("\n".join(["zone,signal,topic", *rows]))
    with Mosquitto(tmp_path) as broker, Listener(broker.port, "none") as dials:
        for number in range(len(rows)):
            dials.publish(f"dials/{number}", "20", retain=True)
        with Daemon(tmp_path, broker.url).start() as daemon:
            wait_for(lambda: daemon.metric("messages_received_total") > len(rows), "the state")
            for zone in range(30):
                wait_for(partial(all_devices_were_heard, daemon, f"z{zone}"), "every dial")


def test_systemd_hears_of_the_start_the_watchdog_and_the_stop(site):
    name = f"zonecast-test-{os.getpid()}"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0{name}")
        systemd.settimeout(60)
        site.daemon.start(env=os.environ | {"NOTIFY_SOCKET": f"@{name}", "WATCHDOG_USEC": "9" * 9})
        assert [systemd.recv(99) for _ in range(2)] == [b"READY=1", b"WATCHDOG=1"]
        assert site.daemon.stop() == 0
        assert systemd.recv(99) == b"STOPPING=1"


def test_explain_gives_the_real_numbers(site):
    site.start_at_rest()
    text = site.daemon.command("explain", "office").stdout
    chance = site.advice()["p_occupied"]
    assert f"{chance:.1%}" in text
    assert "from 21.0 °C to 16.0 °C" in text
    assert "What counts most in the forecast" in text
    assert "no presence sensor" in site.daemon.command("explain", "hall").stdout

    site_file = site.daemon.site_file
    site_file.write_text(site_file.read_text() + "[zones.hall]\nvacant = '2026-11-10/2026-11-20'")
    site.daemon.reload()
    text = site.daemon.command("explain", "hall").stdout
    assert "declared vacant from now until Sat 21 Nov 00:00" in text
    assert "motion" not in text


def test_the_demo_shows_advice_and_a_withdrawal():
    command = [sys.executable, "-m", "zonecast", "demo", "--port", str(free_port())]
    with subprocess.Popen(
        [*command, "--seconds", "200"], stdout=subprocess.PIPE, text=True
    ) as demo:
        shown = ""
        while "withdrawn" not in shown and (line := demo.stdout.readline()):
            shown += line
        demo.send_signal(signal.SIGINT)
    assert demo.returncode == 0
    for part in ("simulated", "http://127.0.0.1:", "next empty window", "office-1", "withdrawn"):
        assert part in shown
    for part in ("room", "own", "thermostat", "Simulated saving so far", "found the room over"):
        assert part in shown
    assert re.search(r"Commands to thermostats so far: [1-9]", shown)
