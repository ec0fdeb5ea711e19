"""`zonecast status`, with what needs attention first, and `zonecast explain`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from zonecast.cli.daemon_api import add_daemon_options, ask, print_json, printable
from zonecast.errors import InputError
from zonecast.timebase import load_timezone

_COLUMNS = ("ZONE", "NOW", "ROOM", "PREDICTED", "OCCUPIED", "NEXT EMPTY WINDOW")
_NAMES_SHOWN = 6
_UNKNOWN = "-"


def add_status_arguments(parser: ArgumentParser) -> None:
    add_daemon_options(parser)


def status_command(arguments: Namespace) -> None:
    answer = ask(arguments)
    if arguments.json:
        print_json(answer)
    else:
        print("\n".join(map(printable, _Report(answer["site"], answer["zones"]).lines())))


class _Report:
    def __init__(self, site: dict[str, Any], zones: list[dict[str, Any]]) -> None:
        self._site, self._zones = site, zones
        self._timezone = load_timezone(site["timezone"])

    def lines(self) -> Iterator[str]:
        site = self._site
        set_back = sum(zone["state"] == "set back" for zone in self._zones)
        yield (
            f"{site['name']}, {self._time(site['now'])}: "
            f"{set_back} of {len(self._zones)} zones set back"
        )
        yield from [f"! {item}" for item in self._attention()] or ["Nothing needs attention."]
        yield from filter(None, (site["control"]["pause_text"], site["control"]["text"]))
        links = (f"{name} {'up' if is_up else 'DOWN'}" for name, is_up in site["links"].items())
        yield f"Links: {', '.join(links)}"
        if site["outbox_pending"] is not None:
            yield f"Outbox: {site['outbox_pending']:,} waiting for ThingsBoard"
        yield ""
        rows = [_COLUMNS, *map(self._row, self._zones)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        yield from ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)

    def _attention(self) -> Iterator[str]:
        yield from self._site["attention"]
        names_by_alarm: dict[str, list[str]] = {}
        for zone in self._zones:
            for alarm in zone["attention"]:
                names_by_alarm.setdefault(alarm, []).append(zone["zone"])
        for alarm, names in names_by_alarm.items():
            others = f" and {len(names) - _NAMES_SHOWN} more" if names[_NAMES_SHOWN:] else ""
            yield f"{alarm}: {', '.join(names[:_NAMES_SHOWN])}{others}"

    def _row(self, zone: dict[str, Any]) -> tuple[str, ...]:
        windows = (
            f"{self._time(window['start'])} to {self._time(window['end'])}"
            for window in zone.get("empty_windows", ())
        )
        return (
            zone["zone"],
            zone["state"],
            self._temperatures(zone.get("temperature")),
            self._temperatures(zone.get("predicted_from"), zone.get("predicted_to")),
            f"{zone['p_occupied']:.0%}" if "p_occupied" in zone else _UNKNOWN,
            next(windows, zone.get("abstain_reason") or _UNKNOWN),
        )

    def _time(self, epoch_ms: int) -> str:
        return f"{datetime.fromtimestamp(epoch_ms / 1000, self._timezone):%a %H:%M}"

    def _temperatures(self, *celsius: float | None) -> str:
        unit = self._site["temperature_unit"]
        known = [c * 1.8 + 32 if unit == "F" else c for c in celsius if c is not None]
        return f"{' to '.join(f'{value:.1f}' for value in known)} °{unit}" if known else _UNKNOWN


def add_explain_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("zone", nargs="+", metavar="ZONE", help="its name in the points list")
    add_daemon_options(parser)


def explain_command(arguments: Namespace) -> None:
    if not (name := " ".join(arguments.zone).strip()):
        raise InputError("name a zone; `zonecast status` lists them")
    zone = ask(arguments, name)
    if arguments.json:
        print_json(zone)
        return
    print(printable(f"{zone['zone']}: {zone['state']}"))
    for sentence in zone["explanation"]:
        print(f"  {printable(sentence)}")
    for line in _control_lines(zone):
        print(printable(line))


def _control_lines(zone: dict[str, Any]) -> Iterator[str]:
    if zone["thermostats"]:
        yield "Thermostats:"
    for each in zone["thermostats"]:
        yield f"  {each['device']}, {each['setpoint']}: {each['text']}"
    if zone["writes"]:
        yield "Audit log, newest first:"
    timezone = load_timezone(zone["timezone"])
    for each in zone["writes"]:
        time = datetime.fromtimestamp(each["time"] / 1000, timezone)
        yield f"  {time:%a %d %b %H:%M:%S}  {each['device']}, {each['setpoint']}: {each['text']}"
