"""What the core shows of itself. Times are epoch milliseconds, and temperatures °C."""

import msgspec

from zonecast.inference.publication import Advice, Value


class ZoneStatus(msgspec.Struct, frozen=True):
    zone: str
    issued: int | None
    advice: Advice | None
    """None until the first advice."""
    forecast: bytes | None
    """A `Forecast` as JSON."""
    values: dict[str, float | bool | str]
    """All else that is published: the closed bin's readings, `ZONE_ALARMS`, the scorecard, and
    `occupancy_source` and `setpoint_source`, each "model" or "baseline"."""


class DeviceStatus(msgspec.Struct, frozen=True):
    device: str
    link: str
    state: str
    """"ok", "not heard yet", "silent", "dead", "controller down" or "link down"."""
    last_heard: int | None
    values: dict[str, Value]
    """By signal name."""


class Past(msgspec.Struct, frozen=True):
    """The last 96 closed bins, from `t0`."""

    t0: int
    step_s: int
    happened: dict[str, list[Value]]
    """`occupied`, `temperature`, `heat_setpoint` and `cool_setpoint`."""
    predicted: dict[str, list[Value]]
    """`Forecast`'s series and `empty` (0 or 1), each as issued at its bin's start."""
