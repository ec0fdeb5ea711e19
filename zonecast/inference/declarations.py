"""The one store of what people have declared: limits, pauses, and comfortable or vacant periods."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import tzinfo
from math import inf, nan

from zonecast.config.advice import AdviceSettings, GroupSettings, ZoneSettings
from zonecast.config.calendar_address import CalendarAddress
from zonecast.config.control import ControlMode
from zonecast.config.identity import under_new_names
from zonecast.config.model import Settings
from zonecast.inference.periods import Booking, Bookings, Period, PeriodKind, PeriodSource
from zonecast.inference.rules import DEFAULT_CAPS, DEFAULT_SLEEPER_CAPS, Caps, ZoneRules
from zonecast.timebase import load_timezone

_UNSET = ZoneSettings()
_NO_CAPS = Caps(inf, -inf, inf)

EndedPeriods = dict[str, int]
"""The local bin at which each would have ended by itself, by its id."""


class Declarations:
    """Owns each zone's rules, ThingsBoard's part in them, and the vacancies that people ended."""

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
        self._rules = {zone: rules_for(settings, zone) for zone in zones}
        self._ended: dict[str, EndedPeriods] = {}
        self._ranges: dict[str, Caps] = {}

    def rules(self, zone: str) -> ZoneRules:
        return self._rules[zone]

    def all_rules(self) -> list[ZoneRules]:
        return list(self._rules.values())

    def set_remote(self, zone: str, remote: ZoneSettings) -> bool:
        """Replace ThingsBoard's settings for a zone, and return whether its rules have changed."""
        self.remote[zone] = remote
        return zone in self._rules and self._renew(zone)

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
        """Take over what operators and calendars have declared. `former` has zones' old names."""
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

    def standing_vacancies(self, zone: str) -> list[Period]:
        """Those that nobody has ended. A zone that is paused, or may be, has none."""
        rules, ended = self._rules[zone], self.ended(zone)
        may_be_paused = rules.paused or zone in self.unheard
        vacancies = () if may_be_paused else rules.periods_of(PeriodKind.VACANT)
        return [period for period in vacancies if period.id not in ended]

    def is_vacant(self, zone: str, local_bin: int) -> bool:
        declared = self._rules[zone].periods_of(PeriodKind.VACANT)
        return any(period.start <= local_bin < period.end for period in declared)

    def end_vacancies(self, zone: str, local_bin: int) -> None:
        """Someone is there, which ends the vacancies that are under way for good."""
        declared = self._rules[zone].periods_of(PeriodKind.VACANT)
        # One that is still declared stays ended, in case it is only over by a wrong clock.
        ids = {period.id for period in declared}
        kept = {key: end for key, end in self.ended(zone).items() if local_bin < end or key in ids}
        under_way = {each.id: each.end for each in declared if each.start <= local_bin < each.end}
        self._ended[zone] = kept | under_way

    def vacancies_under_way(self, local_bin: int) -> Iterator[tuple[str, Period]]:
        """Each zone's that nobody has ended, also while it is paused."""
        for zone, rules in self._rules.items():
            for period in rules.periods_of(PeriodKind.VACANT):
                if period.start <= local_bin < period.end and period.id not in self.ended(zone):
                    yield zone, period

    def vacancy_ids(self) -> set[str]:
        return {p.id for rules in self._rules.values() for p in rules.periods_of(PeriodKind.VACANT)}

    def ended(self, zone: str) -> EndedPeriods:
        return self._ended.get(zone, {})

    def all_ended(self) -> dict[str, EndedPeriods]:
        return {zone: ended for zone, ended in self._ended.items() if ended}

    def load_ended(self, by_zone: Mapping[str, EndedPeriods]) -> None:
        """A vacancy that any stored copy knows to be ended is so."""
        for zone, ended in by_zone.items():
            self._ended[zone] = self.ended(zone) | ended

    def _renew(self, zone: str) -> bool:
        before, rules = self._rules[zone], rules_for(self._settings, zone, self.remote.get(zone))
        taken = self._ranges.get(zone, _NO_CAPS)
        self._rules[zone] = replace(
            rules,
            paused=rules.paused or self.is_paused or zone in self.operator_paused,
            periods=rules.periods + self.operator_periods.get(zone, ()),
            bookings=tuple(filter(None, map(self.bookings.get, self._settings.calendars_of(zone)))),
            caps=rules.caps.within(*taken),
            sleeper_caps=rules.sleeper_caps.within(*taken),
        )
        return self._rules[zone] != before


def rules_for(settings: Settings, zone: str, remote: ZoneSettings | None = None) -> ZoneRules:
    """ThingsBoard may make a zone more careful than the site file says, and declare vacancies."""
    own, remote = settings.zones.get(zone, _UNSET), remote or _UNSET
    timezone = load_timezone(settings.site.timezone)

    def in_file(key: str, default: float = nan) -> float:
        value: float | None = settings.advice_for(zone, key)
        return default if value is None else value

    def from_afar(key: str) -> float:
        """`min` and `max` pass over a NaN that comes second."""
        value: float | None = getattr(remote, key)
        return nan if value is None else value

    def limit(key: str) -> float:
        return min(in_file(key), from_afar(key))

    def caps(defaults: Caps) -> Caps:
        return Caps(*map(in_file, Caps._fields, defaults)).within(*map(from_afar, Caps._fields))

    return ZoneRules(
        discomfort_limit=limit("discomfort_limit"),
        conflict_limit=limit("conflict_limit"),
        arrival_limit=limit("arrival_limit"),
        caps=caps(DEFAULT_CAPS),
        sleeper_caps=caps(DEFAULT_SLEEPER_CAPS),
        severe_cold_c=max(in_file("severe_cold_c"), from_afar("severe_cold_c")),
        nobody_sleeps=settings.nobody_sleeps(zone) and remote.nobody_sleeps is not False,
        open_window_setback=bool(in_file("open_window_setback"))
        and remote.open_window_setback is not False,
        paused=bool(remote.paused or in_file("paused")),
        periods=(
            *(
                p
                for s in settings.sections_of(zone)
                for p in _periods(s, PeriodSource.SITE_FILE, timezone)
            ),
            *_periods(remote, PeriodSource.THINGSBOARD, timezone),
        ),
        control=settings.control.mode_of(zone)
        if own.control and remote.control
        else ControlMode.OFF,
    )


def _periods(
    section: AdviceSettings | GroupSettings, source: PeriodSource, timezone: tzinfo
) -> Iterator[Period]:
    for time in section.comfortable:
        yield Period.of(PeriodKind.COMFORTABLE, time, source, timezone)
    for time in section.vacant:
        yield Period.of(PeriodKind.VACANT, time, source, timezone)
