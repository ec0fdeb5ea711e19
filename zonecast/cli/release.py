"""`zonecast release`, and the same work as a part of `zonecast pause`"""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from functools import cache
from typing import TYPE_CHECKING

from zonecast.cli.acting import act, is_running, may_use_state
from zonecast.cli.daemon_api import printable
from zonecast.cli.options import add_site_option, duration_s
from zonecast.errors import ZonecastError

if TYPE_CHECKING:
    from zonecast.config.model import Settings
    from zonecast.gateway.control.record import SavedHold
    from zonecast.gateway.control.release import Release

PATIENCE_S = 20


def add_patience_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--seconds",
        type=duration_s,
        default=PATIENCE_S,
        help=f"wait this long for thermostats to confirm (default: {PATIENCE_S})",
    )


def add_release_arguments(parser: ArgumentParser) -> None:
    add_site_option(parser)
    add_patience_option(parser)


def release_command(arguments: Namespace) -> None:
    from zonecast.config.settings import load_settings

    settings = load_settings(arguments.config)  # not the points list, which may be why it stopped
    pause = cache(lambda: act(arguments, settings, "pause", {}))
    outcome = run_release(settings, arguments.seconds, pause)
    if outcome.has_paused:
        print(f"The site is paused until `zonecast resume`. {pause().get('warning', '')}".rstrip())
    print("\n".join(map(printable, describe(outcome))))
    check_release(outcome)


def are_setbacks_unattended(settings: "Settings") -> bool:
    if not may_use_state(settings) or is_running(settings):
        return False
    from zonecast.gateway.control.release import has_setbacks

    return has_setbacks(settings)


def run_release(settings: "Settings", patience_s: float, pause: Callable[[], object]) -> "Release":
    import asyncio

    from zonecast.gateway.control.release import release
    from zonecast.gateway.runtime.logs import configure_logs
    from zonecast.progress import progress_bar

    def show_left(count: int) -> None:
        bar.total = max(bar.total or 0, count)
        bar.update(bar.total - count - bar.n)

    configure_logs()
    with progress_bar("Restoring", 0, " setpoints", miniters=0) as bar:
        return asyncio.run(release(settings, patience_s, pause, show_left))


def describe(outcome: "Release") -> Iterator[str]:
    if not (outcome.found or outcome.left):
        yield "zonecast has nothing set back."
        return
    yield f"Restored {max(outcome.found - len(outcome.left), 0):,} of {outcome.found:,} setpoints."
    for hold in outcome.left:
        point, writable = hold.point, hold.writable
        if point.link in outcome.unreached:
            cause = f"the link {point.link} is down"
        elif hold.is_queued:
            cause = f"sent; it sleeps, and takes that within {writable.wiring.wake_up_s / 60:g} min"
        else:
            cause = "not confirmed"
        yield f"{point.zone}: {point.topic} to {writable.as_text(hold.own)}: {cause}"


def check_release(outcome: "Release") -> None:
    def has_failed(hold: "SavedHold") -> bool:
        return hold.point.link in outcome.unreached or not hold.is_queued

    if failed := sum(map(has_failed, outcome.left)):
        raise ZonecastError(
            f"{failed:,} may still be set back; try again, or set each by hand to the value above"
        )
