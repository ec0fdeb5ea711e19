"""Nothing that a file or a client does ends the daemon or keeps others out."""

import socket
import time
from contextlib import ExitStack

import pytest

from tests.support import office
from tests.support.broker import free_port
from tests.support.daemon import Daemon
from zonecast.cli import main


def test_idle_connections_do_not_block_the_health_check(site):
    daemon = site.start_at_rest().daemon
    with ExitStack() as stack:
        for _ in range(140):
            stack.enter_context(socket.create_connection(("127.0.0.1", daemon.port)))
        asked = time.monotonic()
        assert daemon.get("/healthz")[0] == 200
        assert time.monotonic() - asked < 5


def test_an_endless_number_in_the_site_file_refuses_the_reload(site):
    daemon = site.start_at_rest().daemon
    before = daemon.site_file.read_text()
    for number, digits in enumerate(["9" * 5000, "0x" + "f" * 5000], 1):
        daemon.site_file.write_text(f"{before}[advice]\nsetback_c = {digits}\n")
        daemon.reload()
        assert "site.toml" in daemon.events("reload_refused")[number - 1]["cause"]
    assert site.tick()["setback_recommended"]


@pytest.mark.parametrize("key", ["retention_days", "country", "state_dir", "temperature_unit"])
def test_an_endless_number_is_named_wherever_it_stands(tmp_path, capsys, key):
    site_file = office.write_site(tmp_path, f"{key} = 0x{'f' * 5000}")
    assert main(["check", "--offline", "-c", str(site_file)]) == 2
    assert f"site.{key}" in capsys.readouterr().err


def test_record_fails_and_leaves_no_file_if_the_broker_never_answers(tmp_path):
    office.write_site(tmp_path)
    daemon = Daemon(tmp_path, f"mqtt://127.0.0.1:{free_port()}")
    ended = daemon.command("record", tmp_path / "out.jsonl", "--seconds", "0.5", check=False)
    assert (ended.returncode, "never connected: mqtt" in ended.stderr) == (1, True)
    assert not (tmp_path / "out.jsonl").exists()
