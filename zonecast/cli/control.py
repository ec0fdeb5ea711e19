"""`zonecast pause`, `resume` and `release`"""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from zonecast.cli.daemon_api import printable
from zonecast.cli.options import add_site_option, duration_s
from zonecast.errors import ZonecastError

if TYPE_CHECKING:
    from zonecast.gateway.control.release import Release

PATIENCE_S = 20


def add_release_arguments(parser: ArgumentParser) -> None:
    add_site_option(parser)
    parser.add_argument(
        "--seconds",
        type=duration_s,
        default=PATIENCE_S,
        help=f"wait this long for thermostats to confirm (default: {PATIENCE_S})",
    )


add_pause_arguments = add_release_arguments


def add_resume_arguments(parser: ArgumentParser) -> None:
    add_site_option(parser)


def release_command(arguments: Namespace, *, is_pause: bool = False) -> None:
    import asyncio

    from zonecast.config.settings import load_settings
    from zonecast.gateway.control.release import release
    from zonecast.gateway.runtime.logs import configure_logs
    from zonecast.gateway.state.pause import set_paused

    configure_logs()
    settings = load_settings(arguments.config)  # not the points list, which may be why it stopped
    if is_pause:
        set_paused(settings.site.state_dir, True)
    outcome = asyncio.run(release(settings, arguments.seconds))
    if is_pause or outcome.has_paused:
        print("The site is paused until `zonecast resume`.")
    _report(outcome)


def pause_command(arguments: Namespace) -> None:
    release_command(arguments, is_pause=True)


def resume_command(arguments: Namespace) -> None:
    from zonecast.config.settings import load_settings
    from zonecast.gateway.state.pause import is_paused, set_paused

    state_dir = load_settings(arguments.config).site.state_dir
    if is_paused(state_dir):
        set_paused(state_dir, False)
        print("The pause is lifted.", end=" ")
    else:
        print("No operator had paused the site.", end=" ")
    print("A pause in the site file or in ThingsBoard is lifted there.")


def _report(outcome: "Release") -> None:
    if not (outcome.found or outcome.left):
        print("zonecast has nothing set back.")
        return
    print(f"Restored {max(outcome.found - len(outcome.left), 0):,} of {outcome.found:,} setpoints.")
    failed = 0
    for hold in outcome.left:
        point, writable = hold.point, hold.writable
        if point.link in outcome.unreached:
            cause = f"the link {point.link} is down"
        elif hold.is_queued:
            cause = f"sent; it sleeps, and takes that within {writable.wiring.wake_up_s / 60:g} min"
        else:
            cause = "not confirmed"
        failed += point.link in outcome.unreached or not hold.is_queued
        print(printable(f"{point.zone}: {point.topic} to {writable.as_text(hold.own)}: {cause}"))
    if failed:
        raise ZonecastError(
            f"{failed:,} may still be set back; try again, or set each by hand to the value above"
        )
