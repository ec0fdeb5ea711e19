"""Runs the calls of one method in a process of their own, beside the work that makes them.

It is a plain child on two pipes. `multiprocessing` would run the caller's script a second time.
"""

import fcntl
import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any, ParamSpec, cast

from zonecast.errors import ZonecastError

Arguments = ParamSpec("Arguments")

_SENT_AT_ONCE, _PIPE_BYTES = 2**16, 2**20
"""So that neither process has to wake, or wait, for each of the other's steps."""

# Otherwise glibc hands each call's arrays back to the kernel, which costs a third of the time.
_KEEP_FREED_MEMORY = dict.fromkeys(["MALLOC_MMAP_THRESHOLD_", "MALLOC_TRIM_THRESHOLD_"], str(2**24))


@contextmanager
def on_second_core(method: Callable[Arguments, None]) -> Iterator[Callable[Arguments, None]]:
    """Yield a stand-in for a bound method. Its object is up to date once the block has ended."""
    if os.cpu_count() == 1:
        yield method
        return
    command = [sys.executable, "-P", "-m", __name__]
    environment = (
        _KEEP_FREED_MEMORY | os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))}
    )
    pipe = subprocess.PIPE
    # In its own group it does not hear Ctrl-C, and ends quietly when its pipe does.
    child = subprocess.Popen(
        command, _SENT_AT_ONCE, stdin=pipe, stdout=pipe, env=environment, process_group=0
    )
    calls = cast(IO[bytes], child.stdin)
    with suppress(AttributeError, OSError):  # only Linux can, and it may refuse
        fcntl.fcntl(calls, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)

    def call(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> None:
        try:
            calls.write(pickle.dumps((arguments, keywords), pickle.HIGHEST_PROTOCOL))
        except BrokenPipeError:
            raise _ended(child) from None

    try:
        cast(Any, call)(method)
        yield call
        answer = child.communicate()[0]
        if child.returncode:
            raise _ended(child)
        vars(cast(Any, method).__self__).update(pickle.loads(answer))
    finally:
        child.kill()
        with suppress(BrokenPipeError), child:
            pass


def _ended(child: "subprocess.Popen[bytes]") -> ZonecastError:
    return ZonecastError(f"a second process ended early, with status {child.wait()}")


def _serve(calls: IO[bytes], answer: IO[bytes]) -> None:
    (method,), _ = pickle.load(calls)
    with suppress(EOFError):
        while True:
            arguments, keywords = pickle.load(calls)
            method(*arguments, **keywords)
    pickle.dump(vars(method.__self__), answer)


if __name__ == "__main__":
    with suppress(EOFError, BrokenPipeError, pickle.UnpicklingError):  # the parent has gone
        _serve(sys.stdin.buffer, sys.stdout.buffer)
