"""What is known of each room's heat, and what that says of the hours ahead."""

import numpy as np

from zonecast.bins import ClosedBin, Flags, Floats, Ints, unknown
from zonecast.inference.calendar import SATURDAY, Calendar, Span
from zonecast.inference.forecast.arrays import or_zero
from zonecast.inference.forecast.comfort import TOWARDS_COMFORT, mode_allows
from zonecast.inference.forecast.thermal.offset import Offset
from zonecast.inference.forecast.thermal.physics import (
    BIN_HOURS,
    DAYLIGHT,
    FABRIC_FOLLOWS,
    POWER,
    START_UP,
    START_UP_FADES,
    Term,
    memory_of,
    response,
)
from zonecast.inference.forecast.thermal.prospects import (
    CAUTIOUS_DRIFT,
    CAUTIOUS_RECOVERY,
    Prospects,
    hours_ahead,
)
from zonecast.inference.forecast.thermal.stretches import EndedStretches, Stretches
from zonecast.inference.forecast.thermal.weights import Weights
from zonecast.inference.zone_state import ZoneState, stored
from zonecast.signals import SETPOINT_COLUMNS, Signal
from zonecast.timebase import BINS_PER_DAY, BINS_PER_HOUR

TRUSTED_AFTER_HOURS = 6
"""Of plant seen running flat out, for a recovery; or idle, for the drift."""
ASSUMED_OUTDOORS_C = 12
"""With no weather, the steady gain makes up the difference."""

PERIOD = 2 * BINS_PER_HOUR
PERIODS_PER_DAY = BINS_PER_DAY // PERIOD
POWER_SHARE_FOLLOWS = 0.15


