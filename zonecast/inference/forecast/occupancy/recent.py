"""What each zone has done lately, against its profiles: this run, this day, and longer trends."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from zonecast.bins import Flags, Floats, Ints
from zonecast.inference.forecast.occupancy.odds import chance_of, logit, unpack
from zonecast.inference.forecast.occupancy.profiles import CURVES, USE, USED_BINS, ExpectedDay, blur
from zonecast.inference.forecast.outcomes import EMPTY, OCCUPIED, UNKNOWN, Codes
from zonecast.inference.zone_state import ZoneState, stored
from zonecast.timebase import BINS_PER_DAY, BINS_PER_HOUR

LENGTH_CLASSES = np.array([2, 3, 5, 9, 17, 33, 97], np.float32)
"""Where each class of a run's length begins, in bins."""
LONGEST_RUN = 30 * BINS_PER_DAY
"""Longer runs look alike to the network, which has seen few of them."""


class StateRuns(ZoneState):
    """Each zone's present state, occupied or empty, and how long such states last."""

    latest: NDArray[np.int8] = stored("latest")
    last_known: NDArray[np.int8] = stored("last_known")
    lengths: Floats = stored("lengths")
    """Known bins in the current run of one state, and in the two runs before it."""
    unusual: Floats = stored("unusual")
    """Bins of the current run in which the other state was expected."""
    ends: Floats = stored("ends")
    """Changes seen and expected, by length and state of the run."""

    def __init__(self, zone_count: int) -> None:
        self._zones = np.arange(zone_count)
        self.latest = np.full(zone_count, UNKNOWN, np.int8)
        self.last_known = self.latest.copy()
        self.lengths = np.zeros((zone_count, 3), np.float32)
        self.unusual = np.zeros(zone_count, np.float32)
        self.ends = np.zeros((zone_count, 2 * (len(LENGTH_CLASSES) + 1), 2), np.float32)

    def observe(self, outcome: Codes, surprise: Floats, chance_of_change: Floats) -> None:
        known = outcome != UNKNOWN
        changed = known & (outcome != self.last_known)
        unbroken = known & (self.latest != UNKNOWN)
        self.ends[self._zones, self._run_class()] += (
            np.array([changed, chance_of_change]) * unbroken
        ).T
        if changed.any():
            self.lengths[changed, 1:] = self.lengths[changed, :-1]
            self.lengths[changed, 0] = self.unusual[changed] = 0
            self.last_known[changed] = outcome[changed]
        self.lengths[:, 0] += known
        self.unusual += np.abs(surprise)
        self.latest[:] = outcome

    def close_day(self, decay: Floats) -> None:
        self.ends *= decay[:, None, None]

    def features(self) -> dict[str, Floats]:
        length, before, before_that = np.log1p(np.minimum(self.lengths, LONGEST_RUN)).T
        seen, expected = (self.ends[self._zones, self._run_class()] + 2).T
        return {
            "occupied_now": (self.latest == OCCUPIED).astype(np.float32),
            "empty_now": (self.latest == EMPTY).astype(np.float32),
            "occupied_for": length * (self.last_known == OCCUPIED),
            "empty_for": length * (self.last_known == EMPTY),
            "run_before": before,
            "run_before_that": before_that,
            "unusual_run": np.log1p(np.minimum(self.unusual, LONGEST_RUN)),
            "such_runs_end": np.log(seen / expected),
        }

    def _run_class(self) -> Ints:
        by_length: Ints = LENGTH_CLASSES.searchsorted(self.lengths[:, 0], "right")
        return 2 * by_length + np.equal(self.last_known, OCCUPIED)


SCORED_CURVES = ("usual", "fast", "slow", "weekly", "weekly_fast")
NIGHT = slice(1 * BINS_PER_HOUR, 5 * BINS_PER_HOUR)
ERROR_HALF_LIFE_DAYS = 25
LATELY_HALF_LIFE_DAYS = 1.5
"""Short, so that a changed schedule shows in the errors at once."""


