"""When an empty window's setback must end, for a program that only applies it or restores."""

from collections.abc import Iterable, Sequence
from math import ceil

from zonecast.inference.periods import Period
from zonecast.inference.ticks import ZonePlan
from zonecast.timebase import BINS_PER_HOUR, STEPS

SHORTEST_SETBACK = 2
"""Bins that must remain before recovery starts for a setback to be worth beginning."""
RECOVERY_WITH_NO_THERMOSTAT = 3 * BINS_PER_HOUR


def bins_vacant_from(
    local_bin: int, vacancies: Iterable[Period], comfortable: Iterable[Period]
) -> int:
    """For how many bins in a row a zone is declared vacant, and not comfortable."""
    end = local_bin
    for vacancy in sorted(vacancies, key=lambda period: period.start):
        if vacancy.start <= end:
            end = max(end, vacancy.end)
    needed = [period.start for period in comfortable if period.end > local_bin]
    return max(min([end, *needed]) - local_bin, 0)


def bins_set_back(
    plan: ZonePlan,
    steps: slice,
    depths: Sequence[float],
    ways: Sequence[bool],
    is_declared: bool,
    vacant_after: int,
) -> int:
    """For how many of a window's steps its setback can stand.

    A forecast window that is under way may end only because the forecast is less sure further
    ahead, and then grows at each tick. The plan says when the room is really needed. One that ends
    with the forecast is not needed for the `vacant_after` bins that are declared beyond it.
    """
    count, is_under_way = steps.stop - steps.start, steps.start == 0
    in_use = [way for way, is_used in enumerate(ways) if is_used]
    if not in_use:
        return max(count - RECOVERY_WITH_NO_THERMOSTAT, 0)
    due = count + (vacant_after if steps.stop == STEPS else 0) - plan.lead
    if is_under_way and not is_declared:
        if not plan.may_coast and any(depths[way] for way in in_use):
            return 0
        due = max(due, plan.due_step)
    hours = []
    for way in in_use:
        short, drift = plan.shortfall[way] if is_under_way else 0, plan.drift[way]
        rate = plan.recovery_rates[way]
        # The room drifts until it meets the setback, or until it must turn back if that is sooner.
        turning_back = (short + drift * due / BINS_PER_HOUR) / (drift + rate)
        hours.append(min(depths[way] / rate, turning_back))
    recovery = ceil(round(max(hours) * BINS_PER_HOUR, 3))
    return max(min(due - recovery, count - 1), 0)
