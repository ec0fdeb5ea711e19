"""One zone between ticks: its advice, and what has happened since that was forecast."""

from collections.abc import Sequence
from datetime import date
from math import inf, isnan, nan

import msgspec
import numpy as np

from zonecast.bins import Flags
from zonecast.config.model import AdviceSettings
from zonecast.inference.calendar import Calendar, date_of, day_of
from zonecast.inference.live.advice import RECOVERING, Moment, advise
from zonecast.inference.live.open_bin import OpenBin
from zonecast.inference.live.tracks import ROUNDED_SETPOINT_C, Change
from zonecast.inference.presence.stored_bins import MOTION_HOLD
from zonecast.inference.publication import Advice, Publication, PublicationKind, ZoneStatus
from zonecast.inference.reports import Values, ZoneReport
from zonecast.inference.rules import Abstention, ZoneRules
from zonecast.signals import PRESENCE, SETPOINTS, Signal
from zonecast.timebase import BIN_S, HOUR_S, STEPS, VALID_S

ECHO_S = VALID_S + 2 * HOUR_S
"""How long after its last issue a setback may still come back: a sleeping valve is slow."""

_DISTURBANCES = {Change.ARRIVAL: "someone is there", Change.DIAL: "the dial was turned"}


class ZoneMemory(msgspec.Struct, omit_defaults=True):
    """What must outlast a restart."""

    disturbed_bin: int = 0
    disturbance: str = ""
    set_back: bool = False
    recovering: bool = False
    cancelled: tuple[tuple[date, date], ...] = ()
    """Declared vacancies that someone has ended."""


