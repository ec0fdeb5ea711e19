"""What the core says and shows. Fields are the published keys; times are epoch milliseconds."""

from enum import IntEnum
from math import isnan
from typing import Any, Literal

import msgspec

from zonecast.inference.rules import Abstention

Value = float | None
"""None is unknown."""


def shown(value: float, decimals: int = 2) -> Value:
    return None if isnan(value) else round(value, decimals)


class EmptyWindow(msgspec.Struct, frozen=True, gc=False):
    """A time in which a zone is expected to be empty, and the setback that suits it."""

    start: int
    end: int
    source: Literal["forecast", "declared"]
    resume_at: int
    """When to restore the setpoints, so that the room is comfortable by `end`."""
    worthwhile: bool
    """False when recovery would leave too little time set back."""
    setback_from: Value
    setback_to: Value
    restore_from: Value
    restore_to: Value
    expected_conflict: Value
    """The share of the window in which someone is expected."""
    overlap_kwh: Value
    """The usual metered load during the window. It is not a saving."""
    open_ended: bool = False
    """Its end is not known yet, so `end` and `resume_at` are only the earliest that they can be."""


class Advice(msgspec.Struct, frozen=True, gc=False, omit_defaults=True):
    """What a zone is advised at one moment."""

    valid_until: int
    setback_recommended: bool
    setback_reason: str
    """Why a setback is, or is not, recommended now."""
    abstain_reason: str
    empty_windows: list[EmptyWindow]
    predicted_from: Value = None
    predicted_to: Value = None
    p_occupied: Value = None
    recommended_from: Value = None
    recommended_to: Value = None

    def known_values(self) -> dict[str, Any]:
        values = msgspec.structs.asdict(self)
        return {key: value for key, value in values.items() if value is not None}

    def plain_reason(
        self, *, is_set_back: bool, has_open_window: bool, has_ended_vacancy: bool
    ) -> str:
        """Why the zone is or is not set back. `setback_reason` is about a window's alone."""
        if is_set_back and has_open_window:
            return LEFT_OPEN
        if is_set_back and not self.setback_recommended:
            return PROBABLY_EMPTY
        if (
            has_ended_vacancy
            and self.setback_reason == ABSTAIN_REASONS[Abstention.NO_PRESENCE_SENSOR]
        ):
            return "its declared vacancy ended early"
        return _PLAIN_REASONS.get(self.setback_reason, self.setback_reason)


LEFT_OPEN, PROBABLY_EMPTY = "a window was left open", "probably empty for a while yet"
_PLAIN_REASONS = {
    "coasting until closing time": "closing soon, and the room will stay comfortable until then",
    "forecast empty": "expected to stay empty",
    "no empty window now": "not sure to stay empty",
    "recovering before the window ends": "getting ready for when it is needed",
    "window too short to be worth it": "empty too briefly to be worth it",
    "too little history": "still learning when it is used",
}


class Forecast(msgspec.Struct, frozen=True, gc=False, omit_defaults=True, rename={"from_": "from"}):
    """A zone's published forecast: 96 steps from `t0`. A series that the zone lacks is left out."""

    t0: int
    step_s: int
    p_occupied: list[float] | None = None
    from_: list[float] | None = None
    from_low: list[float] | None = None
    from_high: list[float] | None = None
    to: list[float] | None = None
    to_low: list[float] | None = None
    to_high: list[float] | None = None


