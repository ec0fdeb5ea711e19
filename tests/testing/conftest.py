import hashlib

import numpy as np
import pytest

from tests.support import office
from zonecast.testing import replay, stepped_site

LEARNED = {}


@pytest.fixture
def _learn_each_history_once(monkeypatch):
    """Most tests start from the same past, which takes longer than all the rest of them."""
    learn_from = stepped_site.learn_from

    def remembering(forecaster, bins, numbers):
        bins, digest = list(bins), hashlib.sha256()
        for closed in bins:
            digest.update(closed.values.tobytes())
        calendar, rules = forecaster._calendar, tuple(forecaster.planner._rules)
        key = digest.digest(), tuple(numbers), rules, calendar.timezone.key, calendar.country
        if key in LEARNED:
            forecaster.load(LEARNED[key], np.arange(len(rules)))
        else:
            learned = learn_from(forecaster, bins, numbers).export()
            LEARNED[key] = {name: array.copy() for name, array in learned.items()}

    monkeypatch.setattr(stepped_site, "learn_from", remembering)


@pytest.fixture
def play(tmp_path, _learn_each_history_once):
    """Replay lines in the simulated office, on top of its history unless `days` is 0."""

    def play(lines, until=None, extra="", points=office.POINTS, days=9, signal="occupied"):
        return replay(
            office.write_recording(tmp_path, lines),
            office.write_site(tmp_path, extra, points),
            office.write_history(tmp_path, days, signal) if days else None,
            None if until is None else office.at(until),
        )

    return play
