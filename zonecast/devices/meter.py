"""Power from a meter that only counts energy."""

import msgspec

from zonecast.timebase import HOUR_S

_SHORTEST_GAP_S = 60
"""Over less, a meter's last digit decides the result."""
_LONGEST_GLITCH_S = 1800
"""A suspect count that is only repeated shows nothing for this long."""
_ORDINARY_KW = 25.0
_LARGEST_JUMP_FACTOR = 3


class EnergyMeter(msgspec.Struct, array_like=True):
    """A meter's trusted count of energy, from which the next count gives the power.

    A jump or a drop is held back until the next count continues from it.
    Stored by position: add a field only at the end.
    """

    baseline: tuple[float, float] | None = None
    """A trusted count: its time and kWh."""
    suspect: tuple[float, float] | None = None
    last_kw: float = 0.0
    last_kwh: float = 0.0
    before_drop: tuple[float, float] | None = None
    """The baseline that a reset ended, in case the count comes back to it."""
    dropped_to: float = 0.0

    def count(self, kwh: float, time: float, restated: bool = False) -> float | None:
        """Return the mean kW since the last trusted count, if this count shows it.

        A restated count is of unknown age, so it shows nothing.
        """
        if not 0 <= kwh < 1e12:
            raise ValueError(f"{kwh:g} kWh is not a plausible count of energy")
        self.last_kwh = kwh
        if restated:
            return None
        if self.baseline is None:
            self.baseline = time, kwh
        if time - (self.suspect or self.baseline)[0] < _SHORTEST_GAP_S:
            return None
        if self.before_drop and kwh >= self.before_drop[1]:
            # It is back in one leap, so it had not been reset.
            was_low = self.baseline[1] < (self.dropped_to + self.before_drop[1]) / 2
            if was_low and _rate(self.baseline, time, kwh) > _LARGEST_JUMP_FACTOR * self.last_kw:
                self.baseline = self.before_drop
            self.before_drop = None
        kw = _rate(self.baseline, time, kwh)
        if not 0 <= kw <= max(_ORDINARY_KW, _LARGEST_JUMP_FACTOR * self.last_kw):
            has_dropped = kw < 0
            kw = _rate(self.suspect, time, kwh) if self.suspect else -1
            if kw < 0:
                self.suspect = time, kwh
                return None
            if kw == 0 and self.suspect and time - self.suspect[0] < _LONGEST_GLITCH_S:
                return None
            if has_dropped:
                self.before_drop, self.dropped_to = self.baseline, kwh
        self.baseline, self.suspect, self.last_kw = (time, kwh), None, kw
        return kw


def _rate(start: tuple[float, float], time: float, kwh: float) -> float:
    return (kwh - start[1]) / (time - start[0]) * HOUR_S
