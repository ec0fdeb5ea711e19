"""How much warmer, or cooler, a room would have been at its occupant's own setpoints.

A room exchanges heat in proportion to its temperature, so a setback saves by the degrees that the
room really gave up, and not by those on the dial. The unit is the degree-hour: times a zone's heat
loss, that is energy. Arrays are [bin, zone], or [bin, zone, direction].
"""

import numpy as np
from numpy.typing import NDArray

from zonecast.bins import Flags, Floats, unknown
from zonecast.inference.forecast.comfort import TOWARDS_COMFORT
from zonecast.inference.forecast.thermal.offset import Offset
from zonecast.inference.forecast.thermal.physics import BIN_HOURS

STORAGE_HOURS = 20
"""A light room's heat capacity over its heat loss. It matters only where the sun or people rewarm
a room for free, and a heavier room would save more by that."""
DRIFT_HOURS = 30
"""The same for a room that nobody measured, between a light one's and a heavy one's."""
RECOVERY_HOURS = 3
"""What a room still lacks after a setback is less and less that setback's doing, at this pace."""
CLEAR_OF_SETPOINT_C = 0.3

_KEPT = np.float32(1 - BIN_HOURS / STORAGE_HOURS)


def is_cooling(room: NDArray[np.floating], own: NDArray[np.floating]) -> Flags:
    """Which way the plant works, if it does: the nearer of the setpoints in use says."""
    cools: Flags = (2 * room > own[..., 0] + own[..., 1]) | np.isnan(own[..., 0])
    return cools


class HeldRoom:
    """Follows each measured room's twin, which has the same weather and people but no setback."""

    def __init__(self, zone_count: int) -> None:
        self._offset = Offset(zone_count)
        self._warmer_by = np.zeros(zone_count, np.float32)
        self._last_room = unknown(zone_count)

    @property
    def reads_low_by(self) -> Floats:
        """[zone]: how far its thermometer is under what its thermostat feels."""
        return np.asarray(self._offset.degrees @ TOWARDS_COMFORT)

    def saved(self, room: Floats, own: Floats, held: Floats, runs: Flags, rests: Flags) -> Floats:
        """The twin's heating and cooling less the room's.

        `held` has the setpoints in force. Where a room `rests`, it need not be at them.
        """
        depths = np.fmax((own - held) * TOWARDS_COMFORT, 0)
        shift = self._offsets(room, held, ~rests & (depths[..., 0] + depths[..., 1] == 0))
        own = own - shift
        warmer_by = self._follow(room, own, held - shift, depths, runs)
        added = (warmer_by[1:] - warmer_by[:-1] * _KEPT) * STORAGE_HOURS
        cools = is_cooling(room + warmer_by[1:], own)
        heats = np.where(np.isnan(room), warmer_by[:-1] > 0, ~cools)
        by_plant = np.stack([added * heats, -added * ~heats], axis=-1)
        # Heat that the fabric has given up must be put back, so it is not saved yet.
        owed = np.maximum(warmer_by[..., None] * TOWARDS_COMFORT, 0) * STORAGE_HOURS
        return np.asarray(by_plant - np.diff(owed, axis=0), np.float32)

    def _follow(
        self, room: Floats, own: Floats, held: Floats, depths: Floats, runs: Flags
    ) -> Floats:
        """How much warmer the twin is before the first bin, and after each."""
        before = np.vstack([self._last_room, room[:-1]])
        self._last_room = room[-1].copy()
        floats = ~runs & ~np.isnan(room + before)
        floats &= ~(np.fmin(room, before) < held[..., 0] + CLEAR_OF_SETPOINT_C)
        floats &= ~(np.fmax(room, before) > held[..., 1] - CLEAR_OF_SETPOINT_C)

        # While no plant runs, a difference only fades, until the twin's thermostat steps in.
        least, most = own[..., 0] - room, own[..., 1] - room
        kept = np.where(floats, _KEPT, np.float32(1 - BIN_HOURS / RECOVERY_HOURS))
        warmer_by = np.vstack([self._warmer_by, np.zeros_like(room)])
        for at in range(len(room) * bool(depths.any() or self._warmer_by.any())):
            faded = warmer_by[at] * kept[at]
            wanted = np.fmin(np.fmax(faded * floats[at], least[at]), most[at])
            # Whatever else leaves a room short, such as an open window, is no setback's doing.
            limits = np.minimum(faded, -depths[at, :, 1]), np.maximum(faded, depths[at, :, 0])
            warmer_by[at + 1] = np.minimum(np.maximum(wanted, limits[0]), limits[1])
        self._warmer_by = np.where(abs(warmer_by[-1]) < 0.001, np.float32(0), warmer_by[-1])
        return warmer_by

    def _offsets(self, room: Floats, held: Floats, is_in_use: Flags) -> Floats:
        """How far under the heating setpoint, and over the cooling one, a content room reads."""
        for at in range(len(room)):
            self._offset.observe(room[at], held[at], is_in_use[at])
        return self._offset.degrees * TOWARDS_COMFORT


class DriftingRoom:
    """Stands in for a room whose setback was not measured, or was only advised."""

    def __init__(self, zone_count: int) -> None:
        self._given_up = np.zeros((zone_count, 2), np.float32)

    def saved(self, depths: Floats, loads: Floats) -> Floats:
        """`loads` are how far short of each setpoint a room would settle if left alone."""
        saved = np.zeros_like(depths)
        if not depths.any():
            self._given_up[:] = 0
            return saved
        pace = np.float32(BIN_HOURS / DRIFT_HOURS)
        for at in range(len(depths)):
            drifted = self._given_up + (loads[at] - self._given_up) * pace
            saved[at] = self._given_up = np.minimum(np.fmax(drifted, 0), depths[at])
        return saved * np.float32(BIN_HOURS)
