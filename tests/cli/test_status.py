"""`zonecast status` and `zonecast explain`, against the real daemon."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.support.broker import free_port, wait_for
from tests.support.daemon import Daemon
from tests.support.shown_site import ODD_NAMES, ZONES, shown_site, write_points
from zonecast.cli import main


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    with shown_site(tmp_path_factory.mktemp("site"), site='temperature_unit = "F"') as (daemon, _):
        yield daemon


@pytest.fixture
def zonecast(capsys):
    def run(*arguments):
        code = main(list(map(str, arguments)))
        return code, "".join(capsys.readouterr())

    return run


def test_status_lists_alarms_then_zones_in_the_sites_time_and_unit(zonecast, daemon):
    code, text = zonecast("status", "-c", daemon.site_file)
    lines = text.splitlines()
    assert code == 0
    assert re.fullmatch(r"test, Tue 21:\d\d: 1 of 8 zones set back", lines[0])
    assert lines[1:4] == [
        "! The room is too cold: cellar",
        "Control is off: zonecast only advises.",
        "Links: mqtt up",
    ]
    assert re.search(r"^office +set back +68.0 °F .* restore at Wed", text, re.M)
    assert re.search(r"^cellar +abstaining +50.0 °F .* no presence sensor", text, re.M)


def test_status_gives_json_from_a_pasted_address_past_any_proxy(zonecast, daemon, monkeypatch):
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{free_port()}")
    monkeypatch.setenv("no_proxy", "")
    _, text = zonecast("status", "--json", "--address", f"{daemon.url}/#zone=office")
    assert [zone["zone"] for zone in json.loads(text)["zones"]] == ZONES


def test_explain_says_why(zonecast, daemon):
    _, text = zonecast("explain", "office", "-c", daemon.site_file)
    assert text.startswith("office: set back\n")
    assert "expected to be empty from now until Wed" in text


@pytest.mark.parametrize("name", ODD_NAMES)
def test_explain_reaches_any_name_also_typed_without_quotes(zonecast, daemon, name):
    _, text = zonecast("explain", *name.split(), "--json", "-c", daemon.site_file)
    assert json.loads(text)["zone"] == name


def test_a_mistyped_zone_gets_a_suggestion(zonecast, daemon):
    assert zonecast("explain", "celar", "-c", daemon.site_file) == (
        2,
        "zonecast: there is no zone named 'celar'; did you mean 'cellar'?\n",
    )


def test_a_stopped_daemon_is_a_sentence(zonecast, tmp_path):
    stopped = Daemon(tmp_path, "mqtt://127.0.0.1:1")
    code, text = zonecast("status", "-c", stopped.site_file)
    assert code == 1
    assert f"zonecast is not running at 127.0.0.1:{stopped.port}" in text


def test_another_program_on_the_port_is_a_sentence(zonecast):
    with HTTPServer(("127.0.0.1", 0), BaseHTTPRequestHandler) as other:
        threading.Thread(target=other.handle_request, daemon=True).start()
        code, text = zonecast("status", "--address", f"127.0.0.1:{other.server_port}")
    assert code == 1
    assert "did not answer as zonecast does" in text


@pytest.mark.parametrize("address", ["9464", "localhost", "localhost:99999"])
def test_a_wrong_address_is_a_sentence(zonecast, address):
    code, text = zonecast("status", "--address", address)
    assert code == 2
    assert "HOST:PORT" in text


def test_the_password_comes_from_the_settings(zonecast, tmp_path, monkeypatch):
    write_points(tmp_path)
    monkeypatch.setenv("ZONECAST_HTTP__PASSWORD", "sésame")
    with Daemon(tmp_path, f"mqtt://127.0.0.1:{free_port()}").start(wait=False) as locked:
        wait_for(lambda: locked.get("/")[0] == 401, "the server")
        assert "Links: mqtt DOWN" in zonecast("status", "-c", locked.site_file)[1]
        monkeypatch.setenv("ZONECAST_HTTP__PASSWORD", "barley")
        code, text = zonecast("status", "-c", locked.site_file)
    assert code == 2
    assert "wants another password" in text
    assert "barley" not in text
