import os
import signal

import pytest

from zonecast.errors import ZonecastError
from zonecast.second_core import has_second_core, on_second_core

pytestmark = pytest.mark.skipif(not has_second_core(), reason="there is no second core")


class Notebook:
    def __init__(self):
        self.notes, self.process = [], None

    def note(self, text, *, dies=False):
        if dies:
            os.kill(os.getpid(), signal.SIGKILL)
        self.notes.append(text)
        self.process = os.getpid()


def test_calls_run_in_order_in_another_process_with_the_values_that_they_were_given():
    notebook, words = Notebook(), []
    with on_second_core(notebook.note) as note:
        for word in "abc":
            words.append(word)
            note(words)
    assert notebook.notes == [["a"], ["a", "b"], ["a", "b", "c"]]
    assert notebook.process != os.getpid()


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="only Linux confines a process")
def test_a_process_that_is_confined_to_one_core_starts_no_other():
    notebook, cores = Notebook(), os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        with on_second_core(notebook.note) as note:
            note("a")
    finally:
        os.sched_setaffinity(0, cores)
    assert notebook.process == os.getpid()


@pytest.mark.parametrize("later_calls", [0, 100])
def test_a_process_that_is_killed_gives_an_error_and_no_partial_result(later_calls):
    def take_notes():
        with on_second_core(notebook.note) as note:
            note("a")
            note("b", dies=True)
            for _ in range(later_calls):
                note("c" * 10_000)

    notebook = Notebook()
    with pytest.raises(ZonecastError, match="ended early, with status -9"):
        take_notes()
    assert notebook.notes == []
