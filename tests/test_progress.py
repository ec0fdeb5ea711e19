import io
import sys

import pytest

from tests.support.broker import wait_for
from zonecast.progress import showing_time


@pytest.mark.parametrize("is_terminal", [True, False])
def test_work_that_cannot_be_counted_shows_its_time_only_on_a_terminal(monkeypatch, is_terminal):
    screen = io.StringIO()
    screen.isatty = lambda: is_terminal
    monkeypatch.setattr(sys, "stderr", screen)
    with showing_time("Copying"):
        if is_terminal:
            wait_for(screen.getvalue, "the time")
    assert ("Copying: 00:" in screen.getvalue()) is is_terminal
