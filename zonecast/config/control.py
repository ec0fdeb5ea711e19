"""The site file's `[control]`: whether zonecast writes to thermostats, and how sparingly."""

from enum import StrEnum
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, WithJsonSchema

from zonecast.config.section import Section, plain_key
from zonecast.config.values import Number, Text, WholeNumber
from zonecast.timebase import HOUR_S

LONGEST_WAKE_UP_S = HOUR_S
"""A valve that sleeps for longer could not be restored for an arrival that nobody foresaw."""
SLEEPS_TOO_LONG = "a valve that sleeps for over an hour is set back only in a declared vacancy"


class ControlMode(StrEnum):
    """What zonecast does about a thermostat."""

    OFF = "off"
    DRY_RUN = "dry-run"
    ON = "on"


_MODE_SCHEMA = WithJsonSchema({"type": "string", "enum": [mode.value for mode in ControlMode]})


def _mode(value: Any) -> ControlMode:
    try:
        return ControlMode(plain_key(str(value)).replace("_", "-").replace(" ", "-"))
    except ValueError:
        raise ValueError('should be "off", "dry-run" or "on", in quotes') from None


def _names(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


class ControlSettings(Section):
    """Whether thermostats are held at the recommended setpoints."""

    mode: Annotated[ControlMode, BeforeValidator(_mode), _MODE_SCHEMA] = Field(
        default=ControlMode.OFF, description='"dry-run" logs each write, and "on" makes it.'
    )
    only: Annotated[tuple[Text, ...] | None, BeforeValidator(_names)] = Field(
        default=None, description='The zones for which "on" holds. The others stay in "dry-run".'
    )
    writes_per_day: WholeNumber = Field(
        default=24, ge=2, le=1000, description="For each device. A restore is never refused."
    )
    writes_per_second: Number = Field(
        default=2, ge=0.01, le=1000, description="Setbacks on each network. Restores go faster."
    )

    def mode_of(self, zone: str) -> ControlMode:
        is_left_out = self.only is not None and zone not in self.only
        return ControlMode.DRY_RUN if self.mode is ControlMode.ON and is_left_out else self.mode
