"""Bookings, comfortable times and vacancies."""

from datetime import timedelta

import pytest

from tests.support import heated_site, office
from tests.support.office import POINTS, at, ms, resting
from zonecast.errors import InputError
from zonecast.testing import SteppedSite

HOUR, DAY = 60, 1440
VACANT = '[advice]\nvacant = "2026-11-10/2026-11-30"\n'
MOTION_POINTS = POINTS.replace("occupied,office/occupied", "motion,office/motion")
START, END = 6 * HOUR, 9 * HOUR
"""The meeting is from 02:00 to 05:00, when the office is otherwise surely empty."""


@pytest.fixture
def booked(play, tmp_path):
    def booked(
        lines, start="DTSTART:20261111T020000Z", end="DTEND:20261111T050000Z", extra="", **more
    ):
        event = ["BEGIN:VEVENT", "UID:1", start, end, "END:VEVENT"]
        calendar = ["BEGIN:VCALENDAR", "VERSION:2.0", *event, "END:VCALENDAR"]
        (tmp_path / "rooms.ics").write_text("\r\n".join(calendar))
        return play(
            [*resting(), *lines],
            END + HOUR,
            (extra or "[advice]\n") + 'calendar = "rooms.ics"',
            **more,
        )

    return booked


def held(result, zone, *minutes):
    return [result.advice(zone, at(minute))["recommended_from"] for minute in minutes]


def test_a_comfortable_time_costs_only_itself_and_its_preheating(play):
    extra = '[zones.office]\ncomfortable = "2026-11-11T04:10/2026-11-11T04:50"'
    result = play(resting(), until=9 * HOUR, extra=extra)
    assert held(result, "office", 15)[0] <= 17
    assert held(result, "office", 7.75 * HOUR, 8 * HOUR, 8.75 * HOUR) == [21, 21, 21]
    assert result.advice("office", at(8.75 * HOUR))["setback_reason"] == "kept comfortable"
    assert result.advice("office", at(15))["empty_windows"][0]["end"] == ms(8 * HOUR)
    assert held(result, "office", 9 * HOUR)[0] < 21


@pytest.mark.accept
@pytest.mark.parametrize("follow", [heated_site.graded, heated_site.on_or_off])
@pytest.mark.parametrize("has_sensor", [True, False])
def test_a_simulated_room_is_warm_for_a_meeting_on_a_saturday(tmp_path, follow, has_sensor):
    extra = '[advice]\nnobody_sleeps = true\nopen_hours = "Mon-Fri 8-17"\n'
    extra += 'comfortable = "2027-01-16 14:00-16:00"'
    saturday = heated_site.MONDAY + timedelta(days=12)
    for record in heated_site.run(tmp_path, extra, follow, 13, has_sensor=has_sensor).values():
        night, start, evening = (record[saturday + timedelta(hours=h)] for h in (1, 14, 18))
        assert start[0] > heated_site.OWN - 0.6
        assert max(night[1], evening[1]) < heated_site.OWN - 1


def test_a_booking_that_nobody_attends_is_released_and_a_late_arrival_restores(booked):
    late = [(START + 70, "office/occupied", True), (START + 80, "office/occupied", False)]
    result = booked(late)
    assert result.advice("office", at(START + 29))["setback_reason"] == "booked"
    assert held(result, "office", START - 15, START + 29) == [21, 21]
    assert held(result, "office", START + 30)[0] < 21
    assert held(result, "office", START + 70, END - 1) == [21, 21]


def test_the_half_hour_counts_from_the_bookings_own_start(booked):
    result = booked([], start="DTSTART:20261111T021000Z", extra=VACANT, days=0)
    assert held(result, "office", START + 44, START + 45) == [21, 16]


@pytest.mark.parametrize(
    "lines",
    [
        [(START + 5, "office/occupied", True), (START + 6, "office/occupied", False)],
        [(START + 5, "office/occupied", "unavailable"), (START + 20, "office/occupied", False)],
        [(START + 5, "office/door", True)],
    ],
    ids=["attended", "a gap", "a door"],
)
def test_a_booking_stands_unless_a_sensor_is_sure_that_nobody_came(booked, lines):
    result = booked(lines, extra=VACANT, days=0)
    for zone in ("office", "hall"):
        assert result.advice(zone, at(END - 1))["setback_reason"] == "booked"
        assert result.advice(zone)["setback_recommended"]


