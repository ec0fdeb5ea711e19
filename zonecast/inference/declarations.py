"""The one store of what people have declared: limits, pauses, and comfortable or vacant periods."""

from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from math import inf
from weakref import WeakValueDictionary

from zonecast.config.advice import WHOLE_SITE, ZoneSettings
from zonecast.config.calendar_address import CalendarAddress
from zonecast.config.identity import under_new_names
from zonecast.config.model import Settings
from zonecast.inference.layers import Layer, layers_of, limits_of, periods_of, times_of
from zonecast.inference.periods import Booking, Bookings, Period, PeriodKind
from zonecast.inference.rules import Caps, ZoneRules
from zonecast.inference.timetable import Timetable
from zonecast.timebase import load_timezone

_NO_CAPS = Caps(inf, -inf, inf)

EndedPeriods = dict[str, int]
"""The local bin at which each would have ended by itself, by its id."""


class Declarations:
    """Owns each zone's rules, each source's part in them, and the vacancies that people ended."""

    def __init__(self, settings: Settings, zones: Sequence[str]) -> None:
        self.remote: dict[str, ZoneSettings] = {}
        self.unheard: set[str] = set()
        """Zones whose settings from ThingsBoard may be out of date, until they are heard."""
        self.is_paused = False
        """The whole site is, by an operator or from ThingsBoard."""
        self.operator_periods: dict[str, tuple[Period, ...]] = {}
        self.operator_paused: set[str] = set()
        self.bookings: dict[CalendarAddress, Bookings] = {}
        self._settings = settings
        self._ended: dict[str, EndedPeriods] = {}
        self._ranges: dict[str, Caps] = {}
        self._timetables: WeakValueDictionary[Hashable, Timetable] = WeakValueDictionary()
        self._rules = {zone: self._rules_of(zone) for zone in zones}

    def rules(self, zone: str) -> ZoneRules:
        return self._rules[zone]

    def all_rules(self) -> list[ZoneRules]:
        return list(self._rules.values())

    def set_remote(self, overrides: Mapping[str, ZoneSettings]) -> list[str]:
        """Replace ThingsBoard's settings for zones or `WHOLE_SITE`. Return the changed zones."""
        changed = {name for name, each in overrides.items() if self.remote.get(name) != each}
        self.remote |= overrides
        zones = [zone for zone in self._rules if zone in changed or WHOLE_SITE in changed]
        return list(filter(self._renew, zones))

    def set_operator(
        self, periods: Mapping[str, Sequence[Period]], paused: Collection[str]
    ) -> list[str]:
        """Replace all that operators have declared. Return the zones whose rules have changed."""
        before, was_paused = self.operator_periods, self.operator_paused
        self.operator_periods = now = {zone: tuple(each) for zone, each in periods.items()}
        self.operator_paused = set(paused)
        touched = self.operator_paused ^ was_paused
        touched |= {zone for zone in before | now if before.get(zone) != now.get(zone)}
        return [zone for zone in self._rules if zone in touched and self._renew(zone)]

    def set_bookings(self, calendar: CalendarAddress, events: Iterable[Booking]) -> list[str]:
        """Replace one calendar's events. Return the zones whose rules have changed."""
        bookings = Bookings(events, load_timezone(self._settings.site.timezone))
        if calendar in self.bookings and self.bookings[calendar].periods == bookings.periods:
            return []
        self.bookings[calendar] = bookings
        zones = (zone for zone in self._rules if calendar in self._settings.calendars_of(zone))
        return list(filter(self._renew, zones))

    def inherit(self, earlier: "Declarations", former: Mapping[str, str]) -> None:
        """Take over all but the site file's part. `former` has the zones' old names."""
        self.remote = under_new_names(earlier.remote, {**former, WHOLE_SITE: WHOLE_SITE})
        self.operator_periods = under_new_names(earlier.operator_periods, former)
        self.operator_paused = {
            new for new, old in former.items() if old in earlier.operator_paused
        }
        named = self._settings.calendars.values()
        self.bookings = {at: each for at, each in earlier.bookings.items() if at in named}
        for zone in self._rules:
            self._renew(zone)

    def narrow_range(self, zone: str, lowest_c: float, highest_c: float) -> bool:
        """Keep within what its thermostats take, and return whether its rules have changed."""
        self._ranges[zone] = self._ranges.get(zone, _NO_CAPS).within(inf, lowest_c, highest_c)
        return self._renew(zone)

    def set_paused(self, is_paused: bool) -> list[str]:
        """Return the zones whose rules have changed."""
        was_paused, self.is_paused = self.is_paused, is_paused
        return [] if was_paused == is_paused else list(filter(self._renew, self._rules))

    def standing_vacancies(self, zone: str, local_bin: int) -> list[Period]:
        """Those under way that nobody has ended, also while the zone is paused."""
        under_way = self._rules[zone].timetable.at(PeriodKind.VACANT, local_bin)
        return [period for period in under_way if period.id not in self.ended(zone)]

    def end_vacancies(self, zone: str, local_bin: int) -> bool:
        """End those under way, until they are declared again. Return whether there were any."""
        if not (standing := self.standing_vacancies(zone, local_bin)):
            return False
        # One that is still declared stays ended, in case it is only over by a wrong clock.
        ids = {period.id for period in self._rules[zone].timetable.periods_of(PeriodKind.VACANT)}
        kept = {key: end for key, end in self.ended(zone).items() if local_bin < end or key in ids}
        # It stays ended too if its name is lost with the file that held it.
        self._ended[zone] = kept | {key: p.end for p in standing for key in (p.id, p.unnamed_id)}
        return True

    def forget_withdrawn_vacancies(self) -> None:
        """One that has left the site file is a new one when it comes back."""
        for zone, ended in self._ended.items():
            if zone in self._rules and zone not in self.unheard:
                between = self._rules[zone].timetable.between
                ending = (
                    p for end in ended.values() for p in between(PeriodKind.VACANT, end - 1, end)
                )
                ids = {key for period in ending for key in (period.id, period.unnamed_id)}
                self._ended[zone] = {key: end for key, end in ended.items() if key in ids}

    def ended(self, zone: str) -> EndedPeriods:
        return self._ended.get(zone, {})

    def all_ended(self) -> dict[str, EndedPeriods]:
        return {zone: ended for zone, ended in self._ended.items() if ended}

    def load_ended(self, by_zone: Mapping[str, EndedPeriods]) -> None:
        """A vacancy that any stored copy knows to be ended is so."""
        for zone, ended in by_zone.items():
            self._ended[zone] = self.ended(zone) | ended

    def _renew(self, zone: str) -> bool:
        before, self._rules[zone] = self._rules[zone], self._rules_of(zone)
        return self._rules[zone] != before

    def _rules_of(self, zone: str) -> ZoneRules:
        layers = layers_of(self._settings, zone, self.remote)
        rules, taken = limits_of(self._settings, zone, layers), self._ranges.get(zone, _NO_CAPS)
        return replace(
            rules,
            paused=rules.paused or self.is_paused or zone in self.operator_paused,
            timetable=self._timetable_of(zone, layers),
            caps=rules.caps.within(*taken),
            sleeper_caps=rules.sleeper_caps.within(*taken),
        )

    def _timetable_of(self, zone: str, layers: Sequence[Layer]) -> Timetable:
        """Zones with the same declarations get the same one."""
        declared, own = times_of(layers), self.operator_periods.get(zone, ())
        bookings = tuple(filter(None, map(self.bookings.get, self._settings.calendars_of(zone))))
        if (timetable := self._timetables.get(key := (declared, own, bookings))) is None:
            periods = (*periods_of(declared, self._settings.site.timezone), *own)
            timetable = self._timetables[key] = Timetable(periods, bookings)
        return timetable


def rules_for(settings: Settings, zone: str, remote: ZoneSettings | None = None) -> ZoneRules:
    """A zone's rules by the site file, and by its own shared attributes."""
    layers = layers_of(settings, zone, {zone: remote} if remote else {})
    timetable = Timetable(periods_of(times_of(layers), settings.site.timezone))
    return replace(limits_of(settings, zone, layers), timetable=timetable)
