"""Read a history and backtest it from Python. Nothing is printed; bad input raises `InputError`."""

from collections.abc import Sequence
from datetime import date, datetime
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args

from zonecast.bins import Floats, unknown
from zonecast.config.points import Point, load_points
from zonecast.config.site import load_site
from zonecast.errors import InputError, check_types, file_errors, suggestion
from zonecast.files import AnyPath, path_text
from zonecast.history import BinnedHistory
from zonecast.history import read_history as read_source
from zonecast.history.options import DateOrder, Sampling, check_encoding, check_time_format
from zonecast.signals import SIGNALS
from zonecast.timebase import BIN_S, load_timezone, parse_day
from zonecast.training.backtest.run import BacktestJob

__all__ = ["BuildingHistory", "TimeSeries", "backtest", "read_history"]

Unit = Literal["C", "F"]
DecimalMark = Literal[".", ","]


class TimeSeries(NamedTuple):
    """One signal of one zone, with a value for each quarter of an hour."""

    times: list[datetime]
    """The start of each quarter, in local time."""
    values: Floats
    """NaN where the value is unknown."""


class BuildingHistory:
    """A building's past, read and checked, as `read_history` returns it."""

    def __init__(self, bins: BinnedHistory, source: str, timezone: str) -> None:
        self.bins, self.source = bins, source
        self._timezone = load_timezone(timezone)
        self.zones: tuple[str, ...] = bins.zones
        self.signals: tuple[str, ...] = tuple(signal.key for signal in sorted(bins.signals))
        self.start: datetime = self._start_of(bins.first_bin)
        self.end: datetime = self._start_of(bins.end_bin)
        self.left_out: tuple[str, ...] = tuple(bins.left_out)
        """A phrase for each kind of thing that was read but not used."""

    def __repr__(self) -> str:
        return f"<BuildingHistory {self.start} to {self.end}, zones: {len(self.zones)}>"

    def describe(self) -> str:
        """What was read, as `zonecast import --dry-run` prints it."""
        return self.bins.describe()

    def series(self, zone: str, signal: str) -> TimeSeries:
        """A zone's signal from `start` to `end`, in zonecast's units."""
        check_types(str, "text", zone=zone, signal=signal)
        for kind, name, known in (("zone", zone, self.zones), ("signal", signal, self.signals)):
            if name not in known:
                raise InputError(
                    f"{name!r} is not a {kind} of this history{suggestion(name, known)}"
                )
        first_bin, end_bin = self.bins.first_bin, self.bins.end_bin
        values = unknown(end_bin - first_bin)
        for block in self.bins.blocks():
            column = block.values[:, self.zones.index(zone), SIGNALS[signal]]
            values[block.first_bin - first_bin : block.end_bin - first_bin] = column
        return TimeSeries([self._start_of(number) for number in range(first_bin, end_bin)], values)

    def _start_of(self, bin_number: int) -> datetime:
        return datetime.fromtimestamp(bin_number * BIN_S, self._timezone)


