"""Spares batteries and the radio: a daily budget for each device, and a pace for each network."""

from collections import defaultdict, deque
from collections.abc import Hashable

from zonecast.timebase import DAY_S

BURST = 10
"""Setbacks that a quiet network is sent at once."""
RESTORE_COST = 0.2
"""In setbacks."""


class WriteBudget:
    """Owns the times of each device's writes in the last day."""

    def __init__(self) -> None:
        self._times: dict[Hashable, deque[float]] = defaultdict(deque)

    def spend(self, device: Hashable, now: float) -> None:
        self._times[device].append(now)

    def spent(self, device: Hashable, now: float) -> int:
        times = self._times[device]
        while times and now - times[0] >= DAY_S:
            times.popleft()
        return len(times)


class NetworkPace:
    """Owns, for each network, the time by which it will have carried all that it was sent."""

    def __init__(self) -> None:
        self._clear_at: dict[Hashable, float] = {}

    def wait_s(self, network: Hashable, per_second: float, now: float) -> float:
        return self._clear_at.get(network, now) - now - (BURST - 1) / per_second

    def take(self, network: Hashable, cost: float, per_second: float, now: float) -> None:
        self._clear_at[network] = max(self._clear_at.get(network, now), now) + cost / per_second
