"""`zonecast discover`: find devices, and add them to the points list."""

import asyncio
import json
import sys
import time
from argparse import ArgumentParser, Namespace
from getpass import getpass
from pathlib import Path

from zonecast.cli.options import add_site_option, duration_s
from zonecast.config.model import Settings
from zonecast.config.points import zones_of
from zonecast.config.settings import load_settings
from zonecast.devices.discovery.dumps import frame_of_dump
from zonecast.devices.discovery.inventory import DeviceInventory
from zonecast.devices.discovery.listing import PointAdditions, add_devices
from zonecast.errors import InputError, ZonecastError
from zonecast.gateway.links.links import probe_links
from zonecast.gateway.offline.recording import read_recording
from zonecast.readings import MAIN_LINK, Message

_UNREAD_SHOWN = 60


def add_discover_arguments(parser: ArgumentParser) -> None:
    add_site_option(parser)
    add = parser.add_argument
    add("--seconds", type=duration_s, default=10, help="how long to listen (default: %(default)s)")
    add("--topic", default="#", metavar="FILTER", help="listen only here, such as 'zwave/#'")
    add("--out", type=Path, metavar="POINTS.csv", help="the list to add to (default: the site's)")
    add("--json", action="store_true", help="print the devices, and write only to --out")
    add("--all", action="store_true", help="also add the devices that you have removed")
    add = parser.add_argument_group("instead of listening (these need no site file)").add_argument
    add("--recording", type=Path, metavar="FILE", help="read a recording")
    add("--zwave-dump", type=Path, metavar="FILE", help="read a Z-Wave JS node or network dump")
    add(
        "--zway",
        nargs=2,
        action="append",
        default=[],
        metavar=("URL", "TOPIC"),
        help="read the device list of the Z-Way controller at http://USER@HOST:8083, whose "
        "device ids follow TOPIC, such as zway/status (may be repeated)",
    )
    add("--link", metavar="NAME", help="the link that --zwave-dump's or --zway's devices are on")


def discover_command(arguments: Namespace) -> int:
    listens = not (arguments.recording or arguments.zwave_dump or arguments.zway)
    writes = arguments.out or not arguments.json
    has_site = arguments.config != Path("site.toml") or arguments.config.exists()
    settings = load_settings(arguments.config) if listens or (writes and has_site) else None
    inventory = DeviceInventory()
    failures = _listen(arguments, settings, inventory) if settings and listens else {}
    _read_lists(arguments, settings, inventory)
    devices = inventory.devices()
    if arguments.json:
        print(json.dumps([device.as_json() for device in devices], indent=2))
    if writes and devices:
        path = arguments.out or (settings.site.points if settings else Path("points.csv"))
        report = _report(path, len(devices), add_devices(path, devices, arguments.all))
        print(report, file=sys.stderr if arguments.json else sys.stdout)
    if lines := inventory.unread.lines():
        print(_unread(lines, arguments.json), file=sys.stderr if arguments.json else sys.stdout)
    if failed := [f"link {link}: {cause}" for link, cause in failures.items() if cause]:
        raise ZonecastError("; ".join(failed))
    if not devices and not arguments.json:
        fix = "listen for longer (--seconds), or read a controller's list (--zway, --zwave-dump)"
        raise ZonecastError(f"found no device; {fix}" if listens else "found no device there")
    return 0


def _listen(arguments: Namespace, settings: Settings, inventory: DeviceInventory) -> dict[str, str]:
    *levels, last = arguments.topic.split("/")
    wildcards = [level for level in (*levels, last) if "+" in level or "#" in level]
    if not arguments.topic or "#" in levels or not set(wildcards) <= {"+", "#"}:
        raise InputError(f"--topic {arguments.topic!r} is not an MQTT filter, such as 'zwave/#'")
    print(f"Listening for {arguments.seconds:g} s…", file=sys.stderr)
    names = settings.device_link_names
    return asyncio.run(
        probe_links(settings, names, lambda _: [arguments.topic], inventory.hear, arguments.seconds)
    )


def _read_lists(
    arguments: Namespace, settings: Settings | None, inventory: DeviceInventory
) -> None:
    if arguments.recording:
        for message in read_recording(arguments.recording):
            inventory.hear(message)
    if arguments.zwave_dump:
        servers = list(settings.zwave_js) if settings else []
        if len(servers) > 1 and not arguments.link:
            raise InputError(f"say which server the dump is from: --link {' or '.join(servers)}")
        link = arguments.link or (servers[0] if servers else "zwave")
        inventory.hear(Message(time.time(), "", frame_of_dump(arguments.zwave_dump), link=link))
    for address, topic in arguments.zway:
        from zonecast.gateway.links.zway_list import parse_url, zway_messages

        url = parse_url(address)
        if url.user and url.password is None:
            try:
                url = url.with_password(getpass(f"Password for {url.user} at {url.host}: "))
            except EOFError:
                raise InputError(f"--zway: no password was given for {url.host}") from None
        for message in asyncio.run(zway_messages(url, topic, arguments.link or MAIN_LINK)):
            inventory.hear(message)


def _unread(lines: list[str], in_full: bool) -> str:
    shown = lines if in_full else lines[:_UNREAD_SHOWN]
    more = [f"and {len(lines) - len(shown):,} more, which --json lists"] * (shown != lines)
    title = "Heard, but given no row. To use one, add a row with its signal, topic and field:"
    return "\n  ".join([title, *shown, *more])


def _report(path: Path, found: int, additions: PointAdditions) -> str:
    lines = [f"Devices found: {found:,}. Already in {path}: {additions.listed:,}."]
    if points := additions.points:
        lines.append(f"Points added: {len(points):,}. Zones: {len(zones_of(points)):,}.")
        guessed = any(point.unit for point in points)
        what = "The zones, and the units of plain values, are" if guessed else "The zones are"
        lines.append(f"{what} guesses: correct them, then run `zonecast check`.")
    if additions.removed:
        lines.append(f"Left out, since you removed them: {additions.removed:,}. --all adds them.")
    lines += (
        f"Left out {address!r}: a table cannot hold its topic; rename the device."
        for address in additions.unwritable
    )
    return "\n".join(lines)
