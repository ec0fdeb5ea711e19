"""Why a zone has the advice that it has, in a caretaker's words and with the real numbers."""

from collections.abc import Iterator
from math import isnan

from zonecast.inference.calendar import Calendar
from zonecast.inference.forecast.comfort import OFF_C
from zonecast.inference.forecast.forecaster import LEAST_HISTORY, Forecaster
from zonecast.inference.forecast.interface import Influence
from zonecast.inference.periods import PeriodKind
from zonecast.inference.presence.sensors import Disturbance
from zonecast.inference.publication import LEFT_OPEN, PROBABLY_EMPTY, EmptyWindow
from zonecast.inference.rules import Abstention
from zonecast.inference.ticks import COOL, HEAT, AdviceInForce
from zonecast.signals import PRESENCE, SETPOINTS, Signal
from zonecast.timebase import (
    BIN_MS,
    BINS_PER_DAY,
    BINS_PER_HOUR,
    STEPS,
    spoken_time,
)

INFLUENCES_SHOWN = 3
SLIGHTEST_CHANCE, SLIGHTEST_C = 0.01, 0.2
"""An input that moves a forecast by less is not worth a reader's time."""

_WAYS = ("heating", "cooling")
_WAYS_OF_MODE = {"heat": (HEAT,), "cool": (COOL,), "off": ()}
_STAYS = (Disturbance.DOOR.reason, Disturbance.DIAL.reason)
_WHAT_NEXT = {
    LEFT_OPEN: "Shutting the window ends the setback.",
    PROBABLY_EMPTY: "It eases off as someone becomes more likely, and ends when anyone comes.",
}
_WHAT_HELPS = {
    Abstention.NO_PRESENCE_SENSOR: (
        "With no presence sensor, only opening hours or a declared vacancy can set it back."
    ),
    Abstention.SENSOR_SILENT: (
        "Until the sensor says that the room is empty, zonecast assumes that someone is there."
    ),
    Abstention.SENSOR_STUCK: "Check that the sensor is not covered, and that it can see the room.",
}


