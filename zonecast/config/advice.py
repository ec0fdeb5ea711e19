"""The site file's `[advice]`, and each group's and zone's exceptions to it."""

from functools import partial
from typing import Annotated

from pydantic import Field, PrivateAttr

from zonecast.config.report import heat_loss_field
from zonecast.config.section import Section
from zonecast.config.values import (
    BY_NAME,
    DeclaredTimes,
    Flag,
    Number,
    OpenHours,
    OptionalCalendar,
    OptionalFlag,
    OptionalNumber,
    OptionalShare,
    Share,
)

WHOLE_SITE = ""
"""In place of a zone's name."""

_depth = partial(Field, gt=0, le=8)
_lowest = partial(Field, ge=13, le=24)
_highest = partial(Field, ge=22, le=35)
_severe_cold = partial(Field, ge=-70, le=15)


class AdviceSettings(Section):
    """The limits on setbacks and empty windows, for every zone."""

    paused: Flag = Field(default=False, description="Give no setbacks and no empty windows.")
    discomfort_limit: Share = Field(
        default=0.05, description="The share of arrivals that may find the room over 1 °C off."
    )
    conflict_limit: Share = Field(
        default=0.02, description="The share of time in empty windows that may turn out occupied."
    )
    arrival_limit: Share = Field(
        default=0.15, description="The share of arrivals that may fall in an empty window."
    )
    nobody_sleeps: Flag = Field(
        default=False,
        description="Allows the deeper setbacks, and night-time ones with only motion sensors.",
    )
    open_window_setback: Flag = Field(
        default=False, description="Set a zone back while a window is left open, whoever is there."
    )
    open_hours: OpenHours = Field(
        default=None, description="When zones with no presence sensor are in use each week."
    )
    comfortable: DeclaredTimes = Field(
        default=(), description="Local dates, times or weekly hours with no setback."
    )
    vacant: DeclaredTimes = Field(
        default=(), description="Local dates, times or weekly hours that are declared empty."
    )
    calendar: OptionalCalendar = Field(
        default=None, description="An iCalendar file or URL whose events are comfortable periods."
    )
    setback_c: OptionalNumber = _depth(
        default=None,
        description="The furthest a setback goes from the occupant's setpoint. "
        "If not given, 5, or 3 where someone may sleep.",
    )
    lowest_c: OptionalNumber = _lowest(
        default=None,
        description="No setback goes below this. If not given, 16, or 18 where someone may sleep.",
    )
    highest_c: OptionalNumber = _highest(
        default=None,
        description="No setback goes above this. If not given, 30, or 28 where someone may sleep.",
    )
    severe_cold_c: Number = _severe_cold(
        default=-15, description="No setback under this outdoor temperature."
    )


class GroupSettings(Section):
    """Exceptions to `[advice]` for the zones of one group of the points list."""

    paused: OptionalFlag = Field(default=None, description="In place of advice.paused.")
    discomfort_limit: OptionalShare = Field(
        default=None, description="In place of advice.discomfort_limit."
    )
    conflict_limit: OptionalShare = Field(
        default=None, description="In place of advice.conflict_limit."
    )
    arrival_limit: OptionalShare = Field(
        default=None, description="In place of advice.arrival_limit."
    )
    nobody_sleeps: OptionalFlag = Field(
        default=None, description="In place of advice.nobody_sleeps."
    )
    open_window_setback: OptionalFlag = Field(
        default=None, description="In place of advice.open_window_setback."
    )
    open_hours: OpenHours = Field(default=None, description="In place of advice.open_hours.")
    comfortable: DeclaredTimes = Field(default=(), description="Added to advice.comfortable.")
    vacant: DeclaredTimes = Field(default=(), description="Added to advice.vacant.")
    calendar: OptionalCalendar = Field(default=None, description="Added to advice.calendar.")
    setback_c: OptionalNumber = _depth(default=None, description="In place of advice.setback_c.")
    lowest_c: OptionalNumber = _lowest(default=None, description="In place of advice.lowest_c.")
    highest_c: OptionalNumber = _highest(default=None, description="In place of advice.highest_c.")
    severe_cold_c: OptionalNumber = _severe_cold(
        default=None, description="In place of advice.severe_cold_c."
    )
    _vacancy_names: tuple[str, ...] = PrivateAttr(default=())

    @property
    def vacancy_names(self) -> tuple[str, ...]:
        """One for each of `vacant`, or none. ThingsBoard's get a new one when declared again."""
        return self._vacancy_names

    def name_vacancies(self, names: tuple[str, ...]) -> None:
        self._vacancy_names = names if any(names) else ()


class ZoneSettings(GroupSettings):
    """One zone's exceptions to its group's settings and to `[advice]`."""

    heat_loss_w_per_k: OptionalNumber = heat_loss_field(
        default=None, description="In place of report.heat_loss_w_per_k."
    )
    control: Flag = Field(default=True, description="If false, [control] leaves this zone out.")


class RemoteSiteSettings(ZoneSettings):
    """The shared attributes of the gateway's own device, which hold for every zone."""

    groups: Annotated[dict[str, GroupSettings], BY_NAME] = Field(default_factory=dict)
