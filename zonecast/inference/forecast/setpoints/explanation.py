"""What moved one series' forecast, found by repeating the vote without each input."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from zonecast.bins import Flags, Floats, Ints
from zonecast.inference.forecast.interface import Influence
from zonecast.inference.forecast.setpoints.history import SeriesSnapshot, align_days
from zonecast.inference.forecast.setpoints.horizon import AGES, Horizon
from zonecast.inference.forecast.setpoints.vote import (
    CANDIDATES,
    WAYS,
    Candidates,
    quantiles,
    score_candidates,
)
from zonecast.models.bundle import Model
from zonecast.signals import Mode, Signal

LEAST_EFFECT = 0.05

_Phrase = tuple[str, float | None]
"""Words, and the temperature that fills their `{}`."""

_KIND, _AGE = map(np.array, zip(*CANDIDATES, strict=True))
_TEMPERATURES = {
    Signal.TEMPERATURE: "it is {} in the room",
    Signal.OUTDOOR_TEMPERATURE: "it is {} outdoors",
}
_MEASURES = {
    Signal.HUMIDITY: "the humidity is {:.0f}%",
    Signal.HEATING: "the heating ran for {:.0%} of the last 15 minutes",
    Signal.COOLING: "the cooling ran for {:.0%} of the last 15 minutes",
}
_STATES: dict[Signal, dict[int, str]] = {
    Signal.WINDOW_OPEN: {0: "the window is shut", 1: "the window is open"},
    Signal.DOOR_OPEN: {0: "the door is shut", 1: "the door is open"},
    Signal.OCCUPIED: {0: "nobody is there", 1: "someone is there"},
    Signal.MODE: {mode: f"the mode is {mode.name.lower()}" for mode in Mode},
}


def influences(
    model: Model, snapshot: SeriesSnapshot, horizon: Horizon, steps: range
) -> list[Influence]:
    """`snapshot` holds one series."""
    chosen = np.array(steps)

    def mean_forecast(candidates: Candidates, terms: Floats) -> float:
        halves = np.full((1, 1, len(chosen)), 0.5, np.float32)
        return float(snapshot.setpoints(quantiles(candidates, terms, halves)).mean())

    candidates, terms = score_candidates(model, snapshot, horizon, chosen)
    without = {
        phrase: mean_forecast(replace(candidates, known=candidates.known & ~left_out), terms)
        for phrase, left_out in _candidate_groups(snapshot, horizon.slots[chosen])
    }
    for phrase, signal in _readings(snapshot.readings[0]):
        readings = snapshot.readings.copy()
        readings[:, signal] = np.nan
        unread = replace(snapshot, readings=readings)
        without[phrase] = mean_forecast(*score_candidates(model, unread, horizon, chosen))

    target, forecast = ("heating", "cooling")[snapshot.target[0]], mean_forecast(candidates, terms)
    return [
        Influence(f"for {target}, {words}", forecast - other, celsius)
        for (words, celsius), other in without.items()
        if abs(forecast - other) >= LEAST_EFFECT
    ]


def _candidate_groups(snapshot: SeriesSnapshot, slots: Ints) -> Iterator[tuple[_Phrase, Flags]]:
    aligned = align_days(snapshot)
    yield (
        ("the dial was last set to {}", float(snapshot.sign[0] * snapshot.held[0])),
        np.isin(_KIND, ["shift", "resume", "offset"]),
    )
    then = snapshot.setpoints(aligned.after[..., slots])[0]
    known = aligned.known_after[0][:, slots]
    for when, ages, left_out in (
        ("on earlier days", AGES, np.isin(_KIND, WAYS)),
        ("a day earlier", AGES[:1], _AGE == 1),
        ("on this weekday", AGES[AGES % 7 == 0], (_AGE > 0) & (_AGE % 7 == 0)),
    ):
        if (seen := then[known & np.isin(AGES, ages)[:, None]]).size:
            yield (f"it was set to about {{}} at these times {when}", float(seen.mean())), left_out


def _readings(values: Floats) -> Iterator[tuple[_Phrase, Signal]]:
    for signal, wording in _TEMPERATURES.items():
        if not np.isnan(values[signal]):
            yield (wording, float(values[signal])), signal
    for signal, wording in _MEASURES.items():
        if not np.isnan(values[signal]):
            yield (wording.format(values[signal]), None), signal
    for signal, states in _STATES.items():
        if not np.isnan(values[signal]):
            yield (states[round(values[signal])], None), signal
