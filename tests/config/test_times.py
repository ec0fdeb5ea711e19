"""Times as people type them."""

from datetime import date, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import office
from zonecast.config.site import load_site
from zonecast.config.times import WeeklyHours, parse_times
from zonecast.errors import InputError

WORKDAYS, MEETING = "Mon-Fri 07:00-19:00", "2027-01-04T14:00/2027-01-04T16:00"


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("mon \N{EN DASH} FRI  7:00\N{EN DASH}19:00", WORKDAYS),
        ("Monday to Friday: 7am to 7pm", WORKDAYS),
        ("Mo.-Fr.\N{NO-BREAK SPACE}7.00 - 19.00", WORKDAYS),
        ("weekdays 7-19", WORKDAYS),
        ("Mon,Wed 7:00-12:00, 13:00-17:00", "Mon,Wed 07:00-12:00; Mon,Wed 13:00-17:00"),
        ("Tues & Thurs 9-17, Sat 9-13", "Tue,Thu 09:00-17:00; Sat 09:00-13:00"),
        ("Fri-Mon 22:00-02:00", "Mon,Fri,Sat,Sun 22:00-02:00"),
        ("Sun 18:00-24:00", "Sun 18:00-24:00"),
        ("Sun 18:00-00:00", "Sun 18:00-24:00"),
        ("Sat-Sun", "Sat,Sun 00:00-24:00"),
        (["7:00-12:00", "13-17:00"], "Mon-Sun 07:00-12:00; Mon-Sun 13:00-17:00"),
        ("12am-12pm", "Mon-Sun 00:00-12:00"),
        ("2027-01-04 14:00 / 2027-01-04 16:00", MEETING),
        ("2027-01-04 14:00-16:00", MEETING),
        ("2027-01-04T14:00:00/2027-01-04T16:00:00", MEETING),
        ([list(map(datetime.fromisoformat, MEETING.split("/")))], MEETING),
        ("2027-01-04T14:00/2027-01-04T24:00", "2027-01-04T14:00/2027-01-05T00:00"),
        ("2027-01-04T14:00/2027-01-06", "2027-01-04T14:00/2027-01-07T00:00"),
        (
            "2027-01-04T14:00Z/2027-01-04T12:00-04:00",
            "2027-01-04T14:00+00:00/2027-01-04T12:00-04:00",
        ),
        ("2027-12-24 to 2028-01-02", "2027-12-24/2028-01-02"),
        ("20271224, 2027-W01-1/9999-12-31,", "2027-12-24; 2027-01-04/9999-12-31"),
        ([date(2027, 1, 4), ["2027-01-05", "2027-01-06"]], "2027-01-04; 2027-01-05/2027-01-06"),
    ],
)
def test_each_spelling_means_what_was_meant(typed, meant):
    assert "; ".join(map(str, parse_times(typed))) == meant
    assert parse_times(meant) == parse_times(typed)


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ('vacant = ["2027-01-04", "2027-02-30"]', "entry 2: there is no such date as 2027-02-30"),
        ('vacant = "2027-01-05/2027-01-04"', "ends before it starts"),
        ('vacant = "2027-01-04 16:00-14:00"', "does not end after it starts"),
        ('vacant = "2027-01-04T14:00"', "needs its end"),
        ('vacant = "2027-01-04, 14:00-16:00"', "need a date or days of their own"),
        ('vacant = ["2027-01-04", "14:00-16:00"]', "entry 2: hours need a date or days"),
        ('vacant = "Sat 08:00-12:00; 13:00-17:00"', "need a date or days of their own"),
        ('vacant = "12-24"', 'write dates as "2027-12-24"'),
        ('vacant = "01.05-08.05"', 'write dates as "2027-12-24"'),
        ('vacant = "2027-01-04T14:00Z/2027-01-04T16:00"', "both ends an offset"),
        ("vacant = true", "write dates as"),
        (f'vacant = "{"Mon 7-8;" * 201}"', "at most 200"),
        ('open_hours = "Mon-Fry 07:00-19:00"', "a day's name is not"),
        ('open_hours = "Mon 07:00-25:00"', "25:00 is not a time of day"),
        ('open_hours = "Mon 9:00-5:00"', "which hours are after noon"),
        ('open_hours = "Mon 1-5pm"', "which hours are after noon"),
        ('open_hours = "Mon 07:00-07:00"', "at the same time"),
        ('open_hours = "2027-01-04"', "takes weekly hours"),
        ('calendar = "htps://example.com/s3cret.ics"', "a URL that starts with"),
        ('calendar = "example.com/s3cret.ics"', "a URL that starts with"),
    ],
    ids=lambda text: text[:40],
)
def test_a_bad_time_is_refused_with_its_place_and_cause(tmp_path, setting, cause):
    with pytest.raises(InputError) as refusal:
        load_site(office.write_site(tmp_path, f"[zones.hall]\n{setting}"))
    assert f"site.toml: zones.hall.{setting.split()[0]}: " in str(refusal.value)
    assert cause in str(refusal.value)
    assert "s3cret" not in str(refusal.value)


def test_a_calendars_url_is_never_shown(tmp_path):
    extra = '[advice]\ncalendar = "webcal://example.com/s3cret"\n[zones.hall]\ncalendar = "a.ics"'
    site, _ = load_site(office.write_site(tmp_path, extra))
    own, shared = site.calendars_of("hall")
    assert (own.path, shared.url) == (tmp_path / "a.ics", "https://example.com/s3cret")
    assert "s3cret" not in f"{site!r} {shared} {site.model_dump_json()}"


@settings(derandomize=True, max_examples=100)
@given(st.sets(st.integers(0, 6), min_size=1), st.integers(0, 1439), st.integers(1, 1439))
def test_any_weekly_hours_read_back_the_same(days, start, length):
    hours = WeeklyHours(tuple(sorted(days)), start, start + length)
    assert parse_times(str(hours)) == (hours,)


PIECES = ["Mon", "sat", "7", "24:00", "pm", "2027-01-04", "9999-12-31", "0001-01-01", "07:30", "Z"]


@settings(derandomize=True, max_examples=300)
@given(st.lists(st.sampled_from([*PIECES, *" -/,;T+."]), max_size=9).map("".join))
def test_any_text_is_read_or_refused(text):
    try:
        times = parse_times(text)
    except ValueError:
        return
    assert parse_times(list(map(str, times))) == times
