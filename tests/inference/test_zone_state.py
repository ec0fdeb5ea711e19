import numpy as np
import pytest

from zonecast.inference.zone_state import ZoneState, stored

BOTH_ZONES = np.arange(2)


class Released(ZoneState):
    counts = stored("counts", ["in", "out"])
    last_bin = stored("last_bin")

    def __init__(self):
        self.counts, self.last_bin = np.array([[1, 2], [3, 4]]), 7


class Later(ZoneState):
    """The same, with its attributes renamed, a column added in front, and new state."""

    visits = stored("counts", ["through", "out", "in"])
    newest_bin = stored("last_bin")
    warmth = stored("warmth")

    def __init__(self):
        self.visits, self.newest_bin, self.warmth = np.zeros((2, 3), int), 0, np.ones(2)


def test_renames_and_additions_lose_nothing():
    later = Later()
    assert later.load(Released().export(), BOTH_ZONES) == ["counts/through", "warmth"]
    assert later.visits.tolist() == [[0, 2, 1], [0, 4, 3]]
    assert (later.newest_bin, later.warmth.tolist()) == (7, [1, 1])


@pytest.mark.parametrize(
    ("attribute", "value"), [("last_bin", 0.5), ("last_bin", [1]), ("extra", np.zeros(2))]
)
def test_state_that_would_not_be_saved_is_an_error(attribute, value):
    state = Released()
    setattr(state, attribute, value)
    with pytest.raises(TypeError, match=f"Released.{attribute}"):
        state.export()
