import pytest

from tests.support.histories import save
from zonecast.config.points import load_points
from zonecast.history import read_history


@pytest.fixture
def points_of(tmp_path):
    """Load rows of a points list that only say where a history has each value."""
    header = "zone,signal,history_device,history_key,unit,former_zone,topic,dialect\n"
    return lambda *rows: load_points(save(tmp_path / "points.csv", header + "\n".join(rows)))


@pytest.fixture
def read(tmp_path):
    def read(text, timezone="UTC", points=None, **options):
        return read_history(save(tmp_path / "history.csv", text), timezone, points, **options)

    return read
