"""What each zone has been doing lately, set against its usual days and the site's other zones."""

from collections.abc import Sequence

import numpy as np

from zonecast.bins import Floats, unknown
from zonecast.inference.learner import Learner
from zonecast.inference.occupancy.odds import logit
from zonecast.inference.occupancy.profiles import CURVES, USED_BINS, blur
from zonecast.timebase import BINS_PER_DAY, BINS_PER_HOUR

HALF_LIVES_H = (0.25, 1, 4, 16, 72, 336)
SEEN, EXPECTED, KNOWN, ARRIVALS = range(4)
RUN_EDGES = np.array([2, 3, 5, 9, 17, 33, 97], np.float32)
"""Where the classes of a run's length begin, in bins."""
COMPARED = ("usual", "fast", "slow", "weekday_fast", "weekday_slow")
LONGEST_RUN = 30 * BINS_PER_DAY
MOST_PEERS = 8

_DECAY = np.array([0.5 ** (1 / (hours * BINS_PER_HOUR)) for hours in HALF_LIVES_H], np.float32)
_USUAL, _FIRST_ARRIVAL, _RETURN, _DEPARTURE = (
    CURVES.index(name) for name in ("usual", "first_arrival", "return", "departure")
)
_COMPARED = [CURVES.index(name) for name in COMPARED]

ZONE_FEATURES = (
    "occupied_now",
    "empty_now",
    "occupied_for",
    "empty_for",
    "run_before",
    "run_before_that",
    "unusual_run",
    "run_ends",
    "used_today",
    "seen_today",
    "since_first_use",
    "against_usual_today",
    "missed_days",
    *(f"against_usual_{hours}h" for hours in HALF_LIVES_H),
    *(f"peers_against_usual_{hours}h" for hours in HALF_LIVES_H),
    "peers_now",
    "peer_likeness",
    "peers",
    *(f"occupied_{hours}h" for hours in HALF_LIVES_H),
    *(f"arrivals_{hours}h" for hours in HALF_LIVES_H[2:]),
    "known_1h",
    "known_16h",
    "known_336h",
    *(f"error_{name}" for name in COMPARED),
    "slept_in",
)


