from functools import partial

import pytest

from tests.support.devices import Bench


@pytest.fixture
def bench_of(tmp_path):
    return partial(Bench.of, tmp_path)
