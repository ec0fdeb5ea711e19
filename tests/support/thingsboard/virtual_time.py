"""An event loop that skips ahead whenever it would wait, so that hours pass at once.

Sockets and threads stay real. Both ends of each socket must be on this loop.
"""

import asyncio
import functools
import random
import selectors
from types import SimpleNamespace
from unittest.mock import patch

START = 1_798_000_200
"""The epoch time at which the loop starts: a bin's start."""


class _Skipper(selectors.DefaultSelector):
    now = 1000.0
    threads_at_work = 0

    def select(self, timeout=None):
        if timeout is None or (self.threads_at_work and timeout):
            return super().select(0.05)
        if (events := super().select(0)) or timeout == 0:
            return events
        if timeout > 1 and (events := super().select(0.001)):  # bytes still in the kernel
            return events
        self.now += timeout
        return []


class _VirtualLoop(asyncio.SelectorEventLoop):
    def __init__(self):
        self._skipper = _Skipper()
        super().__init__(self._skipper)

    def time(self):
        return self._skipper.now

    def run_in_executor(self, *arguments):
        self._skipper.threads_at_work += 1
        future = super().run_in_executor(*arguments)
        future.add_done_callback(self._thread_done)
        return future

    async def shutdown_default_executor(self, *timeout):
        self._skipper.threads_at_work += 1  # or its timeout would be skipped to
        await super().shutdown_default_executor(*timeout)

    def _thread_done(self, _future):
        self._skipper.threads_at_work -= 1


def now():
    return START - _Skipper.now + asyncio.get_running_loop().time()


def in_virtual_time(test):
    @functools.wraps(test)
    def run(*arguments, **fixtures):
        with asyncio.Runner(loop_factory=_VirtualLoop) as runner:
            clock, crashes = runner.get_loop().time, []
            runner.get_loop().set_exception_handler(lambda _, crash: crashes.append(crash))
            with (
                patch("paho.mqtt.client.time_func", clock),
                patch("zonecast.gateway.links.base.time", SimpleNamespace(monotonic=clock)),
                patch("zonecast.gateway.links.base.random", random.Random(6)),
            ):
                runner.run(test(*arguments, **fixtures))
        assert not crashes

    return run


async def until(condition, within_s=600):
    """Return the seconds that passed, by the loop's clock, until the condition held."""
    clock = asyncio.get_running_loop().time
    start = clock()
    while not condition():
        assert clock() - start < within_s, f"not within {within_s} s"
        await asyncio.sleep(max(0.01, (clock() - start) / 50))
    return clock() - start
