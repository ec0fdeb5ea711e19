"""Which zone, signal and unit the operator's own device and key names stand for."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple
from unicodedata import normalize

from zonecast.config.points import Point
from zonecast.config.units import ENERGY_UNITS, INVERTED, unit_named
from zonecast.config.words import STATES, is_true_for_no, stated_values
from zonecast.history.options import ReadOptions
from zonecast.history.read.cells import CellMeaning, unit_of
from zonecast.history.read.names import unit_marked_in
from zonecast.signals import (
    ANY_MOMENT,
    BIN_COLUMNS,
    FROM_THE_SITE,
    SETBACK_KEYS,
    SETPOINTS,
    TEMPERATURES,
    Signal,
)
from zonecast.tables import column_key

SITE = ""
MOST_SERIES = 100_000


class SeriesOrigin(NamedTuple):
    """One key of one device, and what its names alone suggest."""

    device: str
    key: str
    zone: str | None
    signal: Signal | None
    unit: str = ""
    sole: bool = False
    """It is the device's one value, so the points list need not name the key."""
    optional: bool = False
    """The format always has it, so leaving it out is no news."""
    claimants: tuple[Point, ...] | None = None
    """Where the file names no device or zone: the rows of the points list that read this key."""
    heading: str = ""
    """What rows between the header and the values say of it."""


@dataclass(slots=True)
class HistorySeries:
    """One signal of one device in a history, and the zones that it feeds."""

    device: str
    key: str
    signal: Signal
    unit: str
    """That of its first values; empty where nobody stated one."""
    zones: list[str]
    column: int
    """Its place in `BIN_COLUMNS`: its signal's, unless it is a setback."""


