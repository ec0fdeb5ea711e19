"""When an empty window's setback may begin before closing time, and when it must end."""

from collections.abc import Sequence
from math import ceil, floor

from zonecast.inference.ticks import ZonePlan
from zonecast.timebase import BINS_PER_HOUR

SHORTEST_SETBACK = 2
"""Bins that must remain before recovery starts for a setback to be worth beginning."""
RECOVERY_WITH_NO_THERMOSTAT = 3 * BINS_PER_HOUR
LONGEST_COASTING = BINS_PER_HOUR
COASTING_C, COASTING_UNDER_WAY_C = 0.5, 0.75
"""How far a room may be expected to drift by closing time: to begin coasting, and to go on."""
SLOWEST_DRIFT = 0.1
USUAL_RECOVERY_HOURS, MOST_ADDED_HOURS = 4, 12


def bins_of_coasting(plan: ZonePlan, ways: Sequence[bool], has_begun: bool) -> int:
    """For how many bins before closing the plant may stop, with nobody the colder for it."""
    leeway_c = COASTING_UNDER_WAY_C if has_begun else COASTING_C
    hours = [
        (leeway_c - plan.shortfall[way]) / max(plan.drift[way], SLOWEST_DRIFT)
        for way, is_used in enumerate(ways)
        if is_used
    ]
    return min(floor(min(hours, default=0) * BINS_PER_HOUR), LONGEST_COASTING)


def bins_set_back(
    plan: ZonePlan,
    steps: slice,
    depths: Sequence[float],
    ways: Sequence[bool],
    *,
    is_declared: bool,
    ends_in_comfort: bool,
) -> int:
    """For how many bins from a window's start its setback can stand.

    A forecast window that is under way may end only because the forecast is less sure further
    ahead, and then grows at each tick. The plan says when the room is really needed.
    """
    count, is_under_way = steps.stop - steps.start, steps.start == 0
    in_use = [way for way, is_used in enumerate(ways) if is_used]
    if not in_use:
        return max(count - RECOVERY_WITH_NO_THERMOSTAT, 0)
    due = count - plan.lead
    if is_under_way and not is_declared:
        if not plan.may_coast and any(depths[way] for way in in_use):
            return 0
        due = due if ends_in_comfort else max(due, plan.due_step)
    hours = []
    for way in in_use:
        short, drift = plan.shortfall[way] if is_under_way else 0, plan.drift[way]
        rate = plan.recovery_rates[way]
        # The room drifts until it meets the setback, or until it must turn back if that is sooner.
        turning_back = (short + drift * due / BINS_PER_HOUR) / (drift + rate)
        needed = min(depths[way] / rate, turning_back)
        hours.append(needed + is_declared * plan.trust[way] * _for_cold_walls(needed))
    recovery = ceil(round(max(hours) * BINS_PER_HOUR, 3))
    return max(due - recovery, 0)


def _for_cold_walls(hours: float) -> float:
    """The model learns from short recoveries. A long one must warm the walls too, and is slower."""
    return min(max(hours - USUAL_RECOVERY_HOURS, 0), MOST_ADDED_HOURS)
