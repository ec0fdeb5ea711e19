"""The points list: which values and devices belong to which zone."""

import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from math import inf
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec

from zonecast.config.points.field_paths import steps_of
from zonecast.config.units import UNITS, parts_of, unit_named
from zonecast.config.words import check_values
from zonecast.errors import InputError, suggestion
from zonecast.readings import MAIN_LINK
from zonecast.signals import FROM_THE_SITE, SETPOINTS, SIGNALS, Signal
from zonecast.tables import Sheet, column_key, open_table

if TYPE_CHECKING:
    from zonecast.config.model import Settings

ANY_SIGNAL = "*"
VALUE_PLACE = "{value}"
MAX_POINTS = 200_000
MAX_ZONE_CHARACTERS = 100
MAX_TOPIC_CHARACTERS = 1000
MAX_ENDPOINT = 127


class DialectEntry(NamedTuple):
    """A dialect's reader, and how the points list writes its devices."""

    reader: str
    """Its class, as `module:Class` in `zonecast.devices.dialects`, which imports this module."""
    on_zwave_server: bool = False
    """Its link is a `[zwave_js.NAME]` and not a broker, and an address is `node 5`."""
    named_endpoints: bool = False
    """An endpoint is a name and not a number, so discovery writes it out."""
    only_changes: bool = False
    """It publishes only changes, so discovery may not have heard all that a device gives."""
    address: str = ".*"
    """What the address of any of its devices matches."""
    example: str = ""


DIALECTS = {
    "zwave-js": DialectEntry("zwave.server:ZwaveJs", on_zwave_server=True),
    "zwave-js-ui": DialectEntry(
        "zwave.mqtt:ZwaveJsUi",
        address=r"(?!.*/(endpoint_\d+(/|$)|(48|49|50|64|66|67|113|128)/\d/[A-Za-z])).*",
        example="zwave/Office/Thermostat",
    ),
    "zway": DialectEntry(
        "zway:Zway",
        only_changes=True,
        address=r".+/(ZWayVDev_[^/]+_|controls/)\d+",
        example="zway/status/ZWayVDev_zway_5",
    ),
    "zigbee2mqtt": DialectEntry(
        "zigbee.mqtt:Zigbee2Mqtt",
        named_endpoints=True,
        address=r"(?!.*/(set|get|availability)$).*",
        example="zigbee2mqtt/NAME",
    ),
}
"""Every dialect, by its name in the points list. Discovery offers a topic to each in this order."""


class Point(NamedTuple):
    """One value or, with a dialect, what to take from one device. Control stores it by position."""

    zone: str
    signal: Signal | None
    """None takes all that the device gives."""
    topic: str
    """With a dialect, the device's address. Empty where only a history has the value."""
    field: str = ""
    """A path into the payload. With a dialect, the endpoint."""
    unit: str = ""
    """A key of `UNITS`, or empty."""
    dialect: str = ""
    link: str = MAIN_LINK
    name: str = ""
    former_zone: str = ""
    history_device: str = ""
    history_key: str = ""
    command_topic: str = ""
    command_template: str = ""
    """Holds `VALUE_PLACE`. Empty for the bare number."""
    command_step: float | None = None
    command_lowest: float | None = None
    command_highest: float | None = None
    """These three are in the unit that the thermostat is written in."""
    wake_up_s: float | None = None
    group: str = ""
    """The floor, or other part of the building, that the zone is in."""
    values: str = ""
    """The device's own words, as `words.stated_values` reads them: `manual=heat day=heat`."""

    @property
    def may_be_setpoint(self) -> bool:
        """A row for a whole device may give one."""
        return self.signal is None or self.signal in SETPOINTS


COLUMNS = Point._fields
_COMMAND_RANGES = {
    "command_step": (0.01, 5),
    "command_lowest": (0, 330),
    "command_highest": (0, 330),
    "wake_up_s": (0, 7 * 86_400),
}
_COMMAND_COLUMNS = ("command_topic", "command_template", *_COMMAND_RANGES)
_A_SLIP = 0.85
"""How like a command's column another must be to be refused. `comment` is somewhat like them."""
_OF_THE_SITE = {
    *FROM_THE_SITE,
    Signal.HUMIDITY,
    Signal.CO2,
    Signal.POWER,
    Signal.BATTERY,
}
"""What a row with no zone may carry. Any other is a slip, such as a spreadsheet's merged cell."""
_WHOLE_NUMBER = r"(\d{1,4})(?:\.0+)?"
_REQUIRED = ("zone", "signal", "topic")
CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f-\x9f]")


