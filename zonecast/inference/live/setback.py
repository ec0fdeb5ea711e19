"""The one owner of "this zone is set back": what was advised, and what each thermostat shows."""

from collections.abc import Mapping, Sequence
from enum import Enum, auto
from math import isnan, nan

import msgspec

from zonecast.inference.presence.evidence import SAME_SETPOINT_C, is_turn
from zonecast.inference.rules import ZoneRules
from zonecast.readings import KnownSetpoint
from zonecast.signals import SETPOINTS, Signal
from zonecast.timebase import BIN_S, BINS_PER_HOUR, DAY_S, HOUR_S, VALID_S

ROUNDED_SETPOINT_C = 0.3
"""A thermostat rounds what it is sent to a whole °F or half a °C."""
WHOLE_DEGREE_C = 0.5
"""One that shows a whole °C may have rounded further."""

ECHO_S = VALID_S + 2 * HOUR_S
"""How long after its last issue a setback may still come back: a sleeping valve is slow."""
PROMPT_ECHO_S = 60
"""The same, where nothing is likely to be on its way."""
IGNORED_AFTER_S = DAY_S
"""A thermostat that has shown no recommended setpoint for this long is not being given them."""

OTHERS_RESTORE_S = 5 * 60
"""How long someone else's automation may take to end a setback."""
RESTORED_AFTER = BINS_PER_HOUR
"""Bins with someone there, after which any automation has restored the own setpoint."""
BRIEFLY_S = 1.0
"""A lapse that was too short for a turn of the dial and a setback after it."""


class Stage(Enum):
    """Where a zone's advice stands. The values are stored."""

    IDLE = "idle"
    SET_BACK = "set back"
    RECOVERING = "recovering"
    """Still in an empty window, but warming up or cooling down for its end."""


class Phase(Enum):
    """Where one thermostat's setpoint stands. The values are stored."""

    IDLE = "idle"
    REQUESTED = "requested"
    """A setback is advised, and the thermostat still shows the occupant's own value."""
    CONFIRMED = "confirmed"
    """A setback is advised, and the thermostat shows it."""
    RESTORING = "restoring"
    """None is advised any more, and the thermostat still shows it."""
    OVERRIDDEN = "overridden"
    """The dial was moved elsewhere during a setback, and none has been advised since."""


class Trigger(Enum):
    """What moves a thermostat's setpoint from one phase to the next."""

    ADVISED = auto()
    ENDED = auto()
    SETBACK_SHOWN = auto()
    OWN_SHOWN = auto()
    TURNED = auto()


# Only SETBACK_SHOWN leads into the phases in which a setback is applied, and only another report
# from the thermostat leads out of them: advice alone never changes what it is taken to show.
# A pair that is not listed leaves the phase as it is.
NEXT = {
    (Phase.IDLE, Trigger.ADVISED): Phase.REQUESTED,
    (Phase.IDLE, Trigger.SETBACK_SHOWN): Phase.RESTORING,
    (Phase.REQUESTED, Trigger.ENDED): Phase.IDLE,
    (Phase.REQUESTED, Trigger.SETBACK_SHOWN): Phase.CONFIRMED,
    (Phase.REQUESTED, Trigger.TURNED): Phase.OVERRIDDEN,
    (Phase.CONFIRMED, Trigger.ENDED): Phase.RESTORING,
    (Phase.CONFIRMED, Trigger.OWN_SHOWN): Phase.REQUESTED,
    (Phase.CONFIRMED, Trigger.TURNED): Phase.OVERRIDDEN,
    (Phase.RESTORING, Trigger.ADVISED): Phase.CONFIRMED,
    (Phase.RESTORING, Trigger.OWN_SHOWN): Phase.IDLE,
    (Phase.RESTORING, Trigger.TURNED): Phase.OVERRIDDEN,
    (Phase.OVERRIDDEN, Trigger.ADVISED): Phase.REQUESTED,
    (Phase.OVERRIDDEN, Trigger.SETBACK_SHOWN): Phase.RESTORING,
}
APPLIED_PHASES = (Phase.CONFIRMED, Phase.RESTORING)


class LastOwn(msgspec.Struct, eq=False):
    """What a zone knows of one of its own setpoints, whichever thermostat reported it."""

    signal: Signal = Signal.HEAT_SETPOINT
    rules: ZoneRules = msgspec.field(default_factory=ZoneRules)
    value: float = nan
    is_lost: bool = False
    """No checkpoint had it, and the stored bins are yet to be asked."""
    is_restored: bool = False
    """Someone has been there for so long that no setback can still be applied."""

    def deepest_setbacks(self, own: float) -> list[float]:
        target = SETPOINTS.index(self.signal)
        return [c.setbacks(own, own)[target] for c in (self.rules.caps, self.rules.sleeper_caps)]

    def is_on_setback_side(self, own: float, shown: float) -> bool:
        return shown < own if self.signal is Signal.HEAT_SETPOINT else shown > own


