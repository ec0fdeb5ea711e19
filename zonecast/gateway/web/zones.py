"""What the API says of a zone: in brief for the list of all, and in full."""

import asyncio
from typing import Any

import msgspec

from zonecast.gateway.control.wording import zone_control
from zonecast.gateway.view import SiteView
from zonecast.gateway.web.attention import zone_attention
from zonecast.gateway.web.timetable import declared_times
from zonecast.inference.presence.sensors import Disturbance
from zonecast.inference.publication import DeviceStatus, ZoneStatus
from zonecast.signals import PRESENCE
from zonecast.timebase import DAY_S, local_date

REUSE_S_PER_ZONE = 0.004
"""Readings, and the age of advice, change without a new revision."""
ZONES_PER_TURN = 50
"""How many zones are listed before device messages get a turn on the event loop."""

_UNSEEN_STAYS = {sign.reason for sign in Disturbance if sign is not Disturbance.ARRIVAL}
_IN_BRIEF = ("temperature", "vacancy_ended_at", "vacancy_ended_by", "vacancy_ended_range")


class ZoneList:
    """Every zone in brief. The longer that takes to make, the longer it is reused."""

    def __init__(self, site: SiteView) -> None:
        self._site = site
        self._lock = asyncio.Lock()
        self._made_for: object = None
        self._zones: list[msgspec.Raw] = []

    async def current(self) -> list[msgspec.Raw]:
        site = self._site
        async with self._lock:
            state = site.revision, site.zones, site.now() // (REUSE_S_PER_ZONE * len(site.zones))
            if state != self._made_for:
                self._zones, self._made_for = await self._encode(), state
            return self._zones

    async def _encode(self) -> list[msgspec.Raw]:
        encoded: list[msgspec.Raw] = []
        # The zones are looked up anew at each turn, since a reload may have changed them.
        while zones := self._site.zones[len(encoded) : len(encoded) + ZONES_PER_TURN]:
            briefs = (_brief(self._site, self._site.zone_status(zone)) for zone in zones)
            encoded.extend(msgspec.Raw(msgspec.json.encode(brief)) for brief in briefs)
            await asyncio.sleep(0)
        return encoded


async def zone_detail(site: SiteView, zone: str) -> dict[str, Any]:
    status, timezone = site.zone_status(zone), site.settings.site.timezone
    devices = site.devices(zone)
    senses_people = any(signal.key in device.values for device in devices for signal in PRESENCE)
    answer = {
        **status.values,
        **_at_a_glance(site, status),
        **declared_times(site, status, senses_people=senses_people),
        "forecast": status.forecast and msgspec.Raw(status.forecast),
        "timezone": timezone,
        "temperature_unit": site.settings.site.temperature_unit,
        "now": round(site.now() * 1000),
        "devices": [_named(site, device) for device in devices],
        "findings": site.findings(zone),
    }
    return {
        **answer,
        "explanation": await site.explain(zone),
        "expected_temperature": await site.expected_temperatures(zone),
        "past": await site.last_day(zone) if status.advice else None,
        **await zone_control(site, zone),
    }


class _OccupancyForecast(msgspec.Struct, omit_defaults=True):
    """The part of a forecast that the heat map draws, left unparsed."""

    t0: int
    step_s: int
    p_occupied: msgspec.Raw = msgspec.Raw()


_occupancy_of = msgspec.json.Decoder(_OccupancyForecast).decode


def _brief(site: SiteView, status: ZoneStatus) -> dict[str, Any]:
    return {
        **_at_a_glance(site, status),
        **{key: status.values[key] for key in _IN_BRIEF if key in status.values},
        "forecast": status.forecast and _occupancy_of(status.forecast),
    }


def _at_a_glance(site: SiteView, status: ZoneStatus) -> dict[str, Any]:
    zone, now = status.zone, site.zone_now(status.zone)
    state, reason = _state_and_reason(status, site.now())
    return {
        "zone": zone,
        "group": site.settings.group_of(zone),
        "state": state,
        "reason": reason,
        "ts": status.issued,
        **(msgspec.to_builtins(status.advice) or {}),
        "current": {"temperature": now.temperature, "own": now.own, "applied": now.applied},
        "next_empty_at": None if state == "expired" else _next_empty_at(status, site.now()),
        "probably_vacant": _is_probably_vacant(site, status),
        **zone_attention(site, zone, status.values, now.in_trouble),
    }


def _state_and_reason(status: ZoneStatus, now: float) -> tuple[str, str]:
    if (advice := status.advice) is None:
        return "starting", "no forecast has been made yet"
    if advice.valid_until <= now * 1000:
        return "expired", "its last advice has run out"
    reason = advice.plain_reason(
        is_set_back=status.is_set_back,
        has_open_window=status.has_open_window,
        has_ended_vacancy=bool(status.values.get("vacancy_ended_by")),
    )
    if status.is_set_back:
        return "set back", reason
    return "abstaining" if advice.abstain_reason else "normal", reason


def _next_empty_at(status: ZoneStatus, now: float) -> int | None:
    """None after a door, a dial or CO2: the window that they interrupt is withheld, yet returns."""
    if status.advice is None or status.advice.setback_reason in _UNSEEN_STAYS:
        return None
    now_ms, windows = now * 1000, status.advice.empty_windows
    if any(each.start <= now_ms < each.end for each in windows):
        return None
    return next((w.start for w in windows if w.worthwhile and w.start > now_ms), None)


def _is_probably_vacant(site: SiteView, status: ZoneStatus) -> bool:
    """By a finding that still stands, in a zone that nobody has declared vacant since."""
    found = (each for each in site.findings(status.zone) if each["kind"] == "probably_vacant")
    is_answered = status.is_set_back or status.values.get("vacancy_ended_by")
    if is_answered or (finding := next(found, None)) is None:
        return False
    yesterday = local_date(site.now() - DAY_S, site.settings.site.timezone)
    return str(finding["until"]) >= str(yesterday) and not _is_declared_empty(status)


def _is_declared_empty(status: ZoneStatus) -> bool:
    windows = status.advice.empty_windows if status.advice else []
    return any(w.source == "declared" and w.start <= (status.issued or 0) for w in windows)


def _named(site: SiteView, device: DeviceStatus) -> dict[str, Any]:
    return {**msgspec.structs.asdict(device), "name": site.device_name(device.link, device.device)}
