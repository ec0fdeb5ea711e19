"""What reaches ThingsBoard, in which order, and what a refusal does."""

import asyncio
import json
import sqlite3
import ssl
import time
from contextlib import closing
from urllib.parse import unquote

import pytest
import trustme
from hypothesis import given, settings
from hypothesis import strategies as st
from structlog.testing import capture_logs

from tests.support.broker import Listener, Mosquitto
from tests.support.thingsboard import Fate, ThingsBoard
from tests.support.thingsboard.site import FORECAST, Site, linked
from tests.support.thingsboard.tenant import is_valid_name
from tests.support.thingsboard.virtual_time import in_virtual_time, now, until
from zonecast.gateway.thingsboard import wire
from zonecast.inference.publication import PublicationKind
from zonecast.timebase import DAY_S


def advice_times(publish):
    (entries,) = publish.json.values()
    return [entry["ts"] for entry in entries if "valid_until" in entry["values"]]


def on_poison(fate):
    return lambda publish: fate if b"poison" in publish.payload else None


@in_virtual_time
async def test_after_an_outage_withdrawals_go_first_then_current_advice_then_the_backlog(tmp_path):
    async with linked(tmp_path, zones=100, down=True) as (site, server):
        await site.past_ticks(10)
        await asyncio.sleep(1)
        site.submit(site.advice("77", kind=PublicationKind.WITHDRAWAL))
        newest = {
            each.zone: each.ts for each in site.produced if each.kind != PublicationKind.READINGS
        }
        await server.start()
        await site.settle()
        sent = [publish for publish in server.on(wire.TELEMETRY) if advice_times(publish)]
        assert sent[0].device == "maple 77"
        assert {p.device[6:]: advice_times(p) for p in sent[:100]} == {
            zone: [newest[zone]] for zone in site.zones
        }
        assert not site.missing()


@in_virtual_time
async def test_after_a_restart_the_backlog_waits_for_the_first_advice(tmp_path):
    async with linked(tmp_path, down=True) as (site, server):
        await site.past_ticks(10)
        await site.restart()
        await server.start()
        await asyncio.sleep(5)
        site.tick()
        await site.settle(1)
        first = [advice_times(publish) for publish in server.on(wire.TELEMETRY)[:3]]
        assert first == [[site.produced[-1].ts]] * 3


@in_virtual_time
async def test_old_advice_is_never_the_last_to_arrive(tmp_path):
    async with linked(tmp_path, down=True) as (site, server):
        await site.past_ticks(300)
        await server.start()
        await site.settle()
        sent = server.on(wire.TELEMETRY)
        assert 3 < len(sent) < 30
        assert {advice_times(publish)[-1] for publish in sent} == {site.produced[-1].ts}


@in_virtual_time
async def test_only_the_newest_forecast_is_delivered_and_none_is_stored(tmp_path):
    async with linked(tmp_path, down=True) as (site, server):
        await site.past_ticks(10)
        issued = site.produced[-1].ts
        await asyncio.sleep(1)
        site.submit(site.advice("0", kind=PublicationKind.WITHDRAWAL))
        await server.start()
        await site.settle()
        assert site.device("0").series["forecast"] == {issued: json.loads(FORECAST)}

        server.stop()
        site.tick()
        await site.restart()
        await server.start()
        await site.settle()
        assert not site.missing()
        assert list(site.device("0").series["forecast"]) == [issued]


@in_virtual_time
async def test_a_forecast_lost_with_its_connection_is_sent_again(tmp_path, mode):
    async with linked(tmp_path, mode) as (site, server):
        await site.settle()
        fates = [Fate("queue")]
        server.faults.fate = lambda p: fates.pop() if fates and b"forecast" in p.payload else None
        site.tick()
        await site.settle()
        await asyncio.sleep(1)
        assert not fates
        assert all(site.device(zone).latest("forecast") for zone in site.zones)


@in_virtual_time
async def test_a_withdrawal_overtakes_a_tick_on_a_slow_link(tmp_path):
    async with linked(tmp_path, zones=370) as (site, server):
        await asyncio.sleep(10)
        server.faults.fate = lambda _: Fate(ack_wait_s=0.5)
        site.tick()
        await asyncio.sleep(0.01)
        site.submit(withdrawal := site.advice("369", kind=PublicationKind.WITHDRAWAL))
        await asyncio.sleep(0.001)
        assert server.on(wire.TELEMETRY)[-1].json["maple 369"][0]["ts"] == withdrawal.ts
        assert len(server.on(wire.TELEMETRY)) < 60
        await site.settle()
        assert not site.missing()