class _CellError(Exception):
    def __init__(self, column: str, cause: str) -> None:
        self.column, self.cause = column, cause


def load_site_points(settings: "Settings") -> tuple[Point, ...]:
    """Read a site's points list, and check that the site file has each link that it names."""
    return load_points(settings.site.points, settings)


def load_points(path: Path, settings: "Settings | None" = None) -> tuple[Point, ...]:
    if not path.exists():
        raise InputError(f"{path}: there is no such points list; `zonecast discover` writes one")
    with open_table(path, COLUMNS.__contains__) as sheet:
        points = read_points(sheet, settings)
    if not zones_of(points):
        raise InputError(f"{path} names no zone; add rows, or let `zonecast discover` find them")
    return points


def read_points(sheet: Sheet, settings: "Settings | None" = None) -> tuple[Point, ...]:
    _check_header(sheet)
    rows: dict[Point, int] = {}
    for row, cells in sheet.records():
        if _is_remark(cells):
            continue
        try:
            for point in _points_in(cells, settings):
                rows.setdefault(point, row)
        except _CellError as error:
            raise sheet.error(row, error.column, error.cause) from None
        if len(rows) > MAX_POINTS:
            raise sheet.error(row, None, f"a points list may hold at most {MAX_POINTS:,} points")
    _check_agreement(sheet, rows)
    return tuple(rows)


def zones_of(points: Iterable[Point]) -> tuple[str, ...]:
    """In the order of the list."""
    return tuple(dict.fromkeys(point.zone for point in points if point.zone))


def devices_by_zone(points: Iterable[Point]) -> dict[str, set[str]]:
    """Return each zone's sources, by which it can be recognised under a new name."""
    sources: dict[str, set[str]] = {}
    for point in points:
        if point.zone and point.topic:
            sources.setdefault(point.zone, set()).add(f"{point.link} {point.topic} {point.field}")
    return sources


def groups_of(points: Iterable[Point]) -> dict[str, str]:
    """Return the group of each zone that has one. The first of its rows to name one decides."""
    return {p.zone: p.group for p in reversed(list(points)) if p.zone and p.group}


def renames(points: Iterable[Point]) -> dict[str, str]:
    """Return the former name of each renamed zone."""
    return {p.zone: p.former_zone for p in points if p.former_zone and p.former_zone != p.zone}


def _check_header(sheet: Sheet) -> None:
    absent = [column for column in COLUMNS if column not in sheet.columns]
    for written, key in zip(sheet.header, sheet.columns, strict=True):
        # Columns of the operator's own are welcome, unless they look like a slip.
        hint = suggestion(key, set(absent) - {"name", "group", "values", *_COMMAND_COLUMNS})
        hint = suggestion(key, set(absent) & set(_COMMAND_COLUMNS), _A_SLIP) or hint
        if key not in COLUMNS and hint:
            raise sheet.error(sheet.header_row, written, f"there is no such column{hint}")
    if missing := [column for column in _REQUIRED if column in absent]:
        fix = "the header should be zone,signal,topic,field,unit"
        raise sheet.error(sheet.header_row, None, f"the column {missing[0]!r} is missing; {fix}")


def _is_remark(cells: Mapping[str, str]) -> bool:
    """A comment, or the header again. '#101' with a signal beside it is a room."""
    first = next(iter(cells.values()))
    commented = first.startswith("# ") or (first.startswith("#") and not cells["topic"])
    return commented or cells["signal"].casefold() == "signal"


def _points_in(cells: Mapping[str, str], settings: "Settings | None") -> Iterator[Point]:
    # Thousands of rows repeat a few words.
    text: dict[str, Any] = {column: sys.intern(cells.get(column, "")) for column in COLUMNS}
    dialect = _dialect(text["dialect"])
    signals = _signals(text.pop("signal"), dialect)
    unit = _unit(text["unit"], signals)
    text |= {
        "dialect": dialect,
        "topic": _topic(text["topic"], dialect, text["history_device"] or text["history_key"]),
        "field": _field(text["field"], dialect),
        "link": _link(text["link"], dialect, settings),
    }
    for column in ("zone", "former_zone"):
        if len(text[column]) > MAX_ZONE_CHARACTERS or CONTROL_CHARACTERS.search(text[column]):
            raise _CellError(column, f"keep it to one line of {MAX_ZONE_CHARACTERS} characters")
    if not text["zone"] and (text["former_zone"] or not _OF_THE_SITE.issuperset(signals)):
        raise _CellError(
            "zone", "it is empty, but this row is not about the whole site; name the zone"
        )
    if text["history_key"] and (len(signals) > 1 or None in signals):
        raise _CellError("history_key", "a key is one signal; give it a row of its own")
    if text["values"]:
        _check_values(text["values"], signals)
    command = _command({column: text.pop(column) for column in _COMMAND_COLUMNS}, text, signals)
    for signal in signals:
        text["unit"] = unit if unit and signal in (None, *UNITS[unit].signals) else ""
        yield Point(signal=signal, **text, **command)


