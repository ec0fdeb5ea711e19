"""A setpoint as the site sees it: who asks for it, what is on disk, and when to leave it alone."""

from collections.abc import Sequence
from math import inf
from typing import NamedTuple

import msgspec

from zonecast.gateway.control.hold import RETRY_AFTER_S, Hold
from zonecast.gateway.control.record import SavedHold
from zonecast.gateway.control.states import HoldState
from zonecast.inference.live.wish import Wish
from zonecast.readings import SetpointId, SetpointReport
from zonecast.signals import Signal
from zonecast.timebase import DAY_S, HOUR_S

REST_S = 2 * HOUR_S
"""After a setback that was not taken."""
ANSWERED_WITHIN_S = 5 * 60
"""A change so soon after a write may be another controller's answer to it."""
CONFLICT_WITHIN_S = 6 * HOUR_S
BACK_OFF_S = DAY_S

NOT_TAKEN = "it did not take the last setback"
CONTESTED = "something else keeps changing it"


class ZoneRequest(NamedTuple):
    """What one zone asks of a setpoint."""

    zone: str
    signal: Signal
    wish: Wish | None
    why_none: str = ""


class Thermostat(msgspec.Struct, eq=False):
    """A `Hold`, and what bears on it from outside the device."""

    hold: Hold
    is_dry: bool = False
    is_proven: bool = True
    """Its own setpoint has been heard since the start, or is on record."""
    is_listed: bool = False
    is_absent: bool = False
    """Its controller says that it is not in the network."""
    zones: tuple[str, ...] = ()
    is_occupied: bool = False
    is_overdue: bool = False
    reason: str = ""
    """For the next write."""
    obstacle: str = ""
    """Why it cannot be set back now."""
    on_disk: SavedHold | None = None
    is_left_over: bool = False
    """It was set back before the start. That must really end, so it sits out the first tick."""
    _first_tick: int | None = None
    _rests_until: float = -inf
    _backed_off_until: float = -inf
    _contested_at: float = -inf

    @property
    def id(self) -> SetpointId:
        return self.hold.writable.id

    @property
    def address(self) -> tuple[str, str]:
        return self.id[:2]

    @property
    def device(self) -> tuple[str, str, bool]:
        return self.id.link, self.id.address, self.is_dry

    @property
    def may_write(self) -> bool:
        """One that is not listed may be in other hands by now, so its restores come to an end."""
        has_attempts = self.is_listed or self.hold.attempts < len(RETRY_AFTER_S)
        return has_attempts and not (self.is_absent or self.hold.writable.wiring.forbidden)

    @property
    def is_free(self) -> bool:
        return self.hold.state is HoldState.FREE

    @property
    def is_restore_unsent(self) -> bool:
        return not (self.is_free or (self.hold.state is HoldState.RESTORING and self.hold.attempts))

    def is_on_disk(self, setback: float) -> bool:
        saved = self.on_disk
        if self.is_dry or saved is None:
            return self.is_dry
        return not saved.is_free and saved.own == self.hold.own and setback in saved.expected

    def unsaved(self, now: float) -> SavedHold | None:
        """Its record, if the disk should have that and does not."""
        if self.is_dry or (self.hold.is_idle and not self.is_proven):
            return None
        record, stored = self.hold.saved(now), self.on_disk
        # Values that are no longer expected are not worth a write to an SD card by themselves.
        if stored and not self.hold.is_idle and set(record.writes) < set(stored.writes):
            record = msgspec.structs.replace(record, writes=stored.writes)
        return None if record == stored else record

    def is_urgent(self, record: SavedHold) -> bool:
        """Whether a write waits for this record, or a crash now would restore wrongly."""
        if (stored := self.on_disk) and stored.own != record.own:
            return True
        if stored is None or stored.is_free:
            return not record.is_free
        return not record.expected <= {*stored.expected, stored.own, stored.shown}

    def is_backed_off(self, now: float) -> bool:
        return now < self._backed_off_until

    def restraint(self, now: float) -> str:
        """Why it gets no setback at all for now, if it gets none."""
        restraints = {CONTESTED: self.is_backed_off(now), NOT_TAKEN: now < self._rests_until}
        return self.obstacle or next((text for text, holds in restraints.items() if holds), "")

    def follow(self, requests: Sequence[ZoneRequest], ending: str, now: float) -> None:
        """Of several zones' setbacks it takes the shallowest."""
        # A zone may list one dial for both heating and cooling, of which its mode uses one.
        used = [r for r in requests if r.wish and r.signal in r.wish.depths]
        in_use = [r for r in requests if r in used or all(r.zone != each.zone for each in used)]
        wishes = [request.wish for request in in_use if request.wish]
        self.is_occupied = any(wish.is_occupied for wish in wishes)
        if wishes and self._first_tick is None:
            self._first_tick = wishes[0].issued_bin
        self.is_left_over &= all(wish.issued_bin == self._first_tick for wish in wishes)
        refusals = (
            ending,
            "" if requests else "it is no longer in use",
            *(request.why_none for request in in_use),
            "it serves for heating and for cooling" if len({r.signal for r in in_use}) > 1 else "",
            "zonecast has restarted" if self.is_left_over else "",
            self.restraint(now),
        )
        if refusal := next(filter(None, refusals), ""):
            self.reason = refusal
            self.hold.want(None, now)
        else:
            self._want_shallowest(in_use[0].signal, wishes, now)

    def _want_shallowest(self, signal: Signal, wishes: Sequence[Wish], now: float) -> None:
        hold, wake_up_s = self.hold, self.hold.writable.wiring.wake_up_s
        by_value = {wish.setpoint(signal, hold.own, wake_up_s): wish for wish in wishes}
        value = min(by_value, key=hold.depth)
        wish = by_value[value]
        is_early = value != wish.setpoint(signal, hold.own)
        self.reason = "it sleeps, and must be ready in time" if is_early else wish.reason
        hold.want(hold.writable.fitted(value, hold.own), now)

    def rest(self, now: float) -> None:
        self._rests_until, self.reason = now + REST_S, NOT_TAKEN
        self.hold.want(None, now)

    def backs_off(self, own_before: float, now: float) -> bool:
        """Judge a change that has ended a setback. A programme moves on, and a rival insists."""
        is_answer = now - self.hold.sent_at < ANSWERED_WITHIN_S
        if self.is_occupied or not (is_answer or self.hold.own == own_before):
            return False
        is_conflict, self._contested_at = now - self._contested_at < CONFLICT_WITHIN_S, now
        if is_conflict:
            self._backed_off_until = now + BACK_OFF_S
        return is_conflict

    def pretend_taken(self, now: float) -> None:
        self.hold.hear(SetpointReport(self.id, self.hold.asked, is_echo=False), now)