class DaySoFar(ZoneState):
    """The day so far, and how well each profile has described the days before it."""

    outcomes: NDArray[np.int8] = stored("outcomes")
    before: NDArray[np.int8] = stored("before")
    """Yesterday's last outcome."""
    seen: Floats = stored("seen")
    expected: Floats = stored("expected")
    since_first_use: Floats = stored("since_first_use")
    missed_days: Floats = stored("missed_days")
    """Days of use that were expected since the last one."""
    errors: Floats = stored("errors")
    errors_lately: Floats = stored("errors_lately")
    """Only of days of use: an absence is not a new schedule."""
    nights_occupied: Floats = stored("nights_occupied")
    days: Floats = stored("days")
    """Decayed like the sums of errors and of nights."""

    def __init__(self, zone_count: int) -> None:
        self.outcomes = np.full((zone_count, BINS_PER_DAY), UNKNOWN, np.int8)
        self.before = np.full(zone_count, UNKNOWN, np.int8)
        self.seen = np.zeros(zone_count, np.float32)
        self.expected = np.zeros(zone_count, np.float32)
        self.since_first_use = np.zeros(zone_count, np.float32)
        self.missed_days = np.zeros(zone_count, np.float32)
        self.errors = np.zeros((zone_count, len(SCORED_CURVES)), np.float32)
        self.errors_lately = self.errors.copy()
        self.nights_occupied = np.zeros(zone_count, np.float32)
        self.days = np.zeros(zone_count, np.float32)

    @property
    def used(self) -> Flags:
        return self.seen >= USED_BINS

    def observe(self, slot: int, outcome: Codes, expected: Floats) -> None:
        self.outcomes[:, slot] = outcome
        self.seen += outcome == OCCUPIED
        self.expected += expected
        self.since_first_use += self.used

    def close_day(self, expected_day: ExpectedDay, year_end: float) -> Floats:
        """Score the day's profiles, start the next day, and return how much the past decays."""
        known, occupied = self.outcomes != UNKNOWN, self.outcomes == OCCUPIED
        share = known.mean(axis=1, dtype=np.float32)
        decay: Floats = 0.5 ** (share / ERROR_HALF_LIFE_DAYS)
        errors = np.empty_like(self.errors)
        for column, name in enumerate(SCORED_CURVES):
            chances = chance_of(unpack(expected_day.curves[:, CURVES.index(name)]))
            errors[:, column] = ((occupied - chances) ** 2 * known).mean(axis=1)
        self.errors[:] = decay[:, None] * self.errors + errors
        self.errors_lately *= 0.5 ** ((share * self.used)[:, None] / LATELY_HALF_LIFE_DAYS)
        self.errors_lately += errors * self.used[:, None]
        self.nights_occupied[:] = decay * self.nights_occupied + occupied[:, NIGHT].mean(axis=1)
        self.days[:] = decay * self.days + share
        self.missed_days += expected_day.summary[:, USE] * share * (1 - year_end)
        self.missed_days[self.used] = 0
        self.before[:] = self.outcomes[:, -1]
        self.outcomes[:] = UNKNOWN
        self.seen[:] = self.expected[:] = self.since_first_use[:] = 0
        return decay

    def features(self) -> dict[str, Floats]:
        return {
            "used_today": self.used.astype(np.float32),
            "seen_today": np.log1p(self.seen),
            "since_first_use": self.since_first_use / BINS_PER_DAY,
            "against_usual_today": np.log((self.seen + 1) / (self.expected + 1)),
        }

    def past_features(self) -> dict[str, Floats]:
        errors, lately = self.errors.T + 0.02, self.errors_lately.T + 0.02
        features = {
            "slept_in": self.nights_occupied / (self.days + 0.2),
            "error_usual": np.sqrt(errors[0] / (self.days + 0.2)),
            "error_usual_lately": np.sqrt(lately[0]),
        }
        against_usual = zip(
            np.log(errors[1:] / errors[0]), np.log(lately[1:] / lately[0]), strict=True
        )
        for name, pair in zip(SCORED_CURVES[1:], against_usual, strict=True):
            features[f"error_{name}"], features[f"error_{name}_lately"] = pair
        return features


HALF_LIVES_H: tuple[float, ...] = (0.25, 1, 4, 16, 72, 336)
HOURS, DAYS = slice(0, 3), slice(3, None)
"""The half-lives that tell of the last hours, and those that tell of the last days."""
SEEN, EXPECTED, KNOWN, ARRIVALS = range(4)
MOST_PEERS = 8