@in_virtual_time
async def test_a_withdrawal_finds_room_in_a_rate_limit_that_the_backlog_is_using_up(tmp_path):
    limits = {"telemetryDataPoints": "100:1,500:60", "telemetryMessages": "20:60"}
    async with linked(tmp_path, down=True, zone_limits=limits) as (site, server):
        await site.past_ticks(200)
        await server.start()
        await asyncio.sleep(100)
        site.submit(site.advice("1", kind=PublicationKind.WITHDRAWAL))
        await asyncio.sleep(0.001)
        assert site.device("1").latest("setback_recommended") is False
        assert site.uplink.pending > 500
        assert not server.refusals


@pytest.mark.parametrize("failure", ["invalid", "misread"])
@in_virtual_time
async def test_a_row_that_the_server_will_never_take_is_set_aside_alone(tmp_path, mode, failure):
    async with linked(tmp_path, mode, down=True) as (site, server):
        site.submit(poison := site.advice("1", now() - 5000, note="poison"))
        await site.past_ticks(10)
        server.faults.fate = on_poison(Fate(failure))
        await server.start()
        await site.settle()
        assert site.missing() == [poison]
        assert site.uplink.dropped == {"refused": 1}
    with closing(sqlite3.connect(tmp_path / "state/outbox.db")) as database:
        (kept,) = database.execute("SELECT zone, ts, body FROM set_aside").fetchall()
    assert (kept[0], kept[1], json.loads(kept[2])) == ("1", poison.ts, poison.values)


@pytest.mark.parametrize("failure", ["queue", "close", "lost", "creation"])
@in_virtual_time
async def test_a_row_that_fails_again_and_again_waits_and_blocks_nothing(tmp_path, mode, failure):
    async with linked(tmp_path, mode, down=True) as (site, server):
        site.submit(poison := site.advice("1", now() - 50_000, note="poison"))
        await site.past_ticks(10)
        server.faults.fate = on_poison(Fate(failure))
        await server.start()
        await until(lambda: site.missing() == [poison])
        server.faults.fate = lambda _: None
        await site.settle()
        assert not site.missing()
        assert not site.uplink.dropped


@in_virtual_time
async def test_half_an_hour_of_refusals_drops_nothing(tmp_path, mode):
    async with linked(tmp_path, mode) as (site, server):
        server.faults.fate = lambda p: Fate("rate") if p.topic == wire.TELEMETRY else None
        await site.past_ticks(20)
        await asyncio.sleep(1800)
        server.faults.fate = lambda _: None
        await site.settle(120)
        assert not site.missing()
        assert not site.uplink.dropped


@in_virtual_time
async def test_zones_beyond_the_device_cap_wait_while_the_others_are_served(tmp_path, mode):
    async with linked(tmp_path, mode, 8, max_devices=5) as (site, server):
        await site.past_ticks(400)
        await asyncio.sleep(200)
        assert {each.zone for each in site.missing()} == {"4", "5", "6", "7"}
        server.max_devices = None
        await site.settle(100)
        assert not site.missing()
        assert len(server.attempts) == 1


@in_virtual_time
async def test_a_row_with_more_points_than_the_smallest_limit_goes_in_parts(tmp_path, mode):
    limits = {"telemetryDataPoints": "3:1"}
    async with linked(tmp_path, mode, zone_limits=limits, own_limits=limits) as (site, server):
        site.tick()
        site.submit(site.advice(""))
        await site.settle()
        assert not site.missing()
        assert not server.refusals


@pytest.mark.parametrize("code", [0x81, 0x95])
@in_virtual_time
async def test_a_size_limit_that_is_not_announced_is_found(tmp_path, mode, code):
    async with linked(tmp_path, mode, down=True, max_payload=4096) as (site, server):
        server.too_large_code = code
        server.faults.announce_limits = False
        await site.past_ticks(100)
        await server.start()
        await site.settle()
        assert not site.missing()
        assert 0 < len(server.refusals) < 8


