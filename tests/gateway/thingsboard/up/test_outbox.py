"""The outbox on a disk that is slow, full or damaged."""

import asyncio
import random
import resource
import sqlite3
import threading
import time
from contextlib import closing, contextmanager
from unittest.mock import patch

import pytest
from structlog.testing import capture_logs

from tests.support.thingsboard import ThingsBoard
from tests.support.thingsboard.site import Site, linked
from tests.support.thingsboard.virtual_time import in_virtual_time, now, until
from zonecast.errors import ZonecastError
from zonecast.gateway.thingsboard.up import outbox
from zonecast.gateway.thingsboard.up.outbox_file import (
    OUTBOX_FILE,
    OutboxFile,
    OutboxRow,
    forget_zone,
    wipe_delivered,
)
from zonecast.inference.publication import PublicationKind
from zonecast.timebase import BIN_S


@pytest.fixture
def file(tmp_path):
    return tmp_path / "state" / OUTBOX_FILE


@contextmanager
def full_disk():
    """No write to any file succeeds. Yields the log."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    with capture_logs() as logs:
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, before[1]))
        try:
            yield logs
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, before)


def execute(file, statement):
    with closing(sqlite3.connect(file)) as database, database:
        return database.execute(statement).fetchall()


@in_virtual_time
async def test_submitted_advice_reaches_a_private_file_at_once_and_unasked(tmp_path, file):
    async with linked(tmp_path, down=True) as (site, _):
        site.tick()
        await asyncio.sleep(0.001)
        assert execute(file, "SELECT count(*) FROM queue") == [(7,)]
        assert {path.stat().st_mode & 0o077 for path in (file.parent, *file.parent.iterdir())} == {
            0
        }


@in_virtual_time
async def test_a_clean_stop_leaves_nothing_to_send_twice(tmp_path):
    async with linked(tmp_path) as (site, _):
        await site.settle()
        site.tick()
        await site.restart()
        assert not site.missing()
        assert site.uplink.pending == 0


async def test_a_withdrawal_does_not_wait_for_a_slow_disk(tmp_path):
    write, release = OutboxFile.write, threading.Event()

    def slow_write(*arguments):
        assert release.wait(60)
        return write(*arguments)

    async with ThingsBoard() as server:
        site = Site(tmp_path, server, 3, time.time)
        with patch.object(OutboxFile, "write", slow_write):
            site.start()
            site.tick()
            await asyncio.sleep(0.01)
            site.submit(site.advice("0", kind=PublicationKind.WITHDRAWAL))
            await until(lambda: site.produced[-1] not in site.missing(), 30)
            release.set()
            await site.settle(30)
        await site.stop()
        assert not site.missing()


@in_virtual_time
async def test_advice_still_flows_on_a_full_disk_and_so_does_the_backlog(tmp_path, file):
    async with linked(tmp_path, down=True) as (site, server):
        await site.past_ticks(600)
        with full_disk() as logs:
            for _ in range(3):
                await asyncio.sleep(BIN_S / 10)
                site.tick()
            await server.start()
            await site.settle()
            assert site.uplink.storage_trouble
        assert not site.missing()
        assert sum(entry["event"] == "outbox_not_saved" for entry in logs) == 1
        await until(lambda: not site.uplink.storage_trouble)
        assert execute(file, "SELECT count(*) FROM queue") == [(0,)]


@in_virtual_time
async def test_a_full_disk_in_an_outage_keeps_the_newest_and_counts_the_rest(tmp_path):
    with patch.object(outbox, "MAX_UNSAVED_ROWS", 70):
        async with linked(tmp_path, down=True) as (site, server):
            with full_disk():
                await site.past_ticks(30)
            assert (site.uplink.pending, site.uplink.dropped) == (70, {"disk_full": 140})
            await until(lambda: not site.uplink.storage_trouble)
            await site.kill()
            site.start()
            await server.start()
            await site.settle()
            assert site.missing() == site.produced[:140]


@in_virtual_time
async def test_a_start_on_a_full_disk_works_and_finds_the_backlog_later(tmp_path):
    async with linked(tmp_path, down=True) as (site, server):
        await site.past_ticks(5)
        await site.stop()
        await server.start()
        with full_disk():
            site.start()
            await asyncio.sleep(1)
            site.tick()
            await site.settle()
            assert site.uplink.storage_trouble
            assert site.missing() == site.produced[:35]
        await until(lambda: not site.missing(), 320)


@pytest.mark.parametrize("offset", [0, 4096 * 2], ids=["header", "table"])
@in_virtual_time
async def test_an_outbox_found_damaged_at_start_is_set_aside(tmp_path, file, offset):
    async with linked(tmp_path, down=True) as (site, server):
        await site.past_ticks(50)
        await site.stop()
        damaged = file.read_bytes()[:offset] + b"\xa5" * 4096 + file.read_bytes()[offset + 4096 :]
        file.write_bytes(damaged)
        site.produced.clear()
        site.start()
        site.tick()
        await site.uplink.flush()
        assert site.uplink.storage_trouble
        (aside,) = file.parent.glob("*.damaged-*[0-9]")
        assert aside.read_bytes()[4096:] == damaged[4096:]
        await site.restart()
        await server.start()
        await site.settle()
        assert not site.missing()


@in_virtual_time
async def test_an_outbox_damaged_while_running_is_set_aside_and_its_rows_counted(tmp_path, file):
    async with linked(tmp_path, down=True) as (site, server):
        await site.past_ticks(50)
        execute(file, "PRAGMA wal_checkpoint(TRUNCATE)")
        with file.open("r+b") as damaged:
            damaged.seek(4096 * 2)
            damaged.write(b"\xa5" * 4096)
        lost, site.produced = len(site.produced), []
        await asyncio.sleep(1)
        site.tick()
        await server.start()
        await site.settle()
        assert not site.missing()
        assert site.uplink.dropped == {"damaged": lost}
        assert site.uplink.storage_trouble
        assert list(file.parent.glob("*.damaged-*"))


@in_virtual_time
async def test_a_row_that_rots_on_disk_is_never_sent(tmp_path, file):
    async with linked(tmp_path, down=True) as (site, server):
        await site.past_ticks(5)
        await site.stop()
        execute(file, "UPDATE queue SET body = substr(body, 1, 12) WHERE id = 2")
        execute(file, "UPDATE queue SET body = zeroblob(40) WHERE id = 3")
        execute(file, "UPDATE queue SET zone = CAST(x'ff' AS TEXT) WHERE id = 4")
        execute(file, "UPDATE queue SET ts = ts - 1 WHERE id = 5")
        site.start()
        await server.start()
        await site.settle()
        assert site.missing() == site.produced[1:5]
        assert site.uplink.dropped == {"damaged": 4}


@in_virtual_time
async def test_an_outbox_from_a_newer_version_is_left_alone(tmp_path, file):
    async with linked(tmp_path, down=True) as (site, _):
        execute(file, "PRAGMA user_version = 99")
        with pytest.raises(ZonecastError, match="newer zonecast"):
            Site(tmp_path, site.server).open()


@in_virtual_time
async def test_the_file_shrinks_once_a_backlog_has_drained(tmp_path, file):
    with patch("zonecast.gateway.thingsboard.up.outbox_file._SPARE_PAGES", 20):
        async with linked(tmp_path, down=True) as (site, server):
            await site.past_ticks(1000)
            await site.restart()
            full = file.stat().st_size
            await server.start()
            await site.settle()
    assert file.stat().st_size < full / 5


@pytest.mark.parametrize("running", [True, False])
@in_virtual_time
async def test_a_forgotten_zones_queued_rows_are_never_sent(tmp_path, file, running):
    async with linked(tmp_path, zones=["former tenant", "1"], down=True) as (site, server):
        await site.past_ticks(5)
        if not running:
            await site.stop()
        assert forget_zone(file.parent, "former tenant", int(now() * 1000) + 1) == 10
        if not running:
            site.start()
        await server.start()
        await site.settle()
        assert not site.device("former tenant").series
        assert {each.zone for each in site.missing()} == {"former tenant"}
        assert site.uplink.dropped == {"forgotten": 10}


def test_no_trace_of_a_forgotten_zone_stays_in_the_file(tmp_path):
    chance, queued, last_id = random.Random(1), [], 0
    with closing(OutboxFile(tmp_path / OUTBOX_FILE, 2**28)) as written:
        for turn in range(1, 801):
            delivered = [number for number in queued if chance.random() < 0.9]
            added = range(last_id + 1, (last_id := last_id + chance.randrange(1, 20)) + 1)
            queued = sorted({*queued, *added} - {*delivered})
            zones = chance.choices(["former tenant", "1"], k=len(added))
            bodies = map(chance.randbytes, chance.choices([100, 300, 7000], k=len(added)))
            rows = zip(zones, bodies, added, strict=True)
            written.write([OutboxRow(z, 5, True, 1, body, n) for z, body, n in rows], delivered, [])
            if turn % 8 == 0:
                forget_zone(tmp_path, "former tenant", 10)
                wipe_delivered(tmp_path)
                # Only the note for the daemon names it.
                assert sum(p.read_bytes().count(b"former tenant") for p in tmp_path.iterdir()) == 1
                written.take_erasures()


def test_forgetting_makes_no_outbox_where_there_is_none(tmp_path):
    assert forget_zone(tmp_path, "1", 2**60) == 0
    wipe_delivered(tmp_path)
    assert not list(tmp_path.iterdir())
