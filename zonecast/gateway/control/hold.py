"""One setpoint of one thermostat: what to send next, and whose doing each report is."""

from math import inf, nan
from typing import Self

import msgspec

from zonecast.config.points import Point
from zonecast.devices.writing import Writable
from zonecast.gateway.control.audit import WriteEvent
from zonecast.gateway.control.record import SavedHold, SavedWrite
from zonecast.gateway.control.states import NEXT, HoldEvent, HoldState
from zonecast.inference.live.setback import ROUNDED_SETPOINT_C, WHOLE_DEGREE_C, shows
from zonecast.inference.presence.evidence import is_turn
from zonecast.readings import SetpointReport

RETRY_AFTER_S = (10, 30, 90, 300, 900, 3600)
"""After each attempt, and a wake-up. A restore goes on at the last of these."""
SETBACK_ATTEMPTS = 4
OVERDUE_AFTER_S = 120
ANSWER_S = 3
"""How long a write waits for a thermostat that was asked what it holds."""
READ_BACK_S = 15
"""A device that has refused or limited a value has said so by then."""
SLOW_ANSWER_S = 120

# For how long after a write a report of its value is taken as ours, and not as a person's.
LATE_S = 30 * 60
REPEATED_SETBACK_S = 20 * 60
REPEATED_RESTORE_S = 30
KEY_PRESS_C, KEY_PRESS_S = 1, 30
"""Someone who steps through values passes ours on the way."""
PAST_SETBACKS = 4
"""So many are remembered, in case a broker comes back with an old retained value."""

_WAITING = (HoldState.SETTING, HoldState.RESTORING)


class _Write(msgspec.Struct, eq=False):
    value: float
    until: float
    repeats_until: float = 0.0
    awaits_echo: bool = False
    shown_as: float | None = None
    stand_in: float | None = None
    """Another value that passed for this one, as the device's limit."""

    @property
    def was_shown(self) -> bool:
        return self.shown_as is not None


