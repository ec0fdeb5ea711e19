"""A history that has been read and checked, and is binned as it is asked for."""

from collections.abc import Iterator
from datetime import datetime, tzinfo
from itertools import compress

import numpy as np

from zonecast.bins import Block, Ints
from zonecast.errors import InputError
from zonecast.history.ahead import one_ahead
from zonecast.history.binning.binner import Binner
from zonecast.history.binning.expiry import ExpiryFinder
from zonecast.history.binning.glitches import FalseZeros
from zonecast.history.binning.pattern import ON_CHANGE, ReportingPattern, last_of_each
from zonecast.history.binning.samples import TIME_BITS, TIME_MASK, Samples
from zonecast.history.options import ReadOptions
from zonecast.history.read.catalogue import SITE, HistorySeries
from zonecast.history.read.collector import SampleCollector
from zonecast.history.read.unread import some_of
from zonecast.inference.calendar import date_of
from zonecast.progress import progress_bar
from zonecast.signals import (
    ANY_MOMENT,
    FROM_THE_SITE,
    POWERS,
    TEMPERATURES,
    Signal,
)
from zonecast.timebase import BIN_S, BINS_PER_DAY

MOST_ZONES = 10_000
OUTLIER_GAP_DAYS = 180
OUTLIER_DAYS = 3
_SAMPLES_AT_ONCE = 400_000
_CELLS_AT_ONCE = 2_000_000
_UNITS = {
    **dict.fromkeys(TEMPERATURES, " °C"),
    **dict.fromkeys([Signal.HUMIDITY, Signal.BATTERY], " %"),
    Signal.CO2: " ppm",
    **dict.fromkeys(POWERS, " kW"),
}


