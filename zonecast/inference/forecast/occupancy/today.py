"""The day so far, and how well each profile has described the days before it."""

import numpy as np
from numpy.typing import NDArray

from zonecast.bins import Flags, Floats
from zonecast.inference.forecast.occupancy.odds import chance_of, unpack
from zonecast.inference.forecast.occupancy.profiles import CURVES, USE, USED_BINS, Expectation
from zonecast.inference.forecast.policy.ledger import OCCUPIED, UNKNOWN, Codes
from zonecast.inference.zone_state import ZoneState, stored
from zonecast.timebase import BINS_PER_DAY, BINS_PER_HOUR

JUDGED = ("usual", "fast", "slow", "weekly", "weekly_fast")
NIGHT = slice(1 * BINS_PER_HOUR, 5 * BINS_PER_HOUR)
HALF_LIFE_DAYS = 25
LATELY_HALF_LIFE_DAYS = 1.5
"""Short, so that a changed schedule shows in the errors at once."""


class Today(ZoneState):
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
        self.errors = np.zeros((zone_count, len(JUDGED)), np.float32)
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

    def close(self, expectation: Expectation, year_end: float) -> Floats:
        """Judge the day's profiles, start the next day, and return how much the past decays."""
        known, occupied = self.outcomes != UNKNOWN, self.outcomes == OCCUPIED
        share = known.mean(axis=1, dtype=np.float32)
        decay: Floats = 0.5 ** (share / HALF_LIFE_DAYS)
        errors = np.empty_like(self.errors)
        for column, name in enumerate(JUDGED):
            chances = chance_of(unpack(expectation.curves[:, CURVES.index(name)]))
            errors[:, column] = ((occupied - chances) ** 2 * known).mean(axis=1)
        self.errors[:] = decay[:, None] * self.errors + errors
        self.errors_lately *= 0.5 ** ((share * self.used)[:, None] / LATELY_HALF_LIFE_DAYS)
        self.errors_lately += errors * self.used[:, None]
        self.nights_occupied[:] = decay * self.nights_occupied + occupied[:, NIGHT].mean(axis=1)
        self.days[:] = decay * self.days + share
        self.missed_days += expectation.summary[:, USE] * share * (1 - year_end)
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
        for column, name in enumerate(JUDGED[1:], 1):
            features[f"error_{name}"] = np.log(errors[column] / errors[0])
            features[f"error_{name}_lately"] = np.log(lately[column] / lately[0])
        return features
