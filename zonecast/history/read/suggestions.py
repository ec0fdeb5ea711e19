"""Rows for the points list that would read what a history left out.

These are looser guesses than the reader makes, since the operator checks them.
"""

import csv
import io
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from zonecast.config.points import CONTROL_CHARACTERS, MAX_ZONE_CHARACTERS
from zonecast.config.units import ENERGY_UNITS, unit_named
from zonecast.errors import InputError
from zonecast.history.read.catalogue import SITE, SeriesCatalogue, SeriesOrigin
from zonecast.history.read.cells import BLANK, CellMeaning, ValueReader, unit_of
from zonecast.history.read.names import signal_named, unit_marked_in
from zonecast.signals import TEMPERATURES, Signal
from zonecast.tables import column_key, escape_cell

_COLUMNS = ("zone", "signal", "topic", "unit", "history_device", "history_key")
_ROWS_IN_A_MESSAGE = 20
_LONGEST_ZONE_WORDS = 6
_NO_ZONE = "\0"
"""Stands for the zone until a better name than the file's has been sought."""
_OUTDOORS = r"out|outdoors?|outside|oa|ext|external"
_SETPOINT = r"(set ?point|set temp|sp|spt|stpt|target|soll\w*)"
_WORDS = {
    None: r"dew ?\w*|dpt|wet bulb|heat index|feels like|supply|return|flow|discharge|mixed|water"
    r"|cpu|abs\w*|ratio|min|offset|differen\w*|delta|alarm",
    Signal.OUTDOOR_TEMPERATURE: rf"oat|({_OUTDOORS}) .*temp\w*|(temp\w*|t) ({_OUTDOORS})",
    Signal.COOL_SETPOINT: rf"(cool\w*|clg) .*{_SETPOINT}",
    Signal.HEAT_SETPOINT: _SETPOINT,
    Signal.CO2: r"co2|carbon dioxide",
    Signal.HUMIDITY: r"rh|hum|humid\w*",
    Signal.TEMPERATURE: r"[a-z]*temp|temperat\w*|zn ?t|rmt",
    Signal.MOTION: r"pir|motion",
    Signal.OCCUPIED: r"occ|occup\w*|presence",
    Signal.WINDOW_OPEN: r"windows?",
    Signal.DOOR_OPEN: r"doors?",
    Signal.POWER: r"power",
}
"""The first whose words are in a name. Those under None mark something other than the room."""
_OF_UNIT = {"C": Signal.TEMPERATURE, "F": Signal.TEMPERATURE, "ppm": Signal.CO2}


class SuggestedPoint(NamedTuple):
    """A row to paste. With no signal it is a comment, for the operator to complete."""

    zone: str
    signal: str
    unit: str
    history_device: str
    history_key: str


class NothingMappedError(InputError):
    """A history has values, but none under a name that is known."""

    def __init__(self, cause: str, rows: Sequence[SuggestedPoint]) -> None:
        shown = rows[:_ROWS_IN_A_MESSAGE]
        more = "\n`zonecast import --dry-run` prints them all." * (len(rows) > len(shown))
        super().__init__(f"{cause}\n{rows_to_paste(shown, 'a points list (--points)')}{more}")
        self.cause, self.rows = cause, rows


def rows_to_paste(
    rows: Sequence[SuggestedPoint],
    place: str,
    header: Sequence[str] = _COLUMNS,
    separator: str = ",",
) -> str:
    """Word the rows for a points list with this header."""
    keys = [column_key(name) for name in header]
    added = [key for key in _COLUMNS if key not in keys and any(getattr(r, key, "") for r in rows)]
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator="\n")
    writer.writerow([*header, *added])
    for row in rows:
        cells = row._asdict() | {"signal": row.signal or "SIGNAL"}
        first, *others = (escape_cell(cells.get(key, "")) for key in (*keys, *added))
        writer.writerow([first if row.signal else f"# {first or '-'}", *others])
    lines = [f"To read these, check each zone and signal below, and add the rows to {place}."]
    if added:
        lines.append(f"Its header needs {' and '.join(added)} at the end, as shown.")
    if not all(row.signal for row in rows):
        lines.append(
            "A row with '# ' is a comment: to use it, name its signal and remove the '# '."
        )
    return "\n".join([*lines, text.getvalue().rstrip("\n")])


