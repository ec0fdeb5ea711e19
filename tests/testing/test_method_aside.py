"""A long replay forecasts its setpoints in a second process."""

import psutil
import pytest

from tests.support import office
from zonecast.errors import InputError
from zonecast.second_core import has_second_core
from zonecast.testing import method_aside, replaying

pytestmark = pytest.mark.skipif(not has_second_core(), reason="there is no second core")


def children():
    return set(psutil.Process().children())


def test_it_publishes_the_same_as_one_process(play, monkeypatch):
    lines = [*office.resting(), (20, "office/heat", 23), (200, "office/occupied", True)]
    alone = play(lines, until=300, days=2)
    monkeypatch.setattr(replaying, "BYTES_WORTH_A_PROCESS", 0)
    monkeypatch.setattr(method_aside, "FORECASTS_DURING_START", 6)
    shared = play(lines, until=300, days=2)
    assert shared.messages == alone.messages
    assert "from_low" in shared.advice("office")["forecast"]


def test_the_process_ends_with_a_replay_that_fails(tmp_path, monkeypatch):
    monkeypatch.setattr(replaying, "BYTES_WORTH_A_PROCESS", 0)
    recording, before, started = (
        office.write_recording(tmp_path, office.resting()),
        children(),
        set(),
    )
    recording.write_text(recording.read_text() + "not a message\n")
    with pytest.raises(InputError, match="each line should be like"):
        replaying.play(recording, office.write_site(tmp_path), lambda _: started.update(children()))
    assert len(started - before) == 1
    assert children() <= before
