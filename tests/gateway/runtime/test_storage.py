"""The real process on a disk that is locked or damaged."""

import json
import sqlite3
import time
from contextlib import closing

import pytest

from tests.support.broker import wait_for
from tests.support.daemon import Daemon
from tests.support.thingsboard import running_thingsboard

ALARM = 'site_alarm{alarm="storage"}'


def execute(site, query):
    with closing(sqlite3.connect(site.daemon.state_dir / "state.db")) as database, database:
        return database.execute(query).fetchall()


@pytest.fixture
def thingsboard(site):
    with running_thingsboard() as server:
        extra = f'[thingsboard]\nurl = "{server.url}"\ntoken = "{server.token}"'
        with Daemon(site.daemon.folder, site.broker.url, extra, site.daemon.now()) as site.daemon:
            server.clock = site.daemon.now
            yield server


def test_nothing_waits_for_a_database_that_another_process_has_locked(site, thingsboard):
    def call(method):
        rpc = thingsboard.do(thingsboard.call, "test office", method)
        return wait_for(lambda: rpc.reply, "a reply")

    daemon = site.start_at_rest().daemon
    wait_for(lambda: "test office" in thingsboard.devices, "the zone's device")
    call("explain")
    ((bins,),) = execute(site, "SELECT count(*) FROM bins")
    with closing(sqlite3.connect(daemon.state_dir / "state.db")) as other:
        other.execute("ATTACH ? AS outbox", (str(daemon.state_dir / "outbox.db"),))
        other.execute("BEGIN IMMEDIATE")
        for step in (
            site.tick,
            lambda: call("explain")["explanation"],
            lambda: call("forecast_now")["ts"],
            lambda: json.loads(daemon.get("/api/zones/office")[1])["explanation"],
            site.tick,
            lambda: site.send("office/occupied", True) or site.wait_for_setback(wanted=False),
        ):
            began = time.monotonic()
            step()
            assert time.monotonic() - began < 4  # a write waits 10 s for the lock
    wait_for(lambda: execute(site, "SELECT count(*) FROM bins") == [(bins + 2,)], "the writes")


def test_an_arrival_in_a_lost_checkpoint_row_is_not_taken_for_empty(site):
    daemon = site.start_at_rest().daemon
    daemon.stop()
    ((bins,),) = execute(site, "SELECT count(*) FROM bins")
    # Whatever the surviving rows say, the lost one may have said that someone came.
    execute(site, "INSERT INTO journal SELECT max(id) + 1, core, checksum FROM journal")
    advice = site.restart()
    assert (advice["setback_recommended"], advice["abstain_reason"]) == (
        False,
        "presence sensor silent",
    )
    assert (daemon.metric(ALARM), daemon.metric("damaged_records_total")) == (1, 1)
    assert execute(site, "SELECT count(*) FROM bins")[0][0] >= bins
    site.send("office/occupied", False)
    wait_for(lambda: site.advice()["abstain_reason"] == "", "advice from the history")
    daemon.stop()
    site.restart()
    assert len(daemon.events("record_damaged")) == 1


def test_damage_that_a_command_finds_is_raised_and_salvaged_by_the_daemon(site):
    daemon, out = site.start_at_rest().daemon, site.daemon.folder / "out.csv"
    execute(site, "PRAGMA wal_checkpoint(TRUNCATE)")
    path = daemon.state_dir / "state.db"
    ((oldest,),) = execute(site, "SELECT columns FROM bins ORDER BY number LIMIT 1")
    with path.open("r+b") as file:
        file.seek(path.read_bytes().index(oldest) // 4096 * 4096)
        file.write(bytes(4096))
    assert "left out" in daemon.command("export", out).stderr
    assert 8 * 96 < out.read_text().count(",office,") < 9 * 96
    assert (daemon.metric(ALARM), daemon.metric("damaged_records_total")) == (1, 1)
    assert site.tick()["setback_recommended"]


def test_empty_databases_are_raised_and_counted(site, thingsboard):
    for name in ("state.db", "outbox.db"):
        (site.daemon.state_dir / name).write_bytes(b"")
    daemon = site.daemon.start()
    assert (daemon.metric(ALARM), daemon.metric("damaged_records_total")) == (1, 2)
    assert daemon.metric('outbox_dropped_total{reason="damaged"}') == 1
    wait_for(lambda: len(daemon.events("database_set_aside")) == 2, "new files")