class Recommended(msgspec.Struct, eq=False):
    """The setbacks lately recommended for one setpoint, any of which it may come to show.

    They lie half a degree apart, where people turn dials too, so none is expected for longer
    than it could be on its way.
    """

    until: dict[float, float] = {}
    """By setback."""
    unanswered_since: float | None = None

    def follow(self, setback: float | None, now: float) -> None:
        if self.unanswered_since is None:
            self.unanswered_since = None if setback is None else now
        elif now - self.unanswered_since > IGNORED_AFTER_S:
            self.expect_no_more(now)
        self.until = {value: until for value, until in self.until.items() if until >= now}
        if setback is not None:
            self.until[setback] = now + ECHO_S

    def expected(self, now: float) -> list[float]:
        return [value for value, until in self.until.items() if now <= until]

    def expect_no_more(self, now: float) -> None:
        self.until = {value: min(until, now + PROMPT_ECHO_S) for value, until in self.until.items()}

    def shift(self, seconds: float) -> None:
        self.until = {value: until + seconds for value, until in self.until.items()}


class Dial(msgspec.Struct, eq=False):
    """One setpoint of one thermostat: its phase, and which of its reports are our own setback."""

    phase: Phase = Phase.IDLE
    requested: float | None = None
    """The setback of the last empty window in which one was advised."""
    echo_until: float = 0.0
    recommended: Recommended = msgspec.field(default_factory=Recommended)
    applied: float | None = None
    """The setback as the thermostat shows it, in `APPLIED_PHASES`."""
    unseen_s: float = 0.0
    """Time since its last report in which it may have been set back without our knowing."""
    doubted: float | None = None
    """What it shows, while that may be such a setback."""
    last_own: LastOwn = msgspec.field(default_factory=LastOwn)
    ended_at: float = 0.0
    """When the advice last stopped asking for a setback."""
    is_guess: bool = False
    """It showed a setback at its first report, and so was given its zone's own setpoint."""
    is_known: bool = False
    """zonecast writes to it, and so watches its restores too."""
    is_blank: bool = False
    """It shows no setpoint, and its own is kept only so that it can be restored."""
    is_declared_empty: bool = False
    """Its setback is for a vacancy or closed hours, which no automation takes off by itself."""
    undone_at: float = 0.0
    """When such a setback was last taken off, with nothing in the advice to account for that."""

    def is_overdue(self, now: float) -> bool:
        is_late = self.phase is Phase.RESTORING and now - self.ended_at >= OTHERS_RESTORE_S
        return is_late and not self.is_known

    def follow(
        self, setback: float | None, issued_at: float, recommended: float | None = None
    ) -> bool:
        """Take up new advice, and return whether there is anything new to save.

        A program may apply either the empty window's `setback` or the `recommended` one.
        """
        was_expecting = bool(self.recommended.until)
        if recommended and self.applied and shows(recommended, nan, self.applied):
            self.recommended.unanswered_since = None
        self.recommended.follow(recommended, issued_at)
        if setback is not None:
            self.requested, self.echo_until = setback, issued_at + ECHO_S
        elif recommended is None:
            if has_ended := self._step(Trigger.ENDED):
                self.ended_at = issued_at
            return has_ended or was_expecting
        self._step(Trigger.ADVISED)
        return True

    def take(
        self, own: float, shown: float, now: float, is_news: bool = True
    ) -> tuple[float, bool]:
        """Read a report. Return the occupant's own setpoint, and whether the dial was turned."""
        self.is_known = self.is_blank = False
        if self.doubted is not None:
            return self._take_in_doubt(self.doubted, shown, now)
        if isnan(shown):
            # The thermostat may come back set back, and then `own` is what to restore.
            may_be_set_back = self.phase in APPLIED_PHASES or self._expected(now)
            self.is_blank = bool(may_be_set_back) and not isnan(own)
            return own if may_be_set_back else shown, False
        was_held = self._is_held_for_declaration(now)
        if self.unseen_s:
            own, turned = self._take_after_lapse(own, shown, now, is_news)
        else:
            own, turned = self._take_witnessed(own, shown, now)
        if was_held and self.applied is None and self.doubted is None:
            # Whoever finds the room cold may well turn the dial back to just where it was.
            self.undone_at, turned = now, True
        return own, turned

    def take_known(self, own: float, shown: float, known: KnownSetpoint) -> tuple[float, bool]:
        """The same, where nothing has to be guessed."""
        self.doubted, self.unseen_s, self.is_guess, self.is_known = None, 0.0, False, True
        self.is_blank = False
        if shown != known.own:
            return self._show_setback(known.own, shown)[0], known.is_turn
        turned = known.is_turn or is_turn(own, shown)
        self._step(Trigger.TURNED if turned else Trigger.OWN_SHOWN)
        self.applied = None
        return shown, turned

    def settle(self, now: float) -> float:
        """Judge a doubted report by what the zone knows now, and return the own setpoint."""
        shown = self.doubted
        if shown is None or isnan(shown) or not (self.unseen_s or self.last_own.is_restored):
            return nan
        self.doubted = None
        return self._take_after_lapse(nan, shown, now, True)[0] if self.unseen_s else shown

    def lose_track(self, unseen_s: float) -> None:
        if self.doubted is None:
            self.unseen_s += unseen_s
        else:  # what it shows now is unknown, so its next report is no change that we witnessed
            self.doubted = nan

    def return_after(self, unheard_s: float, now: float) -> None:
        """An echo could not be heard while the link was down, and may be reported much later."""
        if now - unheard_s - self.ended_at <= PROMPT_ECHO_S and self.doubted is None:
            self.unseen_s = max(self.unseen_s, BRIEFLY_S)
        self.shift(unheard_s)

    def shift(self, seconds: float) -> None:
        self.echo_until += seconds
        self.ended_at += seconds
        self.recommended.shift(seconds)

    def _is_held_for_declaration(self, now: float) -> bool:
        """An automation may restore late after earlier advice, or in a lapse that outlasts it."""
        may_be_restored = now - self.ended_at < OTHERS_RESTORE_S or self.unseen_s > BIN_S
        return self.is_declared_empty and self.phase is Phase.CONFIRMED and not may_be_restored

    def _take_witnessed(self, own: float, shown: float, now: float) -> tuple[float, bool]:
        if self._is_echo(own, shown, now):
            return self._show_setback(own, shown)
        # An automation's restore may come back rounded, and must not move the occupant's value.
        if self.phase in APPLIED_PHASES and abs(shown - own) <= ROUNDED_SETPOINT_C:
            shown = own
        if self.phase is Phase.RESTORING:
            self.recommended.expect_no_more(now)
        turned = is_turn(own, shown)
        self._step(Trigger.TURNED if turned else Trigger.OWN_SHOWN)
        self.applied, self.is_guess = None, False
        return shown, turned

    def _take_after_lapse(
        self, own: float, shown: float, now: float, is_news: bool
    ) -> tuple[float, bool]:
        """The first report may be of a setback that a lost or stale checkpoint does not hold."""
        last_own = self.last_own
        if isnan(own) and last_own.is_lost:
            return self._doubt(shown)
        known = last_own.value if isnan(own) else own
        unseen_s, self.unseen_s = self.unseen_s, 0.0
        is_deepest = any(shows(each, known, shown) for each in last_own.deepest_setbacks(known))
        if is_deepest or self._is_echo(known, shown, now):
            self.is_guess = isnan(own) or self.is_guess
            return self._show_setback(known, shown)
        # Given time, the dial may have been turned further than it was then set back.
        may_be_setback = last_own.is_on_setback_side(known, shown) or (
            unseen_s > BIN_S and not is_news
        )
        if may_be_setback and abs(shown - known) > ROUNDED_SETPOINT_C:
            return self._doubt(shown)
        return self._take_witnessed(own, shown, now)

    def _take_in_doubt(self, before: float, shown: float, now: float) -> tuple[float, bool]:
        """Only a change that is witnessed, and is not to a setback of ours, ends the doubt."""
        if self.unseen_s or not is_turn(before, shown) or self._is_echo(nan, shown, now):
            return self._doubt(shown)
        self.doubted = None
        return shown, True

    def _doubt(self, shown: float) -> tuple[float, bool]:
        self._step(Trigger.OWN_SHOWN)
        self.doubted, self.applied = shown, None
        return nan, False

    def _show_setback(self, own: float, shown: float) -> tuple[float, bool]:
        self._step(Trigger.SETBACK_SHOWN)
        self.applied = shown
        if self.requested is None or not shows(self.requested, own, shown):
            self.recommended.unanswered_since = None
        return own, False

    def _is_echo(self, own: float, shown: float, now: float) -> bool:
        if self.applied is not None and abs(shown - self.applied) < SAME_SETPOINT_C:
            return True
        return any(shows(setback, own, shown) for setback in self._expected(now))

    def _expected(self, now: float) -> list[float]:
        of_window = [] if self.requested is None or now > self.echo_until else [self.requested]
        return of_window + self.recommended.expected(now)

    def _step(self, trigger: Trigger) -> bool:
        before, self.phase = self.phase, NEXT.get((self.phase, trigger), self.phase)
        return self.phase is not before