class Explainer:
    """Puts a zone's advice into words. It runs the models again, so it is for the tick thread.

    What is known outranks what is forecast: no sentence gives a chance that the first one belies.
    """

    def __init__(self, forecaster: Forecaster, timezone: str, temperature_unit: str) -> None:
        self._forecaster = forecaster
        self._calendar = Calendar(timezone)
        self._unit = temperature_unit

    def explain(self, zone: AdviceInForce) -> list[str]:
        return [
            self._verdict(zone),
            *self._what_ends_it(zone),
            *self._vacancy_set_aside(zone),
            *self._released_booking(zone),
            *self._next_window(zone),
            *self._occupancy(zone),
            *self._setpoints(zone),
            *self._record(zone),
        ]

    def _verdict(self, zone: AdviceInForce) -> str:
        advice, reason = zone.advice, _reason(zone)
        if not _is_set_back(zone):
            return f"No setback is recommended now: {reason}."
        held = zip(_WAYS, (advice.recommended_from, advice.recommended_to), SETPOINTS, strict=True)
        setbacks = self._by_way({way: c for way, c, signal in held if signal in zone.set_back})
        return f"A setback{f' to {setbacks}' if setbacks else ''} is recommended now: {reason}."

    def _what_ends_it(self, zone: AdviceInForce) -> Iterator[str]:
        if what_next := _WHAT_NEXT.get(_reason(zone)):
            yield what_next
        elif zone.co2_vetoes:
            yield (
                "CO2 has risen, or has stayed high, as it would not in an empty room. "
                "The room counts as in use until that ends."
            )
        elif self._is_in_use_after_hours(zone):
            yield (
                "Outside opening hours it stays comfortable for about two hours after the last "
                "door or turn of the dial, and is then set back again."
            )
        elif zone.abstention is Abstention.LITTLE_HISTORY:
            days = self._forecaster.presence.known_bins[zone.number] / BINS_PER_DAY
            needed = LEAST_HISTORY // BINS_PER_DAY
            yield f"It has been watched for {int(days * 10) / 10:g} of the {needed} days needed."
        elif zone.abstention in _WHAT_HELPS:
            yield _WHAT_HELPS[zone.abstention]

    def _is_in_use_after_hours(self, zone: AdviceInForce) -> bool:
        sensed = self._forecaster.sensed[zone.number]
        follows_hours = zone.rules.timetable.has_open_hours and not any(sensed[s] for s in PRESENCE)
        return follows_hours and zone.advice.setback_reason in _STAYS

    def _released_booking(self, zone: AdviceInForce) -> Iterator[str]:
        if zone.released_bookings(self._local_bin(zone.result.issued_bin * BIN_MS)):
            yield "Its booking is released, since nobody came. A late arrival brings it back."

    def _is_kept_comfortable(self, zone: AdviceInForce) -> bool:
        local_bin = self._local_bin(zone.result.issued_bin * BIN_MS)
        return bool(zone.rules.timetable.kept_comfortable(local_bin, zone.result.empty_since))

    def _vacancy_set_aside(self, zone: AdviceInForce) -> Iterator[str]:
        now_ms, windows = zone.result.issued_bin * BIN_MS, zone.advice.empty_windows
        local_bin, timetable = self._local_bin(now_ms), zone.rules.timetable
        if cause := zone.flags.get("vacancy_ended_by"):
            ended_at = int(zone.flags["vacancy_ended_at"])
            when = f" {self._time(zone, ended_at)}" if ended_at else ""
            yield f"Its declared vacancy ended early{when}: {cause}. It can be declared again."
        elif (
            timetable.at(PeriodKind.VACANT, local_bin)
            and not self._is_kept_comfortable(zone)
            and not (zone.abstention or any(window.start <= now_ms for window in windows))
        ):
            yield "Its declared vacancy resumes once the sensors have seen nobody for a while."

    def _next_window(self, zone: AdviceInForce) -> Iterator[str]:
        result = zone.result
        if zone.advice.empty_windows:
            yield from self._window(zone, zone.advice.empty_windows[0])
        elif not (zone.abstention or result.proposed.any() or isnan(result.p_occupied[0])):
            yield "No whole hour of the next 24 is sure enough to be empty."
        if zone.abstention or result.abstention:
            return
        sensed = self._forecaster.sensed[zone.number]
        if sensed[Signal.MOTION] and not (sensed[Signal.OCCUPIED] or zone.rules.nobody_sleeps):
            yield (
                "A motion sensor misses sleepers, so no night is taken for empty. "
                "If nobody sleeps here, set nobody_sleeps."
            )
        elif zone.set_back and result.plan.has_sleeper and not _is_declared_now(zone):
            yield "Setbacks are shallower here, since someone may sleep in this zone."

    def _window(self, zone: AdviceInForce, window: EmptyWindow) -> Iterator[str]:
        is_under_way = window.start <= zone.result.issued_bin * BIN_MS
        start = "now" if is_under_way else self._time(zone, window.start)
        end = "a time not yet known" if window.open_ended else self._time(zone, window.end)
        span = f"from {start} until {end}"
        if window.source == "declared":
            bins = (self._local_bin(ms) for ms in (window.start, window.end))
            is_vacant = zone.rules.between(PeriodKind.VACANT, *bins)
            ground = "It is declared vacant" if is_vacant else "Its opening hours allow a setback"
            yield f"{ground} {span}. A sign of life ends a setback at once."
        else:
            yield f"It is expected to be empty {span}. If anyone comes, a setback ends at once."
        if not window.worthwhile:
            yield "That is too short for a full setback: getting ready would take most of it."
        elif not window.open_ended and (zone.advice.setback_recommended or not is_under_way):
            yield from self._restore(zone, window)

    def _restore(self, zone: AdviceInForce, window: EmptyWindow) -> Iterator[str]:
        """Of the ways that the mode uses, only the one whose setpoint the room is nearer to."""
        plan = zone.result.plan
        moves = (window.restore_from, window.setback_from), (window.restore_to, window.setback_to)
        ways = [way for way, signal in enumerate(SETPOINTS) if signal in zone.set_back]
        in_use = ways or _WAYS_OF_MODE.get(str(zone.result.readings.get("mode")), (HEAT, COOL))
        for way in sorted(in_use, key=lambda way: -plan.shortfall[way]):
            own, setback = moves[way]
            if own is None or setback is None or own == setback:
                continue
            is_measured = plan.trust[way] == 1
            yield (
                f"In that time, {_WAYS[way]} can go from {self._degrees(own)} to "
                f"{self._degrees(setback)} until {self._time(zone, window.resume_at)}. "
                f"The room then {('warms up', 'cools down')[way]} again by about "
                f"{self._difference(plan.recovery_rates[way])} an hour"
                f"{'' if is_measured else ', which is a cautious guess until it is measured'}."
            )
            return

    def _occupancy(self, zone: AdviceInForce) -> Iterator[str]:
        result, advice = zone.result, zone.advice
        is_declared = _is_declared_now(zone) or self._is_kept_comfortable(zone)
        is_overruled = zone.is_disturbed or zone.co2_vetoes or is_declared
        if advice.p_occupied is None or zone.abstention or is_overruled or result.was_occupied:
            return
        chance = f"{advice.p_occupied:.1%}" if advice.p_occupied else "under 0.1%"
        yield f"The chance that someone is there in this quarter of an hour is {chance}."
        steps, subject = range(BINS_PER_HOUR), "the next hour"
        if advice.empty_windows and (window := advice.empty_windows[0]).source == "forecast":
            first, end = (ms // BIN_MS - result.issued_bin for ms in (window.start, window.end))
            steps, subject = range(max(first, 0), min(end, STEPS)), "that empty time"
        found = self._forecaster.explain(zone.number, "occupancy", steps)
        yield from self._influences(f"the forecast of {subject}", found, SLIGHTEST_CHANCE)

    def _setpoints(self, zone: AdviceInForce) -> Iterator[str]:
        predicted = zone.advice.predicted_from, zone.advice.predicted_to
        if chosen := self._by_way(dict(zip(_WAYS, predicted, strict=True))):
            yield f"The occupant is expected to want {chosen}."
            found = self._forecaster.explain(zone.number, "setpoints", range(4 * BINS_PER_HOUR))
            yield from self._influences("what they may want in the next hours", found, SLIGHTEST_C)

    def _influences(self, subject: str, found: list[Influence], slightest: float) -> Iterator[str]:
        phrases = [
            each.inputs if each.celsius is None else each.inputs.format(self._degrees(each.celsius))
            for each in found[:INFLUENCES_SHOWN]
            if abs(each.effect) >= slightest
        ]
        if phrases:
            yield f"What counts most in {subject}, for or against: {'; '.join(phrases)}."

    def _record(self, zone: AdviceInForce) -> Iterator[str]:
        if self._forecaster.is_on_baseline(zone.number, "occupancy"):
            yield "Its usual week has foretold its use best, so the forecast follows that."
        if self._forecaster.is_on_baseline(zone.number, "setpoints"):
            yield "Its setpoints are taken to stay as they are, which has been the best guess here."
        if "setback_share_28d" in (scores := zone.result.scores):
            advised, applied = (float(scores[f"{key}_share_28d"]) for key in ("advised", "setback"))
            yield (
                f"So far, over at most 28 days, a setback was recommended for {advised:.0%} of "
                f"the time, and the thermostat showed one for {applied:.0%}."
            )
        if (off := scores.get("arrivals_off_28d")) is not None:
            yield (
                f"So far, over at most 28 days, {off:.0%} of arrivals found the room over "
                f"{self._difference(OFF_C)} too cold or too warm, whatever the cause."
            )

    def _by_way(self, celsius: dict[str, float | None]) -> str:
        known = (f"{self._degrees(c)} for {way}" for way, c in celsius.items() if c is not None)
        return " and ".join(known)

    def _time(self, zone: AdviceInForce, epoch_ms: int) -> str:
        return spoken_time(epoch_ms, zone.result.issued_bin * BIN_MS, self._calendar.timezone)

    def _local_bin(self, epoch_ms: int) -> int:
        return self._calendar.local_bin(epoch_ms // BIN_MS)

    def _degrees(self, celsius: float) -> str:
        return self._difference(celsius + (32 / 1.8 if self._unit == "F" else 0))

    def _difference(self, celsius: float) -> str:
        return f"{celsius * (1.8 if self._unit == 'F' else 1):.1f} °{self._unit}"


def _is_set_back(zone: AdviceInForce) -> bool:
    return zone.advice.setback_recommended or bool(zone.set_back)


def _reason(zone: AdviceInForce) -> str:
    return zone.advice.plain_reason(
        is_set_back=_is_set_back(zone),
        has_open_window=zone.has_open_window,
        has_ended_vacancy=bool(zone.flags.get("vacancy_ended_by")),
    )


def _is_declared_now(zone: AdviceInForce) -> bool:
    return zone.advice.setback_recommended and zone.advice.empty_windows[0].source == "declared"
