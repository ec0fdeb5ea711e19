"""Takes a history's values as they are read, and keeps count of what was left out."""

from collections import Counter
from collections.abc import Sequence
from datetime import date, datetime, time, tzinfo

import numpy as np

from zonecast.bins import Floats, Ints
from zonecast.config.points import Point
from zonecast.errors import InputError, suggestion
from zonecast.history.binning.samples import Samples, SampleStore
from zonecast.history.options import ReadOptions
from zonecast.history.read.catalogue import MOST_SERIES, SITE, SeriesCatalogue, SeriesOrigin
from zonecast.history.read.cells import BLANK, CellMeaning
from zonecast.history.read.statistics import Place, SeriesStatistics
from zonecast.history.read.suggestions import NothingMappedError, SuggestedPoint, suggest_points
from zonecast.history.read.unread import UnreadNames, some_of
from zonecast.signals import FROM_THE_SITE, PLAUSIBLE


class SampleCollector:
    """A history being read: its series, its checked samples, and what was left out."""

    def __init__(
        self, source: str, timezone: tzinfo, points: Sequence[Point] | None, options: ReadOptions
    ) -> None:
        self.source = source
        self.since = int(
            datetime.combine(options.since or date(1970, 1, 2), time(), timezone).timestamp()
        )
        """Unix seconds before which nothing is wanted."""
        self.catalogue = SeriesCatalogue(points, options)
        self.store = SampleStore()
        self.statistics = SeriesStatistics()
        self._zoneless = np.zeros(MOST_SERIES, np.bool_)
        self._left_out: Counter[str] = Counter()
        self._first_left_out: dict[str, str] = {}
        self._mapped_keys: dict[int, str] = {}
        self._before_since = 0
        self._zone = options.zone
        self.unread = UnreadNames(self.catalogue)

    def open(self, origin: SeriesOrigin) -> list[tuple[int, CellMeaning]]:
        """Return the number of each series that an origin feeds, and how to read its cells.

        One that feeds none belongs in `unread`, if it has values.
        """
        fed = self.catalogue.add(origin)
        if len(self.catalogue.series) > MOST_SERIES:
            raise InputError(f"{self.source} has over {MOST_SERIES:,} pairs of device and key")
        for number, _ in fed:
            one = self.catalogue.series[number]
            self._zoneless[number] = one.zones == [SITE] and one.signal not in FROM_THE_SITE
            if origin.key and self.catalogue.has_key(origin.key):
                self._mapped_keys[number] = origin.key
        return fed

    def add(
        self,
        series: Ints,
        times: Ints,
        values: Floats,
        codes: Ints,
        meaning: CellMeaning,
        place: Place,
    ) -> None:
        """Take some rows of one meaning. Row n has `values[codes[n]]`."""
        if times.min() < self.since:
            self._before_since += int((times < self.since).sum())
            codes = np.where(times < self.since, len(values), codes)
            values = np.append(values, np.float32(BLANK))
        signal = self.catalogue.series[series[0]].signal
        good = self.statistics.add(signal, meaning.unit, series, values, codes, place)
        if signal not in FROM_THE_SITE and self._zoneless[series].any():
            for at in np.flatnonzero(good[codes] & self._zoneless[series])[:1].tolist():
                cause = (
                    "has no zone; only outdoor_temperature and hvac_power can be the whole site's"
                )
                raise InputError(f"{self.source}, {place(at)} {cause}")
        # What was reported but is no reading ends the value before it.
        kept = np.where(good, values.clip(*PLAUSIBLE[signal]), np.nan)
        samples, is_blank = Samples.of(series, times, kept[codes]), np.isnan(values)
        self.store.add(samples.take(~is_blank[codes]) if is_blank.any() else samples)

    def leave_out(self, what: str, count: int, first: str) -> None:
        self._left_out[what] += count
        self._first_left_out.setdefault(what, first)

    def finish(self) -> list[str]:
        """Refuse a history that would be misread. Otherwise, say what was left out of it."""
        self.store.flush()
        self.statistics.check(self.source, self.catalogue.series)
        if first := next(iter(self.statistics.implausible.firsts.values()), None):
            self.leave_out(
                "implausible values", int(self.statistics.implausible.counts.sum()), first
            )
        notes = [
            f"{what}: {count:,} (the first: {self._first_left_out[what]})"
            for what, count in self._left_out.items()
        ]
        notes += self.unread.notes()
        has_values = self.statistics.counts > 0
        filled = {key for number, key in self._mapped_keys.items() if has_values[number]}
        if empty := [key for key in dict.fromkeys(self._mapped_keys.values()) if key not in filled]:
            notes.append(f"history_keys with no usable value: {some_of(empty)}")
        if not has_values.any():
            if hours := self.unread.hourly_columns():
                raise InputError(
                    f"{self.source} seems to have a column for each hour ({hours}), which no "
                    "option reads; save it with a row for each time"
                )
            found = f"left out were {'. Also '.join(notes)}" if notes else "it has no values"
            if any(what.startswith("rows dated") for what in self._left_out):
                found += "; see --time-column and --time-format"
            if self._before_since and not self.unread.origins:
                found = "all its values are from before --since"
            if self._zone and not self.catalogue.knows(self._zone, self._zone):
                hint = suggestion(self._zone, self.catalogue.zones)
                found += f". --zone {self._zone!r} is no zone of the points list{hint}"
            cause = f"{self.source} has no usable signal: {found}{self.unread.layout_advice()}"
            rows = self.suggested_points()
            raise NothingMappedError(cause, rows) if rows else InputError(cause)
        return notes

    def suggested_points(self) -> list[SuggestedPoint]:
        return suggest_points(self.unread.origins, self.catalogue)