class ZoneAdvisor:
    def __init__(
        self, number: int, windows: OpenBin, calendar: Calendar, limits: AdviceSettings
    ) -> None:
        self.number = number
        self.name = windows.zones[number]
        self.rules = ZoneRules()
        self.memory = ZoneMemory()
        self.report: ZoneReport | None = None
        self.advice: Advice | None = None
        self.flags: Values = {}
        self.issued_ms = 0
        self._windows = windows
        self._calendar = calendar
        self._limits = limits

    def adopt(self, report: ZoneReport, now: float, *, in_full: bool) -> Publication:
        """Issue a tick's advice. Slow figures go along only `in_full`, or when they change."""
        self.report, before = report, {} if in_full else self.flags
        self.flags = report.flags | self._device_alarms(report)
        changed = {key: flag for key, flag in self.flags.items() if before.get(key) != flag}
        values = self._issue(self._advise(report, now)) | changed
        if in_full:
            values |= report.scores
        return Publication(
            self.name, PublicationKind.ADVICE, self.issued_ms, values, report.forecast()
        )

    def notice(self, change: Change, now: float) -> Publication | None:
        """Take in an event, and return new advice if the event changes it."""
        open_bin = self._windows.open_bin
        if change is not Change.SENSING and self.rules.vacant:
            today = date_of(self._calendar.day_and_slot(open_bin)[0])
            ended = (v for v in self.rules.vacant if v[0] <= today <= v[1])
            kept = (v for v in self.memory.cancelled if today <= v[1])
            self.memory.cancelled = tuple(sorted({*ended, *kept}))
        elif change is Change.DOOR:
            return None
        if disturbance := _DISTURBANCES.get(change):
            already_disturbed = self.memory.disturbed_bin == open_bin
            if change is Change.ARRIVAL or not already_disturbed:
                self.memory.disturbed_bin, self.memory.disturbance = open_bin, disturbance
            if already_disturbed and not self.rules.vacant:
                return None
        return self.revise(now)

    def revise(self, now: float) -> Publication | None:
        if self.report is None or (before := self.advice) is None:
            return None
        advice = self._advise(self.report, now)
        if _gist(advice) == _gist(before):
            return None
        lost_window = bool(_starts(before) - _starts(advice))
        withdrawn = lost_window or before.setback_recommended > advice.setback_recommended
        values = self._issue(advice)
        kind = PublicationKind.WITHDRAWAL if withdrawn else PublicationKind.ADVICE
        return Publication(self.name, kind, self.issued_ms, values)

    def status(self, forecast: bytes | None = None) -> ZoneStatus:
        """`forecast` saves encoding again the one that has just been published."""
        if (report := self.report) is None:
            return ZoneStatus(self.name, None, None, None, {})
        values = report.readings | self.flags | report.scores
        return ZoneStatus(
            self.name, self.issued_ms, self.advice, forecast or report.forecast(), values
        )

    def _advise(self, report: ZoneReport, now: float) -> Advice:
        current = self._windows.current
        standing = [dates for dates in self.rules.vacant if dates not in self.memory.cancelled]
        declared = self._steps_on([] if self.rules.paused else standing, report.issued_bin)
        disturbance = self._disturbance(report, declared is not None)
        moment = Moment(
            # ThingsBoard keeps one value for each time, so a zone's issue times must differ.
            max(int(now * 1000), self.issued_ms + 1),
            self._abstention(report, now),
            declared,
            self._steps_on(self.rules.comfortable, report.issued_bin),
            disturbance,
            self._own(Signal.HEAT_SETPOINT),
            self._own(Signal.COOL_SETPOINT),
            current(self.number, Signal.MODE),
            current(self.number, Signal.TEMPERATURE),
            current(self.number, Signal.OUTDOOR_TEMPERATURE),
            self.memory.set_back,
            self.memory.recovering,
        )
        advice = advise(report, moment, self._limits)
        arrived = self.memory.disturbance == _DISTURBANCES[Change.ARRIVAL]
        if arrived and self.memory.disturbed_bin >= report.issued_bin:
            return msgspec.structs.replace(advice, p_occupied=1.0)
        return advice

    def _issue(self, advice: Advice) -> dict[str, object]:
        self.advice = advice
        self.issued_ms = advice.valid_until - VALID_S * 1000
        self.memory.set_back = advice.setback_recommended
        self.memory.recovering = advice.setback_reason == RECOVERING
        if advice.setback_recommended:
            self._expect_echo(advice)
        return {k: v for k, v in msgspec.structs.asdict(advice).items() if v is not None}

    def _expect_echo(self, advice: Advice) -> None:
        window = advice.empty_windows[0]
        setbacks = (window.setback_from, window.setback_to)
        for signal, setback in zip(SETPOINTS, setbacks, strict=True):
            if setback is None:
                continue
            for track in self._windows.tracks(self.number, signal):
                track.advised, track.advised_until = setback, self.issued_ms / 1000 + ECHO_S
                track.device.unsaved = True

    def _own(self, setpoint: Signal) -> float:
        """Unknown if the zone's thermostats disagree: no one setback or restore would suit all."""
        own = self._windows.current(self.number, setpoint)
        tracks = self._windows.tracks(self.number, setpoint)
        return nan if any(abs(track.value - own) > ROUNDED_SETPOINT_C for track in tracks) else own

    def _presence(self) -> list[float]:
        windows, number = self._windows, self.number
        return [track.value for signal in PRESENCE for track in windows.tracks(number, signal)]

    def _abstention(self, report: ZoneReport, now: float) -> Abstention:
        if self.rules.paused:
            return Abstention.PAUSED
        if report.abstention is Abstention.NO_PRESENCE_SENSOR:
            return report.abstention
        if self._motion_is_stuck():
            return Abstention.SENSOR_STUCK
        presence = self._presence()
        unsure = isnan(sum(presence)) or self._may_have_missed_motion(now)
        if not presence or (unsure and 1 not in presence):
            return Abstention.SENSOR_SILENT
        return report.abstention

    def _may_have_missed_motion(self, now: float) -> bool:
        """Motion at the end of an outage would still hold the zone occupied."""
        windows = self._windows
        return not windows.tracks(self.number, Signal.OCCUPIED) and any(
            now - windows.blind_until.get(track.device.link, -inf) < MOTION_HOLD * BIN_S
            for track in windows.tracks(self.number, Signal.MOTION)
        )

    def _disturbance(self, report: ZoneReport, is_declared: bool) -> str:
        if self.memory.disturbed_bin >= report.issued_bin:
            return self.memory.disturbance
        there = 1 in self._presence() or (is_declared and report.was_occupied)
        return _DISTURBANCES[Change.ARRIVAL] if there else ""

    def _steps_on(self, dates: Sequence[tuple[date, date]], first_bin: int) -> Flags | None:
        if not dates:
            return None
        days = self._calendar.span(first_bin, STEPS).day
        within = [(days >= day_of(first)) & (days <= day_of(last)) for first, last in dates]
        steps: Flags = np.logical_or.reduce(within)
        return steps if steps.any() else None

    def _motion_is_stuck(self) -> bool:
        return any(track.stuck for track in self._windows.tracks(self.number, Signal.MOTION))

    def _device_alarms(self, report: ZoneReport) -> Values:
        devices = self._windows.devices_in(self.number)
        return {
            "alarm_device_silent": any(map(self._windows.is_lost, devices)),
            "alarm_sensor_stuck": report.flags["alarm_sensor_stuck"] or self._motion_is_stuck(),
        }


def _gist(advice: Advice) -> tuple[object, ...]:
    return advice.setback_recommended, advice.abstain_reason, advice.empty_windows


def _starts(advice: Advice) -> set[int]:
    return {window.start for window in advice.empty_windows}
