"""The daemon's HTTP side, as scripts and strangers meet it."""

import base64
import json
import socket
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from urllib.parse import quote, urlencode

import pytest

from tests.support.broker import free_port, wait_for
from tests.support.controlled_site import post
from tests.support.daemon import Daemon
from tests.support.shown_site import ODD_NAMES, ZONES, api, shown_site, write_points

PASSWORD = "sésame:ouvre-toi"
PRIVATE_PATHS = ["/", "/static/app.js", "/metrics", "/api/site", "/api/zones", "/api/zones/office"]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with shown_site(tmp_path_factory.mktemp("site")) as site:
        yield site


@pytest.fixture
def daemon(site):
    return site[0]


@pytest.fixture(scope="module")
def locked(tmp_path_factory):
    """A daemon with a password, no broker and a clock that was never set."""
    folder = tmp_path_factory.mktemp("locked")
    write_points(folder)
    (folder / "password").write_text(f"{PASSWORD}\n", encoding="utf-8")
    with Daemon(folder, f"mqtt://127.0.0.1:{free_port()}", now=1000) as daemon:
        settings = daemon.site_file.read_text()
        daemon.site_file.write_text(
            settings.replace("[http]", '[http]\npassword_file = "password"')
        )
        daemon.start(wait=False)
        wait_for(lambda: daemon.get("/healthz")[0], "the server")
        yield daemon


def request(daemon, path, method="GET", **headers):
    with closing(HTTPConnection("127.0.0.1", daemon.port, timeout=60)) as connection:
        connection.request(method, path, headers=headers)
        response = connection.getresponse()
        response.text = response.read().decode()
        return response


def basic(password):
    return "Basic " + base64.b64encode(f"anyone:{password}".encode()).decode()


def test_a_zones_answer_holds_all_that_the_broker_was_told(site):
    daemon, client = site
    zone = api(daemon, "/api/zones/office")
    wait_for(lambda: client.latest("zonecast/test/office").get("ts") == zone["ts"], "the advice")
    assert client.latest("zonecast/test/office").items() <= zone.items()
    assert zone["past"]["happened"]["occupied"].count(1) == 8 * 4


def test_the_list_has_every_zone_with_its_state_and_alarms(daemon):
    zones = api(daemon, "/api/zones")["zones"]
    office, cellar = zones[:2]
    assert [zone["zone"] for zone in zones] == ZONES
    assert (office["state"], office["attention"]) == ("set back", [])
    assert (cellar["state"], cellar["attention"]) == ("abstaining", ["The room is too cold"])
    assert len(office["forecast"]["p_occupied"]) == 96


@pytest.mark.parametrize("name", ODD_NAMES)
def test_any_zone_name_is_reachable(daemon, name):
    assert api(daemon, f"/api/zones?{urlencode({'zone': name})}")["zone"] == name
    assert api(daemon, f"/api/zones/{quote(name, safe='')}")["zone"] == name


def test_an_unknown_zone_is_not_found_and_gets_a_suggestion(daemon):
    status, body = daemon.get("/api/zones/Ofice")
    assert status == 404
    assert json.loads(body) == {"error": "there is no zone named 'Ofice'; did you mean 'office'?"}


def test_nothing_can_be_written_and_no_other_file_read(daemon):
    assert request(daemon, "/api/zones/office", "POST").status == 405
    assert request(daemon, "/static/..%2Fserver.py").status == 404


def test_every_answer_forbids_outside_content_framing_and_caching(daemon):
    for path in [*PRIVATE_PATHS, "/missing"]:
        headers = request(daemon, path).headers
        assert "default-src 'none'" in headers["Content-Security-Policy"]
        assert "frame-ancestors 'none'" in headers["Content-Security-Policy"]
        assert headers["Cache-Control"] == "no-store"
        assert headers["Server"] == "zonecast"


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("localhost:8000", 200),
        ("LOCALHOST", 200),
        ("[::1]:9464", 200),
        ("rebound.example", 403),
        ("127.0.0.1.rebound.example:9464", 403),
    ],
)
def test_without_a_password_only_loopback_names_are_served(daemon, host, status):
    assert {request(daemon, path, Host=host).status for path in PRIVATE_PATHS} == {status}


@pytest.mark.parametrize("given", ["", basic(""), basic("sésame"), "Basic é", f"Bearer {PASSWORD}"])
def test_a_wrong_password_shows_nothing(locked, given):
    assert {request(locked, path, Authorization=given).status for path in PRIVATE_PATHS} == {401}


def test_the_password_opens_the_site_under_any_name(locked):
    headers = {"Authorization": basic(PASSWORD), "Host": "gateway.example"}
    assert {request(locked, path, **headers).status for path in PRIVATE_PATHS} == {200}
    assert json.loads(request(locked, "/api/zones/office", **headers).text)["state"] == "starting"


def test_an_action_needs_the_password_and_another_site_cannot_borrow_it(locked):
    given = {"Authorization": basic(PASSWORD), "Host": "gateway.example"}
    assert post(locked, "resume")[0] == 401
    assert post(locked, "resume", headers=given | {"Origin": "http://other.example"})[0] == 403
    assert post(locked, "resume", headers=given | {"Content-Type": "text/plain"})[0] == 415
    assert post(locked, "resume", headers=given | {"Origin": "http://gateway.example"})[0] == 200


def test_health_needs_no_password_but_its_reasons_do(daemon, locked):
    assert daemon.get("/healthz") == (200, "ok\n")
    assert locked.get("/healthz") == (503, "unhealthy\n")
    assert "clock" in request(locked, "/healthz", Authorization=basic(PASSWORD)).text


def test_a_malformed_request_leaves_no_password_in_the_log(locked):
    with socket.create_connection(("127.0.0.1", locked.port)) as connection:
        connection.sendall(f"GET / HTTP/1.1\r\nAuthorization : {basic(PASSWORD)}\r\n\r\n".encode())
        answer = connection.makefile().read()
    assert " 400 " in answer
    assert basic(PASSWORD) not in answer + locked.log()
    assert "Traceback" not in locked.log()


def test_an_endless_request_is_refused_and_idle_ones_hold_nobody_up(daemon):
    with ExitStack() as stack:
        address = "127.0.0.1", daemon.port
        idle = [stack.enter_context(socket.create_connection(address, 60)) for _ in range(20)]
        idle[0].sendall(b"GET /".ljust(32 * 2**10 + 1, b"x"))
        assert b" 431 " in idle[0].recv(100)
        assert request(daemon, "/healthz", "HEAD").status == 200


def test_an_open_connection_does_not_spoil_a_stop(tmp_path):
    write_points(tmp_path)
    with (
        Daemon(tmp_path, f"mqtt://127.0.0.1:{free_port()}").start() as daemon,
        socket.create_connection(("127.0.0.1", daemon.port)),
    ):
        daemon.get("/healthz")
        assert daemon.stop() == 0
        assert "Traceback" not in daemon.log()


def test_a_taken_port_is_a_sentence(tmp_path):
    write_points(tmp_path)
    daemon = Daemon(tmp_path, f"mqtt://127.0.0.1:{free_port()}")
    with socket.create_server(("127.0.0.1", daemon.port)):
        result = daemon.command("run", check=False)
    assert result.returncode == 1
    assert f"cannot listen on 127.0.0.1:{daemon.port}: another program" in result.stderr
    assert "Traceback" not in result.stderr
