"""Keeps an object in a process of its own, which works beside the one that calls it.

It is a plain child on two pipes. `multiprocessing` would run the caller's script a second time.
"""

import fcntl
import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from operator import methodcaller
from typing import IO, Any, ParamSpec, cast

from zonecast.errors import ZonecastError

Arguments = ParamSpec("Arguments")

_SENT_AT_ONCE, _PIPE_BYTES = 2**16, 2**20
"""So that neither process has to wake, or wait, for each of the other's steps."""

# Otherwise glibc hands each call's arrays back to the kernel, which costs a third of the time.
_KEEP_FREED_MEMORY = dict.fromkeys(["MALLOC_MMAP_THRESHOLD_", "MALLOC_TRIM_THRESHOLD_"], str(2**24))


class SecondCore:
    """The way to an object in a child process. Each job is a function that is given the object."""

    def __init__(self, child: "subprocess.Popen[bytes]") -> None:
        self._child = child
        self._jobs, self._answers = cast(IO[bytes], child.stdin), cast(IO[bytes], child.stdout)
        with suppress(AttributeError, OSError):  # only Linux can, and it may refuse
            for pipe in (self._jobs, self._answers):
                fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)

    def tell(self, job: Callable[[Any], object]) -> None:
        """Have a job done, in its turn and in no hurry."""
        self._send((job, False))

    def ask(self, job: Callable[[Any], object]) -> None:
        """Have a job done now. Its `answer` must be taken before anything else is sent."""
        self._send((job, True), at_once=True)

    def answer(self) -> Any:
        try:
            return pickle.load(self._answers)
        except (EOFError, pickle.UnpicklingError):
            raise self._ended() from None

    def _send(self, message: object, *, at_once: bool = False) -> None:
        try:
            self._jobs.write(pickle.dumps(message, pickle.HIGHEST_PROTOCOL))
            if at_once:
                self._jobs.flush()
        except BrokenPipeError:
            raise self._ended() from None

    def _ended(self) -> ZonecastError:
        return ZonecastError(f"a second process ended early, with status {self._child.wait()}")


def has_second_core() -> bool:
    """Only Linux says which of its cores a process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0)) > 1
    return os.cpu_count() != 1


@contextmanager
def copied_to_second_core(subject: object) -> Iterator[SecondCore]:
    """The copy, and whatever it has yet to do, ends with the block."""
    command = [sys.executable, "-P", "-m", __name__]
    environment = (
        _KEEP_FREED_MEMORY | os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))}
    )
    pipe = subprocess.PIPE
    # In its own group it does not hear Ctrl-C, and ends quietly when its pipe does.
    child = subprocess.Popen(
        command, _SENT_AT_ONCE, stdin=pipe, stdout=pipe, env=environment, process_group=0
    )
    try:
        core = SecondCore(child)
        core._send(subject, at_once=True)
        yield core
    finally:
        child.kill()
        with suppress(BrokenPipeError), child:
            pass


@contextmanager
def on_second_core(method: Callable[Arguments, None]) -> Iterator[Callable[Arguments, None]]:
    """Yield a stand-in for a bound method. Its object is up to date once the block has ended."""
    if not has_second_core():
        yield method
        return
    subject = cast(Any, method).__self__
    with copied_to_second_core(subject) as core:

        def call(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> None:
            core.tell(methodcaller(method.__name__, *arguments, **keywords))

        yield call
        core.ask(vars)
        vars(subject).update(core.answer())


def _serve(jobs: IO[bytes], answers: IO[bytes]) -> None:
    subject = pickle.load(jobs)
    while True:
        job, is_asked = pickle.load(jobs)
        answer = job(subject)
        if is_asked:
            answers.write(pickle.dumps(answer, pickle.HIGHEST_PROTOCOL))
            answers.flush()


if __name__ == "__main__":
    with suppress(EOFError, BrokenPipeError, pickle.UnpicklingError):  # the parent has gone
        _serve(sys.stdin.buffer, sys.stdout.buffer)
