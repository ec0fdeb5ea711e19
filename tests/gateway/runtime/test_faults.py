"""What a year in a cupboard does to a gateway."""

import resource
import socket
import sqlite3
from contextlib import ExitStack, closing

import pytest

from tests.support import office
from tests.support.broker import Listener, wait_for
from tests.support.daemon import Daemon
from zonecast.errors import ZonecastError
from zonecast.gateway.state.database import open_database
from zonecast.gateway.state.store import Store


def test_kill_9_loses_nothing_that_was_saved_and_remembers_an_applied_setback(site):
    site.start_at_rest()
    site.send("office/heat", 16)
    site.tick()
    site.tick()
    site.daemon.kill()
    assert site.restart()["empty_windows"][0]["restore_from"] == 21
    site.daemon.command("export", site.daemon.folder / "out.csv", "--since", "2026-11-10T20:00")
    assert (site.daemon.folder / "out.csv").read_text().count(",office,") == 2


def test_a_long_stop_is_unknown_time_and_setpoints_are_carried_over_it(site):
    site.start_at_rest().daemon.stop()
    advice = site.restart(office.at(180).timestamp())
    assert advice["abstain_reason"] == "presence sensor silent"
    assert site.tick()["heat_setpoint"] == 21
    site.send("office/occupied", False)
    wait_for(lambda: site.advice()["empty_windows"], "a window")


def test_a_second_daemon_on_the_same_state_is_refused(site):
    site.daemon.start()
    second = site.daemon.command("run", check=False)
    assert second.returncode == 1
    assert "already running" in second.stderr
    assert site.tick()


def test_brokers_that_are_down_at_the_start_or_restart_later_are_picked_up(site):
    site.broker.stop()
    daemon = Daemon(
        site.daemon.folder,
        site.broker.url,
        f'[thingsboard]\nurl = "{site.broker.url}"\ntoken = "t"',
        site.daemon.now(),
    )
    with daemon.start(), ExitStack() as listeners:
        assert daemon.get("/healthz")[0] == 503
        assert daemon.metric("outbox_pending") > 0
        for _ in range(2):
            site.broker.stop()
            site.listener.messages.clear()
            site.broker.start()
            wait_for(site.advice, "retained advice")
        listeners.enter_context(Listener(site.broker.port, "v1/#"))
        wait_for(lambda: daemon.metric("outbox_pending") == 0, "an empty outbox")
        assert daemon.get("/healthz")[0] == 200


def test_a_device_link_that_dies_without_closing_is_noticed(tmp_path):
    office.write_site(tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(60)
        url = f"mqtt://127.0.0.1:{server.getsockname()[1]}"
        with (
            Daemon(tmp_path, url, "keepalive_s = 1").start(wait=False),
            server.accept()[0] as first,
        ):
            first.recv(999)
            first.sendall(b"\x20\x02\x00\x00")  # accepted, and from here on no answer
            with server.accept()[0] as second:
                assert b"MQTT" in second.recv(999)


def test_a_full_disk_stops_no_advice_and_loses_no_bin(site):
    daemon = site.start_at_rest().daemon
    _, unlimited = resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (1, unlimited))
    assert site.tick()["setback_recommended"]
    wait_for(lambda: daemon.metric('site_alarm{alarm="storage"}'), "the alarm")
    site.send("office/occupied", True)
    site.wait_for_setback(wanted=False)

    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
    site.tick()
    wait_for(lambda: not daemon.metric('site_alarm{alarm="storage"}'), "the alarm to clear")
    daemon.command("export", daemon.folder / "out.csv", "--since", "2026-11-10T20:00")
    assert (daemon.folder / "out.csv").read_text().count(",office,") == 2


@pytest.mark.parametrize("part", [slice(0, 100), slice(8192, None)], ids=["header", "pages"])
def test_a_damaged_database_is_set_aside_and_the_daemon_goes_on(site, part):
    path = site.daemon.state_dir / "state.db"
    content = bytearray(path.read_bytes())
    content[part] = b"\xa5" * len(content[part])
    path.write_bytes(content)
    site.daemon.start()
    (aside,) = site.daemon.state_dir.glob("state.db.damaged-*[0-9]")
    assert aside.read_bytes() == content
    assert site.daemon.metric('site_alarm{alarm="storage"}') == 1
    site.send("hall/heat", 20)
    assert site.tick("hall")["predicted_from"] == pytest.approx(20, abs=0.1)


def test_a_bundle_that_does_not_fit_falls_back_to_the_base_bundle_with_an_alarm(site):
    folder = site.daemon.folder
    (folder / "model").mkdir()
    (folder / "model" / "manifest.json").write_text('{"format": 0, "version": "m0", "models": {}}')
    with Daemon(folder, site.broker.url, now=site.daemon.now(), site='model = "model"') as daemon:
        assert daemon.start().metric('site_alarm{alarm="model_fallback"}') == 1
        assert "predicted_from" in wait_for(site.advice)


def test_an_upgrade_backs_up_before_it_migrates_and_a_downgrade_is_refused(tmp_path):
    path, formats = tmp_path / "x.db", ["CREATE TABLE t (a); INSERT INTO t VALUES (1)"]
    open_database(path, formats).close()
    with closing(open_database(path, [*formats, "UPDATE t SET a = 2"])) as upgraded:
        assert upgraded.execute("SELECT a FROM t").fetchall() == [(2,)]
    with closing(sqlite3.connect(tmp_path / "x.db.format-1")) as backup:
        assert backup.execute("SELECT a FROM t").fetchall() == [(1,)]
    with pytest.raises(ZonecastError, match="newer zonecast"):
        open_database(path, formats)


def test_a_setback_that_begins_or_ends_between_ticks_is_saved_at_once(site):
    def saved_as_set_back():
        with Store(site.daemon.state_dir) as store:
            return store.checkpoint().advisor.zones["office"].stage == "set back"

    site.start_at_rest()
    wait_for(saved_as_set_back, "the setback to be saved", 20)
    site.send("office/occupied", True)
    wait_for(lambda: not saved_as_set_back(), "the arrival to be saved", 20)
    site.daemon.kill()
    assert site.restart()["setback_reason"] == "someone is there"


def test_a_start_just_after_a_tick_does_not_reuse_that_ticks_time(site):
    site.start_at_rest().daemon.stop()
    assert site.restart(office.at(15.1).timestamp())["ts"] >= office.ms(15.1)