class SeriesCatalogue:
    """A history's numbered series, and the points list's names for them."""

    def __init__(self, points: Sequence[Point] | None, options: ReadOptions) -> None:
        self.series: list[HistorySeries] = []
        self.unreadable_units: dict[tuple[str, str], str] = {}
        """By device and key."""
        self.points = points
        self._numbers: dict[tuple[object, ...], int] = {}
        self._unit = options.unit or ""
        self._setback_keys = SETBACK_KEYS if options.with_setbacks else ()
        self._by_device: dict[str, list[Point]] = defaultdict(list)
        self._by_key: dict[str, list[Point]] = defaultdict(list)
        self._by_zone: dict[str, list[Point]] = defaultdict(list)
        """Rows with a key and no device."""
        self._live_values: dict[tuple[str, Signal | None], str] = {}
        """By zone and signal, the `values` of a row that names nothing in the history."""
        self._spellings: dict[str, set[str]] = defaultdict(set)
        self._keys_at_hand: set[str] = set()
        self._columns_at_hand: set[str] = set()
        for point in points or ():
            if not point.zone and point.signal not in FROM_THE_SITE:
                continue  # no zone's bins take it
            if point.history_key:
                self._by_key[_folded_key(point.history_key)].append(point)
                self._spellings[_folded_key(point.history_key)].add(point.history_key)
            if point.history_device:
                self._by_device[_folded_device(point.history_device)].append(point)
            elif point.history_key:
                self._by_zone[point.zone].append(point)
            elif point.values and not _recodes_a_state(point):
                self._live_values.setdefault((point.zone, point.signal), point.values)
        names = {p.former_zone: p.zone for p in points or () if p.former_zone}
        names |= {p.zone: p.zone for p in points or ()} | {SITE: SITE}
        self._zones = {_folded(name): zone for name, zone in names.items()} | names

    @property
    def zones(self) -> set[str]:
        """Those of the points list."""
        return set(self._zones.values()) - {SITE}

    def knows(self, device: str, zone: str | None) -> bool:
        return (
            self.has_device(device)
            or self.has_device(zone or "")
            or self.zone_named(zone) is not None
        )

    def has_device(self, name: str) -> bool:
        return _folded_device(name) in self._by_device

    def has_key(self, name: str) -> bool:
        return bool(self._by_key) and _folded_key(name) in self._by_key

    def has_zone(self, name: str) -> bool:
        return bool(self.points and self.zone_named(name))

    def zone_named(self, name: str | None) -> str | None:
        """With no points list, any name is a zone."""
        if name is None or self.points is None:
            return name and name.replace("\N{NO-BREAK SPACE}", " ")
        return self._zones.get(name, self._zones.get(_folded(name)))

    def reading(self, key: str) -> list[Point]:
        """The rows whose history_key this is, in any zone or device."""
        return self._with_key(self._by_key.get(_folded_key(key), ()), key)

    def expect(self, columns: Iterable[str], keys: Iterable[str] = ()) -> None:
        """Learn which names the history has, so that no guess competes with a mapped one.

        Two columns are two things, while `keys`, from its rows, may be spellings of one.
        """
        self._columns_at_hand = set(columns)
        self._keys_at_hand = set(map(_folded_key, (*self._columns_at_hand, *keys)))

    def is_replaced(self, origin: SeriesOrigin) -> bool:
        """Whether the points list takes the signal of its name from another key."""
        return any(self._is_mapped(guess, origin) for guess in self._guesses(origin))

    def add(self, origin: SeriesOrigin) -> list[tuple[int, CellMeaning]]:
        """Return the number of each series that an origin feeds, and how to read its cells."""
        found: dict[CellMeaning, list[str]] = defaultdict(list)
        for target in self._targets(origin):
            if meaning := self._meaning(origin, target):
                found[meaning].append(target.zone)
        # However its rows spell its names, and whatever unit they give, a series is one.
        device = (origin.device == origin.zone and self.zone_named(origin.zone)) or origin.device
        # 'T+1' and 'T-1' fold alike, but two rows of the points list may tell them apart.
        twins = self._spellings.get(key := _folded_key(origin.key), set())
        key = origin.key if len(twins) > 1 and origin.key in twins else key
        fed = []
        for meaning, zones in found.items():
            signal, unit = meaning.signal, meaning.unit
            assert signal is not None
            names = (_folded_device(device), key, signal, *sorted(set(zones)))
            if names not in self._numbers:
                self._numbers[names] = len(self.series)
                is_setback = origin.key in self._setback_keys
                column = BIN_COLUMNS.index(origin.key) if is_setback else signal
                self.series.append(
                    HistorySeries(device, origin.key, signal, unit, sorted(set(zones)), column)
                )
            fed.append((self._numbers[names], meaning))
        return fed

    def _meaning(self, origin: SeriesOrigin, target: Point) -> CellMeaning | None:
        """The file's unit comes first, since that of a row with a topic may be the topic's."""
        signal, written = target.signal, origin.unit or unit_marked_in(origin.key)
        unit = unit_of(signal, written)
        is_other_signals = signal is not origin.signal and unit_named(written)
        if unit is None and (is_other_signals or signal in (*ANY_MOMENT, Signal.MODE)):
            unit = ""  # as in 'Room (C)', mapped to co2
        if target.unit and (not unit or not target.topic or target.unit == INVERTED):
            unit = target.unit if unit not in ENERGY_UNITS else unit
        elif unit == "" and signal in TEMPERATURES:
            unit = self._unit
        if unit is None or unit in ENERGY_UNITS:
            self.unreadable_units[origin.device, origin.key] = unit or written
            return None
        if not unit and is_true_for_no(origin.key, signal):
            unit = INVERTED
        return CellMeaning(signal, unit, target.values)

    def _targets(self, origin: SeriesOrigin) -> list[Point]:
        """Return the rows that read an origin. A guess from its name is given as such a row."""
        zone = self.zone_named(origin.zone)
        if zone and origin.key in self._setback_keys:
            signal = SETPOINTS[SETBACK_KEYS.index(origin.key) % len(SETPOINTS)]
            return [Point(zone, signal, "", unit="C")]
        of_device = self.of_device(origin)
        keyless = [point for point in of_device if not point.history_key]
        rows = self._with_key(of_device, origin.key) or list(origin.claimants or ())
        if not rows and zone is not None and origin.claimants is None:
            rows = self._with_key(self._by_zone.get(zone, ()), origin.key)
            rows = rows or self._with_key(self._by_zone.get(SITE, ()), origin.key)
        rows = rows or [
            point
            for point in keyless
            if point.signal is not None and (origin.sole or point.signal is origin.signal)
        ]
        if rows or origin.signal is None:
            return rows
        return [guess for guess in self._guesses(origin) if not self._is_mapped(guess, origin)]

    def of_device(self, origin: SeriesOrigin) -> list[Point]:
        """The rows for its device or, failing that, for the name in its zone's column."""
        names = map(_folded_device, (origin.device, origin.zone or ""))
        return next((self._by_device[name] for name in names if name in self._by_device), [])

    def _guesses(self, origin: SeriesOrigin) -> list[Point]:
        zone, signal = self.zone_named(origin.zone), origin.signal
        whole = [p for p in self.of_device(origin) if p.signal is None and not p.history_key]
        guesses = [p._replace(signal=signal, unit=unit_of(signal, p.unit) or "") for p in whole]
        if guesses or zone is None:
            return guesses
        values = self._live_values.get((zone, signal)) or self._live_values.get((zone, None), "")
        return [Point(zone, signal, "", values=values)]

    def _is_mapped(self, guess: Point, origin: SeriesOrigin) -> bool:
        rows = (*self.of_device(origin), *self._by_zone.get(guess.zone, ()))
        return any(
            (point.zone, point.signal) == (guess.zone, guess.signal)
            and _folded_key(point.history_key) in self._keys_at_hand
            for point in rows
        )

    def _with_key(self, points: Iterable[Point], key: str) -> list[Point]:
        """A row reads its key however that is spelled, unless the history has its own spelling."""
        twins = self._spellings.get(folded := _folded_key(key), set())
        at_hand = twins if key in twins else self._columns_at_hand
        return [
            point
            for point in points
            if point.history_key
            and _folded_key(point.history_key) == folded
            and (point.history_key == key or point.history_key not in at_hand)
        ]


def _recodes_a_state(point: Point) -> bool:
    """As `1=false 2=true` does, which would turn round a history that has plain ones and zeros."""
    if point.signal not in STATES:
        return False
    stated = stated_values(point.values, point.signal)
    return any(stated.get(plain, plain) != plain for plain in (0, 1))


def _folded(zone: str) -> str:
    return _folded_device(zone).replace("_", " ")


@lru_cache(maxsize=4096)
def _folded_device(name: str) -> str:
    return " ".join(normalize("NFKC", name).casefold().split())


@lru_cache(maxsize=4096)
def _folded_key(key: str) -> str:
    return column_key(key) or key