ABSTAIN_REASONS = {
    Abstention.NONE: "",
    Abstention.NO_PRESENCE_SENSOR: "no presence sensor",
    Abstention.LITTLE_HISTORY: "too little history",
    Abstention.SENSOR_SILENT: "presence sensor silent",
    Abstention.SENSOR_STUCK: "presence sensor stuck or covered",
    Abstention.PAUSED: "advice is paused",
    Abstention.CLOCK_IN_DOUBT: "clock in doubt",
    Abstention.SETTINGS_UNHEARD: "waiting for settings from ThingsBoard",
}
SOURCE_KEYS = {"occupancy": "occupancy_source", "setpoint": "setpoint_source"}
MODEL, BASELINE = "model", "baseline"
"""The values of `SOURCE_KEYS`."""
NOT_RESTORED, CONTROL_CONFLICT = "alarm_not_restored", "alarm_control_conflict"
DEVICE_SILENT, LOW_BATTERY = "alarm_device_silent", "alarm_battery_low"
SENSOR_STUCK, WINDOW_OPEN = "alarm_sensor_stuck", "alarm_window_open"
BATTERY_LOW, BATTERY_REPLACED = 15, 25
"""The charges, in %, at which that alarm is raised and cleared."""
ZONE_ALARMS = {
    DEVICE_SILENT: "A device is silent, dead or gives no reading",
    LOW_BATTERY: "A battery is low",
    SENSOR_STUCK: "The presence sensor is stuck or covered",
    WINDOW_OPEN: "A window is open while heating or cooling",
    "alarm_too_cold": "The room is too cold",
    "alarm_too_hot": "The room is too hot",
    "alarm_damp": "The room is damp",
    "alarm_setpoint_not_reached": "The setpoint is not being reached",
    NOT_RESTORED: "A setback that should have ended is still in force",
    CONTROL_CONFLICT: "Something else keeps changing a thermostat, so zonecast leaves it",
}
SITE_ALARMS = {
    "alarm_calendar": "A calendar cannot be read, so bookings may be out of date",
    "alarm_clock": "The clock has jumped, or is behind the stored data",
    "alarm_controller_down": "A controller or broker is not answering",
    "alarm_model_fallback": "The site's model does not fit, so the base model is in use",
    "alarm_site_sensor_silent": "A site-wide sensor, such as the outdoor one, is silent",
    "alarm_unlisted_not_restored": "A thermostat that has left the points list is still set back",
    "alarm_storage": "State cannot be saved, or some of it was found damaged",
}
CANNOT_SAVE = "State cannot be saved. Is the disk full?"
SCORE_DAYS = (7, 28)
"""Scorecard keys are a figure's name and a period, such as `conflict_7d`."""
HEADLINES = (
    *("saving_share", "saving_low", "saving_high", "saving_kwh", "saving_money", "saving_co2_kg"),
    *("could_have_saved_share", "findings"),
)
"""The figures of the report on the longer of those periods that the site publishes likewise."""


class PublicationKind(IntEnum):
    """What a publication carries, in order of urgency."""

    WITHDRAWAL = 0
    ADVICE = 1
    READINGS = 2


class Publication(msgspec.Struct, frozen=True, gc=False):
    """One zone's values at one time. An empty `zone` is the site: ThingsBoard's gateway device."""

    zone: str
    kind: PublicationKind
    ts: int
    """The issue time, which only rises for a zone, or for readings their bin's start."""
    values: dict[str, Any]
    """Rounded, with no NaN or None, and fit for `msgspec.json.encode`."""
    forecast: bytes | None = None
    """The `forecast` key as JSON. Only a zone's newest is worth delivering."""


class ZoneStatus(msgspec.Struct, frozen=True):
    """All that is currently published for one zone."""

    zone: str
    issued: int | None
    advice: Advice | None
    """None until the first advice."""
    forecast: bytes | None
    """A `Forecast` as JSON."""
    values: dict[str, float | bool | str]
    """All else that is published: the closed bin's readings, `ZONE_ALARMS`, the scorecard, and
    `occupancy_source` and `setpoint_source`, each "model" or "baseline"."""
    is_set_back: bool = False
    """Whether a setback is recommended, in a window or by the recommended setpoints alone."""
    has_open_window: bool = False
    """Any such setback is for a window that was left open."""


class DeviceStatus(msgspec.Struct, frozen=True):
    """One device as the status page shows it."""

    device: str
    link: str
    state: str
    """"ok", "not heard yet", "silent", "dead", "controller down" or "link down"."""
    last_heard: int | None
    values: dict[str, Value]
    """By signal name. A setpoint is the occupant's own."""
    applied: dict[str, float] = {}
    """By signal name, the setbacks that it shows in place of those."""
    alarms: list[str] = []
    """Those of `ZONE_ALARMS` that it is a cause of."""
    faults: dict[str, str] = {}
    """By signal name, what is wrong with the last report."""


class ZoneNow(msgspec.Struct, frozen=True):
    """What a zone's devices say at this moment. Published readings are a closed bin's."""

    temperature: Value
    own: list[Value]
    applied: list[Value]
    """Heating and cooling: the occupant's setpoints, and those that the thermostats show."""
    in_trouble: list[DeviceStatus]
    """The devices that cause an alarm, or that cannot be reached."""


class LastDay(msgspec.Struct, frozen=True):
    """A zone's last 96 closed bins, from `t0`."""

    t0: int
    step_s: int
    happened: dict[str, list[Value]]
    """`occupied`, `temperature`, the own setpoints by signal, and the applied setbacks."""
    predicted: dict[str, list[Value]]
    """`Forecast`'s series and `empty` (0 or 1), each as issued at its bin's start."""
