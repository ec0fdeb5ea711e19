"""The live state as it is stored, in a form that is small enough to save every minute.

These records are a format. Those that are `array_like` are stored by position, so a field may
only be added at the end, with a default.
"""

import msgspec

from zonecast.config.identity import Roster


class SavedDial(msgspec.Struct, array_like=True, gc=False):
    """The stored form of a `Dial`."""

    phase: str
    requested: float | None
    echo_until: float
    applied: float | None
    unseen_s: float = 0
    doubted: float | None = None
    recommended: list[tuple[float, float]] = []
    unanswered_since: float | None = None
    ended_at: float = 0
    is_guess: bool = False


class SavedHearing(msgspec.Struct, array_like=True, gc=False):
    """The stored form of a `Hearing`."""

    contact: str
    is_queued: bool | None
    blind_until: float
    reported: float | None
    reported_at: float | None
    retained: float | None
    retains: bool


class SavedSensor(msgspec.Struct, array_like=True, gc=False):
    """The stored form of a `PresenceSensor`."""

    latches: bool
    motion_at: float
    stuck: bool
    witnessed: bool
    hearing: SavedHearing | None = None


class SavedTrack(msgspec.Struct, array_like=True, gc=False, omit_defaults=True):
    """The stored form of a `Track`."""

    zone: str
    signal: str
    held: float
    in_force: bool
    mean: float
    known_s: float
    measured_ago: float | None
    set_at: float = 0
    seen: bool = False
    dial: SavedDial | None = None
    sensor: SavedSensor | None = None
    fault: str = ""
    is_low: bool = False


class SavedDevice(msgspec.Struct, array_like=True, gc=False):
    """The stored form of a `TrackedDevice`. Some times are ages, which compress better."""

    link: str
    name: str
    saved_at: float
    first_heard: float
    heard_ago: float
    longest_gap: float
    repeats_heard: int
    dead: bool
    controller: str
    silent: bool
    tracks: list[SavedTrack]


class SavedZone(msgspec.Struct, omit_defaults=True):
    """What a zone remembers beside its devices."""

    stage: str = "idle"
    disturbance: str | None = None
    disturbed_bin: int = 0
    ended_periods: dict[str, int] = {}
    last_own: list[float] = []
    present_since: int = 0
    hold_off: tuple[int, bool, bool, int, bool] = (0, False, False, 0, False)
    extremes: dict[str, int] = {}
    vacancy_waits_until: int = 0
    is_advised: bool = False
    graded_hold_off: tuple[int, bool, bool, int, bool] = (0, False, False, 0, False)
    choice_holds_until: int = 0
    is_window_overruled: bool = False
    vacancy_ended: tuple[int, str] = (0, "")
    """When the last one was, in milliseconds, and by what."""
    stay: tuple[int, str] = (0, "door")
    """The bin until which a sign of someone overrides closed hours, and the sign."""


class SavedSession(msgspec.Struct, array_like=True):
    """The stored form of a link's `KeptSession`."""

    filters: list[str]
    last_packet: int | None


class SavedAdvisor(msgspec.Struct):
    """All devices, or those that changed since the last save, and every zone and link."""

    saved_at: float
    devices: list[SavedDevice]
    zones: dict[str, SavedZone]
    down_since: dict[str, float]
    blind_until: dict[str, float]
    issued_ms: int = 0
    sessions: dict[str, SavedSession] = {}
    """By link. Each says which message these devices were last brought up to date with."""
    gap_ended: dict[str, float] = {}


class Checkpoint(msgspec.Struct, frozen=True):
    """All that the event loop needs to go on after a restart."""

    advisor: SavedAdvisor
    router: bytes
    roster: Roster = {}
    """The zones whose names it uses."""
