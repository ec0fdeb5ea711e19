"""A history that has been read and checked, and is binned as it is asked for."""

from collections.abc import Iterator
from datetime import datetime, tzinfo
from itertools import compress

import numpy as np

from zonecast.bins import Block, Ints
from zonecast.errors import InputError
from zonecast.history.binning.binner import Binner
from zonecast.history.binning.carry import Lapses
from zonecast.history.binning.rhythm import ON_CHANGE, Rhythm, last_of_each
from zonecast.history.binning.spool import Samples
from zonecast.history.options import ReadOptions
from zonecast.history.read.catalogue import SITE
from zonecast.history.read.intake import Intake, some_of
from zonecast.inference.calendar import date_of
from zonecast.signals import ANY_MOMENT, TEMPERATURES, Signal
from zonecast.timebase import BIN_S, BINS_PER_DAY

MOST_ZONES = 10_000
STRAY_GAP_DAYS = 180
STRAY_DAYS = 3
_SAMPLES_AT_ONCE = 400_000
_CELLS_AT_ONCE = 2_000_000
_UNITS = {
    **dict.fromkeys(TEMPERATURES, " °C"),
    **dict.fromkeys([Signal.HUMIDITY, Signal.BATTERY], " %"),
    Signal.CO2: " ppm",
    Signal.POWER: " kW",
}


class SpooledHistory:
    def __init__(self, intake: Intake, kind: str, timezone: tzinfo, options: ReadOptions) -> None:
        self.left_out = intake.finish()
        """A phrase for each kind of thing that was read but not used."""
        self.source, self._kind = intake.source, kind
        self._timezone = timezone
        self._spool, self._tally = intake.spool, intake.tally
        self._series = series = intake.catalogue.series
        self._counts = self._tally.counts[: len(series)]
        filled = list(compress(series, self._counts))
        for one in compress(series, self._counts == 0):  # an empty column is no sensor
            one.zones = []
        self.zones = tuple(sorted({zone for one in filled for zone in one.zones} - {SITE}))
        self.zones = self.zones or tuple(sorted(intake.catalogue.zones))
        if not self.zones:
            raise InputError(f"{intake.source} has outdoor temperatures, but no zone")
        if len(self.zones) > MOST_ZONES:
            raise InputError(f"{intake.source} names over {MOST_ZONES:,} zones; check that column")
        self.signals = frozenset(one.signal for one in filled)
        self._days = self._without_strays()

        signals = np.array([one.signal for one in series])
        least = self._tally.least[: len(series)]
        self._rhythm = rhythm = Rhythm(signals, least, self._samples(), options.sampling)
        self._check_conflicts(signals)
        self.first_bin, self.end_bin = rhythm.bins().start, rhythm.bins().stop
        if (rhythm.steps[self._counts > 0] == ON_CHANGE).any():
            lapses = Lapses(series, rhythm, options)
            self._spool.add(lapses.find(self._samples(), self.end_bin * BIN_S))
            self._spool.flush()
        self._days = range(self._days.start, (self.end_bin - 1) // BINS_PER_DAY + 1)
        self._binner = Binner(series, self.zones, rhythm)

    def blocks(self) -> Iterator[Block]:
        newest = Samples.joined([])
        for days in self._batches():
            samples = Samples.joined([newest, self._spool.read(days)]).ordered()
            newest = samples.take(last_of_each(samples.series))
            first = max(days.start * BINS_PER_DAY, self.first_bin)
            end = min(days.stop * BINS_PER_DAY, self.end_bin)
            values = self._binner.close(samples, range(first, end))
            if not np.isnan(values).all():
                yield Block(first, values)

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
        chosen = [n for n, one in enumerate(self._series) if one.signal is signal and one.zones]
        zones = {zone for number in chosen for zone in self._series[number].zones}
        where = f"{len(self.zones if SITE in zones else zones):,} of {len(self.zones):,} zones"
        least, most = float(self._tally.least[chosen].min()), float(self._tally.most[chosen].max())
        extent = f"{round(least, 2):g} to {round(most, 2):g}{_UNITS.get(signal, '')}"
        rhythms = [
            f"every {step / 60:.3g} min" if step != ON_CHANGE else "on change"
            for step in np.unique(self._rhythm.steps[chosen]).tolist()
        ]
        facts = [where, f"{self._counts[chosen].sum():,} values", extent, " or ".join(rhythms)]
        if signal is Signal.MODE:
            facts.remove(extent)
        return f"  {signal.key:<20} {', '.join(facts)}"

    def _check_conflicts(self, signals: Ints) -> None:
        """Of two values for one time the later row holds, but many such mean a misread table."""
        brief, conflicts = np.isin(signals, ANY_MOMENT), self._rhythm.conflicts
        counted = ~(
            brief & (self._rhythm.steps == ON_CHANGE)
        )  # on and off within a minute is normal
        if (count := conflicts[counted].sum()) > max(self._counts[counted].sum() / 5, 10):
            worst = self._series[int((conflicts * counted).argmax())]
            raise InputError(
                f"{self.source}: {count:,} values differ from another for the same zone and time, "
                f"such as {worst.key!r} of {worst.device!r}; give each row its time of day, "
                "and tell the rows apart with a 'zone' or 'device' column"
            )
        if count:
            self.left_out.append(f"values that a later row for the same time replaces: {count:,}")

    def _without_strays(self) -> range:
        """Return the days that count. A few values far from the rest have a mistyped date."""
        counts = self._spool.counts
        days = np.array(sorted(counts))
        spells = np.split(days, np.flatnonzero(np.diff(days) > STRAY_GAP_DAYS) + 1)
        sizes = [sum(counts[day] for day in spell.tolist()) for spell in spells]
        real = [
            n for n, spell in enumerate(spells)
            if len(spell) > STRAY_DAYS or 10 * sizes[n] > max(sizes)
        ]  # fmt: skip
        kept = range(int(spells[real[0]][0]), int(spells[real[-1]][-1]) + 1)
        if strays := [day for day in days.tolist() if day not in kept]:
            self.left_out.append(
                f"values dated far from the rest: {sum(counts[day] for day in strays):,} "
                f"(the first: {date_of(strays[0])})"
            )
        return kept

    def _samples(self) -> Iterator[Samples]:
        return map(self._spool.read, self._batches())

    def _batches(self) -> Iterator[range]:
        """Cut the days into runs that are small enough to hold."""
        cells_a_day = BINS_PER_DAY * max(len(self._series), len(self.zones) * len(Signal))
        start, samples = self._days.start, 0
        for day in self._days:
            count = self._spool.counts.get(day, 0)
            cells = (day + 1 - start) * cells_a_day
            if day > start and (samples + count > _SAMPLES_AT_ONCE or cells > _CELLS_AT_ONCE):
                yield range(start, day)
                start, samples = day, 0
            samples += count
        yield range(start, self._days.stop)