class Hold(msgspec.Struct, eq=False):
    """Owns one setpoint's state. Temperatures are in °C, and times on a clock that only rises."""

    point: Point
    """Its row of the points list, with the signal that it serves."""
    writable: Writable
    own: float
    shown: float
    """By the device's own word."""
    state: HoldState = HoldState.FREE
    wanted: float | None = None
    """A setback, or None for the own setpoint."""
    asked: float = nan
    attempts: int = 0
    sent_at: float = -inf
    was_moved: bool = False
    """It, or its bridge, has shown a setback since it was last free."""
    is_stale: bool = False
    """It may have changed unheard."""
    _writes: list[_Write] = []
    _due_at: float = 0.0
    _answer_by: float | None = None
    _read_back_by: float = -inf
    _ending_since: float | None = None
    _must_ask: bool = False
    _is_unheard: bool = False
    _turned_at: float = -inf
    _past_setbacks: list[float] = []

    @classmethod
    def loaded(cls, saved: SavedHold, now: float) -> Self:
        hold = cls(saved.point, saved.writable, saved.own, saved.shown)
        latest = now + hold._late_s  # the clock may have gone back
        hold._writes = [
            _Write(value, min(until or latest, latest), shown_as=value if was_shown else None)
            for value, until, was_shown in saved.writes
        ]
        if not saved.is_free:
            hold.take_over(now - hold._overdue_s if saved.is_overdue else now)
            hold.was_moved = saved.was_moved
        hold.lose_touch()
        return hold

    def take_over(self, now: float) -> None:
        """It may show a setback that was not sent from here, or not since the start."""
        self.state, self.asked, self.was_moved = HoldState.RESTORING, self.own, True
        self._writes.append(_Write(self.own, now + self._late_s))
        self._ending_since = now

    def saved(self, now: float) -> SavedHold:
        is_free = self.state is HoldState.FREE and self.wanted is None
        writes = [SavedWrite(w.shown_as or w.value, w.until, w.was_shown) for w in self._writes]
        if self.wanted is not None and not self._is_held_as_wanted:
            writes.append(SavedWrite(self.wanted))
        return SavedHold(
            self.point,
            self.writable,
            self.own,
            self.shown,
            tuple(writes),
            is_free,
            self.was_moved,
            self.is_overdue(now),
            self.sleeps and self.state is HoldState.RESTORING and self.attempts > 0,
        )

    @property
    def is_idle(self) -> bool:
        return self.state is HoldState.FREE and self.wanted is None and not self._writes

    @property
    def is_settled(self) -> bool:
        """Whether nothing can fall due until it reports, or something else is wanted."""
        return self.is_idle or (self._is_held_as_wanted and not (self._writes or self.must_ask))

    @property
    def _is_held_as_wanted(self) -> bool:
        return self.state is HoldState.HELD and self.wanted == self.asked

    @property
    def sleeps(self) -> bool:
        return self.writable.wiring.wake_up_s > 0

    def depth(self, value: float) -> float:
        return abs(value - self.own)

    def overdue_for(self, now: float) -> float:
        """Negative unless a setback should have ended, and has not been seen to."""
        if self._ending_since is None or self.state is HoldState.FREE:
            return -inf
        return now - self._ending_since - self._overdue_s

    def is_overdue(self, now: float) -> bool:
        return self.was_moved and self.overdue_for(now) >= 0

    def next_deadline(self, now: float) -> float:
        """When time alone next changes what it sends, expects or saves."""
        deadlines = [write.until for write in self._writes]
        if self.state is not HoldState.FREE:
            deadlines.append(now - self.overdue_for(now))
        if self.state in _WAITING:
            deadlines.append(self._due_at)
        if self._answer_by is not None:
            deadlines.append(self._answer_by)
        return min([deadline for deadline in deadlines if deadline > now], default=inf)

    # What to send.

    def want(self, setback: float | None, now: float) -> None:
        self.wanted = None if setback == self.own else setback
        if self.wanted is not None:
            self._ending_since = None
        elif self._ending_since is None and self.state is not HoldState.FREE:
            self._ending_since = now

    def next_write(self, now: float) -> float | None:
        value = self.own if self.wanted is None else self.wanted
        if self.state is HoldState.FREE:
            return self.wanted
        if (value - self.own) * (self.asked - self.own) < 0:  # from heating to cooling, or back
            return self.own
        if value == self.asked:
            return value if self.state in _WAITING and now >= self._due_at else None
        is_deeper = self.depth(value) > self.depth(self.asked)
        is_on_its_way = self.state is HoldState.SETTING and now < self._due_at
        return None if is_deeper and is_on_its_way else value

    @property
    def must_ask(self) -> bool:
        """After an echo, and after a gap in which a turn or a late write may have gone unheard."""
        is_blind = self.is_stale and self._answer_by is None and not self.sleeps
        return self.writable.wiring.query is not None and (
            self._must_ask or (is_blind and not self.is_idle)
        )

    def was_asked(self, now: float) -> None:
        self._must_ask = False
        if self.is_stale and self._answer_by is None:
            self._answer_by = now + ANSWER_S

    def awaits_answer(self, now: float) -> bool:
        return self.is_stale and self._answer_by is not None and now < self._answer_by

    def was_sent(self, value: float, now: float) -> None:
        is_retry = value == self.asked and self.state in _WAITING
        self.attempts = self.attempts + 1 if is_retry else 1
        self.asked, self.sent_at, wiring = value, now, self.writable.wiring
        delay_s = RETRY_AFTER_S[min(self.attempts, len(RETRY_AFTER_S)) - 1]
        self._due_at, self._read_back_by = now + wiring.wake_up_s + delay_s, now + READ_BACK_S
        is_restore = value == self.own
        repeats_s = REPEATED_RESTORE_S if is_restore else REPEATED_SETBACK_S
        self._writes.append(_Write(value, now + self._late_s, now + repeats_s, wiring.echoes))
        if self.shown != self.own:
            self._writes.append(_Write(self.shown, self._taken_back_by, shown_as=self.shown))
        self._step(HoldEvent.RESTORE_SENT if is_restore else HoldEvent.SETBACK_SENT)

    def expire(self, now: float) -> None:
        """A write that may have taken effect unheard stays expected until the next report."""
        self._writes = [
            write
            for write in self._writes
            if now < write.until or (self._is_unheard and not write.was_shown)
        ]
        is_precaution = self.state is HoldState.RESTORING and not self.was_moved
        if is_precaution and self._is_unanswered(now):
            self._step(HoldEvent.NEVER_MOVED)
            self.lose_touch()  # so that a setback is still known, if it reports one after all

    def has_refused(self, now: float) -> bool:
        is_wanted = self.state is HoldState.SETTING and self.wanted is not None
        return is_wanted and self._is_unanswered(now)

    def _is_unanswered(self, now: float) -> bool:
        return self.attempts >= SETBACK_ATTEMPTS and now >= self._due_at

    def lose_touch(self) -> None:
        """A bridge that comes back may start with its cache, which holds what it was sent."""
        self.is_stale, self._is_unheard, self._answer_by = True, True, None
        for write in self._writes:
            write.awaits_echo = self.writable.wiring.echoes and not write.was_shown

    def regain_touch(self) -> None:
        """It can be reached again, so a write that is waiting need not wait for long."""
        if not self.sleeps:
            self._due_at = min(self._due_at, self.sent_at + RETRY_AFTER_S[0])

    # What it reports.

    def already_knows(self, report: SetpointReport) -> bool:
        """Whether to `hear` it would change nothing, as with most reports."""
        if report.value != self.shown or report.is_echo or self.is_stale or self._is_unheard:
            return False
        for write in self._writes:
            if write.stand_in is not None or (self.writable.wiring.echoes and not write.was_shown):
                return False
        return self.state is HoldState.HELD or (
            self.state is HoldState.FREE and self.own == self.shown
        )

    def hear(self, report: SetpointReport, now: float) -> WriteEvent | None:
        value, write = report.value, self._write_behind(report.value, now)
        if self._is_hearsay(report, write):
            if write and not report.may_be_cached:
                write.awaits_echo, self._must_ask = False, True
                self._read_back_by = now + READ_BACK_S
            self.was_moved |= self.state is not HoldState.FREE and is_turn(value, self.own)
            return None
        self.is_stale, self._is_unheard = self.is_stale and report.may_be_cached, False
        if write and write.stand_in is not None and not report.may_be_cached:
            # It can hold what was sent, so the stand-in was someone's choice.
            self._take_turn(SetpointReport(report.id, write.stand_in), now)
            self._take_stray(write, value, now)
            return WriteEvent.TURNED
        if self.state in _WAITING and self._confirms(value, write, now):
            return self._take_confirmation(report)
        if self.state is HoldState.FREE and not is_turn(self.shown, value):
            self.own = self.shown = value
            return None
        if self.state is not HoldState.FREE and abs(value - self.shown) <= ROUNDED_SETPOINT_C:
            if self.sleeps and self.state is HoldState.SETTING:  # it is awake, and takes that next
                self._read_back_by = now + READ_BACK_S
            return None  # a change of its scale moves a value by as much
        if write and self.state is HoldState.HELD and write.value == self.asked:
            return self._take_confirmation(report)
        if write:
            self._take_stray(write, value, now)
        elif report.is_restated and value in self._past_setbacks:
            self._write_again(now)
        else:
            return self._take_turn(report, now)
        return None

    def _is_hearsay(self, report: SetpointReport, write: _Write | None) -> bool:
        """Whether it may be only the bridge, repeating what it was sent."""
        if report.is_echo is not None:
            return report.is_echo
        if write is None or write.was_shown or not self.writable.wiring.echoes:
            return False
        return report.may_be_cached or (
            write.awaits_echo and not is_turn(write.value, report.value)
        )

    def _write_behind(self, value: float, now: float) -> _Write | None:
        """The nearest, and of those one that is still owed an echo, or a showing."""
        is_stepping = now - self._turned_at <= KEY_PRESS_S and self.depth(value) <= KEY_PRESS_C
        candidates = (write for write in self._writes if not (is_stepping and write.was_shown))
        return min(
            (write for write in candidates if self._may_show(write, value)),
            key=lambda w: (round(abs(w.value - value), 2), not w.awaits_echo, w.was_shown),
            default=None,
        )

    def _may_show(self, write: _Write, value: float) -> bool:
        if write.shown_as is not None:
            return not is_turn(write.shown_as, value)
        may_keep_whole_degrees = self.writable.step is None and self.own % 1 == 0
        if write.value != self.own and may_keep_whole_degrees:
            return shows(write.value, self.own, value)
        off = abs(value - write.value)
        return off <= ROUNDED_SETPOINT_C and off <= self.depth(value)

    def _confirms(self, value: float, write: _Write | None, now: float) -> bool:
        if value == self.shown != self.own:  # it may have rounded a small step away
            is_pending = any(w.awaits_echo for w in self._writes if w.value == self.asked)
            return self.asked != self.own and shows(self.asked, self.own, value) and not is_pending
        if write:
            return write.value == self.asked
        # A value on the way to the setback, straight after it, is the device's own limit.
        may_be_limit = self.writable.may_clamp and now <= self._read_back_by
        is_between = min(self.shown, self.asked) < value < max(self.shown, self.asked)
        return may_be_limit and is_between and self.depth(self.asked) > self.depth(self.shown)

    def _take_confirmation(self, report: SetpointReport) -> WriteEvent | None:
        is_restore = self.state is HoldState.RESTORING
        self.was_moved = not is_restore
        if is_restore and report.may_be_cached:  # a retained value may be from before the setback
            self.shown = self.own
            return None
        unshown = [w for w in self._writes if w.value == self.asked and not w.was_shown]
        if unshown:
            self._mark_shown(unshown[0], report.value)
        self.shown = report.value
        if is_restore:
            self.own = self.asked = report.value
            self._forget_stand_ins()
        else:
            self._past_setbacks = [*self._past_setbacks, report.value][-PAST_SETBACKS:]
        self._step(HoldEvent.CONFIRMED)
        return WriteEvent.CONFIRMED

    def _take_stray(self, write: _Write, value: float, now: float) -> None:
        if write.was_shown:
            self._writes.remove(write)
        self._mark_shown(write, value)
        self.shown = self.own if write.value == self.own else value
        self.was_moved = True
        if self.state is HoldState.FREE and self.asked != self.own:
            self.asked, self.attempts, self._due_at = self.own, 0, now
        # A confirmation that is taken back at once has not ended the wait for the restore.
        if self.state is HoldState.FREE and now > self._taken_back_by:
            self._ending_since = None
        self._step(HoldEvent.STRAYED)
        self.want(self.wanted, now)

    def _take_turn(self, report: SetpointReport, now: float) -> WriteEvent:
        is_undone = not is_turn(self.own, report.value)
        is_uncertain = is_undone and report.may_be_cached and self.state is not HoldState.FREE
        self.own = self.shown = report.value
        self.wanted, self.was_moved, self._ending_since = None, False, None
        self._turned_at = now
        self._forget_stand_ins()
        self._step(HoldEvent.TURNED)
        if is_uncertain:
            self._write_again(now)
        return WriteEvent.TURNED

    def _write_again(self, now: float) -> None:
        """A report may be out of date. Rather than believe it, make sure of the device."""
        if self.state is HoldState.FREE:
            self.take_over(now)
            self.was_moved = False
        self._step(HoldEvent.STRAYED)
        self.attempts, self._due_at = 0, now

    def _mark_shown(self, write: _Write, value: float) -> None:
        if not write.was_shown and write.value != self.own and is_turn(write.value, value):
            # That may not be its answer after all, and then the very value is still to come.
            is_own_word = value != self.shown and not self.writable.wiring.echoes
            # A device may well report a value rounded, and then exactly.
            is_limit = abs(value - write.value) > WHOLE_DEGREE_C
            stand_in = value if is_own_word and is_limit else None
            self._writes.append(
                _Write(write.value, write.until, shown_as=write.value, stand_in=stand_in)
            )
        write.shown_as, write.awaits_echo = value, False
        write.until = min(write.until, write.repeats_until)

    def _forget_stand_ins(self) -> None:
        for write in self._writes:
            write.stand_in = None

    def _step(self, event: HoldEvent) -> None:
        self.state = NEXT.get((self.state, event), self.state)

    @property
    def _taken_back_by(self) -> float:
        """What passes for a confirmation may be a cache. A person who insists soon wins."""
        wiring, wait_s = self.writable.wiring, SLOW_ANSWER_S if self.attempts == 1 else READ_BACK_S
        return self.sent_at + wait_s + (0 if wiring.echoes else wiring.wake_up_s)

    @property
    def _late_s(self) -> float:
        return LATE_S + 2 * self.writable.wiring.wake_up_s

    @property
    def _overdue_s(self) -> float:
        return OVERDUE_AFTER_S + self.writable.wiring.wake_up_s
