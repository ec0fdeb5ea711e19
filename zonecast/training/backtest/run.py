"""Drive the daemon's own core through a history, from a cold start, tick by tick."""

import gzip
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import replace
from io import BufferedIOBase
from pathlib import Path

import numpy as np
from pydantic import ValidationError

from zonecast.bins import Floats, History, each_bin
from zonecast.config.advice import AdviceSettings
from zonecast.errors import InputError
from zonecast.files import check_outputs, replacing
from zonecast.inference.calendar import Calendar
from zonecast.inference.forecast.forecaster import TASK_SIGNALS, Forecaster
from zonecast.inference.forecast.methods import check_bundle
from zonecast.inference.forecast.outlook import Outlook
from zonecast.inference.forecast.scorecard import WARM_UP
from zonecast.inference.rules import ZoneRules
from zonecast.models.bundle import BASE_BUNDLE, Bundle, Task, load_bundle
from zonecast.progress import Progress, no_progress
from zonecast.second_core import on_second_core
from zonecast.timebase import BINS_PER_DAY, NEAR_STEPS
from zonecast.training.backtest.closed_loop import ClosedLoop
from zonecast.training.backtest.forecasts_file import ForecastsWriter
from zonecast.training.backtest.report import backtest_report
from zonecast.training.backtest.scores import BacktestScores
from zonecast.training.backtest.summary import BacktestSummary

MOST_ZONE_BINS = 60_000_000
"""Zones times bins, gaps included: over four years of 370 zones, and about 1.2 GB."""
MOST_YEARS = 20


class BacktestJob:
    """A backtest as a user asks for it: its options, and the files that it writes.

    The options are checked first, since reading a history can take minutes.
    """

    def __init__(
        self,
        source: str,
        timezone: str,
        *,
        country: str | None,
        model: Path | None,
        nobody_sleeps: bool,
        discomfort_limit: float | None,
        setback_c: float | None,
        forecasts: Path | None,
        report: Path | None,
    ) -> None:
        check_outputs([forecasts, report], [source, model])
        self._source, self._forecasts, self._report = source, forecasts, report
        self._calendar = Calendar(timezone, country)
        self._rules = _rules(nobody_sleeps, discomfort_limit, setback_c)
        self._bundle = load_bundle(model or BASE_BUNDLE)
        check_bundle(self._bundle)

    def run(
        self, history: History, progress_bar: AbstractContextManager[Progress] | None = None
    ) -> BacktestSummary:
        check_history(history, self._source)
        has_people = "occupancy" in tasks_of(history)
        loop = ClosedLoop(history, self._calendar, self._rules) if has_people else None
        with ExitStack() as stack:
            scores = backtest(
                history,
                self._calendar,
                self._bundle,
                rules=self._rules,
                loop=loop,
                on_outlook=self._open_forecasts(history, stack),
                progress=stack.enter_context(progress_bar) if progress_bar else no_progress,
            )
        summary = BacktestSummary.of(self._bundle.version, self._scope(history), scores, loop)
        if self._report:
            title = f"What zonecast would have done for {Path(self._source).name}"
            with replacing(self._report) as draft:
                draft.write_text(backtest_report(title, summary, scores), encoding="utf-8")
        return summary

    def _open_forecasts(
        self, history: History, stack: ExitStack
    ) -> Callable[[Outlook], None] | None:
        if self._forecasts is None:
            return None
        draft = stack.enter_context(replacing(self._forecasts))
        file: BufferedIOBase = stack.enter_context(draft.open("wb"))
        if self._forecasts.suffix.lower() == ".gz":
            file = stack.enter_context(gzip.GzipFile("", "wb", 1, file, mtime=0))
        writer = ForecastsWriter(file, history.zones, self._calendar)
        stack.callback(writer.flush)
        return writer.write

    def _scope(self, history: History) -> str:
        zones = "1 zone" if len(history.zones) == 1 else f"{len(history.zones)} zones"
        dates = self._calendar.dates(history.first_bin, history.end_bin)
        return (
            f"{zones}, {dates}, bundle {self._bundle.version}, from a cold start. "
            "Each zone's first week is not scored."
        )


