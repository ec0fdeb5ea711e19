import pytest

from tests.support import office
from zonecast.testing import replay


@pytest.fixture
def play(tmp_path, learn_each_history_once):
    """Replay lines in the simulated office, on top of its history unless `days` is 0."""

    def play(lines, until=None, extra="", points=office.POINTS, days=9, signal="occupied"):
        return replay(
            office.write_recording(tmp_path, lines),
            office.write_site(tmp_path, extra, points),
            office.write_history(tmp_path, days, signal) if days else None,
            None if until is None else office.at(until),
        )

    return play
