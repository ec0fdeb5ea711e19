import pytest

from tests.support.thingsboard import MODES
from tests.support.thingsboard.site import Site


@pytest.fixture(params=MODES)
def mode(request):
    return request.param


@pytest.fixture(autouse=True)
def stand_in_controls_nothing(monkeypatch):
    async def writes(self, zone, count):
        return []

    monkeypatch.setattr(Site, "thermostats", lambda self, zone: [], raising=False)
    monkeypatch.setattr(Site, "writes", writes, raising=False)
