import pytest

from tests.support import office
from zonecast.config.site import load_site
from zonecast.gateway.runtime.pipeline import Pipeline
from zonecast.readings import Message
from zonecast.timebase import BIN_S

START = office.EVENING.timestamp()


@pytest.mark.parametrize(("before", "after", "state"), [(1, 24, "ok"), (24, 1, "silent")])
def test_a_reload_applies_a_new_limit_of_silence_at_once(tmp_path, before, after, state):
    def site(hours):
        return load_site(office.write_site(tmp_path, f"[devices]\nsilent_after_hours = {hours}"))

    pipeline = Pipeline(*site(before), START, lambda _: None)
    pipeline.receive(Message(START, "hall/heat", b"20"))
    for quarter in range(1, 13):
        pipeline.advance(START + quarter * BIN_S)
    reloaded = pipeline.successor(*site(after), pipeline.now)
    assert reloaded.advisor.devices("hall")[0].state == state
