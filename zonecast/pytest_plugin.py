"""The pytest fixture. Installing zonecast registers it."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from zonecast.testing import Replayed


@pytest.fixture(scope="session")
def zonecast_replay() -> Callable[..., "Replayed"]:
    """`zonecast.testing.replay(recording, site, history=None, until=None)`"""
    from zonecast.testing import replay  # not at the top: every pytest run would pay for it

    return replay