_SUFFIXES = [f"{hours}h" for hours in HALF_LIVES_H]
_DECAY = np.array([0.5 ** (1 / (hours * BINS_PER_HOUR)) for hours in HALF_LIVES_H], np.float32)


class OccupancyTrends(ZoneState):
    """How busy each zone and the site's other zones have been, against what was expected."""

    sums: Floats = stored("sums")
    surprises: NDArray[np.int8] = stored("surprises")
    """Seen less expected for the last 24 hours, in percent, by bin number."""
    with_peers: Floats = stored("with_peers")
    """Sums for the correlation of the zone's surprises with those of the other zones."""

    def __init__(self, site_sizes: Sequence[int]) -> None:
        zone_count = sum(site_sizes)
        self._sizes = np.array(site_sizes)
        self._firsts = self._sizes.cumsum() - self._sizes
        self.sums = np.zeros((zone_count, 4, len(HALF_LIVES_H)), np.float32)
        self.surprises = np.zeros((zone_count, BINS_PER_DAY), np.int8)
        self.with_peers = np.zeros((zone_count, 3), np.float32)

    def fade(self, bins: int) -> None:
        self.sums *= _DECAY**bins

    def observe(
        self, bin_number: int, seen: Flags, expected: Floats, known: Flags, arrived: Flags
    ) -> None:
        self.sums *= _DECAY
        self.sums += np.array([seen, expected, known, arrived]).T[..., None]
        self.surprises[:, bin_number % BINS_PER_DAY] = 100 * (seen - expected)

    def close_day(self, decay: Floats) -> None:
        own = self.blurred_surprises(slice(None))
        peers = self._mean_of_peers(own) * (own != 0)
        self.with_peers *= decay[:, None]
        for column, product in enumerate((own * peers, own**2, peers**2)):
            self.with_peers[:, column] += product.mean(axis=1)

    def blurred_surprises(self, zones: slice | Ints) -> Floats:
        return self.surprises[zones].astype(np.float32) @ blur(2) / 100

    def features(self) -> tuple[dict[str, Floats], dict[str, Floats]]:
        """Those of the `HOURS`, and those of the `DAYS`."""
        seen, expected, known, arrivals = self.sums.transpose(1, 2, 0).copy()
        measures = {
            "against_usual": np.log((seen + 0.5) / (expected + 0.5)).clip(-4, 4),
            "occupied": logit((seen + 0.005) / (known + 0.01)),
            "arrivals": np.log1p(arrivals / (known + 1) * 50),
            "known": known * (1 - _DECAY[:, None]),
        }
        return _by_half_life(HOURS, **measures), _by_half_life(DAYS, **measures)

    def peer_features(self) -> dict[str, Floats]:
        seen, expected, _, _ = self.sums_of_peers().transpose(1, 2, 0)
        together, own, peers = self.with_peers.T
        return _by_half_life(
            slice(None), peers_against_usual=np.log((seen + 0.2) / (expected + 0.2)).clip(-4, 4)
        ) | {
            "peers_now": seen[0],
            "peer_likeness": together / np.sqrt((own + 0.05) * (peers + 0.02)),
            "peers": np.log1p(np.minimum(self._sum_of_peers(self._reporting), MOST_PEERS)),
        }

    def sums_of_peers(self) -> Floats:
        """The mean of the `sums` of the site's other zones."""
        return self._mean_of_peers(self.sums)

    @property
    def _reporting(self) -> Floats:
        """1 for the zones that count as peers. Those without a presence sensor do not."""
        return (self.sums[:, KNOWN, DAYS.start] > 1).astype(np.float32)

    def _mean_of_peers(self, values: Floats) -> Floats:
        reporting = self._reporting
        peers = np.maximum(self._sum_of_peers(reporting), 1)
        return np.divide(self._sum_of_peers((values.T * reporting).T).T, peers).T

    def _sum_of_peers(self, values: Floats) -> Floats:
        totals = np.add.reduceat(values, self._firsts)
        return totals.repeat(self._sizes, axis=0) - values


def _by_half_life(half_lives: slice, **measures: Floats) -> dict[str, Floats]:
    return {
        f"{name}_{suffix}": column
        for name, columns in measures.items()
        for suffix, column in zip(_SUFFIXES[half_lives], columns[half_lives], strict=True)
    }
