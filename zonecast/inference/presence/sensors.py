"""Who is there between ticks: what each presence sensor says, and what a zone makes of them."""

from collections.abc import Sequence
from enum import Enum
from math import inf, isnan, nan
from typing import NamedTuple

import msgspec

from zonecast.inference.presence.evidence import UNSEEN_S, may_have_missed_motion, of_all_sensors
from zonecast.inference.rules import Abstention
from zonecast.readings import LinkNotice, Message, Reading


class Contact(Enum):
    """Whether all that a sensor has sent is known to have been heard. The values are stored."""

    UNBROKEN = ""
    BROKEN = "broken"
    LONG_BROKEN = "long broken"
    """For so long that what was queued meanwhile may be too old to go by."""


class Hearing(msgspec.Struct):
    """How one sensor's reports reach the gateway, which decides what a gap does to its word."""

    contact: Contact = Contact.UNBROKEN
    is_queued: bool | None = None
    """It publishes at QoS 1 or more."""
    blind_until: float = 0.0
    """The end of the last gap in which its motion could have been missed."""
    reported: float | None = None
    reported_at: float | None = None
    """The state of its last live report, and that report's own time."""
    retained: float | None = None
    retains: bool = False
    """The broker's retained message has followed its last change, as far as can be seen."""

    def note_delivery(self, message: Message) -> None:
        if not message.retain or (self.is_queued is None and message.qos):
            self.is_queued = message.qos > 0

    def take_report(self, reading: Reading) -> bool:
        """Return whether only a look at the broker can tell if this report was retained."""
        if self.contact is Contact.BROKEN:
            self.contact = Contact.UNBROKEN
        self.reported_at = reading.measured_at
        if (state := _state(reading)) == self.reported:
            return False
        self.reported, self.retains = state, False
        return reading.measured_at is None

    def believes_retained(self, reading: Reading, is_witnessed: bool) -> bool:
        """A sensor that does not retain its reports may have left a message of any age there.

        `is_witnessed` says that its state is known from a report, with hardly a gap since.
        """
        state = _state(reading)
        is_new, self.retained = state != self.retained, state
        if reading.measured_at and self.reported_at:
            self.retains = reading.measured_at >= self.reported_at
        elif is_new:
            self.retains = self.reported in (None, state) or not is_witnessed
            if self.retains and self.reported is not None:
                self.reported = state
        return self.retains or (is_new and state != 0)

    def end_gap(self, notice: LinkNotice) -> bool:
        """Return whether any change that the sensor made in the gap has been or will be heard."""
        contact, self.contact = self.contact, Contact.UNBROKEN
        if contact is not Contact.BROKEN:
            return contact is Contact.UNBROKEN
        if notice is LinkNotice.UP:  # the broker restates what it has retained
            return self.retains
        return notice is LinkNotice.KEPT and bool(self.is_queued)


def _state(reading: Reading) -> float | None:
    return None if isnan(reading.value) else reading.value


class PresenceSensor(msgspec.Struct, eq=False):
    """What one presence or motion sensor has shown of itself, which decides how it is read."""

    is_motion: bool
    latches: bool = False
    """Its motion stays set until it sends idle."""
    motion_at: float = 0.0
    stuck: bool = False
    """Its motion has stayed set for too long to be believed."""
    witnessed: bool = False
    """Its state was heard being set, and its link has hardly been away since."""
    hearing: Hearing = msgspec.field(default_factory=Hearing)

    def take(self, held: float, reading: Reading, now: float, is_news: bool) -> tuple[float, bool]:
        """Return the value to hold in place of `held`, and whether someone has arrived."""
        if self.is_motion:
            return self._take_motion(held, reading, now, is_news)
        # A broker may retain an "empty" of any age, if later reports were not retained.
        may_be_stale = reading.restated and reading.measured_at is None
        if reading.value == held or (may_be_stale and held == 1 and self.witnessed):
            return held, False
        self.witnessed = is_news
        return reading.value, reading.value == 1

    def return_after(self, unheard_s: float) -> None:
        self.witnessed &= unheard_s <= UNSEEN_S

    def _take_motion(
        self, held: float, reading: Reading, now: float, is_news: bool
    ) -> tuple[float, bool]:
        if reading.value != 1:
            self.latches |= reading.value == 0
            self.stuck = False
            return reading.value, False
        if is_news:
            self.motion_at, self.stuck = now, False
            return float(self.latches), True
        if held == 1:
            return held, False
        # Motion that comes late may be from a slow clock, with someone there now.
        return 0.0 if reading.restated and not self.latches else nan, False


class Sensed(NamedTuple):
    """One sensor's word at this moment."""

    sensor: PresenceSensor
    value: float
    blind_until: float = -inf
    """When its link last came back from a long outage."""

    @property
    def heard_since(self) -> float:
        return max(self.blind_until, self.sensor.hearing.blind_until or -inf)


def sees_someone(sensors: Sequence[Sensed]) -> bool:
    return of_all_sensors([each.value for each in sensors]) == 1


def doubt_about(sensors: Sequence[Sensed], now: float) -> Abstention:
    """Why a zone's sensors cannot be trusted to say that it is empty, if they cannot."""
    only_motion = True
    for each in sensors:
        if each.sensor.stuck:
            return Abstention.SENSOR_STUCK
        only_motion &= each.sensor.is_motion
    presence = of_all_sensors([each.value for each in sensors])
    was_blind = only_motion and any(may_have_missed_motion(now - s.heard_since) for s in sensors)
    if isnan(presence) or (presence == 0 and was_blind):
        return Abstention.SENSOR_SILENT
    return Abstention.NONE


class Disturbance(Enum):
    """A sign of someone that withdraws a zone's windows at once. The values are stored."""

    ARRIVAL = "arrival"
    DIAL = "dial"
    CO2 = "co2"
    DOOR = "door"
    """It counts only where a zone is declared empty."""

    @property
    def reason(self) -> str:
        """It is published."""
        return _REASONS[self]


_REASONS = {
    Disturbance.ARRIVAL: "someone is there",
    Disturbance.DIAL: "the dial was turned",
    Disturbance.CO2: "CO2 suggests someone is there",
    Disturbance.DOOR: "a door was opened",
}


def clearest_sign(
    noted: Disturbance | None, is_there: bool, is_breathed: bool
) -> Disturbance | None:
    """Why a zone cannot be empty now. CO2 is the reason only where there is no other."""
    if is_there and noted in (None, Disturbance.CO2):
        return Disturbance.ARRIVAL
    return noted or (Disturbance.CO2 if is_breathed else None)


class LastDisturbance:
    """A zone's last disturbance, which stands until a forecast has taken in its bin."""

    def __init__(self, kind: Disturbance | None = None, bin_number: int = 0) -> None:
        self.kind = kind
        self.bin_number = bin_number

    def note(self, kind: Disturbance, open_bin: int) -> bool:
        """Return whether it is the first in this bin. An arrival outranks a turn of the dial."""
        is_first = self.bin_number != open_bin
        if is_first or kind is Disturbance.ARRIVAL:
            self.kind, self.bin_number = kind, open_bin
        return is_first

    def since(self, issued_bin: int) -> Disturbance | None:
        return self.kind if self.bin_number >= issued_bin else None
