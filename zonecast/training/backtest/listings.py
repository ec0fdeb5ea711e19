"""A backtest's figures as the sentences and tables that people read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from zonecast.inference.rules import ZoneRules
from zonecast.training.backtest.summary import (
    OCCUPANCY_LEADS,
    POLICIES,
    SETPOINT_BASELINES,
    TARGETS,
    Figures,
    look_up,
)
from zonecast.training.backtest.verdict import CONTROLLERS, MEASURES, name_some

LEAD_NAMES = {
    "15min": "15 min",
    "first_hour": "first hour",
    "1h": "1 h",
    "4h": "4 h",
    "24h": "24 h",
    "all": "all 24 h",
}
_LEAST_ABSTENTION_SHOWN = 0.05
_FEW = 20
WINDOW_COLUMNS = {
    "found occupied": ("conflict", ".1%"),
    "arrivals unforeseen": ("arrivals_met", ".1%"),
    "empty time covered": ("captured", ".1%"),
}


@dataclass(frozen=True, slots=True)
class Listing:
    """A titled table of formatted figures, for the terminal or a report."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]

    def __str__(self) -> str:
        lines = [self.header, *self.rows]
        name_width, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
        aligned = (
            "  ".join(["", name.ljust(name_width), *map(str.rjust, cells, widths)])
            for name, *cells in lines
        )
        return "\n".join([self.title, *aligned])


def format_figure(value: float | None, style: str) -> str:
    return "–" if value is None else format(value, style)


def findings(figures: Figures) -> list[str]:
    """How right one summary's forecasts were, in sentences."""
    found = []
    if occupancy := figures["occupancy"]:
        found += [
            _outcome("zonecast's empty windows", occupancy["rolling"]),
            _outcome("Nights and weekends, taken as windows,", occupancy["timer"]),
        ]
        found += [
            f"zonecast abstained for {share:.0%} of the scored time: {why.replace('_', ' ')}."
            for why, share in figures["abstained"].items()
            if share >= _LEAST_ABSTENTION_SHOWN
        ]
    for target, leads in figures["setpoints"].items():
        best = min(SETPOINT_BASELINES, key=lambda name: leads["all"][f"mae_{name}"])
        found.append(
            f"The {TARGETS[target]} is off by {leads['all']['mae']:.2f} °C on average; the best "
            f'simple rule, "{SETPOINT_BASELINES[best]}", by {leads["all"][f"mae_{best}"]:.2f} °C.'
        )
    return found or ["Nothing could be scored: scores start a week after a zone's first reading."]


def zones_over_limits(zones: dict[str, Figures]) -> list[str]:
    """Name the zones whose windows broke a risk limit, as the table shows them, worst first."""
    limits = ZoneRules()
    windows = {name: z["occupancy"]["rolling"] for name, z in zones.items() if z["occupancy"]}
    found = []
    for key, limit, what, counted in (
        ("conflict", limits.conflict_limit, "windows found occupied", "setback_bins"),
        ("arrivals_met", limits.arrival_limit, "arrivals unforeseen", "arrivals"),
    ):
        shares = {name: each[key] or 0 for name, each in windows.items()}
        over = sorted((n for n in shares if round(shares[n], 3) > limit), key=lambda n: -shares[n])
        if over:
            named = [f"{n} ({shares[n]:.1%}{_if_few(windows[n][counted])})" for n in over]
            found.append(
                f"Over the {limit:.0%} limit on {what} in {len(over)} of {len(windows)} zones: "
                + name_some(named)
            )
    return found


def _if_few(count: int) -> str:
    return f" of only {count}" if count < _FEW else ""


def _outcome(what: str, windows: Figures) -> str:
    if not windows["setback_bins"]:
        return f"{what} covered none of the time."
    captured, arrivals = (format_figure(windows[k], ".1%") for k in ("captured", "arrivals_met"))
    return (
        f"{what} covered {captured} of the empty time, were found occupied for "
        f"{windows['conflict']:.1%} of their own, and failed to foresee {arrivals} of arrivals."
    )


def controllers_listing(simulation: Figures) -> Listing:
    saving, arrivals_off, kelvin_hours = ((each.key, each.style) for each in MEASURES)
    columns = {
        "energy saved": saving,
        "time set back": ("setback_share", ".1%"),
        "degree-hours": ("degree_hours", ",.0f"),
        "arrivals off": arrivals_off,
        "kelvin-hours": kelvin_hours,
    }
    rows = {name: simulation[key] for key, name in CONTROLLERS.items()}
    return _listing("Simulated rooms (degree-hours and kelvin-hours are per zone)", columns, rows)