def shows(setback: float, own: float, shown: float) -> bool:
    """Whether a report is a setback, as a thermostat may have rounded it."""
    off = abs(shown - setback)
    is_near = off <= (WHOLE_DEGREE_C if shown % 1 == 0 else ROUNDED_SETPOINT_C)
    return is_near and (isnan(own) or off < abs(shown - own))


class Setback:
    """Owns one zone's setback: the stage of its advice, and a `Dial` for each of its setpoints."""

    def __init__(self, rules: ZoneRules | None = None) -> None:
        self.stage = Stage.IDLE
        self.is_advised = False
        """A setback is advised in either form: an empty window's, or the recommended setpoints."""
        self.present_since = 0
        """The tick from which every closed bin was occupied, or 0."""
        self._last_own = {each: LastOwn(each, rules or ZoneRules()) for each in SETPOINTS}
        self._dials: list[Dial] = []
        self._unseen_s = 0.0
        """What a dial that is added from now on has to allow for."""

    @property
    def last_own(self) -> list[float]:
        return [each.value for each in self._last_own.values()]

    @property
    def is_in_doubt(self) -> bool:
        return any(dial.doubted is not None for dial in self._dials)

    @property
    def has_thermostat(self) -> bool:
        """One that is listed as a whole device has no dial until it is heard."""
        return bool(self._dials) or not all(map(isnan, self.last_own))

    def is_overdue(self, now: float) -> bool:
        return any(dial.is_overdue(now) for dial in self._dials)

    def was_undone(self, now: float) -> bool:
        """Whether this moment's report has taken off a declared empty time's setback."""
        return any(dial.undone_at == now for dial in self._dials)

    def is_blank(self, setpoint: Signal) -> bool:
        last_own = self._last_own[setpoint]
        return any(dial.is_blank and dial.last_own is last_own for dial in self._dials)

    def add_dial(self, setpoint: Signal) -> Dial:
        dial = Dial(unseen_s=self._unseen_s, last_own=self._last_own[setpoint])
        self._dials.append(dial)
        return dial

    def remember(self, own: Sequence[float]) -> None:
        for last_own, value in zip(self._last_own.values(), own, strict=False):
            if not isnan(value):
                last_own.value, last_own.is_lost = value, False

    def carry_over(self, own: Sequence[float]) -> None:
        """Start from saved own setpoints. A dial that is not loaded next is new to the zone."""
        self.remember(own)
        self._unseen_s = BRIEFLY_S
        for dial in self._dials:
            dial.unseen_s = BRIEFLY_S

    def lose_track(self, unseen_s: float) -> None:
        """Advice may have been given for this long that is not remembered."""
        self._unseen_s, self.present_since = max(unseen_s, BRIEFLY_S), 0
        for last_own in self._last_own.values():
            last_own.is_lost = isnan(last_own.value)
        for dial in self._dials:
            dial.lose_track(self._unseen_s)

    def take_tick(self, issued_bin: int, was_occupied: bool, own_in_bins: Sequence[float]) -> None:
        self.present_since = (self.present_since or issued_bin) if was_occupied else 0
        for last_own, value in zip(self._last_own.values(), own_in_bins, strict=True):
            last_own.is_restored = (
                was_occupied and issued_bin - self.present_since >= RESTORED_AFTER
            )
            last_own.is_lost = False
            if isnan(last_own.value):
                last_own.value = value

    def follow(
        self,
        stage: Stage,
        of_window: Mapping[Signal, float | None],
        recommended: Mapping[Signal, float],
        issued_at: float,
        *,
        is_declared_empty: bool,
    ) -> bool:
        """Take up advice that is being issued, and return whether a dial has changed."""
        self.stage, self.is_advised = stage, stage is Stage.SET_BACK or bool(recommended)
        has_changed = False
        for dial in self._dials:
            signal, dial.is_declared_empty = dial.last_own.signal, is_declared_empty
            has_changed |= dial.follow(of_window.get(signal), issued_at, recommended.get(signal))
        return has_changed