@lru_cache(maxsize=256)
def _check_values(text: str, signals: tuple[Signal | None, ...]) -> None:
    try:
        check_values(text, signals)
    except ValueError as error:
        raise _CellError("values", str(error)) from None


def _command(
    cells: Mapping[str, str], row: Mapping[str, str], signals: tuple[Signal | None, ...]
) -> dict[str, Any]:
    """Those of a row's cells on how to write its setpoint that are filled in."""
    if not (given := {column: text for column, text in cells.items() if text}):
        return {}
    first, topic, template = next(iter(given)), cells["command_topic"], cells["command_template"]
    if not {None, *SETPOINTS} & set(signals):
        raise _CellError(first, "only a setpoint is written; leave it empty in this row")
    if row["dialect"] and (topic or template):
        raise _CellError(first, "a device's dialect says how to write it; leave this empty")
    if not (row["dialect"] or topic):
        raise _CellError("command_topic", f"it is empty, and {first} needs it")
    if not row["topic"]:
        raise _CellError("topic", "it is empty, so no write could be confirmed")
    if topic:
        _check_topic("command_topic", topic)
    if template:
        _check_template(template)
    unit = "" if row["dialect"] else unit_named(row["unit"]) or "C"
    numbers = {key: _number(key, given[key], unit) for key in _COMMAND_RANGES if key in given}
    _check_range(numbers, unit)
    return given | numbers


def _check_template(template: str) -> None:
    if VALUE_PLACE not in template or len(template) > MAX_TOPIC_CHARACTERS:
        cause = f"it must hold {VALUE_PLACE}, in at most {MAX_TOPIC_CHARACTERS} characters"
        raise _CellError("command_template", cause)
    if template.startswith("{") and not template.startswith(VALUE_PLACE):
        try:
            msgspec.json.decode(template.replace(VALUE_PLACE, "20"))
        except msgspec.DecodeError:
            cause = 'it starts as JSON but is none; write it like {"target": {value}}'
            raise _CellError("command_template", cause) from None


def _check_range(numbers: Mapping[str, float], unit: str) -> None:
    """A device's row has no `unit` here: the device says which it is written in."""
    if numbers.get("command_lowest", -inf) >= numbers.get("command_highest", inf):
        raise _CellError("command_highest", "it must be above command_lowest")
    for column in ("command_lowest", "command_highest"):
        if unit and column in numbers and not -20 <= UNITS[unit].convert(numbers[column]) < 46:
            raise _CellError(column, f"no room is kept at that, in this row's unit ({unit})")


def _number(column: str, text: str, unit: str) -> float:
    lowest, highest = _COMMAND_RANGES[column]
    highest *= 1 if column == "wake_up_s" else parts_of(unit)
    with suppress(ValueError):
        if lowest <= (number := float(text.replace(",", "."))) <= highest:
            return number
    raise _CellError(column, f"{text!r} is not a number from {lowest:g} to {highest:g}")


@lru_cache(maxsize=64)
def _dialect(text: str) -> str:
    letters = re.sub(r"\W|_", "", text.casefold())
    known = {name.replace("-", ""): name for name in ("", *DIALECTS)}
    if letters not in known:
        hint = suggestion(text, DIALECTS) or f"; choose from {', '.join(DIALECTS)}"
        raise _CellError("dialect", f"{text!r} is not a dialect{hint}")
    return known[letters]


@lru_cache(maxsize=256)
def _signals(text: str, dialect: str) -> tuple[Signal | None, ...]:
    if not text and dialect:
        return (None,)
    one = not dialect or (column_key(text) in SIGNALS and ANY_SIGNAL not in text)
    words = [text] if one else re.findall(r"[^\s,;]+", text) or [text]
    for word in words:
        if column_key(word) not in SIGNALS and not (dialect and word == ANY_SIGNAL):
            hint = suggestion(word, SIGNALS) or f"; choose from {', '.join(SIGNALS)}"
            raise _CellError("signal", f"{word!r} is not a signal{hint}")
    return tuple(SIGNALS.get(column_key(word)) for word in words)


