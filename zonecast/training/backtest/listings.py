"""A backtest's figures as the sentences and tables that people read."""

from collections.abc import Sequence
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

LEAD_NAMES = {
    "15min": "15 min",
    "first_hour": "first hour",
    "1h": "1 h",
    "4h": "4 h",
    "24h": "24 h",
    "all": "all 24 h",
}
_LEAST_ABSTENTION_SHOWN = 0.05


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
    """What one summary comes to, in sentences."""
    found = []
    if occupancy := figures["occupancy"]:
        found += [
            _outcome("zonecast", occupancy["rolling"]),
            _outcome("A timer", occupancy["timer"]),
        ]
        found += [
            f"zonecast abstained for {share:.0%} of the time: {why.replace('_', ' ')}."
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
    """Name the zones that broke a risk limit, worst first, where there was enough to count."""
    limits = ZoneRules()
    advice = {name: z["occupancy"]["rolling"] for name, z in zones.items() if z["occupancy"]}
    found = []
    for key, limit, counted, least in (
        ("conflict", limits.conflict_limit, "setback_bins", 100),
        ("arrivals_met", limits.arrival_limit, "arrivals", 20),
    ):
        shares = {name: each[key] for name, each in advice.items() if each[counted] >= least}
        over = sorted((n for n in shares if shares[n] > limit), key=lambda name: -shares[name])
        if over:
            worst = ", ".join(f"{name} ({shares[name]:.1%})" for name in over[:5])
            found.append(
                f"Over the {limit:.0%} limit on {key.replace('_', ' ')} in {len(over)} of "
                f"{len(advice)} zones: {worst}{', …' if over[5:] else '.'}"
            )
    return found


def _outcome(who: str, advice: Figures) -> str:
    if not advice["setback_bins"]:
        return f"{who} would have set nothing back."
    captured = format_figure(advice["captured"], ".0%")
    return (
        f"{who} would have set back {captured} of the empty time, with "
        f"someone there for {advice['conflict']:.1%} of the set-back time."
    )


def listings(figures: Figures) -> list[Listing]:
    """The tables for one summary."""
    found = []
    if occupancy := figures["occupancy"]:
        found += [_advice_listing(occupancy), _chances_listing(occupancy)]
    found += [_setpoints_listing(*entry) for entry in figures["setpoints"].items()]
    return found


def _listing(title: str, columns: dict[str, tuple[str, str]], rows: dict[str, Figures]) -> Listing:
    cells = [
        [name, *(format_figure(row[key], style) for key, style in columns.values())]
        for name, row in rows.items()
    ]
    return Listing(title, ["", *columns], cells)


def _advice_listing(occupancy: Figures) -> Listing:
    columns = {
        "conflict": ("conflict", ".1%"),
        "arrivals met": ("arrivals_met", ".1%"),
        "captured": ("captured", ".1%"),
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


def zones_listing(zones: dict[str, Figures]) -> Listing:
    """One line for each zone, with the columns that any zone can fill."""
    columns = {
        "skill": (".1%", "occupancy", "all", "skill"),
        "conflict": (".1%", "occupancy", "rolling", "conflict"),
        "arrivals met": (".1%", "occupancy", "rolling", "arrivals_met"),
        "captured": (".1%", "occupancy", "rolling", "captured"),
        "by a timer": (".1%", "occupancy", "timer", "captured"),
        "kWh": (",.0f", "occupancy", "rolling", "overlapping_kwh"),
        "from error": (".2f", "setpoints", "from", "all", "mae"),
        "from held": (".2f", "setpoints", "from", "all", "mae_hold"),
        "to error": (".2f", "setpoints", "to", "all", "mae"),
        "to held": (".2f", "setpoints", "to", "all", "mae_hold"),
    }
    filled = {}
    for label, (style, *path) in columns.items():
        values = [look_up(figures, path) for figures in zones.values()]
        if any(value is not None for value in values):
            filled[label] = [format_figure(value, style) for value in values]
    return Listing("Zones", ["", *filled], list(zip(zones, *filled.values(), strict=True)))
