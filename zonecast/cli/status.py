"""`zonecast status`, with what needs attention first, and `zonecast explain`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Collection, Iterator, Sequence
from datetime import datetime
from typing import Any

from zonecast.cli.daemon_api import add_daemon_options, ask, print_json, printable
from zonecast.errors import InputError
from zonecast.report.wording import Scale, counted
from zonecast.timebase import load_timezone, spoken_time

Answer = dict[str, Any]

_NAMES_SHOWN = 6
_UNKNOWN = "-"
_PROBABLY_VACANT = "Probably vacant: no sign of life for days."
_KINDS = {"open": "Open", "comfortable": "Kept comfortable", "vacant": "Vacant"}


def add_status_arguments(parser: ArgumentParser) -> None:
    add_daemon_options(parser)


def status_command(arguments: Namespace) -> None:
    answer = ask(arguments)
    if arguments.json:
        print_json(answer)
    else:
        print("\n".join(map(printable, _site_lines(answer["site"], answer["zones"]))))


def add_explain_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "zone", nargs="+", metavar="ZONE", help="one or more, as the points list names them"
    )
    add_daemon_options(parser)


def explain_command(arguments: Namespace) -> None:
    if not (names := [word.strip() for word in arguments.zone if word.strip()]):
        raise InputError("name a zone; `zonecast status` lists them")
    if len(names) > 1:
        names = _zones_among(names, {zone["zone"] for zone in ask(arguments)["zones"]})
    zones = [ask(arguments, name) for name in names]
    if arguments.json:
        for zone in zones:
            print_json(zone)
    else:
        print("\n\n".join("\n".join(map(printable, _zone_lines(zone))) for zone in zones))


def _zones_among(words: Sequence[str], known: Collection[str]) -> list[str]:
    """A name may be typed without quotes. What is left over is one name, which gets a hint."""
    for count in range(len(words), 0, -1):
        if (name := " ".join(words[:count])) in known:
            return [name, *_zones_among(words[count:], known)]
    return [" ".join(words)] if words else []


class _Units:
    """Times and temperatures as the site reads them."""

    def __init__(self, answer: Answer) -> None:
        self.timezone = load_timezone(answer["timezone"])
        self.now: int = answer["now"]
        self._scale = Scale(answer["temperature_unit"])

    def time(self, epoch_ms: int) -> str:
        return spoken_time(epoch_ms, self.now, self.timezone)

    def span(self, start_ms: int, end_ms: int) -> str:
        """With dates, since a weekday that has passed would be taken for the next one."""
        start, end = (
            spoken_time(ms, self.now, self.timezone, dated=True) for ms in (start_ms, end_ms)
        )
        return f"{start} to {end}"

    def temperatures(self, *celsius: float | None) -> str:
        known = [f"{self._scale.of(value):.1f}" for value in celsius if value is not None]
        return f"{' to '.join(known)} °{self._scale.unit}" if known else _UNKNOWN


def _site_lines(site: Answer, zones: list[Answer]) -> Iterator[str]:
    units, set_back = _Units(site), sum(zone["state"] == "set back" for zone in zones)
    yield f"{site['name']}, {units.time(site['now'])}: {set_back} of {len(zones)} zones set back"
    alarms, muted = (list(_troubles(key, site, zones, units)) for key in ("alarms", "muted"))
    if not alarms:
        yield f"Nothing needs attention{' but what is muted' if muted else ''}."
    yield from (f"! {line}" for line in alarms)
    yield from (f"Muted: {line}" for line in muted)
    yield from (f"{zone['zone']}: {remark}" for zone in zones for remark in _remarks(zone, units))
    yield from filter(None, (site["control"]["pause_text"], site["control"]["text"]))
    if count := site["control"]["actions_in_force"]:
        yield f"In force: {counted(count, 'action')}, which `zonecast actions` lists."
    links = (f"{name} {'up' if is_up else 'DOWN'}" for name, is_up in site["links"].items())
    yield f"Links: {', '.join(links)}"
    if site["outbox_pending"] is not None:
        yield f"Outbox: {site['outbox_pending']:,} waiting for ThingsBoard"
    yield ""
    yield from _table([_row(zone, units) for zone in zones])


def _troubles(key: str, site: Answer, zones: list[Answer], units: _Units) -> Iterator[str]:
    yield from (each["text"] + _details(each, units) for each in site[key])
    places: dict[str, list[str]] = {}
    for zone in zones:
        for each in zone[key]:
            if "alarm" in each:  # the others are a link's, which the site's own line names
                places.setdefault(each["text"], []).append(zone["zone"] + _details(each, units))
    for text, names in places.items():
        others = f" and {len(names) - _NAMES_SHOWN} more" if names[_NAMES_SHOWN:] else ""
        yield f"{text}: {', '.join(names[:_NAMES_SHOWN])}{others}"


def _details(trouble: Answer, units: _Units) -> str:
    until = [f"until {units.time(trouble['until'])}"] if "until" in trouble else []
    details = [*trouble.get("details", ()), *until]
    return f" ({'; '.join(details)})" if details else ""


def _remarks(zone: Answer, units: _Units) -> Iterator[str]:
    if zone["probably_vacant"]:
        yield _PROBABLY_VACANT
    if cause := zone.get("vacancy_ended_by"):
        when = f" {units.time(zone['vacancy_ended_at'])}" if zone["vacancy_ended_at"] else ""
        yield f"Its declared vacancy ended early{when}: {cause}."


def _row(zone: Answer, units: _Units) -> dict[str, str]:
    current = zone["current"]
    return {
        "ZONE": zone["zone"],
        "GROUP": zone["group"] or "",
        "NOW": zone["state"],
        "ROOM": units.temperatures(current["temperature"]),
        "OWN": units.temperatures(*current["own"]),
        "RECOMMENDED": _recommended(zone, units),
        "APPLIED": units.temperatures(*current["applied"]),
        "WHY": zone["reason"] + _what_is_next(zone, units),
    }


def _recommended(zone: Answer, units: _Units) -> str:
    keys = () if zone["state"] == "expired" else ("recommended_from", "recommended_to")
    return units.temperatures(*map(zone.get, keys))


def _what_is_next(zone: Answer, units: _Units) -> str:
    if zone["state"] == "set back" and zone["setback_recommended"]:
        window = zone["empty_windows"][0]
        return "" if window["open_ended"] else f"; restore at {units.time(window['resume_at'])}"
    return f"; next empty at {units.time(start)}" if (start := zone["next_empty_at"]) else ""


def _table(rows: list[dict[str, str]]) -> Iterator[str]:
    """A column that is empty throughout is left out."""
    names = [name for name in rows[0] if any(row[name] for row in rows)]
    lines = [names, *([row[name] for name in names] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    yield from ("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def _zone_lines(zone: Answer) -> Iterator[str]:
    units = _Units(zone)
    row = _row(zone, units)
    yield f"{zone['zone']}: {zone['state']}"
    yield from (f"! {each['text']}{_details(each, units)}" for each in zone["alarms"])
    yield from (f"Muted: {each['text']}{_details(each, units)}" for each in zone["muted"])
    figures = {
        "room now": row["ROOM"],
        "own setpoint": row["OWN"],
        "recommended": row["RECOMMENDED"],
        "on the thermostat": row["APPLIED"],
    }
    if known := [f"{name} {value}" for name, value in figures.items() if value != _UNKNOWN]:
        line = "; ".join(known)
        yield f"  {line[0].upper()}{line[1:]}."
    yield from (f"  {sentence}" for sentence in zone["explanation"])
    if zone["probably_vacant"]:
        yield f"  {_PROBABLY_VACANT}"
    sections = {
        "Hours, bookings and declared periods": [
            _period_line(each, units) for each in (*zone["hours"], *zone["periods"])
        ],
        "Thermostats": [_control_line(each) for each in zone["thermostats"]],
        "Audit log, newest first": [
            f"{datetime.fromtimestamp(each['time'] / 1000, units.timezone):%a %d %b %H:%M:%S}  "
            + _control_line(each)
            for each in zone["writes"]
        ],
    }
    for title, lines in sections.items():
        if lines:
            yield f"{title}:"
            yield from (f"  {line}" for line in lines)


def _period_line(period: Answer, units: _Units) -> str:
    kind = "Booked" if period["source"] == "calendar" else _KINDS[period["kind"]]
    when = period.get("text") or units.span(period["start"], period["end"])
    return f"{kind} {when} ({'; '.join(filter(None, (period['source'], period.get('state'))))})"


def _control_line(entry: Answer) -> str:
    return f"{entry['name']}, {entry['setpoint']}: {entry['text']}"