def listings(figures: Figures) -> list[Listing]:
    """The tables on one summary's forecasts."""
    found = []
    if occupancy := figures["occupancy"]:
        found += [_windows_listing(occupancy), _chances_listing(occupancy)]
    found += [_setpoints_listing(*entry) for entry in figures["setpoints"].items()]
    return found


def _listing(title: str, columns: dict[str, tuple[str, str]], rows: dict[str, Figures]) -> Listing:
    cells = [
        [name, *(format_figure(row[key], style) for key, style in columns.values())]
        for name, row in rows.items()
    ]
    return Listing(title, ["", *columns], cells)


def _windows_listing(occupancy: Figures) -> Listing:
    columns = {
        **WINDOW_COLUMNS,
        "weekdays 8-18": ("daytime_captured", ".1%"),
        "overlapping kWh": ("overlapping_kwh", ",.0f"),
    }
    return _listing("Empty windows", columns, {POLICIES[key]: occupancy[key] for key in POLICIES})


def _chances_listing(occupancy: Figures) -> Listing:
    columns = {
        "zonecast": ("brier", ".4f"),
        "schedule": ("brier_schedule", ".4f"),
        "no change": ("brier_persistence", ".4f"),
        "skill over schedule": ("skill", ".1%"),
    }
    error = format_figure(occupancy["calibration_error"], ".1%")
    title = f"Occupancy: Brier score by lead, lower is better (calibration error {error})"
    return _listing(title, columns, {LEAD_NAMES[key]: occupancy[key] for key in OCCUPANCY_LEADS})


def _setpoints_listing(target: str, leads: Figures) -> Listing:
    columns = {
        "zonecast": ("mae", ".2f"),
        **{label: (f"mae_{name}", ".2f") for name, label in SETPOINT_BASELINES.items()},
        "in 80% interval": ("interval_coverage", ".1%"),
        "its width": ("interval_width", ".2f"),
    }
    title = f"{TARGETS[target].capitalize()} ({target}): mean absolute error by lead, °C"
    return _listing(title, columns, {LEAD_NAMES[key]: lead for key, lead in leads.items()})


def rivals_listing(zones: dict[str, Figures]) -> Listing:
    """One line for each zone that was simulated: zonecast, and then the timer with a sensor."""
    saving, arrivals_off, kelvin_hours = MEASURES
    columns = {
        label: (measure.style, "simulation", who, measure.key)
        for name, measure in (("saved", saving), ("off", arrivals_off), ("K·h", kelvin_hours))
        for label, who in ((name, "zonecast"), (f"timer {name}", "sensor_timer"))
    }
    title = (
        "Simulated zones: energy saved, arrivals off and kelvin-hours, "
        "beside the timer with a sensor"
    )
    return _by_zone(title, columns, {name: z for name, z in zones.items() if z["simulation"]})


def zones_listing(zones: dict[str, Figures]) -> Listing:
    """One line for each zone's forecasts."""
    columns = {
        "skill": (".1%", "occupancy", "all", "skill"),
        **{
            label: (style, "occupancy", "rolling", key)
            for label, (key, style) in WINDOW_COLUMNS.items()
        },
        "kWh": (",.0f", "occupancy", "rolling", "overlapping_kwh"),
        "from error": (".2f", "setpoints", "from", "all", "mae"),
        "from held": (".2f", "setpoints", "from", "all", "mae_hold"),
        "to error": (".2f", "setpoints", "to", "all", "mae"),
        "to held": (".2f", "setpoints", "to", "all", "mae_hold"),
    }
    return _by_zone("Each zone's windows and forecasts", columns, zones)


def _by_zone(
    title: str, columns: Mapping[str, tuple[str, ...]], zones: dict[str, Figures]
) -> Listing:
    """A column is its format, and then its keys. Those that no zone can fill are left out."""
    filled = {}
    for label, (style, *path) in columns.items():
        values = [look_up(figures, path) for figures in zones.values()]
        if any(value is not None for value in values):
            filled[label] = [format_figure(value, style) for value in values]
    return Listing(title, ["", *filled], list(zip(zones, *filled.values(), strict=True)))
