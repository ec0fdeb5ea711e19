"""Faults that users of other gateways have reported, each against old and new servers."""

import asyncio
import random
from itertools import pairwise
from unittest.mock import patch

import pytest
from structlog.testing import capture_logs

from tests.support.thingsboard import Fate
from tests.support.thingsboard.site import linked
from tests.support.thingsboard.virtual_time import in_virtual_time, now, until
from zonecast.config.advice import ZoneSettings
from zonecast.gateway.thingsboard import session, wire
from zonecast.inference.publication import Publication, PublicationKind
from zonecast.timebase import BIN_S, BINS_PER_DAY

POINTS = {"telemetryDataPoints": "200:1,6000:60"}


async def produce_for(site, seconds):
    for _ in range(seconds // 5):
        site.tick()
        await asyncio.sleep(5)


@pytest.mark.parametrize("fault", ["bytes discarded", "acks lost"])
@in_virtual_time
async def test_a_link_that_dies_without_closing_leaves_no_gap(tmp_path, mode, fault):
    async with linked(tmp_path, mode) as (site, server):
        await produce_for(site, 10)
        delivered = site.uplink.delivered
        server.faults.silent = fault == "bytes discarded"
        server.faults.fate = lambda publish: Fate(acks="telemetry" not in publish.topic)
        await produce_for(site, 60)
        assert site.uplink.delivered == delivered
        server.faults.silent, server.faults.fate = False, lambda _: None
        await site.settle()
        assert len(server.attempts) > 1
        assert not site.missing()


@in_virtual_time
async def test_a_kill_with_acks_outstanding_loses_nothing(tmp_path, mode):
    async with linked(tmp_path, mode) as (site, server):
        await site.settle()
        server.faults.silent = True
        await produce_for(site, 20)
        await site.kill()
        server.faults.silent = False
        site.start()
        assert site.uplink.pending == len(site.produced)
        await site.settle()
        assert not site.missing()


@in_virtual_time
async def test_an_idle_link_that_dies_without_closing_is_replaced(tmp_path, mode):
    async with linked(tmp_path, mode) as (site, server):
        await site.settle()
        await asyncio.sleep(5)
        server.faults.silent = True
        await until(lambda: not site.uplink.is_up, 90)
        server.faults.silent = False
        await site.settle(60)


@in_virtual_time
async def test_two_weeks_away_drop_only_the_oldest_and_count_them(tmp_path, mode):
    async with linked(tmp_path, mode, 2, down=True, link={"outbox_max_mb": 0.25}) as (site, server):
        with capture_logs() as logs:
            await site.past_ticks(14 * BINS_PER_DAY)
        dropped = site.uplink.dropped["outbox_full"]
        assert 0.25 < dropped / len(site.produced) < 0.75
        assert sum(entry.get("rows", 0) for entry in logs) == dropped
        assert len(logs) < BINS_PER_DAY * 2
        files = list((tmp_path / "state").iterdir())
        assert sum(file.stat().st_size for file in files) < 0.3e6 + 4.2e6  # with the journal

        await server.start()
        await site.settle()
        assert site.missing() == site.produced[:dropped]

        server.stop()
        await site.past_ticks(2 * BINS_PER_DAY)
        assert site.uplink.dropped == {"outbox_full": dropped}


@in_virtual_time
async def test_a_server_that_is_absent_then_busy_then_rude_is_tried_for_ever(tmp_path, mode):
    async with linked(tmp_path, mode, down=True) as (site, server):
        site.tick()
        await asyncio.sleep(600)
        server.faults.connack = 0x88
        await server.start()
        await asyncio.sleep(600)
        server.faults.connack, server.faults.hang_up = 0, True
        await asyncio.sleep(600)
        gaps = [later - earlier for earlier, later in pairwise(server.attempts)]
        assert len(gaps) > 35
        assert 14 < min(gaps) < max(gaps) - 5 < 26
        server.faults.hang_up = False
        await site.settle(35)
        assert not site.missing()


@in_virtual_time
async def test_a_crash_in_the_uplink_is_logged_and_the_link_comes_back(tmp_path, mode):
    async with linked(tmp_path, mode) as (site, _):
        await site.settle()
        with capture_logs() as logs, patch.object(wire, "batch", side_effect=RuntimeError("bug")):
            site.tick()
            await asyncio.sleep(1)
        assert any(isinstance(entry.get("exc_info"), RuntimeError) for entry in logs)
        await site.settle()
        assert not site.missing()


@in_virtual_time
async def test_a_backlog_never_trips_the_announced_limits(tmp_path, mode):
    async with linked(tmp_path, mode, 20, down=True, zone_limits=POINTS) as (site, server):
        await site.past_ticks(BINS_PER_DAY)
        await server.start()
        await until(lambda: site.uplink.is_up)
        await asyncio.sleep(40)
        assert site.uplink.pending > 1000
        site.tick()
        issued = site.produced[-1].ts
        await until(lambda: all(issued in site.device(z).series["forecast"] for z in site.zones), 2)
        await site.settle()
        assert not site.missing()
        assert not server.refusals


@pytest.mark.parametrize(
    "hidden",
    [{"telemetryDataPoints": "40:1,1500:60"}, {"telemetryMessages": "4:1", "messages": "5:1"}],
)
@in_virtual_time
async def test_an_unannounced_limit_lowers_the_pace_and_loses_nothing(tmp_path, mode, hidden):
    limits = {"zone_limits": POINTS, "tenant_limits": hidden}
    async with linked(tmp_path, mode, 20, down=True, **limits) as (site, server):
        await site.past_ticks(BINS_PER_DAY // 2)
        await server.start()
        await site.settle(3600)
        assert not site.missing()
        assert server.refusals
        assert len(server.attempts) < 25
        assert not site.uplink.dropped


@pytest.mark.parametrize("cap", [65_536, 4096])
@in_virtual_time
async def test_only_the_value_that_cannot_fit_is_set_aside(tmp_path, mode, cap):
    zone = "会议室 Ä"
    async with linked(tmp_path, mode, [zone], down=True, max_payload=cap) as (site, server):
        for age in reversed(range(100)):
            note = "é" * (35_000 if age == 50 else 1500)
            site.submit(site.advice(zone, now() - age * BIN_S, note=note))
        await server.start()
        await site.settle()
        assert site.missing() == [site.produced[49]]
        assert len(site.device(zone).series["valid_until"]) == 100
        assert site.uplink.dropped == {"too_large": 1}
        assert len(server.attempts) == 1


@in_virtual_time
async def test_shuffled_delivery_keeps_every_time_and_the_newest_as_latest(tmp_path, mode):
    chance = random.Random(6)
    limits = {"telemetryDataPoints": "10:1"}  # so that the hour takes many publishes
    async with linked(tmp_path, mode, 2, down=True, zone_limits=limits) as (site, server):
        for count in range(60):
            for zone in site.zones[: 2 if count < 30 else 1]:
                site.submit(
                    Publication(zone, PublicationKind.READINGS, int(now() * 1000), {"count": count})
                )
            await asyncio.sleep(60)
        site.submit(site.advice("1", abstain_reason="the presence sensor is silent"))
        server.faults.fate = lambda _: Fate(wait_s=chance.random())
        await server.start()
        await site.settle()
        live, silent = site.device("0"), site.device("1")
        assert live.arrivals != sorted(live.arrivals)
        assert live.history("count") == list(range(60))
        assert silent.history("count") == list(range(30))
        assert max(silent.series["count"]) < (now() - 1800) * 1000
        assert silent.latest("abstain_reason")
        assert not site.missing()


@pytest.mark.parametrize("interruption", ["reconnect", "restart"])
@in_virtual_time
async def test_changes_made_while_away_apply_and_calls_are_answered(tmp_path, mode, interruption):
    async with linked(tmp_path, mode) as (site, server):
        await asyncio.sleep(5)
        server.set_shared("maple 1", {"paused": True, "conflict_limit": 0.01})
        await until(lambda: site.overrides)
        server.stop()
        server.set_shared("maple 1", {"conflict_limit": 0.005})
        server.delete_shared("maple 1", ["paused"])
        if interruption == "restart":
            await site.restart()
        await server.start()
        await until(lambda: site.overrides["1"] == ZoneSettings(conflict_limit=0.005), 5)
        call = server.call("maple 2", "explain")
        await until(lambda: call.reply, 5)


@pytest.mark.parametrize(("heartbeat_s", "hears"), [(session.HEARTBEAT_S, True), (BIN_S, False)])
@in_virtual_time
async def test_a_quiet_zone_still_hears_thanks_to_its_heartbeat(tmp_path, mode, heartbeat_s, hears):
    with patch.object(session, "HEARTBEAT_S", heartbeat_s):
        async with linked(tmp_path, mode) as (site, server):
            site.tick()
            await asyncio.sleep(12 * 60)
            call = server.call("maple 0", "explain")
            server.set_shared("maple 0", {"paused": True})
            await asyncio.sleep(2)
            assert (bool(call.reply), bool(site.overrides)) == (hears, hears)
            assert len(server.attempts) == 1


@in_virtual_time
async def test_stray_acks_release_no_other_row(tmp_path, mode):
    async with linked(tmp_path, mode) as (site, server):
        await asyncio.sleep(5)
        fates = {"maple 0": Fate(acks=2), "maple 2": Fate("lost")}
        server.faults.fate = lambda publish: fates.pop(publish.device, None)
        site.submit(*(site.advice(zone) for zone in site.zones))
        await asyncio.sleep(1)
        server.links[0].ack(54_321)
        await asyncio.sleep(1)
        assert (site.uplink.pending, len(server.attempts)) == (1, 1)
        await site.settle()
        assert not site.missing()


@in_virtual_time
async def test_no_data_overtakes_a_slow_or_failed_connect(tmp_path, mode):
    async with linked(tmp_path, mode, 5, down=True) as (site, server):
        await site.past_ticks(20)
        fates = {"maple 0": Fate(wait_s=5), "maple 1": Fate("creation")}
        server.faults.fate = lambda publish: fates.pop(publish.device, None)
        await server.start()
        await until(lambda: site.uplink.is_up)
        await asyncio.sleep(3)
        assert {publication.zone for publication in site.missing()} - {"1"} == {"0"}
        await site.settle()
        assert not site.missing()
        assert {site.device(zone).profile for zone in site.zones} == {wire.PROFILE}
        assert len(server.attempts) == 1
