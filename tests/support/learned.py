"""A fixture that spares stepped sites from learning the same past again."""

import hashlib

import numpy as np
import pytest

from zonecast.testing import stepped_site

LEARNED = {}


@pytest.fixture
def learn_each_history_once(monkeypatch):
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
