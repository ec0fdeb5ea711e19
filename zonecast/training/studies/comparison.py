"""Run whichever of the two studies the histories allow, and give the results in each format."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial

import msgspec

from zonecast.bins import History, Table
from zonecast.errors import InputError
from zonecast.html.page import element, page, paragraph
from zonecast.inference.calendar import Calendar
from zonecast.inference.presence.evidence import with_presence
from zonecast.models.bundle import Bundle
from zonecast.progress import showing_share
from zonecast.signals import SETPOINTS, Signal
from zonecast.training.studies import occupancy_report, setpoint_report
from zonecast.training.studies.occupancy_models import available_models, midnights, split_by_days
from zonecast.training.studies.occupancy_study import MIN_DAYS, OccupancyStudy, run_occupancy_study
from zonecast.training.studies.own_forecasts import OwnForecasts
from zonecast.training.studies.setpoint_models import split_by_bins
from zonecast.training.studies.setpoint_study import (
    SetpointStudy,
    run_setpoint_study,
    scored_places,
)
from zonecast.training.studies.split import (
    MAX_DAYS,
    MAX_ZONE_DAYS,
    STUDY_SHARES,
    SplitBuilding,
    excerpt,
)

MAX_TEST_ROWS = 20_000
SETPOINT_STUDY, OCCUPANCY_STUDY = "The setpoint study", "The empty-window study"
_SETPOINT_INPUTS = {
    *(Signal.TEMPERATURE, Signal.HUMIDITY, Signal.OUTDOOR_TEMPERATURE),
    *(Signal.MODE, Signal.WINDOW_OPEN),
}


@dataclass(slots=True)
class StudyResults:
    """What each study found, if it could run, and the bundle that it was compared with."""

    bundle: Bundle
    setpoints: SetpointStudy | None = None
    occupancy: OccupancyStudy | None = None
    notes: list[str] = field(default_factory=list)
    """What was left out, and why."""


def compare(
    histories: Mapping[str, History], calendar: Calendar, bundle: Bundle, seed: int
) -> StudyResults:
    """The histories' zones, days and test rows share fixed limits equally."""
    results, count = StudyResults(bundle), len(histories)
    tables = {name: excerpt(past, MAX_ZONE_DAYS // count, seed) for name, past in histories.items()}
    for name, table in tables.items():
        results.notes += _caveats(name, histories[name], table)
    by_bins = partial(split_by_bins, calendar=calendar, shares=STUDY_SHARES)
    by_days = partial(split_by_days, calendar=calendar, shares=STUDY_SHARES, least_days=MIN_DAYS)
    with_setpoints = _split(SETPOINT_STUDY, tables, by_bins, results.notes)
    with_occupancy = _split(OCCUPANCY_STUDY, tables, by_days, results.notes)
    places = {
        name: scored_places(b, MAX_TEST_ROWS // count, seed) for name, b in with_setpoints.items()
    }
    own = {name: OwnForecasts() for name in with_setpoints | with_occupancy}
    for name, building in with_occupancy.items():
        own[name].ask_for_days(midnights(building, range(building.train.stop, building.test.stop)))
    for name, scored in places.items():
        own[name].ask_for_setpoints(scored)
    for name, forecasts in own.items():
        with showing_share(f"zonecast on {name}") as advance:
            forecasts.run(tables[name], calendar, bundle, advance)
    if with_setpoints:
        with showing_share(SETPOINT_STUDY) as advance:
            tests = [(places[name], own[name]) for name in with_setpoints]
            results.setpoints = run_setpoint_study(with_setpoints, tests, seed, advance)
    if with_occupancy:
        _add_occupancy(results, with_occupancy, own, seed)
    if results.setpoints is None and results.occupancy is None:
        raise InputError(" ".join(["neither study can run.", *results.notes]))
    return results


def _split(
    study: str,
    tables: Mapping[str, Table],
    split: Callable[[Table], SplitBuilding],
    notes: list[str],
) -> dict[str, SplitBuilding]:
    buildings = {}
    for name, table in tables.items():
        try:
            buildings[name] = split(with_presence(table))
        except InputError as error:
            notes.append(f"{study} leaves out {name}: {error}.")
    return buildings


def _add_occupancy(
    results: StudyResults,
    buildings: Mapping[str, SplitBuilding],
    own: Mapping[str, OwnForecasts],
    seed: int,
) -> None:
    try:
        with showing_share(OCCUPANCY_STUDY) as advance:
            results.occupancy = run_occupancy_study(buildings, own, seed, advance)
    except InputError as error:
        results.notes.append(f"{OCCUPANCY_STUDY} was left out: {error}.")
    if "transformer" not in available_models():
        results.notes.append(
            "The transformer was left out, also from the hybrid, since PyTorch is not installed: "
            'run pip install ".[torch]" in a clone.'
        )


def _caveats(name: str, history: History, table: Table) -> Iterator[str]:
    signals = table.signals
    if table.first_bin > history.first_bin:
        yield f"Only the last {MAX_DAYS} days of {name} are used."
    if 0 < len(table.zones) < len(history.zones):
        yield (
            f"{len(table.zones)} of the {len(history.zones)} zones of {name} are used: those with "
            f"occupancy or setpoints, sampled if there are over {MAX_ZONE_DAYS:,} zone-days in all."
        )
    if signals.intersection(SETPOINTS) and (missing := sorted(_SETPOINT_INPUTS - signals)):
        keys = ", ".join(signal.key for signal in missing)
        yield f"{name} lacks these inputs of mlp and gbt, which run without them: {keys}."
    if Signal.MOTION in signals:
        yield (
            f"Motion in {name} counts as 30 minutes of occupancy. Where it is the only sensor, "
            "sleepers pass for an empty room, and the study's rule has no guard against that."
        )


def as_text(results: StudyResults) -> str:
    parts: list[object] = ["\n".join(_verdicts(results))]
    if results.setpoints:
        parts += [setpoint_report.headline(results.setpoints), setpoint_report.UNEQUAL_INPUTS]
    if results.occupancy:
        parts += [occupancy_report.headline(results.occupancy), occupancy_report.RULE]
    return "\n\n".join(map(str, [*parts, "\n".join(results.notes)])).rstrip()


def as_json(results: StudyResults) -> str:
    """A figure with nothing to count is null."""
    figures = {
        "bundle": results.bundle.version,
        "setpoints": results.setpoints.test.errors() if results.setpoints else {},
        "occupancy": results.occupancy.results() if results.occupancy else {},
        "verdicts": list(_verdicts(results)),
        "notes": results.notes,
    }
    return msgspec.json.format(msgspec.json.encode(figures).decode())


def as_page(results: StudyResults, title: str) -> str:
    bundle = results.bundle
    sources = {source: None for model in bundle.models.values() for source in model.training_data}
    parts = [
        *(paragraph(element("strong", text)) for text in _verdicts(results)),
        paragraph(
            f"“zonecast” is bundle {bundle.version}, which adapts as the history passes and is not "
            f"fitted again here. It was trained on: {'; '.join(sources) or 'unnamed data'}."
        ),
        *map(paragraph, results.notes),
    ]
    if results.setpoints:
        parts += setpoint_report.section(results.setpoints)
    if results.occupancy:
        parts += occupancy_report.section(results.occupancy)
    return page(title, *parts)


def _verdicts(results: StudyResults) -> Iterator[str]:
    if results.setpoints:
        yield setpoint_report.verdict(results.setpoints)
    if results.occupancy:
        yield occupancy_report.verdict(results.occupancy)
