"""Control as an operator meets it: in the API, the commands and the page, on one daemon."""

import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support.broker import wait_for
from tests.support.controlled_site import ODD_DEVICE, controlled_site, post
from tests.support.shown_site import api
from zonecast.cli import main

PAUSED = "Paused by an operator: every setback ends, and none begins."
SETBACK = "a setback to 60.8 °F (16 °C on the device), from its own"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with controlled_site(tmp_path_factory.mktemp("site"), site='temperature_unit = "F"') as site:
        yield site


@pytest.fixture
def daemon(site):
    """It is not paused, and its last setback has been confirmed."""
    daemon, _ = site
    post(daemon, "resume")
    wait_for(lambda: api(daemon, "/api/zones/office")["thermostats"][0]["state"] == "set back")
    return daemon


def paused_by(daemon):
    return api(daemon, "/api/site")["control"]["paused_by"]


def test_explain_gives_thermostats_and_writes_in_the_sites_unit(daemon, capsys):
    def explain(*arguments):
        assert main(["explain", *arguments, "-c", str(daemon.site_file)]) == 0
        return capsys.readouterr().out

    text = explain("office")
    assert "office/heat, heating: Set back (60.8 °F; its own is 69.8 °F)\n" in text
    assert "office/radiator, heating: Not controlled: its row has no command_topic\n" in text
    confirmed, sent = text.partition("Audit log, newest first:\n")[2].splitlines()[:2]
    assert "Confirmed the setback to 60.8 °F" in confirmed
    assert sent.startswith("  Tue 10 Nov 20:0")
    assert sent.endswith(f"office/heat, heating: Sent {SETBACK} 69.8 °F: declared vacant")
    dry = json.loads(explain("hall", "--json"))["writes"][0]
    assert (dry["event"], dry["value"], dry["own"]) == ("would send", 16, 20)
    assert dry["text"] == f"Would send {SETBACK} 68.0 °F: declared vacant"


def test_a_pause_restores_and_shows_in_status_and_metrics(site, daemon, capsys):
    assert daemon.metric('control_mode{mode="on"}') == 1
    assert "zonecast_site_paused 0.0" in daemon.get("/metrics")[1]
    status, answer = post(daemon, "pause", body=None)
    assert (status, paused_by(daemon)) == (200, ["an operator"])
    assert "warning" not in answer
    site[1].wait_for_office(21)
    assert daemon.metric("site_paused") == 1
    assert 'zonecast_site_alarm{alarm="unlisted_not_restored"} 0.0' in daemon.get("/metrics")[1]
    main(["status", "-c", str(daemon.site_file)])
    assert f"{PAUSED}\nControl is on in 1 zone. The others" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("body", "headers", "status"),
    [
        ("{}", {"Content-Type": None}, 415),
        ("{}", {"Content-Type": "text/plain; application/json"}, 415),
        ("{}", {"Content-Type": "application/x-www-form-urlencoded"}, 415),
        ("{}", {"Sec-Fetch-Site": "cross-site"}, 403),
        ("{}", {"Sec-Fetch-Site": "same-site"}, 403),
        ("{}", {"Origin": "http://127.0.0.1:1"}, 403),
        ("{}", {"Origin": "null"}, 403),
        ("{}", {"Origin": "http://rebound.example", "Host": "rebound.example"}, 403),
        ("{}" + " " * 5000, {}, 413),
        ((b"{}", b" " * 5000), {}, 413),
        ("[", {}, 400),
        (b'{"\xff": 1}', {}, 400),
        ('{"mode": "on"}', {}, 400),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_foreign_or_odd_request_changes_nothing(daemon, body, headers, status):
    assert post(daemon, "pause", body, headers)[0] == status
    assert paused_by(daemon) == []


def test_only_a_whole_post_to_a_known_action_acts(daemon):
    assert daemon.get("/api/actions/pause")[0] == 405
    status, answer = post(daemon, "control")
    assert (status, answer["error"][:29]) == (404, "the actions are pause, resume")
    with socket.create_connection(("127.0.0.1", daemon.port)) as connection:
        connection.sendall(
            b"POST /api/actions/pause HTTP/1.1\r\nHost: localhost\r\n"
            b"Content-Type: application/json\r\nContent-Length: 9\r\n\r\n{}"
        )
    assert paused_by(daemon) == []
    assert not daemon.events("request_failed")


def test_the_page_may_act_without_fetch_metadata_and_behind_a_proxy(daemon):
    behind_proxy = {"Origin": "https://gateway.example", "Sec-Fetch-Site": "same-origin"}
    for headers in ({"Origin": daemon.url}, behind_proxy):
        assert post(daemon, "resume", headers=headers)[0] == 200


class OtherSite(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(b'<form method="post" enctype="text/plain"></form><iframe></iframe>')


def test_another_sites_page_can_neither_pause_nor_frame_the_buttons(browser, daemon):
    attempts = """async (url) => {
      const json = { method: "POST", body: "{}", headers: { "Content-Type": "application/json" } };
      for (const mode of ["cors", "no-cors"]) await fetch(url, { ...json, mode }).catch(() => {});
      Object.assign(document.forms[0], { action: url }).submit();
    }"""
    with ThreadingHTTPServer(("127.0.0.1", 0), OtherSite) as other, browser.new_page() as page:
        threading.Thread(target=other.serve_forever, args=[0.01], daemon=True).start()
        page.goto(f"http://127.0.0.1:{other.server_port}/")
        other.shutdown()
        with page.expect_console_message(lambda line: "frame-ancestors" in line.text):
            page.evaluate("(url) => { document.querySelector('iframe').src = url; }", daemon.url)
        with page.expect_navigation() as arrival:
            page.evaluate(attempts, f"{daemon.url}/api/actions/pause")
        assert arrival.value.status == 403
    assert paused_by(daemon) == []


def test_the_page_shows_a_dry_run_and_what_is_not_controlled(browser, daemon):
    from playwright.sync_api import expect

    expect.set_options(timeout=60_000)
    with browser.new_page(viewport={"width": 360, "height": 740}) as page:
        errors = []
        page.on("pageerror", errors.append)
        page.goto(f"{daemon.url}/#zone=hall")
        expect(page.locator("#control")).to_contain_text("Control is on in 1 zone")
        expect(page.locator("#thermostats")).to_contain_text("would show 60.8 °F")
        newest = page.locator("#writes li").first
        expect(newest).to_contain_text(f"{ODD_DEVICE} heatingDry run Would send {SETBACK} 68.0 °F")
        assert page.locator("main img").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") == 360

        page.goto(f"{daemon.url}/#zone=office")
        expect(page.locator("#thermostats")).to_contain_text("Its row has no command_topic")
        assert errors == []


def test_a_restore_that_is_not_taken_shows_in_the_metrics_and_the_log(site, daemon):
    def newest():
        return api(daemon, "/api/zones/office")["writes"][0]["text"]

    alarm, devices = 'zone_alarm{alarm="not_restored",zone="office"}', site[1]
    devices.is_deaf = True
    post(daemon, "pause")
    wait_for(lambda: newest().startswith("Sent back its own"), "the restore")
    daemon.set_time(daemon.now() + 125)
    wait_for(lambda: daemon.metric(alarm), "the alarm", 20)
    assert newest().startswith("May still be set back, having not confirmed its own 69.8 °F")
    devices.is_deaf = False
    devices.publish("office/heat", "21")
    wait_for(lambda: not daemon.metric(alarm), "the alarm to end", 20)
