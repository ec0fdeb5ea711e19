"""Settings and calls that come from ThingsBoard."""

import asyncio
from datetime import date

import pytest
from structlog.testing import capture_logs

from tests.support.thingsboard.site import linked
from tests.support.thingsboard.virtual_time import in_virtual_time
from zonecast.config.advice import ZoneSettings
from zonecast.config.settings import parse
from zonecast.gateway.thingsboard import wire
from zonecast.gateway.thingsboard.down.calls import MAX_CALLS_A_MINUTE


async def moment():
    await asyncio.sleep(1)


@in_virtual_time
async def test_shared_attributes_apply_at_once_and_hold_after_a_restart_offline(tmp_path):
    async with linked(tmp_path) as (site, server):
        await moment()
        server.set_shared("maple 1", {"paused": "true", "arrival_limit": 0.1, "colour": "red"})
        server.set_shared("maple 1", {"vacant": "2027-12-24/2028-01-02", "comfortable": []})
        await moment()
        holiday = ((date(2027, 12, 24), date(2028, 1, 2)),)
        expected = dict(site.overrides)
        assert dict(expected["1"]) == dict(
            ZoneSettings(paused=True, arrival_limit=0.1, vacant=holiday)
        )
        server.stop()
        await site.restart()
        assert site.overrides == expected


@in_virtual_time
async def test_a_deleted_or_emptied_attribute_goes_back_to_the_site_file(tmp_path):
    async with linked(tmp_path) as (site, server):
        await moment()
        server.set_shared("maple 1", {"paused": True, "conflict_limit": 0.01})
        await moment()
        server.delete_shared("maple 1", ["paused"])
        server.set_shared("maple 1", {"conflict_limit": ""})
        await moment()
        assert site.overrides == {"1": ZoneSettings()}


@pytest.mark.parametrize(
    ("key", "wrong"),
    [
        ("conflict_limit", 2),
        ("conflict_limit", "NaN"),
        ("paused", "maybe"),
        ("paused", {"a": [1]}),
        ("vacant", "24/12/2027"),
        ("vacant", ["2027-01-01"] * 201),
    ],
)
@in_virtual_time
async def test_a_wrong_attribute_changes_nothing_and_is_reported_once(tmp_path, key, wrong):
    valid = {"paused": True, "conflict_limit": 0.01, "vacant": "2027-01-01"}
    async with linked(tmp_path) as (site, server):
        await moment()
        server.set_shared("maple 1", valid)
        server.set_shared("maple 1", {key: wrong, "nobody_sleeps": True})
        await asyncio.sleep(600)
        assert dict(site.overrides["1"]) == dict(
            parse(ZoneSettings, valid | {"nobody_sleeps": True})
        )
        (error,) = site.device("1").history("settings_error")
        assert error.startswith(key)
        await site.restart()
        server.set_shared("maple 1", valid)
        await moment()
        assert site.device("1").latest("settings_error") == ""


@in_virtual_time
async def test_a_damaged_file_of_attributes_is_rebuilt_from_the_server(tmp_path):
    async with linked(tmp_path) as (site, server):
        await moment()
        server.set_shared("maple 1", {"paused": True})
        await moment()
        (tmp_path / "state/thingsboard.json").write_bytes(b"\xff{")
        await site.restart()
        assert (site.overrides, site.unheard) == ({}, set(site.zones))
        await moment()
        assert site.overrides["1"].paused
        assert not site.unheard


@in_virtual_time
async def test_calls_are_answered(tmp_path):
    async with linked(tmp_path) as (site, server):
        await moment()
        calls = [server.call("maple 1", m) for m in ("explain", "forecastNow", "reboot")]
        calls.append(server.call("gateway", "explain"))
        await moment()
        explained, forecast, unknown, misplaced = (call.reply for call in calls)
        assert explained == {
            "ok": True,
            "explanation": ["1 is usually empty now"],
            "thermostats": [],
            "writes": [],
        }
        assert (forecast["ok"], forecast["setback_reason"]) == (True, "someone is there")
        assert site.forecasts_asked == ["1"]
        assert (unknown["ok"], misplaced["ok"]) == (False, False)
        assert "forecast_now" in unknown["error"]


@in_virtual_time
async def test_a_flood_of_calls_does_bounded_work(tmp_path):
    async with linked(tmp_path) as (site, server):
        await moment()
        calls = [server.call("maple 1", "forecast_now") for _ in range(90)]
        await moment()
        assert site.forecasts_asked == ["1"]
        assert sum(call.reply["ok"] for call in calls) == MAX_CALLS_A_MINUTE
        await asyncio.sleep(60)
        server.call("maple 1", "forecast_now")
        await moment()
        assert site.forecasts_asked == ["1", "1"]


@in_virtual_time
async def test_a_renamed_device_keeps_its_zone_also_after_a_restart(tmp_path, mode):
    async with linked(tmp_path, mode) as (site, server):
        await moment()
        server.rename("maple 1", "Board room")
        await moment()
        await site.restart()
        site.tick()
        await moment()
        server.set_shared("Board room", {"paused": True})
        await moment()
        assert "maple 1" not in server.devices
        assert server.devices["Board room"].latest("setback_recommended")
        assert site.overrides["1"].paused


@in_virtual_time
async def test_a_deleted_device_comes_back_in_the_right_profile_with_no_settings(tmp_path, mode):
    async with linked(tmp_path, mode) as (site, server):
        await moment()
        server.set_shared("maple 1", {"paused": True})
        await moment()
        server.delete("maple 1")
        await moment()
        assert site.device("1").profile == wire.PROFILE
        assert site.overrides == {"1": ZoneSettings()}


@in_virtual_time
async def test_a_zone_added_by_a_reload_is_connected_and_hears(tmp_path):
    async with linked(tmp_path) as (site, server):
        await moment()
        site.zones += ("new",)
        site.uplink.zones_changed()
        await moment()
        call = server.call("maple new", "explain")
        await moment()
        assert call.reply["ok"]


@in_virtual_time
async def test_malformed_messages_change_nothing_and_are_logged_rarely(tmp_path):
    topics = [wire.ATTRIBUTES, wire.ATTRIBUTES_RESPONSE, wire.RPC, wire.OWN_ATTRIBUTES]
    topics += [wire.OWN_RPC_REQUEST + "x", wire.OWN_RPC_RESPONSE + "1", wire.DISCONNECT]
    topics += [wire.OWN_ATTRIBUTES_RESPONSE + "1", wire.SOFTWARE_RESPONSE, wire.SOFTWARE_ERROR]
    payloads = [b"", b"\xff", b"[]", b"7", b"[" * 30_000, b" " * 70_000, b'{"sw_title":[]}']
    payloads += [b'{"device":"maple 1","data":{"deleted":7}}', b'{"device":"x","data":{}}']
    payloads += [b'{"method":"gateway_device_renamed","params":{"maple 1":"maple 2"}}']
    async with linked(tmp_path) as (site, server):
        await moment()
        with capture_logs() as logs:
            for topic in topics:
                for payload in payloads:
                    server.links[0].send(topic, payload)
            await moment()
        site.tick()
        await site.settle()
        assert not site.missing()
        assert not site.overrides
        assert len(server.attempts) == 1
        assert 0 < len(logs) < 10
