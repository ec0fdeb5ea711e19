import errno
import io
import sys
from types import SimpleNamespace

import pytest

from tests.support.broker import wait_for
from zonecast.progress import showing_share, showing_time


@pytest.mark.parametrize("is_terminal", [True, False])
def test_work_that_cannot_be_counted_shows_its_time_only_on_a_terminal(monkeypatch, is_terminal):
    screen = io.StringIO()
    screen.isatty = lambda: is_terminal
    monkeypatch.setattr(sys, "stderr", screen)
    with showing_time("Copying"):
        if is_terminal:
            wait_for(screen.getvalue, "the time")
    assert ("Copying: 00:" in screen.getvalue()) is is_terminal


def test_a_log_gets_whole_lines(capsys):
    with showing_share("Backtest"):
        print("{}", file=sys.stderr)
    first, between, last, end = capsys.readouterr().err.split("\n")
    assert (first[:14], between, last[:14], end) == ("Backtest:   0%", "{}", "Backtest: 100%", "")


def test_a_log_that_cannot_be_written_stops_no_work(monkeypatch):
    refused = []

    def refuse(text):
        refused.append(text)
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(sys, "stderr", SimpleNamespace(isatty=lambda: False, write=refuse))
    monkeypatch.setattr("zonecast.progress._QUIET_IN_A_LOG_S", 0)
    with showing_time("Erasing"):
        wait_for(lambda: len(refused) > 1, "a second drawing")
    assert refused[-1].startswith("Erasing")
