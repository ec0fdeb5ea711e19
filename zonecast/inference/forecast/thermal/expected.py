"""The temperature that one room is expected to have, if its advice is followed."""

from math import ceil, isnan, nan

import numpy as np

from zonecast.bins import Floats
from zonecast.inference.forecast.comfort import TOWARDS_COMFORT, mode_allows
from zonecast.inference.forecast.policy.planner import HORIZON, Planner
from zonecast.inference.forecast.thermal.model import TRUSTED_AFTER_HOURS
from zonecast.inference.forecast.thermal.physics import BIN_HOURS
from zonecast.inference.publication import Value, shown
from zonecast.inference.ticks import COOL, HEAT, VALUE, AdviceInForce
from zonecast.signals import SETPOINTS
from zonecast.timebase import BIN_MS


def expected_temperatures(planner: Planner, zone: AdviceInForce, room: Value) -> list[Value]:
    """At the end of each step from the zone's last tick, starting from the `room` of now.

    It is for an empty room in the weather as it is, and empty until the room's drift is measured.
    """
    only = slice(zone.number, zone.number + 1)
    thermal = planner.thermal.of_zones(only)
    is_measured = thermal.is_measured[0]
    if room is None or not is_measured.any() or thermal.hours_idle[0] < TRUSTED_AFTER_HOURS:
        return []
    prospects, way = thermal.prospects(HORIZON), int(is_measured.argmax())
    own, sign, memory = thermal.own[0, way], TOWARDS_COMFORT[way], prospects.memory[0, way]
    last_bins = own - sign * prospects.now[0, way]
    path = own - sign * prospects.coasting[0, way] + (room - last_bins) * memory
    # A thermometer may read apart from the thermostat that keeps the room.
    kept = _setpoints_ahead(zone) - (thermal.offset.degrees[0] * TOWARDS_COMFORT)[:, None]
    kept[~mode_allows(planner.mode[only])[0]] = nan
    warms, cools = prospects.recovery_rates()[0] * BIN_HOURS
    lasting = np.concatenate([[1], memory])
    for step in range(HORIZON):
        before = path[step - 1] if step else room
        heated = np.minimum(kept[HEAT, step], before + warms) - path[step]
        cooled = np.maximum(kept[COOL, step], before - cools) - path[step]
        path[step:] += (heated if heated > 0 else np.fmin(cooled, 0)) * lasting[: HORIZON - step]
    return [shown(value, 1) for value in path.tolist()]


def _setpoints_ahead(zone: AdviceInForce) -> Floats:
    """[target, step]: the occupant's, as forecast, but for the setbacks that are advised."""
    result, advice = zone.result, zone.advice
    ahead = result.setpoints[:, VALUE, :HORIZON].copy()
    for target, held in enumerate((advice.recommended_from, advice.recommended_to)):
        if held is None or isnan(ahead[target, 0]):
            continue
        recovery_h = abs(ahead[target, 0] - held) / result.plan.recovery_rates[target]
        is_planned = SETPOINTS[target] in zone.set_back
        steps = result.plan.due_step - ceil(recovery_h / BIN_HOURS) if is_planned else 1
        ahead[target, : max(steps, 1)] = held
    for window in advice.empty_windows:
        first, end = (ms // BIN_MS - result.issued_bin for ms in (window.start, window.resume_at))
        if window.worthwhile and (first > 0 or advice.setback_recommended):
            for target, setback in enumerate((window.setback_from, window.setback_to)):
                if setback is not None:
                    ahead[target, max(first, 0) : max(end, 0)] = setback
    return ahead
