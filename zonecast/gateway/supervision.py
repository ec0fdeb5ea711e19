"""What becomes of a bug in work that nobody awaits: a task, a timer or a message's handler."""

import asyncio
import time
import traceback
from collections.abc import Coroutine
from typing import Any

import structlog

REPEAT_AFTER_S = 60

log = structlog.get_logger()
_running: set[asyncio.Task[None]] = set()
"""The event loop holds its tasks only weakly."""


class BugLog:
    """Logs bugs with their tracebacks, each line of code at most once a minute."""

    def __init__(self) -> None:
        self._total = 0
        self._logged_at: dict[tuple[str, int], float] = {}

    def report(self, event: str, error: BaseException, **facts: object) -> None:
        self._total += 1
        frames = traceback.walk_tb(error.__traceback__)
        place = [("", 0), *((frame.f_code.co_filename, line) for frame, line in frames)][-1]
        now, last = time.monotonic(), self._logged_at.get(place)
        if last is None or now - last >= REPEAT_AFTER_S:
            self._logged_at[place] = now
            log.error(event, exc_info=error, total=self._total, **facts)


def log_bugs_of(loop: asyncio.AbstractEventLoop) -> None:
    """Have a failure of any timer, callback or `supervised` task logged like any other event."""
    bugs = BugLog()

    def report(_: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
        # asyncio's own text shows a callback's arguments, which may hold a secret.
        error = context.get("exception") or RuntimeError(context["message"])
        bugs.report("task_failed", error, task=context.get("name", "callback"))

    loop.set_exception_handler(report)


def supervised(work: Coroutine[Any, Any, None], name: str) -> "asyncio.Task[None]":
    """Start a task that belongs to no task group. Its failure is reported at once."""
    task = asyncio.create_task(work, name=name)
    _running.add(task)
    task.add_done_callback(_finished)
    return task


def report_bug(error: BaseException, name: str) -> None:
    context = {"message": f"{name} failed", "name": name, "exception": error}
    asyncio.get_running_loop().call_exception_handler(context)


def _finished(task: "asyncio.Task[None]") -> None:
    _running.discard(task)
    if not task.cancelled() and (error := task.exception()):
        report_bug(error, task.get_name())