@in_virtual_time
async def test_rows_from_a_clock_that_ran_ahead_wait_for_their_time(tmp_path):
    async with linked(tmp_path, down=True) as (site, server):
        site.submit(early := site.advice("0", now() + 1000))
        await asyncio.sleep(1)
        site.tick()
        await server.start()
        await asyncio.sleep(300)
        assert site.missing() == [early]
        server.clock_tolerance_s = 60
        await site.settle(1000)
        assert not site.missing()
        await asyncio.sleep(5)
        assert site.device("0").arrivals[-1][0] < early.ts  # the current advice has the last word


@in_virtual_time
async def test_a_zone_that_has_left_the_site_still_gets_its_backlog(tmp_path):
    async with linked(tmp_path, down=True) as (site, server):
        site.submit(site.advice("gone", now() - DAY_S))
        await site.restart()
        await server.start()
        await site.settle()
        assert site.device("gone").profile == wire.PROFILE
        assert not site.missing()


@in_virtual_time
async def test_a_token_that_is_not_a_gateways_is_named_and_loses_nothing(tmp_path, mode):
    with capture_logs() as logs:
        async with linked(tmp_path, mode) as (site, server):
            server.gateway.is_gateway = False
            site.tick()
            await asyncio.sleep(100)
            assert not site.uplink.is_up
            server.gateway.is_gateway = True
            await site.settle()
            assert not site.missing()
    assert sum("not a gateway's" in entry.get("cause", "") for entry in logs) == 1
    assert server.token not in str(logs)


@in_virtual_time
async def test_an_idle_link_carries_only_heartbeats(tmp_path):
    async with linked(tmp_path) as (site, server):
        site.tick()
        await asyncio.sleep(100)
        server.publishes.clear()
        await asyncio.sleep(3 * 290)
        assert len(server.on(wire.ATTRIBUTES_REQUEST)) == 3 * 3
        assert len(server.publishes) == 3 * (3 + 1)


@in_virtual_time
async def test_odd_zone_names_become_devices_of_their_own(tmp_path):
    zones = ["<b>x</b>", "%3Cb%3Ex%3C/b%3E", "{{a}}", 'Tom\'s "den" \\ & 50%', "会议室 🙂", "a\nb"]
    zones += ["🙂" * 200 + "1", "🙂" * 200 + "2", "device"]
    async with linked(tmp_path, zones=zones) as (site, server):
        site.tick()
        await site.settle()
        assert not site.missing()
        assert len(server.devices) == 1 + len(zones)
        assert {"maple 会议室 🙂", 'maple Tom\'s "den" \\ & 50%'} < server.devices.keys()


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.text("<>{}%3CEb/ \0é🙂", min_size=1, max_size=20))
def test_a_device_name_is_valid_and_stands_for_one_zone(zone):
    name = wire.device_name("maple", zone)
    assert is_valid_name(name)
    assert unquote(name) == f"maple {zone}"


async def test_a_plain_broker_that_answers_nothing_gets_everything(tmp_path):
    with Mosquitto(tmp_path) as broker:
        site = Site(tmp_path, broker, 370, time.time)
        site.start()
        site.tick()
        await until(lambda: site.uplink.delivered, 60)
        assert site.uplink.pending == 740  # nobody listens yet
        with Listener(broker.port, wire.TELEMETRY) as listener:
            await site.settle(60)
            await until(lambda: len(listener.messages) >= 370, 60)
            heard = {name for message in listener.on(wire.TELEMETRY) for name in message}
        await site.stop()
    assert heard == {f"maple {zone}" for zone in site.zones}


@pytest.mark.parametrize("trusted", [True, False])
async def test_tls_carries_advice_only_to_a_server_that_is_trusted(tmp_path, trusted):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("localhost").configure_cert(context)
    (authority if trusted else trustme.CA()).cert_pem.write_to_path(tmp_path / "ca.pem")
    async with ThingsBoard(tls=context) as server:
        site = Site(tmp_path, server, 3, time.time, ca_file="ca.pem")
        with capture_logs() as logs:
            site.start()
            site.tick()
            await until(lambda: not site.missing() or "not trusted" in str(logs), 60)
        await site.stop()
        assert bool(server.attempts) == trusted
