"""The states that a written thermostat goes through."""

from enum import Enum, auto


class HoldState(Enum):
    """Where a thermostat stands. The values are shown."""

    FREE = "at its own setpoint"
    SETTING = "setback sent"
    HELD = "set back"
    RESTORING = "restore sent"


class HoldEvent(Enum):
    """What moves a thermostat from one state to the next."""

    SETBACK_SENT = auto()
    RESTORE_SENT = auto()
    CONFIRMED = auto()
    STRAYED = auto()
    """An earlier write of ours has taken effect, late or again."""
    TURNED = auto()
    NEVER_MOVED = auto()


# FREE is reached only by the device's own word, or if it never showed any sign of a setback.
# A pair that is not listed leaves the state as it is.
NEXT = {
    (HoldState.FREE, HoldEvent.SETBACK_SENT): HoldState.SETTING,
    (HoldState.FREE, HoldEvent.STRAYED): HoldState.RESTORING,
    (HoldState.SETTING, HoldEvent.CONFIRMED): HoldState.HELD,
    (HoldState.SETTING, HoldEvent.RESTORE_SENT): HoldState.RESTORING,
    (HoldState.SETTING, HoldEvent.TURNED): HoldState.FREE,
    (HoldState.HELD, HoldEvent.SETBACK_SENT): HoldState.SETTING,
    (HoldState.HELD, HoldEvent.RESTORE_SENT): HoldState.RESTORING,
    (HoldState.HELD, HoldEvent.STRAYED): HoldState.SETTING,
    (HoldState.HELD, HoldEvent.TURNED): HoldState.FREE,
    (HoldState.RESTORING, HoldEvent.SETBACK_SENT): HoldState.SETTING,
    (HoldState.RESTORING, HoldEvent.CONFIRMED): HoldState.FREE,
    (HoldState.RESTORING, HoldEvent.TURNED): HoldState.FREE,
    (HoldState.RESTORING, HoldEvent.NEVER_MOVED): HoldState.FREE,
}
