"""A zone with no presence sensor follows its opening hours."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from tests.support import heated_site, office
from tests.support.heated_site import MONDAY, OWN
from tests.support.office import POINTS, at, ms, resting
from tests.support.stepped_control import HEADER, ON, SteppedControl, row
from zonecast.testing import SteppedSite

HOUR, DAY = 60, 1440
HOURS = '[advice]\nnobody_sleeps = true\nopen_hours = "Mon-Fri 07:00-19:00"\n'
HALIFAX = ZoneInfo("America/Halifax")


def hall_at(folder, time, extra):
    site = SteppedSite(office.write_site(folder, extra, timezone=HALIFAX.key), time)
    site.send(time, "hall/heat", "20")
    return site.advice("hall")


def local(epoch_ms):
    return f"{datetime.fromtimestamp(epoch_ms / 1000, HALIFAX):%a %d %H:%M}"


def test_closed_hours_are_set_back_from_the_first_night_and_recover_cautiously(play):
    result = play(resting(), until=DAY, extra=HOURS, days=0)
    night = result.advice("hall", at(15))
    window = night["empty_windows"][0]
    assert (night["setback_reason"], night["abstain_reason"]) == ("outside opening hours", "")
    assert night["recommended_from"] == window["setback_from"] == 16
    assert (window["end"], window["resume_at"]) == (ms(11 * HOUR), ms(5 * HOUR))
    assert result.advice("hall", at(5 * HOUR))["recommended_from"] == 20
    day = result.advice("hall", at(22.75 * HOUR))
    assert (day["setback_reason"], day["abstain_reason"]) == ("within opening hours", "")
    assert day["recommended_from"] == 20
    assert result.advice("hall", at(23 * HOUR))["recommended_from"] == 16


def test_where_someone_may_sleep_closed_hours_keep_the_shallower_caps(play):
    extra = HOURS.replace("true", "false")
    assert play(resting(), until=15, extra=extra, days=0).advice("hall")["recommended_from"] == 18


@pytest.mark.parametrize("sensor", [False, "unavailable"])
def test_a_zone_with_a_sensor_pays_no_heed_to_the_hours_even_if_it_is_dead(play, sensor):
    lines = [*resting(), (5, "office/occupied", sensor)]
    plain = play(lines, until=HOUR, extra="[advice]\nnobody_sleeps = true")
    assert play(lines, until=HOUR, extra=HOURS).timeline("office") == plain.timeline("office")


@pytest.mark.parametrize(
    ("topic", "value", "reason", "own"),
    [("hall/door", True, "a door was opened", 20), ("hall/heat", 22, "the dial was turned", 22)],
)
def test_a_door_or_a_dial_overrides_closed_hours_for_two_hours(play, topic, value, reason, own):
    result = play([*resting(), (20, topic, value)], until=3 * HOUR, extra=HOURS, days=0)
    for minute in (20, 2 * HOUR + 20):
        advice = result.advice("hall", at(minute))
        assert (advice["setback_reason"], advice["recommended_from"]) == (reason, own)
    assert result.advice("hall")["setback_recommended"]


@pytest.mark.parametrize(("minute", "turned_to"), [(68, 20), (60, 20), (60, 19)])
def test_a_dial_turned_up_from_the_setback_overrides_closed_hours(play, minute, turned_to):
    lines = [*resting(), (1, "hall/heat", 16), (minute, "hall/heat", turned_to)]
    result = play(lines, until=4 * HOUR, extra=HOURS, days=0)
    held = [result.advice("hall", at(each))["recommended_from"] for each in (59, minute, 194, 195)]
    assert held == [16, turned_to, turned_to, 16]


def test_co2_overrides_closed_hours_until_it_decays(play):
    ppm = [430] * 8 + [430 + 120 * n for n in range(8)] + [430 + 840 * 0.8**n for n in range(20)]
    lines = [*resting(), *((10 * n, "hall/co2", value) for n, value in enumerate(ppm))]
    result = play(
        lines,
        extra=HOURS.replace("07:00", "11:00"),
        points=POINTS + "hall,co2,hall/co2,,\n",
        days=0,
    )
    assert result.advice("hall", at(HOUR))["setback_recommended"]
    assert result.advice("hall", at(2 * HOUR))["setback_reason"] == "CO2 suggests someone is there"
    assert result.advice("hall")["setback_recommended"]


def test_leaving_before_closing_time_costs_nothing(play):
    extra = HOURS.replace("19:00", "21:00")
    result = play([*resting(), (55, "hall/door", True)], until=HOUR, extra=extra, days=0)
    assert result.advice("hall")["setback_recommended"]


@pytest.mark.parametrize(
    ("now", "hours", "start", "end"),
    [
        ("2027-01-08T12:00", "Mon-Fri 07:10-18:50", "Fri 08 19:00", "Mon 11 07:00"),
        ("2027-01-08T12:00", "Fri,Sat 12:00-02:00", "Sat 09 02:00", "Sat 09 12:00"),
        ("2027-03-12T12:00", "Mon-Fri 07:00-19:00", "Fri 12 19:00", "Mon 15 07:00"),
        ("2027-03-13T12:00", "daily 02:30-19:00", "Sat 13 19:00", "Sun 14 03:00"),
        ("2027-11-06T12:00", "daily 07:00-19:00", "Sat 06 19:00", "Sun 07 07:00"),
        ("2027-03-25T12:00", "Mon-Fri 07:00-19:00", "Thu 25 19:00", "Mon 29 07:00"),
        ("2027-03-25T12:00", "daily 12:00-02:00", "Fri 26 02:00", "Sat 27 00:00"),
    ],
    ids=["rounded", "late", "spring", "skipped hour", "autumn", "Good Friday", "into a holiday"],
)
def test_a_closed_time_has_its_real_start_and_end(tmp_path, now, hours, start, end):
    advice = hall_at(tmp_path, now, f'country = "CA-NS"\n[advice]\nopen_hours = "{hours}"')
    window = advice["empty_windows"][0]
    assert (local(window["start"]), local(window["end"])) == (start, end)
    assert not window["open_ended"]


def test_the_nearest_hours_hold_and_an_empty_list_opts_out(tmp_path):
    advice = hall_at(tmp_path, "2027-01-04T22:00", HOURS + "[zones.hall]\nopen_hours = []")
    assert (advice["abstain_reason"], advice["empty_windows"]) == ("no presence sensor", [])


def test_control_follows_the_hours_and_yields_to_a_hand_on_the_dial(tmp_path):
    site = SteppedControl(tmp_path, settings=ON + HOURS)
    (tmp_path / "points.csv").write_text(f"{HEADER}\n{row('heat')}")  # with no sensor
    site.start()
    site.wait(300)
    site.turn("heat", 22)
    site.wait(2 * 3600, step_s=900)
    assert site.numbers() == [16]
    site.wait(22 * 3600, step_s=900)
    assert site.numbers() == [16, 17, 22, 17]


def test_a_pause_beats_the_hours(tmp_path):
    advice = hall_at(tmp_path, "2027-01-04T22:00", HOURS + "paused = true")
    assert (advice["setback_reason"], advice["recommended_from"]) == ("advice is paused", 20)


@pytest.mark.parametrize(
    ("follow", "days"),
    [(heated_site.graded, 8), pytest.param(heated_site.on_or_off, 15, marks=pytest.mark.accept)],
)
def test_simulated_rooms_are_warm_in_their_hours_and_start_no_earlier_than_needed(
    tmp_path, follow, days
):
    rooms = heated_site.run(tmp_path, HOURS, follow, days)
    for record in rooms.values():
        in_hours = [air for t, (air, *_) in record.items() if t.weekday() < 5 and 7 <= t.hour < 19]
        assert min(in_hours) > OWN - 0.9
        friday = MONDAY + timedelta(days=4)
        assert record[friday + timedelta(hours=2)][1] == 16
        assert record[friday + timedelta(hours=7)][0] > OWN - 0.2
        assert record[friday + timedelta(hours=18.75)][2]["setback_reason"].startswith("coasting")
        assert record[friday + timedelta(days=1, hours=12)][1] == 16
