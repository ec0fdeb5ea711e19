"""The network's inputs. The daemon and training both get them from here."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from zonecast.bins import Flags, Floats, Ints
from zonecast.inference.calendar import Calendar
from zonecast.inference.day_types import day_facts
from zonecast.inference.learner import Learner
from zonecast.inference.occupancy.odds import logit
from zonecast.inference.occupancy.profiles import CURVES, DAY_FEATURES, Profiles, blur
from zonecast.inference.occupancy.recent import ZONE_FEATURES, Recent
from zonecast.timebase import BINS_PER_DAY, STEPS

LEAD_FEATURES = ("lead", "log_lead", "nearness", "tomorrow", "clock_sine", "clock_cosine")
PATH_FEATURES = (
    "chain",
    "first_arrivals_until",
    "returns_until",
    "departures_until",
    "surprise_a_day_before",
    "usual_now",
)
FEATURES = (*CURVES, *PATH_FEATURES, *LEAD_FEATURES, *DAY_FEATURES, *ZONE_FEATURES)

_FIRST_ARRIVAL = CURVES.index("first_arrival")
_OCCUPIED, _EMPTY, _USED = (
    ZONE_FEATURES.index(n) for n in ("occupied_now", "empty_now", "used_today")
)
_LEAD = np.arange(1, STEPS + 1, dtype=np.float32)


class Evidence(NamedTuple):
    """What is known about some zones at a tick, before it is laid out as one row per step."""

    curves: Floats
    """[zone, curve, step]"""
    days: Floats
    """[zone, today or tomorrow, day feature]"""
    zone: Floats
    """[zone, zone feature]"""
    surprises: Floats
    """[zone, step]: seen less expected, 24 hours before each step."""
    tomorrow: Ints
    """[step]: 0 or 1."""
    slot: Ints

    def rows(self) -> Floats:
        """`FEATURES` as [zone, step, feature]."""
        zone_count, _, steps = self.curves.shape
        rates = self.curves[:, _FIRST_ARRIVAL : _FIRST_ARRIVAL + 3]
        until = rates.cumsum(axis=2)
        usual = self.curves[:, 0]
        occupied, empty, used = (self.zone[:, [column]] for column in (_OCCUPIED, _EMPTY, _USED))
        # A two-state chain, run from the present state through the zone's own rates of change.
        arrival = np.where(used * (1 - self.tomorrow), rates[:, 1], rates[:, 0])
        memory = np.maximum(1 - arrival - rates[:, 2], 0.05).cumprod(axis=1, dtype=np.float64)
        start = occupied + (1 - occupied - empty) * usual[:, :1]
        chain = np.minimum(memory * (start + (arrival / memory).cumsum(axis=1)), 1)

        lead, angle = _LEAD[:steps], self.slot * np.float32(2 * np.pi / BINS_PER_DAY)
        leads = [lead / STEPS, np.log(lead), 1 / lead, self.tomorrow, np.sin(angle), np.cos(angle)]
        rows = np.empty((zone_count, steps, len(FEATURES)), np.float32)
        parts = (
            logit(self.curves).transpose(0, 2, 1),
            logit(chain)[..., None],
            np.log(until + 0.002).transpose(0, 2, 1),
            self.surprises[..., None],
            logit(usual[:, :1, None]),
            np.array(leads).T,
            self.days[:, self.tomorrow],
            self.zone[:, None],
        )
        at = 0
        for part in parts:
            rows[..., at : (at := at + part.shape[-1])] = part
        return rows


class Habits(Learner):
    """All that is remembered of the zones' presence. Training puts several sites side by side."""

    def __init__(self, site_sizes: Sequence[int], calendar: Calendar) -> None:
        zone_count = sum(site_sizes)
        self._calendar = calendar
        self.next_bin = 0
        self.profiles = Profiles(zone_count)
        self.recent = Recent(site_sizes)
        self._curves = np.empty((zone_count, len(CURVES), 2, BINS_PER_DAY), np.float16)
        self._days = np.empty((zone_count, 2, len(DAY_FEATURES)), np.float32)
        self._cached_day: list[int | None] = [None, None]

    @property
    def ever_known(self) -> Flags:
        return ~np.isnan(self.recent.state)

    def observe(self, bin_number: int, occupied: Floats) -> None:
        if bin_number > self.next_bin:
            self.recent.skip(self.next_bin, bin_number - self.next_bin)
            self._move_to(bin_number)
        self._expect(0)
        slot = self._calendar.day_and_slot(bin_number)[1]
        self.recent.observe(
            bin_number, slot, occupied, self._curves[:, :, 0, slot].astype(np.float32)
        )
        self._move_to(bin_number + 1)

    def evidence(self, zones: slice | Ints, steps: int, zone_features: Floats) -> Evidence:
        self._expect(0)
        self._expect(1)
        span = self._calendar.span(self.next_bin, steps)
        tomorrow = (span.day - span.day[0]).clip(0, 1)
        ahead = (self.next_bin + np.arange(steps)) % BINS_PER_DAY
        return Evidence(
            self._curves[zones][:, :, tomorrow, span.slot].astype(np.float32),
            self._days[zones],
            zone_features[zones],
            (self.recent.surprises[zones] @ blur(2))[:, ahead],
            tomorrow,
            span.slot,
        )

    @property
    def _today(self) -> int:
        return self._calendar.day_and_slot(self.next_bin)[0]

    def _expect(self, days_ahead: int) -> None:
        if self._cached_day[days_ahead] != (today := self._today):
            day = day_facts(self._calendar, today + days_ahead)
            self._curves[:, :, days_ahead], self._days[:, days_ahead] = self.profiles.expect(day)
            self._cached_day[days_ahead] = today

    def _move_to(self, bin_number: int) -> None:
        if self.next_bin and self._calendar.day_and_slot(bin_number)[0] != self._today:
            self._expect(0)
            day, recent = day_facts(self._calendar, self._today), self.recent
            self.profiles.add_day(day, recent.today, recent.bin_before_today)
            recent.close_day(self._curves[:, :, 0], self._days[:, 0, 3])
        self.next_bin = bin_number
