"""Wrong passwords, against the real daemon."""

import base64
from http.client import HTTPConnection

import pytest

from tests.support.broker import free_port, wait_for
from tests.support.daemon import Daemon
from tests.support.operated_site import POINTS
from zonecast.gateway.web import guard


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    (folder / "points.csv").write_text(POINTS)
    with Daemon(folder, f"mqtt://127.0.0.1:{free_port()}") as daemon:
        text = daemon.site_file.read_text()
        daemon.site_file.write_text(text.replace("[http]\n", '[http]\npassword = "sesame"\n'))
        daemon.start(wait=False)
        wait_for(lambda: daemon.get("/")[0] == 401, "the page")
        yield daemon


def get(daemon, password, client, path="/api/site", cookie=""):
    """`client` picks the loopback address that the request comes from."""
    connection = HTTPConnection("127.0.0.1", daemon.port, 60, (f"127.0.0.{client}", 0))
    credentials = base64.b64encode(f"a:{password}".encode()).decode()
    connection.request(
        "GET", path, None, {"Authorization": f"Basic {credentials}", "Cookie": cookie}
    )
    with connection.getresponse() as response:
        response.text = response.read().decode()
        return response


def test_a_guesser_is_held_up_and_nobody_else_is(daemon):
    cookie = get(daemon, "sesame", 1).headers["Set-Cookie"].partition(";")[0]
    statuses = [get(daemon, f"guess {number}", 1).status for number in range(13)]
    assert statuses == [401] * 10 + [429] * 3
    right = get(daemon, "sesame", 1)
    assert (right.status, 0 < int(right.headers["Retry-After"]) <= 10) == (429, True)
    assert (
        get(daemon, "sesame", 1, "/healthz").text == "unhealthy\n"
    )  # and no sign that it is right
    assert "broker" in get(daemon, "sesame", 2, "/healthz").text
    assert get(daemon, "sesame", 1, cookie=cookie).status == 200
    assert get(daemon, "wrong", 1, cookie=cookie).status == 401
    assert "Paused office" in daemon.command("pause", "office").stdout
    wait_for(lambda: '"actions_in_force":1' in get(daemon, "sesame", 2).text, "the pause")
    assert len(daemon.events("wrong_password")) <= 3
    assert "guess" not in daemon.log()


def test_guesses_at_the_health_check_count_and_never_stop_it(daemon):
    assert {get(daemon, number, 3, "/healthz").status for number in range(30)} == {503}
    assert get(daemon, "sesame", 3).status == 429


def test_an_old_password_that_keeps_coming_locks_nobody_out(daemon):
    assert {get(daemon, "old", 4).status for _ in range(30)} == {401}
    assert get(daemon, "sesame", 4).status == 200


def test_a_guesser_gets_another_try_later_and_many_addresses_share_an_allowance(monkeypatch):
    class Request:
        def __init__(self, remote, password):
            self.remote, self.cookies = remote, {}
            self.headers = {"Authorization": f"Basic {base64.b64encode(b':' + password).decode()}"}

    now = [1000.0]
    monkeypatch.setattr(guard.time, "monotonic", lambda: now[0])
    monkeypatch.setattr(guard, "MOST_CLIENTS", 2)
    door = guard.Guard("sesame", 1)
    for number in range(10):
        door.admits(Request(f"2001:db8::{number}", b"%d" % number))
    assert not door.admits(Request("2001:db8::ff", b"sesame"))
    for number in range(11):
        door.admits(Request(f"192.0.2.{number}", b"%d" % number))
    assert not door.admits(Request("192.0.2.99", b"sesame"))
    now[0] += 10
    assert door.admits(Request("2001:db8::ff", b"sesame"))
    assert door.admits(Request("192.0.2.99", b"sesame"))