def suggest_points(
    origins: Mapping[SeriesOrigin, str], catalogue: SeriesCatalogue
) -> list[SuggestedPoint]:
    """`origins` has a cell of each as an example."""
    signals_of: dict[str, set[Signal | None]] = defaultdict(set)
    for point in catalogue.points or ():
        signals_of[point.zone].add(point.signal)
    zones = {_words(zone): zone for zone in catalogue.zones}
    read = {(zone, one.signal) for one in catalogue.series for zone in one.zones}
    rows, own_names = [], []
    for origin, example in origins.items():
        zone, words = _zone(origin, zones, catalogue)
        written = origin.unit or unit_marked_in(f"{origin.key} {origin.heading} {example}")
        signal = _signal(origin, words, written, signals_of[zone])
        if (zone, signal) in read and origin.claimants is not None:
            signal = None  # mapping this column would replace the one that is read
        rows.append(_row(origin, zone, signal, unit_of(signal, written) or "", example))
        own_names.append(_own_name(origin, signal))
    # Several thermometers that would land in one zone are more likely those of several rooms.
    counts = Counter((row.zone, row.signal) for row in rows if row.zone and row.signal)
    parted = {name for row, name in zip(rows, own_names, strict=True) if counts[row[:2]] > 1}
    # A second zone would cost the site's only one the columns that it gets for being so.
    relies_on_one = len(zones) == 1 and any(
        one.zones != [SITE]
        and not catalogue.has_key(one.key)
        and signal_named(one.key)[0] is not None
        for one in catalogue.series
    )
    for at, (row, name, origin) in enumerate(zip(rows, own_names, origins, strict=True)):
        if relies_on_one and origin.claimants is not None:
            rows[at] = row._replace(signal="") if counts[row[:2]] > 1 else row
        elif row.zone and name and (name in parted or row.zone == _NO_ZONE):
            rows[at] = row._replace(zone=zones.get(_words(name), name))
        elif row.zone == _NO_ZONE:
            rows[at] = row._replace(zone=_zone_name(origin.device))
    return sorted(dict.fromkeys(rows), key=lambda row: not row.signal)


def _row(
    origin: SeriesOrigin, zone: str, signal: Signal | None, unit: str, example: str
) -> SuggestedPoint:
    try:
        value = ValueReader(CellMeaning(signal), ".").read(example)
    except ValueError:  # the signal has no such value
        signal, value = None, BLANK
    if signal in TEMPERATURES and not unit and 50 < value < 130:
        unit = "F"
    elif signal is Signal.POWER and not unit and value > 300:
        unit = "W"
    elif unit in ENERGY_UNITS:
        signal = None
    is_named = origin.claimants is None
    return SuggestedPoint(
        SITE if signal is Signal.OUTDOOR_TEMPERATURE else zone,
        "" if signal is None else signal.key,
        unit,
        origin.device if is_named else "",
        "" if origin.sole and is_named else origin.key,
    )


def _zone(
    origin: SeriesOrigin, zones: Mapping[str, str], catalogue: SeriesCatalogue
) -> tuple[str, str]:
    """Return the likeliest zone, and the words of the names that are left to tell the signal."""
    is_named = origin.claimants is None
    name = _words(origin.device if is_named and origin.sole else origin.key)
    if owners := catalogue.of_device(origin):
        return owners[0].zone, name
    for words in (name.split(), _words(origin.device).split() * is_named):
        for size in range(min(len(words), _LONGEST_ZONE_WORDS), 0, -1):
            for at in range(len(words) - size + 1):
                if zone := zones.get(" ".join(words[at : at + size])):
                    return zone, name.replace(_words(zone), "", 1).strip()
    if is_named:
        return catalogue.zone_named(origin.zone) or _zone_name(origin.zone or origin.device), name
    only = min(zones.values()) if len(zones) == 1 else _NO_ZONE
    return catalogue.zone_named(origin.zone) or only, name


def _own_name(origin: SeriesOrigin, signal: Signal | None) -> str:
    """What the history itself calls the place: its device, or its key up to the signal."""
    if origin.claimants is None:
        return _zone_name(origin.zone or origin.device)
    word = rf"(?<![a-z])({_WORDS.get(signal, '$')})\d*(?![a-z])|[(\[]"
    return _zone_name(re.split(word, origin.key, flags=re.IGNORECASE)[0].strip("_.:/- "))


def _zone_name(name: str) -> str:
    return CONTROL_CHARACTERS.sub(" ", name)[:MAX_ZONE_CHARACTERS].strip()


def _signal(
    origin: SeriesOrigin, words: str, unit: str, listed: set[Signal | None]
) -> Signal | None:
    # 'Supply Temp' parts into a zone and a signal too, but its words say better.
    is_parted = origin.claimants is not None and signal_named(origin.key)[0] is None
    if origin.signal is not None and not is_parted:
        return origin.signal
    text = f"{words} {_words(origin.heading)}"
    for signal, pattern in _WORDS.items():
        if re.search(rf"\b({pattern})\d*\b", text):
            is_outdoors = re.search(rf"\b({_OUTDOORS})\b", text)
            return None if is_outdoors and signal is not Signal.OUTDOOR_TEMPERATURE else signal
    if (name := unit_named(unit)) in _OF_UNIT:
        return _OF_UNIT[name]
    if origin.signal is not None:
        return origin.signal
    # A column that is named after its zone alone, or only 'Value', has what the zone measures.
    return (
        next(iter(listed))
        if len(listed) == 1 and (origin.sole or (not words and _words(origin.key)))
        else None
    )


def _words(name: str) -> str:
    return column_key(name).replace("_", " ")