def _rules(
    nobody_sleeps: bool, discomfort_limit: float | None, setback_c: float | None
) -> ZoneRules:
    """As a site file with these keys under `[advice]` would give, and within the same bounds."""
    given = {"discomfort_limit": discomfort_limit, "setback_c": setback_c}
    try:
        advice = AdviceSettings.model_validate({k: v for k, v in given.items() if v is not None})
    except ValidationError as error:
        fault = error.errors()[0]
        raise InputError(f"{fault['loc'][0]}: {fault['msg'].lower()}") from None
    rules = ZoneRules(nobody_sleeps=nobody_sleeps, discomfort_limit=advice.discomfort_limit)
    if advice.setback_c is None:
        return rules
    return replace(
        rules,
        caps=rules.caps._replace(setback_c=advice.setback_c),
        sleeper_caps=rules.sleeper_caps._replace(setback_c=advice.setback_c),
    )


def tasks_of(history: History) -> list[Task]:
    signals = history.signals
    return [task for task, needed in TASK_SIGNALS.items() if signals.intersection(needed)]


def check_history(history: History, name: str) -> None:
    """Refuse a history that gives nothing to forecast, or that is too short or too large."""
    if not tasks_of(history):
        found = ", ".join(signal.key for signal in sorted(history.signals)) or "no values"
        raise InputError(
            f"{name}: nothing to forecast: it has {found}, and needs occupied or motion for "
            "empty windows, or heat_setpoint or cool_setpoint for setpoints"
        )
    bins = history.end_bin - history.first_bin
    days = bins / BINS_PER_DAY
    if bins < WARM_UP:
        raise InputError(
            f"{name}: it covers {np.floor(days * 10) / 10:g} days, and at least a week (7 days) "
            "is needed; scores start after the first week, so three weeks or more is better"
        )
    if bins * len(history.zones) > MOST_ZONE_BINS or days > MOST_YEARS * 365:
        raise InputError(
            f"{name}: {days:,.0f} days of {len(history.zones):,} zones is more than the limit of "
            f"{MOST_YEARS} years and {MOST_ZONE_BINS // BINS_PER_DAY:,} zone-days; "
            "split it, or look for a mistyped date"
        )


def ticks(
    history: History,
    forecaster: Forecaster,
    calendar: Calendar,
    start_bin: int = 0,
    *,
    near_setpoints: bool = True,
) -> Iterator[tuple[Floats, Outlook]]:
    """Yield each closed bin, [zone, signal], with the forecast that follows it.

    Bins before `start_bin` are only learned from. Once the whole site has been unknown for a
    day, only the full ticks are forecast until it is heard again.
    """
    heard_bin = history.first_bin
    for bin_number, values in enumerate(each_bin(history), history.first_bin):
        if not np.isnan(values).all():
            heard_bin = bin_number
        elif bin_number - heard_bin > BINS_PER_DAY and not calendar.is_full_tick(bin_number + 1):
            continue
        forecaster.observe(bin_number, values)
        if bin_number >= start_bin:
            yield values, forecaster.forecast(NEAR_STEPS, near_setpoints=near_setpoints)


def backtest(
    history: History,
    calendar: Calendar,
    bundle: Bundle,
    *,
    rules: ZoneRules | None = None,
    scored_from: int = 0,
    loop: ClosedLoop | None = None,
    on_outlook: Callable[[Outlook], object] | None = None,
    progress: Progress = no_progress,
) -> BacktestScores:
    """Score what zonecast would have said about the bins from `scored_from` on.

    A `loop` is run on the same forecasts.
    """
    forecaster = Forecaster(len(history.zones), calendar, bundle)
    forecaster.set_rules([rules or ZoneRules()] * len(history.zones))
    scores = BacktestScores(history, calendar, scored_from)
    is_read = bool(loop or on_outlook)  # the scores take setpoints from full ticks alone
    with on_second_core(loop.step) if loop else nullcontext() as step_loop:
        for values, outlook in ticks(history, forecaster, calendar, near_setpoints=is_read):
            scores.add(values, forecaster.occupied, outlook, forecaster.scorecard)
            if step_loop:
                scored = outlook.issued_bin > forecaster.scorecard.scored_from[:, 0]
                step_loop(forecaster.working.values, forecaster.occupied, outlook, scored)
            if on_outlook:
                on_outlook(outlook)
            progress((outlook.issued_bin - history.first_bin) / scores.bins)
    scores.finish()
    return scores
