"""Why a zone has the advice that it has, in sentences with the real numbers."""

import re
from collections.abc import Callable, Iterator
from datetime import datetime
from math import isnan

from zonecast.inference.forecast.comfort import OFF_C
from zonecast.inference.forecast.forecaster import LEAST_HISTORY, Forecaster
from zonecast.inference.forecast.interface import Influence
from zonecast.inference.periods import PeriodKind
from zonecast.inference.publication import ZONE_ALARMS, EmptyWindow
from zonecast.inference.rules import Abstention
from zonecast.inference.ticks import AdviceInForce
from zonecast.signals import SETPOINTS, Signal
from zonecast.timebase import BIN_MS, BINS_PER_DAY, BINS_PER_HOUR, STEPS, load_timezone

INFLUENCES_SHOWN = 3
SLIGHTEST_CHANCE, SLIGHTEST_C = 0.00005, 0.05


class Explainer:
    """Puts a zone's advice into words. It runs the models again, so it is for the tick thread."""

    def __init__(self, forecaster: Forecaster, timezone: str, temperature_unit: str) -> None:
        self._forecaster = forecaster
        self._timezone = load_timezone(timezone)
        self._unit = temperature_unit

    def explain(self, zone: AdviceInForce) -> list[str]:
        return [
            *self._verdict(zone),
            *self._recommended(zone),
            *self._occupancy(zone),
            *self._setpoints(zone),
            *self._record(zone),
            *(f"{text}." for key, text in ZONE_ALARMS.items() if zone.flags.get(key)),
        ]

    def _verdict(self, zone: AdviceInForce) -> Iterator[str]:
        result, advice = zone.result, zone.advice
        if zone.abstention and not zone.co2_vetoes:
            yield f"No empty window is offered: {self._abstention(zone)}."
            return
        kind = "full setback" if zone.set_back and not advice.setback_recommended else "setback"
        verdict = f"A {kind} is" if advice.setback_recommended else f"No {kind} is"
        yield f"{verdict} recommended now: {advice.setback_reason}."
        if zone.co2_vetoes:
            yield (
                "CO2 has risen, or has stayed high, as it would not in an empty room. Windows that "
                "begin within the hour are withdrawn until it shows that the room may be empty."
            )
        elif zone.is_disturbed:
            yield "Windows that begin within the hour are withdrawn until the next forecast."
        if advice.empty_windows:
            yield from self._window(zone, advice.empty_windows[0])
        elif not (result.proposed.any() or isnan(result.p_occupied[0])):
            hours = result.p_occupied.reshape(-1, BINS_PER_HOUR).max(axis=1)
            quietest = int(hours.argmin())
            start = (result.issued_bin + quietest * BINS_PER_HOUR) * BIN_MS
            yield (
                f"No hour of the next 24 qualifies as empty. The quietest starts at "
                f"{self._time(start)}, with a chance of occupancy of {hours[quietest]:.1%}."
            )
        sensed = self._forecaster.sensed[zone.number]
        if sensed[Signal.MOTION] and not (sensed[Signal.OCCUPIED] or zone.rules.nobody_sleeps):
            yield "Motion sensors miss sleepers, so no night is forecast empty (see nobody_sleeps)."
        if comfortable := zone.rules.periods_of(PeriodKind.COMFORTABLE):
            dates = ", ".join("{} to {}".format(*period.dates) for period in comfortable)
            yield f"These dates are kept comfortable: {dates}."

    def _recommended(self, zone: AdviceInForce) -> Iterator[str]:
        advice, result = zone.advice, zone.result
        held = zip(
            ("heating", "cooling"), (advice.recommended_from, advice.recommended_to), strict=True
        )
        setbacks = [
            f"{self._degrees(value)} for {name}"
            for (name, value), signal in zip(held, SETPOINTS, strict=True)
            if value is not None and signal in zone.set_back
        ]
        if not setbacks:
            return
        yield f"The setpoints to hold now are {' and '.join(setbacks)}."
        if zone.has_open_window:
            yield "That is because a window has been left open. Shutting it ends the setback."
        elif not (advice.setback_recommended and advice.empty_windows[0].source == "declared"):
            due = (result.issued_bin + result.plan.due_step) * BIN_MS
            yield (
                f"From there the room can be comfortable in time for someone who may come from "
                f"{self._time(due)} on, so that at most {zone.rules.discomfort_limit:.0%} of "
                f"arrivals find it over {self._step(OFF_C)} off."
            )
            if result.plan.has_sleeper:
                yield "Setbacks are shallower here, since someone may sleep in this zone."

    def _abstention(self, zone: AdviceInForce) -> str:
        reason = zone.advice.abstain_reason
        if zone.abstention is Abstention.LITTLE_HISTORY:
            days = self._forecaster.presence.known_bins[zone.number] / BINS_PER_DAY
            return f"{reason} ({days:.1f} days of the {LEAST_HISTORY // BINS_PER_DAY} needed)"
        if zone.abstention is Abstention.SENSOR_SILENT:
            return f"{reason}, and unknown is never taken as empty"
        return reason

    def _window(self, zone: AdviceInForce, window: EmptyWindow) -> Iterator[str]:
        result = zone.result
        at_least = "at least " if window.end // BIN_MS == result.issued_bin + STEPS else ""
        span = f"from {self._time(window.start)} to {at_least}{self._time(window.end)}"
        if window.source == "declared":
            yield f"The zone is declared vacant {span}; a door, the dial or an arrival ends that."
        else:
            yield (
                f"The zone is forecast empty {span}. Someone is expected in "
                f"{window.expected_conflict or 0:.1%} of that time; the limit is "
                f"{zone.rules.conflict_limit:.1%}, with at most {zone.rules.arrival_limit:.0%} "
                "of arrivals meeting a setback."
            )
        if not window.worthwhile:
            yield "That window is too short to be worth a setback: recovery would take most of it."
            return
        learned = self._forecaster.planner.thermal.trust[zone.number] == 1
        moves = (
            ("Heating", window.restore_from, window.setback_from, "warms"),
            ("Cooling", window.restore_to, window.setback_to, "cools"),
        )
        for (name, own, setback, verb), rate, is_learned in zip(
            moves, result.plan.recovery_rates, learned, strict=True
        ):
            if own is not None and setback is not None and own != setback:
                yield (
                    f"{name} can go from {self._degrees(own)} to {self._degrees(setback)} until "
                    f"{at_least}{self._time(window.resume_at)}: "
                    f"the room {verb} {self._step(rate)} an hour "
                    f"({'measured' if is_learned else 'a cautious guess until measured'})."
                )
        if window.overlap_kwh:
            yield f"It overlaps about {window.overlap_kwh:.1f} kWh of load, which is not a saving."

    def _occupancy(self, zone: AdviceInForce) -> Iterator[str]:
        result, advice = zone.result, zone.advice
        if advice.p_occupied is None or (outlook := self._forecaster.outlook) is None:
            return
        yield (
            f"The chance of occupancy in this quarter of an hour is {advice.p_occupied:.1%}; "
            f"this zone now counts as empty under {outlook.threshold[zone.number]:.1%}."
        )
        steps, subject = range(BINS_PER_HOUR), "the next hour"
        if window := next((w for w in advice.empty_windows if w.source == "forecast"), None):
            first, end = (ms // BIN_MS - result.issued_bin for ms in (window.start, window.end))
            steps, subject = range(first, end), "the window"
        yield from self._influences(
            f"the chance of occupancy over {subject}",
            self._forecaster.explain(zone.number, "occupancy", steps),
            SLIGHTEST_CHANCE,
            lambda effect: f"{effect * 100:+.2f} points",
        )

    def _setpoints(self, zone: AdviceInForce) -> Iterator[str]:
        advice = zone.advice
        predicted = {"heating": advice.predicted_from, "cooling": advice.predicted_to}
        if not (parts := [f"{self._degrees(v)} for {k}" for k, v in predicted.items() if v]):
            return
        yield f"The occupant is expected to choose {' and '.join(parts)}."
        yield from self._influences(
            "the setpoints of the next 4 hours",
            self._forecaster.explain(zone.number, "setpoints", range(4 * BINS_PER_HOUR)),
            SLIGHTEST_C,
            lambda effect: self._step(effect, "+"),
        )

    def _influences(
        self, subject: str, found: list[Influence], slightest: float, shown: Callable[[float], str]
    ) -> Iterator[str]:
        moved = [
            f"{self._converted(each.inputs)} ({shown(each.effect)})"
            for each in found[:INFLUENCES_SHOWN]
            if abs(each.effect) >= slightest
        ]
        if moved:
            yield f"What moved {subject}: {'; '.join(moved)}."
        elif found:
            yield f"No one input moves {subject} by much."

    def _record(self, zone: AdviceInForce) -> Iterator[str]:
        if self._forecaster.is_on_baseline(zone.number, "occupancy"):
            yield "Occupancy comes from the weekly schedule, which has beaten the model here."
        if self._forecaster.is_on_baseline(zone.number, "setpoints"):
            yield "Setpoints are held at their last value, which has beaten the model here."
        if "setback_share_28d" in (scores := zone.result.scores):
            yield (
                f"Over 28 days, a setback was advised for {scores['advised_share_28d']:.0%} of the "
                f"time, and in force on the thermostat for {scores['setback_share_28d']:.0%}."
            )
        if (off := scores.get("arrivals_off_28d")) is not None:
            yield f"Over 28 days, {off:.0%} of arrivals found the room too cold or too warm."
        if {"conflict_28d", "captured_28d"} <= scores.keys():
            yield (
                f"Over 28 days, windows covered {scores['captured_28d']:.0%} of the empty time, "
                f"and {scores['conflict_28d']:.1%} of their time turned out occupied."
            )

    def _time(self, epoch_ms: int) -> str:
        return f"{datetime.fromtimestamp(epoch_ms / 1000, self._timezone):%a %H:%M}"

    def _converted(self, phrase: str) -> str:
        return re.sub(r"(-?[0-9.]+) °C", lambda found: self._degrees(float(found[1])), phrase)

    def _degrees(self, celsius: float) -> str:
        return self._step(celsius + (32 / 1.8 if self._unit == "F" else 0))

    def _step(self, celsius: float, sign: str = "") -> str:
        return f"{celsius * (1.8 if self._unit == 'F' else 1):{sign}.1f} °{self._unit}"
