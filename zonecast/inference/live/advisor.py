"""Readings and reports in, publications out: the part of the core that a message touches."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from math import isnan

import msgspec
import numpy as np

from zonecast.bins import ClosedBin, Flags
from zonecast.config.model import Settings
from zonecast.inference.calendar import Calendar
from zonecast.inference.live.open_bin import OpenBin
from zonecast.inference.live.saving import SavedDevice, load_devices, save_devices
from zonecast.inference.live.tracks import Change, TrackedDevice
from zonecast.inference.live.zone import ZoneAdvisor, ZoneMemory
from zonecast.inference.publication import (
    SITE_ALARMS,
    ZONE_ALARMS,
    DeviceStatus,
    Publication,
    PublicationKind,
)
from zonecast.inference.reports import SiteReport, Values
from zonecast.inference.rules import ZoneRules
from zonecast.readings import WEATHER_LINK, Channel
from zonecast.signals import Signal
from zonecast.timebase import BIN_S


class SavedAdvisor(msgspec.Struct):
    """All devices, or those that changed since the last save, and every zone's memory."""

    saved_at: float
    devices: list[SavedDevice]
    zones: dict[str, ZoneMemory]
    down_since: dict[str, float]


class Advisor:
    def __init__(
        self,
        zones: Sequence[str],
        channels: Iterable[Channel],
        settings: Settings,
        calendar: Calendar,
        now: float,
        publish: Callable[[Publication], None],
    ) -> None:
        self.windows = OpenBin(zones, channels, now, self._notice, **settings.devices.limits_s())
        self.zones = [
            ZoneAdvisor(n, self.windows, calendar, settings.advice) for n in range(len(zones))
        ]
        self.site_facts: Values = dict.fromkeys(SITE_ALARMS, False)
        """What only the gateway knows, such as the state of its disk."""
        self._calendar = calendar
        self._publish = publish
        self.scores: Values | None = None

    def zone(self, name: str) -> ZoneAdvisor:
        return self.zones[self.windows.zone_numbers[name]]

    def set_rules(self, name: str, rules: ZoneRules, now: float) -> None:
        if rules != (zone := self.zone(name)).rules:
            zone.rules = rules
            self._send(zone.revise(now))

    def sensed(self) -> Flags:
        """[zone, signal]: the zone has a point for the signal."""
        sensed = np.zeros((len(self.zones), len(Signal)), np.bool_)
        for zone in range(len(self.zones)):
            sensed[zone, list(self.windows.signals(zone))] = True
        return sensed

    def close_bin(self, now: float) -> ClosedBin | None:
        """Close the open bin if it has ended. Any bins after it, up to now, are unknown."""
        if now // BIN_S <= self.windows.open_bin:
            return None
        closed = self.windows.close()
        if now // BIN_S > self.windows.open_bin:
            self.windows.skip_to(now)
        return closed

    def adopt(self, report: SiteReport, now: float) -> Iterator[None]:
        """Publish a tick, pausing after each zone so that the caller can take messages."""
        first = self.scores is None
        self.scores = report.scores
        in_full = first or self._calendar.is_full_tick(self.windows.open_bin)
        for zone, zone_report in zip(self.zones, report.zones, strict=True):
            self._publish(zone.adopt(zone_report, now, in_full=in_full))
            if readings := zone_report.readings:
                start_ms = report.readings_bin * BIN_S * 1000
                self._publish(Publication(zone.name, PublicationKind.READINGS, start_ms, readings))
            yield
        self._publish(Publication("", PublicationKind.ADVICE, int(now * 1000), self.site_values()))

    def site_values(self) -> Values:
        advice = [zone.advice for zone in self.zones if zone.advice]
        lost = any(device.controller for device in self.windows.devices.values())
        return {
            **self.site_facts,
            **(self.scores or {}),
            "alarm_controller_down": lost or bool(self.windows.down_since.keys() - {WEATHER_LINK}),
            "zones": len(self.zones),
            "zones_set_back": sum(each.setback_recommended for each in advice),
            "zones_abstaining": sum(bool(each.abstain_reason) for each in advice),
            "zones_in_alarm": sum(any(map(zone.flags.get, ZONE_ALARMS)) for zone in self.zones),
        }

    def devices(self, zone: int) -> list[DeviceStatus]:
        return [
            DeviceStatus(
                device.name,
                device.link,
                self._state_of(device),
                int(device.silence.last_heard * 1000) if device.silence else None,
                {
                    track.signal.key: None if isnan(track.value) else round(track.value, 2)
                    for track in device.tracks
                    if track.zone == zone
                },
            )
            for device in self.windows.devices_in(zone)
        ]

    def save(self, now: float, *, changed_only: bool) -> SavedAdvisor:
        return SavedAdvisor(
            now,
            save_devices(self.windows, now, changed_only=changed_only),
            {zone.name: msgspec.structs.replace(zone.memory) for zone in self.zones},
            dict(self.windows.down_since),
        )

    def load(self, saved: SavedAdvisor, now: float) -> None:
        """Fill a core that was made at `now`, which is no later than the save."""
        links = {device.link for device in self.windows.devices.values()}
        self.windows.down_since = {
            link: min(since, now) for link, since in saved.down_since.items() if link in links
        }
        load_devices(self.windows, saved.devices, now)
        for zone in self.zones:
            zone.memory = saved.zones.get(zone.name, zone.memory)
            zone.memory.disturbed_bin = min(zone.memory.disturbed_bin, self.windows.open_bin)

    def inherit_advice(self, earlier: "Advisor") -> None:
        """Take over published advice, so that it can be withdrawn before the next report."""
        by_name = {zone.name: zone for zone in earlier.zones}
        for zone in self.zones:
            if old := by_name.get(zone.name):
                zone.report, zone.advice = old.report, old.advice
                zone.flags, zone.issued_ms = old.flags, old.issued_ms

    def _notice(self, zone: int, change: Change, now: float) -> None:
        self._send(self.zones[zone].notice(change, now))

    def _send(self, publication: Publication | None) -> None:
        if publication:
            self._publish(publication)

    def _state_of(self, device: TrackedDevice) -> str:
        states = {
            "link down": device.link in self.windows.down_since,
            "controller down": device.controller,
            "dead": device.dead,
            "not heard yet": device.silence is None,
            "silent": device.silent,
        }
        return next((state for state, holds in states.items() if holds), "ok")
