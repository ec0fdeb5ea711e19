"""An arrival under a clock that is far ahead neither revives a vacancy nor ends a later one."""

from datetime import date

from tests.support import office
from zonecast.config.site import load_site
from zonecast.inference.calendar import day_of
from zonecast.inference.declarations import Declarations
from zonecast.timebase import BINS_PER_DAY


def test_only_a_vacancy_that_is_under_way_is_ended_and_it_stays_so(tmp_path):
    vacant = '[zones.hall]\nvacant = ["2026-11-10/2026-11-12", "2026-12-24/2026-12-26"]'
    declarations = Declarations(load_site(office.write_site(tmp_path, vacant))[0], ["hall"])
    for day in (date(2026, 11, 11), date(2036, 11, 11)):
        declarations.end_vacancies("hall", day_of(day) * BINS_PER_DAY)
    days = (date(2026, 11, 11), date(2026, 12, 24))
    standing = [declarations.standing_vacancies("hall", day_of(day) * BINS_PER_DAY) for day in days]
    assert list(map(len, standing)) == [0, 1]