class Recent(Learner):
    def __init__(self, site_sizes: Sequence[int]) -> None:
        zone_count = sum(site_sizes)
        self._sizes = np.array(site_sizes)
        self._zones = np.arange(zone_count)
        self.today = unknown(zone_count, BINS_PER_DAY)
        self.bin_before_today = unknown(zone_count)
        self.seen_today = np.zeros(zone_count, np.float32)
        self.expected_today = np.zeros(zone_count, np.float32)
        self.since_first_use = np.zeros(zone_count, np.float32)
        self.missed_days = np.zeros(zone_count, np.float32)
        """Days of use that were expected since the last one."""
        self.latest = unknown(zone_count)
        self.state = unknown(zone_count)
        """The last value that was known."""
        self.runs = np.zeros((zone_count, 3), np.float32)
        """Known bins in the current run of one state, and in the two runs before it."""
        self.unusual = np.zeros(zone_count, np.float32)
        """Bins of the current run in which the other state was expected."""
        self.run_ends = np.zeros((zone_count, 2 * (len(RUN_EDGES) + 1), 2), np.float32)
        """Changes seen and expected, by state and length of run."""
        self.sums = np.zeros((zone_count, 4, len(HALF_LIVES_H)), np.float32)
        self.surprises = np.zeros((zone_count, BINS_PER_DAY), np.float16)
        """Seen less expected for the last 24 hours, by bin number."""
        self.errors = np.zeros((zone_count, len(COMPARED) + 1), np.float32)
        """Squared errors of the compared curves, and their number."""
        self.with_peers = np.zeros((zone_count, 3), np.float32)
        """Sums for the correlation of the zone's surprises with those of the other zones."""
        self.nights = np.zeros((zone_count, 2), np.float32)

    def skip(self, first_bin: int, count: int) -> None:
        self.latest[:] = np.nan
        self.sums *= _DECAY**count
        self.surprises[:, (first_bin + np.arange(min(count, BINS_PER_DAY))) % BINS_PER_DAY] = 0

    def observe(self, bin_number: int, slot: int, occupied: Floats, curves: Floats) -> None:
        """Take a bin with its slot's `CURVES`, [zone, curve]."""
        known, seen = ~np.isnan(occupied), occupied > 0
        expected = curves[:, _USUAL] * known
        surprise = seen - expected
        self._count_run_ends(seen, known, curves)
        changed = known & (seen != self.state)
        self.runs[changed, 1:] = self.runs[changed, :-1]
        self.runs[changed, 0] = self.unusual[changed] = 0
        self.runs[:, 0] += known
        self.unusual += np.abs(surprise)
        self.sums *= _DECAY
        self.sums += np.array([seen, expected, known, seen & changed]).T[..., None]
        self.surprises[:, bin_number % BINS_PER_DAY] = surprise
        self.seen_today += seen
        self.expected_today += expected
        self.since_first_use += self.seen_today >= USED_BINS
        self.today[:, slot] = self.latest[:] = np.where(known, seen, np.nan)
        self.state[known] = seen[known]

    def close_day(self, curves: Floats, chance_of_use: Floats) -> None:
        """Judge the day's `CURVES`, [zone, curve, slot], and start the next day."""
        known = ~np.isnan(self.today)
        share = known.mean(axis=1, dtype=np.float32)
        decay = 0.5 ** (share[:, None] / 25)
        errors = (np.fmax(self.today, 0)[:, None] - curves[:, _COMPARED]) * known[:, None]
        own = errors[:, 0] @ blur(3)
        peers = self._mean_of_peers(own) * known
        self.errors *= decay
        self.errors += np.column_stack([(errors**2).mean(axis=2), share])
        self.with_peers *= decay
        self.with_peers += np.stack([own * peers, own**2, peers**2], axis=1).mean(axis=2)
        night = self.today[:, 4:20]
        self.nights *= decay
        self.nights += np.stack([night > 0, night >= 0], axis=1).mean(axis=2)
        self.run_ends *= decay[..., None]
        self.missed_days += chance_of_use * share
        self.missed_days[self.seen_today >= USED_BINS] = 0
        self.bin_before_today[:] = self.today[:, -1]
        self.today[:] = np.nan
        self.seen_today[:] = self.expected_today[:] = self.since_first_use[:] = 0

    def features(self) -> Floats:
        """`ZONE_FEATURES` as [zone, feature]. Zero stands for "unknown" or "as usual"."""
        occupied, empty = self.latest == 1, self.latest == 0
        runs = np.log1p(np.minimum(self.runs, LONGEST_RUN))
        ends = self.run_ends[self._zones, self._run_class()] + 2
        seen, expected, known, arrivals = self.sums.transpose(1, 2, 0)
        peers_seen, peers_expected = self._mean_of_peers(self.sums[:, :2]).transpose(1, 2, 0)
        together, own, peers = self.with_peers.T
        errors = self.errors.T + 0.02
        columns = [
            occupied,
            empty,
            runs[:, 0] * (self.state == 1),
            runs[:, 0] * (self.state == 0),
            runs[:, 1],
            runs[:, 2],
            np.log1p(np.minimum(self.unusual, LONGEST_RUN)),
            np.log(ends[:, 0] / ends[:, 1]),
            self.seen_today >= USED_BINS,
            np.log1p(self.seen_today),
            self.since_first_use / 32,
            np.log((self.seen_today + 1) / (self.expected_today + 1)),
            np.log1p(np.minimum(self.missed_days, 30)),
            *np.log((seen + 0.5) / (expected + 0.5)).clip(-4, 4),
            *np.log((peers_seen + 0.2) / (peers_expected + 0.2)).clip(-4, 4),
            self._mean_of_peers(occupied.astype(np.float32)),
            together / np.sqrt((own + 0.05) * (peers + 0.02)),
            np.log1p(
                np.minimum(
                    self._mean_of_peers(known[3] > 1) * (self._sizes.repeat(self._sizes) - 1),
                    MOST_PEERS,
                )
            ),
            *logit((seen + 0.003) / (known + 0.01)),
            *np.log((arrivals[2:] + 0.1) / (known[2:] + 5)),
            *(known * (1 - _DECAY[:, None]))[1::2],
            np.sqrt(errors[0] / (errors[-1] + 0.2)),
            *np.log(errors[1:-1] / errors[0]),
            self.nights[:, 0] / (self.nights[:, 1] + 0.1),
        ]
        return np.array(columns, np.float32).T

    def _run_class(self) -> Floats:
        return RUN_EDGES.searchsorted(self.runs[:, 0], "right") * 2 + (self.state == 1)

    def _count_run_ends(self, seen, known, curves: Floats) -> None:
        arrival = np.where(
            self.seen_today >= USED_BINS, curves[:, _RETURN], curves[:, _FIRST_ARRIVAL]
        )
        expected = np.where(self.latest == 1, curves[:, _DEPARTURE], arrival)
        counted = known & ~np.isnan(self.latest)
        counts = np.array([seen != self.latest, expected]) * counted
        self.run_ends[self._zones, self._run_class()] += counts.T

    def _mean_of_peers(self, values: Floats) -> Floats:
        totals = np.add.reduceat(values, self._sizes.cumsum() - self._sizes, dtype=np.float32)
        others = np.maximum(self._sizes.repeat(self._sizes) - 1, 1, dtype=np.float32)
        return ((totals.repeat(self._sizes, axis=0) - values).T / others).T