def read_history(
    source: AnyPath,
    timezone: str,
    *,
    site: AnyPath | None = None,
    points: AnyPath | None = None,
    time_column: str | Sequence[str] | None = None,
    time_format: str | None = None,
    times_in: str | None = None,
    zone_column: str | None = None,
    key_column: str | None = None,
    value_column: str | None = None,
    unit: Unit | None = None,
    date_order: DateOrder | None = None,
    decimal_mark: DecimalMark | None = None,
    sampling: Sampling | None = None,
    zone: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    since: date | str | None = None,
    ca_file: AnyPath | None = None,
    allow_plaintext: bool = False,
) -> BuildingHistory:
    """Read and check a history, from a file or from ThingsBoard's address.

    `site` is a site file, which gives its points list and `[devices]` limits. The other keywords
    mean what the commands' options of the same names do.
    """
    source = path_text("source", source)
    _check_timezone(timezone)
    check_types(str | None, "text", zone=zone, sheet=sheet, encoding=encoding)
    check_types(bool, "True or False", allow_plaintext=allow_plaintext)
    if encoding is not None:
        check_encoding(encoding)
    columns = {"zone_column": zone_column, "key_column": key_column, "value_column": value_column}
    check_types(str | None, "text", time_format=time_format, times_in=times_in, **columns)
    if time_format is not None:
        check_time_format(time_format)
    options = {
        **columns,
        "time_column": _names("time_column", time_column),
        "time_format": time_format,
        "times_in": times_in,
        "unit": _choice("unit", unit.upper() if isinstance(unit, str) else unit, Unit),
        "date_order": _choice("date_order", date_order, DateOrder),
        "decimal_mark": _choice("decimal_mark", decimal_mark, DecimalMark),
        "sampling": _choice("sampling", sampling, Sampling),
        "zone": zone,
        "sheet": sheet,
        "encoding": encoding,
        "since": _day("since", since),
        "ca_file": _path("ca_file", ca_file),
        "allow_plaintext": allow_plaintext,
    }
    given = {name: value for name, value in options.items() if value is not None}
    with file_errors():
        listed, limits = _points_and_limits(_path("site", site), _path("points", points))
        bins = read_source(source, timezone, listed, show_progress=False, **limits, **given)
    return BuildingHistory(bins, source, timezone)


def backtest(
    history: BuildingHistory | AnyPath,
    timezone: str,
    *,
    country: str | None = None,
    model: AnyPath | None = None,
    nobody_sleeps: bool = False,
    discomfort_limit: float | None = None,
    setback_c: float | None = None,
    forecasts: AnyPath | None = None,
    report: AnyPath | None = None,
    **reading: Any,
) -> dict[str, Any]:
    """Do what `zonecast backtest` does, and return what it prints with `--json`.

    With a path as `history`, the other keywords are those of `read_history`.
    """
    if reading and isinstance(history, BuildingHistory):
        raise InputError(f"the history has been read already; give {min(reading)} to read_history")
    source = (
        history.source if isinstance(history, BuildingHistory) else path_text("history", history)
    )
    _check_timezone(timezone)
    check_types(str | None, "a code such as 'CA' or 'CA-NS'", country=country)
    check_types(bool, "True or False", nobody_sleeps=nobody_sleeps)
    numbers = {"discomfort_limit": discomfort_limit, "setback_c": setback_c}
    check_types(float | int | None, "a number", **numbers)
    with file_errors():
        job = BacktestJob(
            source,
            timezone,
            country=country,
            model=_path("model", model),
            nobody_sleeps=nobody_sleeps,
            discomfort_limit=discomfort_limit,
            setback_c=setback_c,
            forecasts=_path("forecasts", forecasts),
            report=_path("report", report),
        )
        if not isinstance(history, BuildingHistory):
            history = read_history(source, timezone, **reading)
        return job.run(history.bins).as_dict()


def _points_and_limits(
    site: Path | None, points: Path | None
) -> tuple[tuple[Point, ...] | None, dict[str, Any]]:
    if site and points:
        raise InputError("give site or points, not both: a site file names its own points list")
    if site:
        settings, listed = load_site(site)
        return listed, settings.devices.limits_s()
    return (load_points(points) if points else None), {}


def _check_timezone(timezone: str) -> None:
    check_types(str, "a name such as 'America/Halifax'", timezone=timezone)


def _choice(name: str, value: str | None, literal: Any) -> str | None:
    choices = get_args(literal)
    if value is not None and value not in choices:
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return value


def _names(name: str, value: str | Sequence[str] | None) -> Sequence[str] | None:
    check_types(str | list | tuple | None, "text, or a list of names", **{name: value})
    for each in value or ():
        check_types(str, "text, or a list of names", **{name: each})
    return [value] if isinstance(value, str) else value


def _day(name: str, value: date | str | None) -> date | None:
    if isinstance(value, datetime):  # it passes for a date, and its time would be ignored
        raise InputError(f"{name} must be a date with no time; use {name}.date()")
    check_types(date | str | None, "a date", **{name: value})
    return parse_day(value) if isinstance(value, str) else value


def _path(name: str, value: AnyPath | None) -> Path | None:
    return None if value is None else Path(path_text(name, value))
