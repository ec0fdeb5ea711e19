import pytest

from tests.support.thingsboard import MODES


@pytest.fixture(params=MODES)
def mode(request):
    return request.param
