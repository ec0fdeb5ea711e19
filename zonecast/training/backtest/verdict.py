"""The answer to a buyer's question: what zonecast would save, at what cost, against timers."""

from collections.abc import Sequence
from dataclasses import dataclass

from zonecast.inference.forecast.comfort import OFF_C
from zonecast.simulation.rooms import OVERSIZE, USUAL_SETPOINTS
from zonecast.training.backtest.conditions import (
    ASSUMED,
    ASSUMED_OUTDOOR_C,
    ASSUMED_SWING_C,
    FILLED_IN,
    FITTED,
    MEASURED,
)
from zonecast.training.backtest.summary import Figures

CONTROLLERS = {
    "zonecast": "zonecast",
    "sensor_timer": "timer with a sensor",
    "timer": "plain timer",
    "always_on": "always-on",
}
MOST_ZONES_NAMED = 5


@dataclass(frozen=True, slots=True)
class Measure:
    """A figure on which one controller can beat another."""

    key: str
    name: str
    style: str
    better: int
    """1 if more is better, and -1 if less is."""

    def shown(self, figures: Figures) -> str:
        return format(figures[self.key], self.style)

    def lead(self, ours: Figures, theirs: Figures) -> float:
        """Positive where ours is better. Figures that read the same are level."""
        if None in (ours[self.key], theirs[self.key]) or self.shown(ours) == self.shown(theirs):
            return 0
        return float(self.better * (ours[self.key] - theirs[self.key]))


SAVING = Measure("saving_share", "energy saved", "z.1%", 1)
ARRIVALS_OFF = Measure("arrivals_off", "arrivals that found the room off", ".1%", -1)
KELVIN_HOURS = Measure("kelvin_hours", "kelvin-hours of discomfort", ",.1f", -1)
MEASURES = (SAVING, ARRIVALS_OFF, KELVIN_HOURS)

_USUAL_PLANT = f"assumed, at least {OVERSIZE:g} times what the worst weather needs"
_SOURCES = {
    "occupancy": ("Occupancy", {MEASURED: "measured"}),
    "weather": (
        "Weather",
        {
            MEASURED: "measured",
            FILLED_IN: "partly measured, with straight lines across the gaps",
            ASSUMED: f"assumed, {ASSUMED_OUTDOOR_C} ± {ASSUMED_SWING_C} °C on every day",
        },
    ),
    "setpoints": (
        "Own setpoints",
        {
            MEASURED: "measured, with any programme that they already follow",
            ASSUMED: "assumed, {:g} and {:g} °C".format(*USUAL_SETPOINTS),
        },
    ),
    "rooms": (
        "Heat loss and mass",
        {FITTED: "fitted to the temperatures", ASSUMED: "assumed, since the history cannot tell"},
    ),
    "heating": ("Heating power", {FITTED: "fitted", ASSUMED: _USUAL_PLANT}),
    "cooling": ("Cooling power", {FITTED: "fitted", ASSUMED: _USUAL_PLANT}),
}


def verdict(figures: Figures, zones: dict[str, Figures] | None = None) -> list[str]:
    """For the site or one zone, in sentences. With `zones`, it names those where a timer wins."""
    if not (simulation := figures["simulation"]):
        return ["No verdict on savings: that needs more than a week of occupancy or motion."]
    ours = simulation["zonecast"]
    left_out = [name for name, each in (zones or {}).items() if not each["simulation"]]
    return [
        _against_always_on(ours, simulation["always_on"]),
        _against("a timer with a presence sensor", ours, simulation["sensor_timer"]),
        *_zones_lost(zones or {}),
        _against("a plain timer", ours, simulation["timer"]),
        *([f"Left out, with no scored occupancy: {name_some(left_out)}"] if left_out else []),
    ]


def assumptions(simulation: Figures) -> list[str]:
    """What the estimate rests on, one line for each thing."""
    lines = []
    for key, (title, words) in _SOURCES.items():
        counts = {words[source]: count for source, count in simulation["inputs"][key].items()}
        lines.append(f"{title}: {_by_zones(counts)}.")
    hours = simulation["time_constant_hours"]
    return [
        *lines,
        f"Unheated, a typical room loses two thirds of its warmth in {hours:.0f} hours.",
        "Gains from people are assumed, there is no sun, and all zones count alike.",
        f"Timers: comfortable {_by_zones(simulation['timer_hours'])}. They start early, and go "
        "as deep as zonecast may.",
    ]


def name_some(names: Sequence[str]) -> str:
    """The end of a sentence."""
    return ", ".join(names[:MOST_ZONES_NAMED]) + (", …" if names[MOST_ZONES_NAMED:] else ".")


def _against_always_on(ours: Figures, always_on: Figures) -> str:
    opening = "Verdict, a simulated estimate:"
    if (saving := ours[SAVING.key]) is None:
        return f"{opening} the rooms needed no heating or cooling, so there was nothing to save."
    energy = f"{abs(saving):.1%} {'less' if saving >= 0 else 'more'} heating and cooling energy"
    sentence = f"{opening} zonecast would have used {energy} than always-on"
    if ours[ARRIVALS_OFF.key] is None:
        return f"{sentence}. Nobody arrived, so comfort was not tested."
    return (
        f"{sentence}, and {ARRIVALS_OFF.shown(ours)} of {ours['arrivals']:,} arrivals would have "
        f"found the room over {OFF_C:g} °C off (always-on: {ARRIVALS_OFF.shown(always_on)})."
    )


def _against(rival: str, ours: Figures, theirs: Figures) -> str:
    won, lost, level = list[str](), list[str](), list[str]()
    for measure in MEASURES:
        if (lead := measure.lead(ours, theirs)) > 0:
            won.append(f"{measure.name} ({measure.shown(ours)} against {measure.shown(theirs)})")
        elif lead < 0:
            lost.append(f"{measure.name} ({measure.shown(theirs)} against {measure.shown(ours)})")
        elif ours[measure.key] is not None:
            level.append(f"{measure.name} ({measure.shown(ours)})")
    outcomes = {"zonecast wins on": won, "the timer wins on": lost, "they are level on": level}
    clauses = (f"{words} {_listed(found)}" for words, found in outcomes.items() if found)
    return f"Against {rival}, {'; '.join(clauses)}."


def _listed(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def _zones_lost(zones: dict[str, Figures]) -> list[str]:
    simulated = {name: each["simulation"] for name, each in zones.items() if each["simulation"]}
    if len(simulated) < 2:
        return []
    found = []
    for measure in MEASURES:
        leads = {n: measure.lead(z["zonecast"], z["sensor_timer"]) for n, z in simulated.items()}
        if lost := sorted((name for name in leads if leads[name] < 0), key=leads.__getitem__):
            count = f"{len(lost)} of {len(leads)} zones"
            found.append(f"That timer wins on {measure.name} in {count}: {name_some(lost)}")
    return found or [f"That timer wins on no measure in any of the {len(simulated)} zones."]


def _by_zones(counts: dict[str, int]) -> str:
    if len(counts) == 1:
        return next(iter(counts))
    return "; ".join(f"{words} ({n} zone{'s' * (n > 1)})" for words, n in counts.items())