class BinnedHistory:
    """A history that has been read: its zones, signals and span, and its bins on demand."""

    def __init__(
        self, collector: SampleCollector, kind: str, timezone: tzinfo, options: ReadOptions
    ) -> None:
        self.left_out = collector.finish()
        """A phrase for each kind of thing that was read but not used."""
        self.unmapped = collector.suggested_points()
        """A row of the points list for each name that was left out."""
        self.source, self._kind = collector.source, kind
        self._timezone, self._shows_progress = timezone, options.show_progress
        self._stage: str | None = None
        self._store, self._statistics = collector.store, collector.statistics
        self._series = series = collector.catalogue.series
        self._counts = self._statistics.counts[: len(series)]
        signals = np.array([one.signal for one in series])
        self._days = self._without_outliers()
        self._zone_count = len({zone for one in series for zone in one.zones})
        zeros = FalseZeros(signals, self._statistics.may_have_false_zeros[: len(series)])
        batches = map(zeros.removed_from, self._samples())
        self._pattern = pattern = ReportingPattern(signals, batches, options.sampling)
        self._void(np.concatenate(zeros.keys))
        filled = list(compress(series, self._counts))
        for one in compress(series, self._counts == 0):  # an empty column is no sensor
            one.zones = []
        self.zones = tuple(sorted({zone for one in filled for zone in one.zones} - {SITE}))
        self.zones = self.zones or tuple(sorted(collector.catalogue.zones))
        if not self.zones:
            raise InputError(
                f"{collector.source} has outdoor temperatures, but no zone; pass --points"
            )
        if len(self.zones) > MOST_ZONES:
            raise InputError(
                f"{collector.source} names over {MOST_ZONES:,} zones; check --zone-column"
            )
        self.signals = frozenset(map(_held_as, filled))

        # A setback is written for each bin that it is in force, however few those are.
        pattern.steps[[one.column != one.signal for one in series]] = BIN_S
        self._check_conflicts(signals)
        bins = pattern.bins()
        self.first_bin, self.end_bin = bins.start, bins.stop
        if (pattern.steps[self._counts > 0] == ON_CHANGE).any():
            expiries = ExpiryFinder(series, pattern, options)
            self._store.add(expiries.find(self._samples(), self.end_bin * BIN_S))
            self._store.flush()
        self._days = range(self._days.start, (self.end_bin - 1) // BINS_PER_DAY + 1)
        self._binner = Binner(series, self.zones, pattern)

    def blocks(self) -> Iterator[Block]:
        stage, self._stage = self._stage, None
        return one_ahead(self._blocks(self._batches(stage)))

    def show_next_pass(self, stage: str) -> None:
        """Have the next call of `blocks` show its progress under this name."""
        self._stage = stage

    def _blocks(self, batches: Iterator[range]) -> Iterator[Block]:
        newest = Samples.joined([])
        for days in batches:
            samples = Samples.joined([newest, self._store.read(days)]).ordered()
            newest = samples.take(last_of_each(samples.series))
            first = max(days.start * BINS_PER_DAY, self.first_bin)
            end = min(days.stop * BINS_PER_DAY, self.end_bin)
            values, setbacks = np.split(
                self._binner.close(samples, range(first, end)), [len(Signal)], 2
            )
            if not np.isnan(values).all():
                yield Block(first, values, setbacks if setbacks.size else None)

    def describe(self) -> str:
        """Say what was read, for the operator to check."""
        start, end = (
            f"{datetime.fromtimestamp(number * BIN_S, self._timezone):%Y-%m-%d %H:%M}"
            for number in (self.first_bin, self.end_bin)
        )
        days = (self.end_bin - self.first_bin) / BINS_PER_DAY
        return "\n".join(
            [
                f"{self.source}: {self._kind}",
                f"From {start} to {end}, {self._timezone} ({days:,.1f} days)",
                f"Zones ({len(self.zones):,}): {some_of(self.zones)}",
                *(self._describe_signal(signal) for signal in sorted(self.signals)),
                *(f"Left out {note}" for note in self.left_out),
            ]
        )

    def _describe_signal(self, signal: Signal) -> str:
        chosen = [n for n, one in enumerate(self._series) if one.zones and _held_as(one) is signal]
        zones = {zone for number in chosen for zone in self._series[number].zones}
        where = f"{len(self.zones if SITE in zones else zones):,} of {len(self.zones):,} zones"
        least = float(np.fmin.reduce(self._pattern.least[chosen]))
        most = float(np.fmax.reduce(self._pattern.most[chosen]))
        extent = f"{round(least, 2):g} to {round(most, 2):g}{_UNITS.get(signal, '')}"
        patterns = [
            f"every {step / 60:.3g} min" if step != ON_CHANGE else "on change"
            for step in np.unique(self._pattern.steps[chosen]).tolist()
        ]
        facts = [where, f"{self._counts[chosen].sum():,} values", extent, " or ".join(patterns)]
        if signal is Signal.MODE:
            facts.remove(extent)
        if count := self._statistics.no_readings[chosen].sum():
            facts.append(f"{count:,} times no reading")
        return f"  {signal.key:<20} {', '.join(facts)}"

    def _void(self, false_zeros: Ints) -> None:
        if not len(false_zeros):
            return
        self._store.void_zeros(false_zeros)
        self._counts -= np.bincount(false_zeros >> TIME_BITS, minlength=len(self._series))
        first = false_zeros[(false_zeros & TIME_MASK).argmin()]
        one = self._series[first >> TIME_BITS]
        moment = datetime.fromtimestamp(first & TIME_MASK, self._timezone)
        note = (
            f"sudden zeros, which are a sensor's fault: {len(false_zeros):,} "
            f"(the first: {one.key!r} of {one.device!r} at {moment:%Y-%m-%d %H:%M})"
        )
        if not self._counts.any():
            raise InputError(f"{self.source} has no usable signal: left out were {note}")
        self.left_out.append(note)

    def _check_conflicts(self, signals: Ints) -> None:
        """Of two values for one time the later row holds, but many such mean a misread table."""
        brief, conflicts = np.isin(signals, ANY_MOMENT), self._pattern.conflicts
        # On and off within a minute is normal.
        counted = ~(brief & (self._pattern.steps == ON_CHANGE))
        if (count := conflicts[counted].sum()) > max(self._counts[counted].sum() / 5, 10):
            worst = self._series[int((conflicts * counted).argmax())]
            raise InputError(
                f"{self.source}: {count:,} values differ from another for the same zone and time, "
                f"such as {worst.key!r} of {worst.device!r}; give each row its time of day, "
                "and tell the rows apart with a 'zone' or 'device' column. Name the file's own "
                "with --time-column (twice for a date and a time), --zone-column and --key-column"
            )
        if count:
            self.left_out.append(f"values that a later row for the same time replaces: {count:,}")

    def _without_outliers(self) -> range:
        """Return the days that count. A few values far from the rest have a mistyped date."""
        counts = self._store.counts
        days = np.array(sorted(counts))
        runs = np.split(days, np.flatnonzero(np.diff(days) > OUTLIER_GAP_DAYS) + 1)
        sizes = [sum(counts[day] for day in run.tolist()) for run in runs]
        real = [
            run
            for run, size in zip(runs, sizes, strict=True)
            if len(run) > OUTLIER_DAYS or 10 * size > max(sizes)
        ]
        kept = range(int(real[0][0]), int(real[-1][-1]) + 1)
        if outliers := [day for day in days.tolist() if day not in kept]:
            self.left_out.append(
                f"values dated far from the rest: {sum(counts[day] for day in outliers):,} "
                f"(the first: {date_of(outliers[0])})"
            )
        return kept

    def _samples(self) -> Iterator[Samples]:
        return one_ahead(map(self._store.read, self._batches("Checking")))

    def _batches(self, stage: str | None) -> Iterator[range]:
        """Cut the days into runs that are small enough to hold."""
        cells_a_day = BINS_PER_DAY * max(len(self._series), self._zone_count * len(Signal))
        start, samples = self._days.start, 0
        is_shown = self._shows_progress and stage is not None
        with progress_bar(stage or "", len(self._days), " days", is_shown) as bar:
            for day in self._days:
                count = self._store.counts.get(day, 0)
                cells = (day + 1 - start) * cells_a_day
                if day > start and (samples + count > _SAMPLES_AT_ONCE or cells > _CELLS_AT_ONCE):
                    yield range(start, day)
                    bar.update(day - start)
                    start, samples = day, 0
                samples += count
            yield range(start, self._days.stop)


def _held_as(series: HistorySeries) -> Signal:
    """The signal under which a zone's bins hold a series."""
    return (
        FROM_THE_SITE.get(series.signal, series.signal) if SITE in series.zones else series.signal
    )
