"""Logs go to standard error: readable on a terminal, and JSON otherwise."""

import logging
import sys
from collections.abc import Callable
from contextlib import suppress

import structlog


class _StandardError:
    def __getattr__(self, _level: str) -> Callable[[str], None]:
        return self._write

    def _write(self, line: str) -> None:
        with suppress(OSError):  # a log on a full disk must not stop the daemon
            sys.stderr.write(line + "\n")
            sys.stderr.flush()


def configure_logs(level: int = logging.INFO) -> None:
    renderers: list[structlog.typing.Processor] = (
        # The plain formatter shows no local variables, which may hold secrets.
        [structlog.dev.ConsoleRenderer(exception_formatter=structlog.dev.plain_traceback)]
        if sys.stderr.isatty()
        else [structlog.processors.format_exc_info, structlog.processors.JSONRenderer()]
    )
    structlog.configure(
        processors=[
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso"),
            *renderers,
        ],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=_StandardError,
    )
