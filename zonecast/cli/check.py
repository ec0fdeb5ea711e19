"""`zonecast check`"""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from typing import TYPE_CHECKING

from zonecast.cli.options import add_site_option, duration_s
from zonecast.errors import ZonecastError

if TYPE_CHECKING:
    from zonecast.config.model import Settings
    from zonecast.config.points import Point


def add_check_arguments(parser: ArgumentParser) -> None:
    add_site_option(parser)
    parser.add_argument("--offline", action="store_true", help="stop after the files")
    parser.add_argument(
        "--seconds", type=duration_s, default=5, help="listen for devices this long (default: 5)"
    )
    parser.add_argument(
        "--schema", action="store_true", help="only print the JSON Schema of a site file"
    )


def check_command(arguments: Namespace) -> None:
    if arguments.schema:
        from zonecast.config.settings import site_file_schema

        print(json.dumps(site_file_schema(), indent=2))
    else:
        _check_site(arguments)


def _check_site(arguments: Namespace) -> None:
    from zonecast.config.site import check_secrets, load_site
    from zonecast.gateway.offline.controllable import describe_control
    from zonecast.gateway.offline.start_obstacles import check_state_folder
    from zonecast.gateway.offline.survey import describe_zones

    settings, points = load_site(arguments.config)
    check_secrets(settings)
    if settings.site.model:
        from zonecast.inference.forecast.methods import check_bundle
        from zonecast.models.bundle import load_bundle

        check_bundle(load_bundle(settings.site.model))
    remarks = [*check_state_folder(settings), *_calendars(settings, not arguments.offline)]
    print(f"{arguments.config} and {settings.site.points.name} are valid.", *remarks, sep="\n")
    if settings.thingsboard:
        print(_usage(settings, points))
    if arguments.offline:
        print(*describe_zones(settings, points), *describe_control(settings, points), sep="\n")
    else:
        import asyncio

        asyncio.run(_try_connections(settings, points, arguments.seconds))


def _calendars(settings: "Settings", fetch_urls: bool) -> Sequence[str]:
    if not settings.calendars:
        return ()
    import asyncio

    from zonecast.gateway.calendars.offline import describe_calendars
    from zonecast.progress import showing_time

    with showing_time("Reading the calendars"):
        return asyncio.run(describe_calendars(settings, fetch_urls=fetch_urls))


def _usage(settings: "Settings", points: Sequence["Point"]) -> str:
    from zonecast.gateway.thingsboard.usage import describe_usage
    from zonecast.signals import FROM_THE_SITE, Signal

    signals: dict[str, set[Signal]] = {}
    for point in points:
        # A row that takes a whole device may give anything.
        signals.setdefault(point.zone, set()).update(
            set(Signal) - {Signal.HVAC_POWER, Signal.SITE_HVAC_POWER}
            if point.signal is None
            else [point.signal]
        )
    site_wide = {FROM_THE_SITE[s] for s in signals.pop("", ()) if s in FROM_THE_SITE}
    by_zone = {zone: own | site_wide for zone, own in signals.items()}
    return describe_usage(by_zone, settings.control, points)


async def _try_connections(settings: "Settings", points: Sequence["Point"], seconds: float) -> None:
    from zonecast.gateway.offline.start_obstacles import check_page_address
    from zonecast.gateway.offline.survey import survey_devices

    survey = await survey_devices(settings, points, seconds)
    print(*survey.lines, sep="\n", flush=True)
    if settings.thingsboard:
        from zonecast.gateway.thingsboard.session import probe

        print(f"Link thingsboard: {await probe(settings)}")
    if survey.failure:
        raise ZonecastError(survey.failure)
    check_page_address(settings)