class ThermalModel(ZoneState):
    """Owns what each zone's closed bins have shown of how its room warms and cools."""

    last_bin: int = stored("last_bin")
    weights: Weights = stored("weights")
    stretches: Stretches = stored("stretches")
    offset: Offset = stored("offset")
    power_share: Floats = stored("power_share")
    """[zone, direction, period]: for plant that is off, or weaker, at night or on days off."""
    hours_flat_out: Floats = stored("hours_flat_out")
    hours_idle: Floats = stored("hours_idle")
    bins_running: Ints = stored("bins_running")
    fabric: Floats = stored("fabric")
    last_read: Ints = stored("last_read")
    outdoors: Floats = stored("outdoors")
    own: Floats = stored("own")
    """What the thermometer reads at the own setpoints. Shortfalls count from there."""
    shortfall: Floats = stored("shortfall")
    """[zone, direction]: in the last bin. Where it was not measured, it is the cautious guess."""
    is_measured: Flags = stored("is_measured")

    def __init__(self, zone_count: int, calendar: Calendar) -> None:
        self._calendar = calendar
        self.last_bin = 0
        self.weights, self.stretches = Weights(zone_count), Stretches(zone_count)
        self.offset = Offset(zone_count)
        self.power_share = np.ones((zone_count, 2, 2 * PERIODS_PER_DAY), np.float32)
        self.hours_flat_out = np.zeros((zone_count, 2), np.float32)
        self.hours_idle = np.zeros(zone_count, np.float32)
        self.bins_running = np.zeros((zone_count, 2), np.int64)
        self.fabric, self.last_read = unknown(zone_count), np.zeros(zone_count, np.int64)
        self.outdoors = np.full(zone_count, ASSUMED_OUTDOORS_C, np.float32)
        self.own = unknown(zone_count, 2)
        self.shortfall = np.zeros((zone_count, 2), np.float32)
        self.is_measured = np.zeros((zone_count, 2), np.bool_)

    @property
    def trust(self) -> Floats:
        """[zone, direction]: how far a recovery is learned, from 0 to 1."""
        return np.minimum(self.hours_flat_out / TRUSTED_AFTER_HOURS, 1) * self.is_measured

    def observe(self, closed: ClosedBin, occupied: Floats) -> None:
        values, span = closed.values, self._calendar.span(closed.number, 1)
        room, outdoors = values[:, Signal.TEMPERATURE], values[:, Signal.OUTDOOR_TEMPERATURE]
        if closed.number != self.last_bin + 1:
            self.stretches.abandon()
        self.last_bin = closed.number
        in_force = np.where(mode_allows(values[:, Signal.MODE]), closed.in_force(), np.nan)
        is_shut = ~(values[:, Signal.WINDOW_OPEN] > 0)
        self.offset.observe(room, in_force, is_shut & (occupied != 0))
        offset = self.offset.degrees * TOWARDS_COMFORT
        self.own, in_force = values[:, SETPOINT_COLUMNS] - offset, in_force - offset
        np.copyto(self.outdoors, outdoors, where=~np.isnan(outdoors))
        self._catch_up_fabric(room)
        self._follow_shortfall(closed)

        is_short = (in_force - room[:, None]) * TOWARDS_COMFORT > 0
        may_mislead = (is_short & self.offset.may_mislead).any(axis=1)
        is_usable = self.is_measured.any(axis=1) & is_shut & ~may_mislead
        period = _periods(span)[0]
        ended = self.stretches.advance(room, in_force, is_usable)
        if ended.zones.any():
            self._learn(ended, period)

        flat_out = self.stretches.flat_out
        terms = np.empty_like(self.stretches.terms)
        terms[:, Term.OUTDOORS] = self.outdoors - room
        terms[:, Term.FABRIC] = self.fabric - room
        terms[:, Term.STEADY_GAIN] = 1
        terms[:, Term.DAYLIGHT] = DAYLIGHT[span.slot[0]]
        terms[:, Term.PEOPLE] = occupied > 0
        terms[:, POWER] = flat_out * self.power_share[..., period] * TOWARDS_COMFORT
        terms[:, START_UP] = terms[:, POWER] * START_UP_FADES**self.bins_running
        terms = or_zero(terms)
        self.stretches.add(terms)
        self.bins_running = (self.bins_running + 1) * flat_out
        self.fabric -= FABRIC_FOLLOWS * terms[:, Term.FABRIC]

    def prospects(self, steps: int) -> Prospects:
        """For empty rooms, in the weather as it is now."""
        span, weights = self._calendar.span(self.last_bin + 1, steps), self.weights.values
        loss = weights[:, Term.OUTDOORS] * (self.outdoors - self.fabric)
        gains = weights[:, Term.DAYLIGHT, None] * DAYLIGHT[span.slot]
        gains += (loss + weights[:, Term.STEADY_GAIN])[:, None]
        start_up = START_UP_FADES ** (np.arange(steps) + self.bins_running[..., None])
        power = np.maximum(weights[:, POWER, None] + weights[:, START_UP, None] * start_up, 0)
        power *= self.power_share.take(_periods(span), axis=2)
        memory = memory_of(weights, steps + 1)
        added = response(memory[:, :-1], np.concatenate([gains[:, None], power], axis=1))

        memory = memory[:, None, 1:].repeat(2, axis=1)
        fabric_short = ((self.own - self.fabric[:, None]) * TOWARDS_COMFORT)[..., None]
        from_own = fabric_short * (1 - memory) - added[:, :1] * TOWARDS_COMFORT[:, None]
        from_own[~self.is_measured] = np.nan
        now = self.shortfall[..., None]
        knows_drift = self.is_measured & (self.hours_idle >= TRUSTED_AFTER_HOURS)[:, None]
        guess = now + CAUTIOUS_DRIFT * hours_ahead(steps)
        coasting = np.where(knows_drift[..., None], from_own + now * memory, guess)
        return Prospects(self.shortfall, coasting, from_own - added[:, 1:], memory, self.trust)

    def _catch_up_fabric(self, room: Floats) -> None:
        """The room is taken to have been as it is now for any time that it was not read."""
        is_read = ~np.isnan(room)
        left = (1 - FABRIC_FOLLOWS) ** (self.last_bin - self.last_read - 1)
        np.copyto(self.fabric, room + or_zero(self.fabric - room) * left, where=is_read)
        self.last_read[is_read] = self.last_bin

    def _follow_shortfall(self, closed: ClosedBin) -> None:
        """Unmeasured, a room is taken to follow the deeper of what was advised and applied."""
        measured = (self.own - closed.values[:, Signal.TEMPERATURE, None]) * TOWARDS_COMFORT
        self.is_measured = ~np.isnan(measured)
        setbacks = np.array([closed.applied, closed.advised])
        depths = (closed.values[:, SETPOINT_COLUMNS] - setbacks) * TOWARDS_COMFORT
        depth = np.fmax.reduce(depths, initial=0)
        guess = depth.clip(
            self.shortfall - CAUTIOUS_RECOVERY * BIN_HOURS,
            self.shortfall + CAUTIOUS_DRIFT * BIN_HOURS,
        )
        self.shortfall = np.where(self.is_measured, measured, guess)

    def _learn(self, ended: EndedStretches, period: int) -> None:
        weights = self.weights.values[ended.zones]
        surprise = ended.change - (ended.terms * weights).sum(axis=1)
        faster = surprise[:, None] * TOWARDS_COMFORT
        # A recovery that was cut short still shows that the plant is at least this strong.
        tells = ~ended.was_cut_short | (ended.flat_out & (faster > 0)).any(axis=1)
        zones = ended.zones.copy()
        zones[zones] = tells
        hours, flat_out = ended.hours[tells], ended.flat_out[tells]

        share = self.power_share[zones, :, period]
        shown = share + faster[tells] / (weights[tells, POWER] * hours[:, None])
        share += flat_out * POWER_SHARE_FOLLOWS * (shown.clip(-0.5, 1.5) - share)
        self.power_share[zones, :, period] = share.clip(0, 1)
        self.weights.learn(zones, ended.terms[tells], surprise[tells], hours)
        self.hours_flat_out[zones] += flat_out * hours[:, None]
        self.hours_idle[zones] += ~flat_out.any(axis=1) * hours


def _periods(span: Span) -> Ints:
    """Two hours of a working day, or of a day off."""
    return span.slot // PERIOD + PERIODS_PER_DAY * (span.holiday | (span.weekday >= SATURDAY))