@pytest.mark.parametrize(("left", "released"), [(-2, 30), (2, 45), (20, 3 * HOUR)])
def test_those_who_leave_the_meeting_before_do_not_attend_the_next(booked, left, released):
    before = "END:VEVENT\nBEGIN:VEVENT\nUID:2\nDTSTART:20261111T010000Z\nDURATION:PT1H"
    lines = [(START - HOUR, "office/occupied", True), (START + left, "office/occupied", False)]
    result = booked(lines, end=f"DTEND:20261111T050000Z\n{before}", extra=VACANT, days=0)
    assert held(result, "office", START + released - 1, START + released) == [21, 16]


def test_motion_just_before_a_booking_does_not_attend_it(booked):
    motion = [(at, "office/motion", at == START - 3) for at in (0, START - 3, START - 2)]
    extra = VACANT + "nobody_sleeps = true\n"
    result = booked(motion, extra=extra, points=MOTION_POINTS, days=0)
    reasons = [result.advice("office", at(START + late))["setback_reason"] for late in (29, 30)]
    assert [reason == "booked" for reason in reasons] == [True, False]
    assert held(result, "office", START + HOUR) == [16]


def test_stillness_at_night_releases_no_booking(booked):
    result = booked([(0, "office/motion", False)], extra=VACANT, points=MOTION_POINTS, days=0)
    assert held(result, "office", END - 1, END) == [21, 16]


def test_an_all_day_booking_is_never_released(booked):
    result = booked([], "DTSTART;VALUE=DATE:20261111", "DTEND;VALUE=DATE:20261112")
    assert result.advice("office")["setback_reason"] == "booked"


def test_the_people_of_a_booking_end_no_vacancy(booked):
    doors = [
        (START - 10, "hall/door", True),
        (START, "hall/door", False),
        (END + 5, "hall/door", True),
    ]
    assert booked(doors, extra=VACANT, days=0).advice("hall")["setback_recommended"]


def test_a_dial_keeps_a_meeting_that_overruns_warm_for_two_hours_of_a_vacancy(booked):
    result = booked([(START + 70, "hall/heat", 22)], end="DURATION:PT1H", extra=VACANT, days=0)
    assert held(result, "hall", START + 69, START + 194, START + 195) == [16, 22, 17]


def test_a_dial_that_is_turned_back_to_where_it_was_ends_a_vacancy(play):
    lines = [*resting(), (1, "hall/heat", 16), (68, "hall/heat", 20)]
    result = play(lines, until=5 * HOUR, extra=VACANT, days=0)
    assert held(result, "hall", 67, 68, 5 * HOUR) == [16, 20, 20]
    assert result.advice("hall")["vacancy_ended_by"] == "the dial was turned"


@pytest.mark.parametrize(("zone", "turned_to"), [("hall", 20), ("hall", 19), ("office", 19)])
def test_a_turn_that_may_be_a_programmes_suspends_a_vacancy_for_two_hours(play, zone, turned_to):
    lines = [*resting(), (1, f"{zone}/heat", 16), (HOUR, f"{zone}/heat", turned_to)]
    result = play(lines, until=4 * HOUR, extra=VACANT, days=0)
    assert held(result, zone, 59, HOUR, 194, 195) == [16, turned_to, turned_to, 16]


def test_an_automations_restore_for_a_booking_ends_no_vacancy(booked):
    result = booked(
        [(-1, "hall/heat", 20), (1, "hall/heat", 16), (98, "hall/heat", 20)], extra=VACANT, days=0
    )
    assert held(result, "hall", 1, 97, END) == [16, 20, 16]


def test_a_vacancy_waits_for_someone_whom_a_covered_sensor_misses(play):
    doors = [
        (hour * HOUR + later, topic, value)
        for hour in range(1, 36, 3)
        for later, topic, value in [
            (0, "office/door", True),
            (1, "office/door", False),
            (2, "office/occupied", False),
        ]
    ]
    result = play([*resting(), *doors], until=40 * HOUR, extra=VACANT, days=0)
    assert held(result, "office", 3 * HOUR, 40 * HOUR) == [16, 21]


def test_a_vacancy_resumes_after_a_visit_at_the_full_depth(play):
    visit = [
        (20, "office/door", True),
        (21, "office/occupied", True),
        (70, "office/occupied", False),
    ]
    result = play([*resting(), *visit], until=2 * HOUR, extra=VACANT, days=0)
    assert held(result, "office", 19, 20, 104, 105) == [16, 21, 21, 16]
    assert result.advice("office")["vacancy_ended_by"] == ""


