"""Readings and tick results in, publications out: the part of the core that a message touches."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from math import inf

import numpy as np

from zonecast.bins import ClosedBin, Flags
from zonecast.config.advice import ZoneSettings
from zonecast.config.calendar_address import CalendarAddress
from zonecast.config.model import Settings
from zonecast.inference.calendar import Calendar
from zonecast.inference.checkpoint import SavedAdvisor, SavedDevice
from zonecast.inference.declarations import Declarations
from zonecast.inference.expiry import Expiry
from zonecast.inference.live import device_health
from zonecast.inference.live.listening import Listening
from zonecast.inference.live.open_bin import SITE, OpenBin
from zonecast.inference.live.saving import save_device
from zonecast.inference.live.setback import Setback
from zonecast.inference.live.tracks import Change
from zonecast.inference.live.wish import DialReading, Wish
from zonecast.inference.live.zone import ZoneAdvisor
from zonecast.inference.periods import Booking, Period
from zonecast.inference.publication import (
    SITE_ALARMS,
    ZONE_ALARMS,
    Advice,
    DeviceStatus,
    Publication,
    PublicationKind,
    Value,
    ZoneNow,
    ZoneStatus,
)
from zonecast.inference.ticks import AdviceInForce, Tick, TickResult, Values
from zonecast.readings import Channel, KnownSetpoint, ThermostatRange
from zonecast.signals import Signal
from zonecast.timebase import BIN_MS, BIN_S


class Advisor:
    """Owns the site's live state: the open bin, the declarations, and each zone's advice."""

    def __init__(
        self,
        zones: Sequence[str],
        channels: Iterable[Channel],
        settings: Settings,
        now: float,
        publish: Callable[[Publication], None],
    ) -> None:
        self._publish = publish
        self._calendar = Calendar(settings.site.timezone, settings.site.country)
        self._declarations = Declarations(settings, zones)
        self._setbacks = {zone: Setback(self._declarations.rules(zone)) for zone in zones}
        expiry = Expiry(**settings.devices.limits_s())
        self._open_bin = OpenBin(self._setbacks, channels, now, self._notice, expiry)
        shared = (self._open_bin, self._declarations, self._calendar)
        self._zones = [
            ZoneAdvisor(number, name, setback, *shared)
            for number, (name, setback) in enumerate(self._setbacks.items())
        ]
        self._watch_outdoors()
        self._by_name = {zone.name: zone for zone in self._zones}
        self._scores: Values | None = None
        self._issued_ms = 0
        """The time of the site's own last values."""
        self._site_published: Values = {}
        self._open_bin.on_site_trouble = self._revise_site_alarms
        # Bound once, since every message goes through one of them.
        self.add_reading = self._open_bin.add
        self.set_liveness = self._open_bin.set_liveness
        self.listening = Listening(self._open_bin)
        self.set_link = self.listening.set_link

    @property
    def open_bin(self) -> int:
        return self._open_bin.number

    @property
    def declarations(self) -> Declarations:
        return self._declarations

    @property
    def issued_ms(self) -> int:
        """The latest time under which anything may have been published."""
        return max(self._issued_ms, *(zone.issued_ms for zone in self._zones), 0)

    def issue_after(self, time: float) -> None:
        """ThingsBoard takes the value with the newest time as the latest, so times must rise."""
        self._issued_ms = max(self._issued_ms, round(time * 1000))
        for zone in self._zones:
            zone.issued_ms = max(zone.issued_ms, self._issued_ms)

    def set_clock_doubt(self, is_doubted: bool, now: float) -> None:
        """Doubt withdraws at once. After it, advice waits for a new forecast."""
        for zone in self._zones:
            zone.doubts_clock = is_doubted
            if is_doubted:
                self._send(zone.revise(now))

    def links_up(self) -> list[str]:
        links = {device.link for device in self._open_bin.devices.values()}
        return sorted(links - self._open_bin.down_since.keys())

    def set_remote(self, overrides: Mapping[str, ZoneSettings], now: float) -> None:
        """Replace ThingsBoard's settings for the zones named, or for `WHOLE_SITE`."""
        for zone in self._declarations.set_remote(overrides):
            self._send(self._by_name[zone].take_declaration(now))
        self._watch_outdoors()

    def inherit_declarations(self, earlier: "Advisor", former: Mapping[str, str]) -> None:
        self._declarations.inherit(earlier.declarations, former)
        self._watch_outdoors()

    def senses_people(self, zone: str) -> bool:
        return bool(self._open_bin.presence(self._by_name[zone].number))

    def set_paused(self, is_paused: bool, now: float) -> None:
        """Pause the whole site, or leave each zone to its own settings again."""
        for zone in self._declarations.set_paused(is_paused):
            self._send(self._by_name[zone].revise(now))

    def set_operator(
        self, periods: Mapping[str, Sequence[Period]], paused: Collection[str], now: float
    ) -> None:
        """Replace all that operators have declared: each zone's periods, and the paused zones."""
        for zone in self._declarations.set_operator(periods, paused):
            self._send(self._by_name[zone].take_declaration(now))

    def set_bookings(
        self, calendar: CalendarAddress, events: Iterable[Booking], now: float
    ) -> None:
        """Replace one calendar's events, for all the zones that follow it."""
        for zone in self._declarations.set_bookings(calendar, events):
            self._send(self._by_name[zone].revise(now))

    def withdraw_channel(self, channel: Channel, now: float) -> None:
        self._open_bin.withdraw(channel, now)

    def narrow_range(self, limits: ThermostatRange, now: float) -> None:
        if self._declarations.narrow_range(limits.zone, limits.lowest_c, limits.highest_c):
            self._send(self._by_name[limits.zone].revise(now))

    def wish(self, zone: str) -> Wish | None:
        return self._by_name[zone].wish

    def watch_wishes(self, on_wish: Callable[[str], None]) -> None:
        """It is given the name of each zone whose wish is decided again, published or not."""
        for zone in self._zones:
            zone.on_wish = on_wish

    def dial(self, channel: Channel) -> DialReading:
        track = self._open_bin.track_of(channel)
        shown_value = track.value if track.applied is None else track.applied
        assert track.dial, "it is a setpoint's"
        is_guess = track.dial.is_guess and track.applied is not None
        return DialReading(track.value, shown_value, not track.dial.unseen_s, is_guess)

    def set_dial(self, channel: Channel, own: float, shown_value: float) -> None:
        """Put right what a checkpoint has said of a thermostat that zonecast writes to."""
        track = self._open_bin.track_of(channel)
        if track.dial:
            track.held, _ = track.dial.take_known(own, shown_value, KnownSetpoint(own))

    def set_control_alarms(self, zone: str, raised: Collection[str], now: float) -> None:
        self._send(self._by_name[zone].set_control_alarms(raised, now))

    def set_unheard(self, zones: Collection[str], now: float) -> None:
        """These zones abstain, since what ThingsBoard says of them may have been lost."""
        changed = self._declarations.unheard ^ set(zones)
        self._declarations.unheard = set(zones)
        for zone in self._zones:
            if zone.name in changed:
                self._send(zone.revise(now))

    def close_bin(self, now: float) -> ClosedBin | None:
        """Close the open bin if it has ended. Any bins after it, up to now, are unknown."""
        if now // BIN_S <= self.open_bin:
            return None
        end_ms = (self.open_bin + 1) * BIN_MS
        # Taken first, since values that expire with the bin may change the advice.
        advised = [_recommended(zone.advice, end_ms) for zone in self._zones]
        closed = self._open_bin.close()
        closed.advised[:] = np.array(advised, np.float32).reshape(closed.advised.shape)
        if now // BIN_S > self.open_bin:
            self._open_bin.skip_to(now)
        return closed

    def tick(self, issued_at: float, closed: ClosedBin | None = None) -> Tick:
        """All that the tick thread needs to know, in values that it can keep."""
        return Tick(issued_at, closed, self._declarations.all_rules(), self._sensed())

    def adopt(self, result: TickResult, gateway_values: Values) -> Iterator[None]:
        """Publish a tick, pausing after each zone so that the caller can take messages."""
        in_full = self._scores is None or self._calendar.is_full_tick(self.open_bin)
        self._scores = result.scores
        for zone, zone_result in zip(self._zones, result.zones, strict=True):
            self._publish(zone.adopt(zone_result, result.issued_at, in_full=in_full))
            if readings := zone_result.readings:
                start_ms = result.readings_bin * BIN_MS
                self._publish(Publication(zone.name, PublicationKind.READINGS, start_ms, readings))
            yield
        values = self._site_published = self.site_values(gateway_values)
        self._issued_ms = max(self._issued_ms, int(result.issued_at * 1000))
        self._publish(Publication("", PublicationKind.ADVICE, self._issued_ms, values))

    def issue_again(self, zone: str, now: float) -> None:
        self._send(self._by_name[zone].issue_again(now))

    def status(self, zone: str, forecast: bytes | None = None) -> ZoneStatus:
        return self._by_name[zone].status(forecast)

    def advice_in_force(self, zone: str) -> AdviceInForce | None:
        return self._by_name[zone].advice_in_force()

    def zone_figures(self) -> dict[str, Values]:
        """Each zone's alarms, sources and scorecard."""
        return {zone.name: zone.flags | zone.scores for zone in self._zones}

    def zones_set_back(self) -> set[str]:
        return {zone for zone, setback in self._setbacks.items() if setback.is_advised}

    def own_setpoints(self) -> dict[str, dict[str, float]]:
        """Each zone's, under the keys of the recommended ones."""
        return {zone.name: zone.last_own_values() for zone in self._zones}

    def site_values(self, gateway_values: Values) -> Values:
        """`gateway_values` are what only the gateway knows, such as the state of its disk."""
        advice = [zone.advice for zone in self._zones if zone.advice]
        return {
            **dict.fromkeys(SITE_ALARMS, False),
            **gateway_values,
            **(self._scores or {}),
            **device_health.site_device_alarms(self._open_bin),
            "zones": len(self._zones),
            "zones_set_back": len(self.zones_set_back()),
            "zones_abstaining": sum(bool(each.abstain_reason) for each in advice),
            "zones_in_alarm": sum(any(map(zone.flags.get, ZONE_ALARMS)) for zone in self._zones),
        }

    def devices(self, zone: str) -> list[DeviceStatus]:
        return device_health.device_statuses(self._open_bin, self._by_name[zone].number)

    def zone_now(self, zone: str) -> ZoneNow:
        """An empty `zone` gives the site-wide sensors'."""
        return device_health.zone_now(self._open_bin, self._by_name[zone].number if zone else SITE)

    def save(self, now: float, *, changed_only: bool, exact: bool) -> SavedAdvisor:
        devices = self._open_bin.save_devices(now, changed_only=changed_only, exact=exact)
        return self._saved(now, devices, self._zones)

    def save_zones(self, names: Iterable[str], now: float) -> SavedAdvisor:
        """Only these, and their devices, which the next `save` still counts as changed."""
        zones, all_names = [self._by_name[name] for name in names], [*self._by_name, ""]
        devices = dict.fromkeys(d for zone in zones for d in self._open_bin.devices_in(zone.number))
        heard = [save_device(d, all_names, now, exact=False) for d in devices if d.silence]
        return self._saved(now, heard, zones)

    def _saved(
        self, now: float, devices: list[SavedDevice], zones: Iterable[ZoneAdvisor]
    ) -> SavedAdvisor:
        return SavedAdvisor(
            now,
            devices,
            {zone.name: zone.save() for zone in zones},
            dict(self._open_bin.down_since),
            dict(self._open_bin.blind_until),
            issued_ms=self.issued_ms,
            gap_ended=dict(self._open_bin.gap_ended),
        )

    def load(self, saved: SavedAdvisor, now: float) -> None:
        """Fill an advisor that was made at `now`, which is no later than the save."""
        if now >= saved.saved_at:
            self.issue_after(saved.issued_ms / 1000)
        for zone in self._zones:
            if record := saved.zones.get(zone.name):
                zone.load(record)
        self._open_bin.load(saved, now)

    def lose_track(self, unseen_s: float) -> None:
        """Call at a start, with the checkpoint's age: it may lack advice that was given since."""
        for zone in self._zones:
            zone.lose_track(unseen_s)

    def doubt_presence(self, now: float, until: float) -> None:
        self._open_bin.doubt_presence(now, until)

    def apply_limits(self, now: float) -> None:
        self._open_bin.apply_limits(now)

    def inherit_advice(self, earlier: "Advisor", former: Mapping[str, str]) -> None:
        for new, old in former.items():
            self._by_name[new].inherit_advice(earlier._by_name[old])

    def _sensed(self) -> Flags:
        zones, signals = range(len(self._zones)), len(Signal)
        sensed = np.zeros((len(zones), signals), np.bool_)
        places = [zone * signals + each for zone in zones for each in self._open_bin.signals(zone)]
        sensed.put(places, True)
        return sensed

    def _watch_outdoors(self) -> None:
        limits = [rules.severe_cold_c for rules in self._declarations.all_rules()]
        self._open_bin.set_severe_cold(max(limits, default=-inf))

    def _notice(self, zone: int, change: Change, now: float) -> None:
        for each in self._zones if zone == SITE else [self._zones[zone]]:
            self._send(each.notice(change, now))

    def _revise_site_alarms(self, now: float) -> None:
        if not (before := self._site_published):
            return
        alarms = device_health.site_device_alarms(self._open_bin)
        if changed := {key: flag for key, flag in alarms.items() if before[key] != flag}:
            self._site_published = before | changed
            self._issued_ms = max(self._issued_ms + 1, int(now * 1000))
            self._publish(Publication("", PublicationKind.ADVICE, self._issued_ms, changed))

    def _send(self, publication: Publication | None) -> None:
        if publication:
            self._publish(publication)


def _recommended(advice: Advice | None, at_ms: int) -> tuple[Value, Value]:
    if advice is None or advice.valid_until < at_ms:
        return None, None
    return advice.recommended_from, advice.recommended_to