@lru_cache(maxsize=256)
def _unit(text: str, signals: tuple[Signal | None, ...]) -> str:
    if text in ("", "-"):
        return ""
    fitting = [name for name, unit in UNITS.items() if {None, *unit.signals} & {*signals}]
    if (name := unit_named(text)) and name in fitting:
        return name
    fix = f"use {', '.join(fitting)}, or leave it empty" if fitting else "leave it empty"
    raise _CellError("unit", f"{text!r} is not a unit of this signal; {fix}")


def _on_zwave_server(dialect: str) -> bool:
    return bool(dialect) and DIALECTS[dialect].on_zwave_server


def _topic(text: str, dialect: str, in_history: str) -> str:
    if not text:
        if in_history and not dialect:
            return ""
        raise _CellError("topic", "it is empty; give the topic that the value is published on")
    if _on_zwave_server(dialect):
        if node := re.fullmatch(rf"(?:node\s*)?{_WHOLE_NUMBER}", text, re.IGNORECASE):
            return f"node {int(node[1])}"
        raise _CellError("topic", f"{text!r} is not a node; write it as 'node 5'")
    _check_topic("topic", text)
    if not dialect:
        return text
    if not re.fullmatch(DIALECTS[dialect].address, address := text.removesuffix("/")):
        fix = f"write it like {DIALECTS[dialect].example}, or leave dialect empty for one value"
        raise _CellError("topic", f"{text!r} is not the address of a device; {fix}")
    return address


def _check_topic(column: str, text: str) -> None:
    if "+" in text or "#" in text:
        raise _CellError(column, "it holds a wildcard (+ or #); give each topic its own row")
    if len(text) > MAX_TOPIC_CHARACTERS or CONTROL_CHARACTERS.search(text):
        raise _CellError(column, f"keep it to one line of {MAX_TOPIC_CHARACTERS} characters")


def _field(text: str, dialect: str) -> str:
    if not dialect:
        _check_path(text)
    if not text or not dialect or DIALECTS[dialect].named_endpoints:
        return text
    if (endpoint := re.fullmatch(_WHOLE_NUMBER, text)) and int(endpoint[1]) <= MAX_ENDPOINT:
        return str(int(endpoint[1]))
    raise _CellError("field", "with a dialect it is an endpoint's number; or leave it empty")


def _check_path(text: str) -> None:
    if len(text) > MAX_TOPIC_CHARACTERS:
        raise _CellError("field", f"keep it to {MAX_TOPIC_CHARACTERS} characters")
    try:
        steps_of(text)
    except ValueError as error:
        raise _CellError("field", str(error)) from None


def _link(text: str, dialect: str, settings: "Settings | None") -> str:
    on_server = _on_zwave_server(dialect)
    section = "zwave_js" if on_server else "brokers"
    if on_server and not text:
        raise _CellError("link", "name the server: the NAME of [zwave_js.NAME] in the site file")
    if settings and text:
        links = settings.zwave_js if on_server else settings.device_brokers
        if text not in links:
            hint = suggestion(text, links) or f"; add [{section}.{text}] to it"
            raise _CellError("link", f"the site file has no such link as {text!r}{hint}")
    return text or MAIN_LINK


def _check_agreement(sheet: Sheet, rows: Mapping[Point, int]) -> None:
    """Refuse a row that says one thing where an earlier row says another."""
    said: dict[tuple[object, ...], tuple[str, int]] = {}
    read = {(point.link, point.topic): row for point, row in rows.items()}
    for point, row in rows.items():
        source = (point.zone, point.signal, point.link, point.topic)
        claims: list[tuple[str, object, str]] = [("zone", point.zone.casefold(), point.zone)]
        if point.topic:
            claims.append(("unit", (*source, point.field), point.unit))
            claims.append(("values", (*source, point.field), point.values))
        if point.dialect:
            claims.append(("field", source, point.field))
        if point.command_topic:  # or a write for one room would move another's thermostat
            command = (point.link, point.command_topic, point.command_template)
            claims.append(("command_topic", command, f"{point.topic} {point.field}".strip()))
            wiring = f"{point.command_topic} {point.command_template}".strip()
            claims.append(("command_topic", (point.link, point.topic, point.field, ""), wiring))
            if read_in := read.get((point.link, point.command_topic)):
                cause = f"row {read_in} reads this topic, and would take each command for a report"
                raise sheet.error(row, "command_topic", cause)
        if point.former_zone:
            claims.append(("former_zone", point.zone, point.former_zone))
            claims.append(("zone", (point.former_zone,), point.zone))
        for column, subject, claim in claims:
            earlier, earlier_row = said.setdefault((column, subject), (claim, row))
            if earlier != claim:
                cause = f"{claim!r} disagrees with {earlier!r} in row {earlier_row}; choose one"
                raise sheet.error(row, column, cause)