def test_a_coming_vacancy_is_shown_while_people_are_there(play):
    lines = [*resting(), (5, "office/occupied", True)]
    advice = play(lines, until=15, extra="[advice]\nvacant = 2026-11-11", days=0).advice("office")
    assert [window["start"] for window in advice["empty_windows"]] == [ms(4 * HOUR)]


def test_a_visitor_whom_only_motion_showed_may_have_gone_to_bed(play):
    motion = [
        (0, "office/motion", False),
        (HOUR, "office/motion", True),
        (61, "office/motion", False),
    ]
    result = play([*resting(), *motion], 12 * HOUR, VACANT, MOTION_POINTS, days=0)
    assert held(result, "office", 59, HOUR, 12 * HOUR - 1, 12 * HOUR) == [16, 21, 21, 16]


def test_with_no_sensor_a_sign_of_life_ends_a_vacancy_and_says_so_until_it_is_over(play):
    extra = '[advice]\nvacant = "2026-11-10T18:00/2026-11-10T22:00, 2026-11-11"'
    result = play([*resting(), (20, "hall/door", True)], until=4 * HOUR, extra=extra, days=0)
    keys = [f"vacancy_ended_{key}" for key in ("at", "by", "range")]
    trace = [ms(20), "a door was opened", "2026-11-10T18:00/2026-11-10T22:00"]
    for minute, expected in [(19, [0, "", ""]), (20, trace), (119, trace), (120, [0, "", ""])]:
        assert [result.advice("hall", at(minute))[key] for key in keys] == expected
    assert result.advice("hall")["setback_recommended"]


def test_a_sign_of_life_ends_only_one_night_of_a_weekly_vacancy(play):
    extra = '[advice]\nvacant = "Mon-Fri 18:50-09:10"'
    result = play([*resting(), (20, "hall/door", True)], until=DAY, extra=extra, days=0)
    assert result.advice("hall", at(15))["empty_windows"][0]["end"] == ms(13 * HOUR)
    assert held(result, "hall", 15, 3 * HOUR, 23 * HOUR - 1, 23 * HOUR) == [16, 20, 20, 16]


@pytest.mark.parametrize(
    ("extra", "days"),
    [
        (VACANT, 20),
        (VACANT + 'comfortable = "Sat 00:00-02:00"', 3),
        (VACANT.replace("30", "13") + 'open_hours = "Mon-Fri"', 5),
        ('[advice]\nvacant = "2026-11-10/9999-12-31"', None),
        ('[advice]\nvacant = "Mon-Sun"', None),
    ],
)
def test_a_vacancy_of_days_has_its_real_end_or_says_that_it_has_none(play, extra, days):
    advice = play(resting(), until=15, extra=extra, days=0).advice("hall")
    (window,) = advice["empty_windows"]
    assert window["open_ended"] == (days is None)
    assert advice["recommended_from"] == 16
    if days:
        assert window["end"] == ms(days * DAY + 4 * HOUR)
        assert window["resume_at"] == window["end"] - 6 * 3.6e6


def test_a_forecast_window_that_outlasts_the_forecast_is_open_ended(play):
    windows = play(resting(), until=3 * HOUR).advice("office")["empty_windows"]
    assert [window["open_ended"] for window in windows] == [False, True]


GROUPED = "zone,signal,topic,group\n" + "".join(
    f"{zone},heat_setpoint,heat,{group}\n" for zone, group in zip("abc", "11 ", strict=True)
)


def test_a_group_stands_between_the_site_and_its_zones(tmp_path):
    extra = "[advice]\nsetback_c = 1\n[groups.1]\nvacant = 2026-11-10\nsetback_c = 2\n"
    extra += "[zones.b]\nsetback_c = 3"
    site = SteppedSite(office.write_site(tmp_path, extra, GROUPED), at(-10 * HOUR))
    site.send(at(-10 * HOUR), "heat", "21")
    assert [site.advice(zone)["recommended_from"] for zone in "abc"] == [19, 18, 21]


def test_a_group_that_the_points_list_lacks_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"groups\.2 is not in the group column"):
        SteppedSite(office.write_site(tmp_path, "[groups.2]\npaused = true", GROUPED), at(0))
