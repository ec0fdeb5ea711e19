"""What an operator sees of empty windows and setbacks."""

import pytest

from tests.support.office import POINTS, at, link, ms, resting

HOUR = 60
MOTION_POINTS = POINTS.replace("occupied,office/occupied", "motion,office/motion")


def is_in_a_window(advice):
    return any(window["start"] <= advice["ts"] for window in advice["empty_windows"])


def test_an_empty_evening_gets_a_window_that_can_be_acted_on(play):
    result = play([*resting(), (0, "outdoors", 5)], until=12 * HOUR)
    advice = result.advice("office", at(15))
    window = advice["empty_windows"][0]
    assert advice["setback_recommended"]
    assert advice["abstain_reason"] == ""
    assert advice["valid_until"] == ms(35)
    assert advice["p_occupied"] < 0.05
    assert advice["predicted_from"] == pytest.approx(21, abs=0.1)
    assert "predicted_to" not in advice
    assert len(advice["forecast"]["p_occupied"]) == len(advice["forecast"]["from"]) == 96
    assert (advice["temperature"], advice["outdoor_temperature"]) == (21, 5)
    assert window["start"] == ms(15)
    assert ms(8 * HOUR) <= window["end"] <= ms(12 * HOUR)
    assert (window["setback_from"], window["restore_from"]) == (16, 21)
    assert window["expected_conflict"] < 0.02
    hours = (window["end"] - window["start"]) / 3.6e6
    assert window["overlap_kwh"] == pytest.approx(0.4 * hours, rel=0.05)
    assert window["start"] < window["resume_at"] < window["end"]
    assert advice["recommended_from"] == 16

    for advice in result.timeline("office"):
        if advice["setback_recommended"]:
            assert advice["ts"] < advice["empty_windows"][0]["resume_at"]
    in_windows = [advice for advice in result.timeline("office") if is_in_a_window(advice)]
    assert "recovering" in in_windows[-1]["setback_reason"]


@pytest.mark.parametrize(
    ("topic", "value", "reason"),
    [("office/occupied", True, "someone is there"), ("office/heat", 23, "the dial was turned")],
)
def test_a_person_withdraws_the_window_at_once(play, topic, value, reason):
    result = play([*resting(), (20, topic, value)])
    assert result.advice("office", at(19))["setback_recommended"]
    advice = result.advice("office")
    assert advice["ts"] == ms(20)
    assert not advice["setback_recommended"]
    assert advice["setback_reason"] == reason
    assert advice["recommended_from"] == (value if topic == "office/heat" else 21)
    assert all(window["start"] > ms(HOUR) for window in advice["empty_windows"])


def test_a_visit_between_two_ticks_counts_and_is_not_undone_by_leaving(play):
    visit = [(20, "office/occupied", True), (20.1, "office/occupied", False)]
    result = play([*resting(), *visit], until=30)
    assert not result.advice("office", at(29))["setback_recommended"]
    assert result.advice("office")["occupied"] == 1


def test_each_zone_that_cannot_know_says_why_and_still_gets_setpoints(play):
    result = play(resting(), until=30, days=0)
    hall, office = result.advice("hall"), result.advice("office")
    assert hall["abstain_reason"] == "no presence sensor"
    assert "p_occupied" not in hall
    assert office["abstain_reason"] == "too little history"
    assert office["empty_windows"] == hall["empty_windows"] == []
    assert hall["predicted_from"] == pytest.approx(20, abs=0.1)


def test_a_sensor_that_falls_silent_is_never_an_empty_room_until_it_speaks(play):
    reports = [(minute, "office/occupied", False) for minute in (10, 20, 30, 245)]
    result = play([*resting(), *reports])
    assert result.advice("office", at(120))["setback_recommended"]
    silent = result.advice("office", at(240))
    assert silent["abstain_reason"] == "presence sensor silent"
    assert silent["alarm_device_silent"]
    assert not silent["setback_recommended"]
    heard = result.advice("office")
    assert (heard["ts"], heard["abstain_reason"]) == (ms(245), "")
    assert heard["empty_windows"]


def test_time_cut_off_from_the_broker_is_unknown(play):
    outages = [link(20, "down"), link(25, "up"), link(50, "down"), link(100, "up")]
    result = play([*resting(), *outages], until=120)
    assert not result.advice("office", at(20))["setback_recommended"]
    assert result.advice("office", at(25))["abstain_reason"] == "presence sensor silent"
    assert not result.advice("office", at(45))["setback_recommended"]
    assert "occupied" not in result.advice("office", at(30))
    assert result.advice("office")["abstain_reason"] == "presence sensor silent"
    assert result.advice("office")["heat_setpoint"] == 21


@pytest.mark.parametrize("nobody_sleeps", [False, True])
def test_motion_alone_gives_no_night_window_where_people_may_sleep(play, nobody_sleeps):
    result = play(
        [*resting(), (0, "office/motion", False)],
        until=4 * HOUR,
        extra=f"[advice]\nnobody_sleeps = {str(nobody_sleeps).lower()}",
        points=MOTION_POINTS,
        signal="motion",
    )
    assert result.advice("office")["setback_recommended"] == nobody_sleeps


@pytest.mark.parametrize(
    ("topic", "value", "reason"),
    [
        ("office/temperature", 15, "room too cold"),
        ("outdoors", -16, "severe cold outdoors"),
        ("office/mode", "off", "thermostat is off"),
    ],
)
def test_what_stops_a_setback_leaves_the_window(play, topic, value, reason):
    advice = play([*resting(), (5, topic, value)], until=15).advice("office")
    assert (advice["setback_recommended"], advice["setback_reason"]) == (False, reason)
    assert advice["recommended_from"] == 21
    assert advice["empty_windows"]


def test_an_applied_setback_is_not_the_occupants_choice(play):
    echoes = [(16, "office/heat", 15.9), (40, "office/heat", 15.9), (70, "office/heat", 21.1)]
    result = play([*resting(), *echoes], until=75)
    applied = result.advice("office", at(60))
    assert (applied["heat_setpoint"], applied["applied_from"]) == (21, 15.9)
    assert applied["empty_windows"][0]["setback_from"] == 16
    assert all(advice["setback_recommended"] for advice in result.timeline("office")[-4:])
    assert result.advice("office")["heat_setpoint"] == 21
    assert "applied_from" not in result.advice("office")


@pytest.mark.parametrize(("topic", "value"), [("hall/door", True), ("hall/heat", 22)])
def test_a_declared_vacancy_needs_no_sensor_and_ends_when_someone_shows(play, topic, value):
    extra = '[zones.hall]\nvacant = "2026-11-10/2026-11-12"'
    result = play([*resting(), (20, topic, value)], until=6 * HOUR, extra=extra, days=0)
    declared = result.advice("hall", at(15))
    assert declared["setback_recommended"]
    assert declared["empty_windows"][0]["source"] == "declared"
    assert declared["empty_windows"][0]["setback_from"] == 16
    assert not result.advice("hall", at(20))["setback_recommended"]
    assert result.advice("hall")["empty_windows"] == []


def test_a_declared_vacancy_expires_and_yields_to_comfortable_dates(play):
    extra = '[zones.hall]\nvacant = "2026-11-10/2026-11-11"\ncomfortable = 2026-11-11'
    result = play(resting(), until=4 * HOUR, extra=extra, days=0)
    assert result.advice("hall", at(0))["empty_windows"][0]["end"] == ms(4 * HOUR)
    assert result.advice("hall")["empty_windows"] == []


def test_a_window_that_recovery_would_fill_is_not_worth_it(play):
    extra = "[zones.hall]\nvacant = 2026-11-10"
    advice = play(resting(2 * HOUR), until=2.25 * HOUR, extra=extra, days=0).advice("hall")
    assert advice["setback_reason"] == "window too short to be worth it"
    assert not advice["empty_windows"][0]["worthwhile"]


def test_a_paused_zone_gets_no_window(play):
    extra = "[zones.office]\npaused = true\nvacant = 2026-11-10"
    advice = play(resting(), until=15, extra=extra).advice("office")
    assert (advice["abstain_reason"], advice["empty_windows"]) == ("advice is paused", [])


def sent_to_both(*payloads):
    return [(5, topic, text) for topic in ("office/heat", "office/occupied") for text in payloads]


@pytest.mark.parametrize(
    "bad", [("{", "9" * 2_000_000), ("[" * 5000,)], ids=["cut or large", "deep"]
)
def test_a_malformed_payload_is_counted_and_changes_nothing(play, bad):
    noise = sent_to_both(*bad)
    clean, noisy = play(resting(), until=30, days=0), play(resting() + noise, until=30, days=0)
    assert noisy.rejected == len(noise)
    assert noisy.messages == clean.messages


@pytest.mark.parametrize("bad", ["NaN", "1e999", "-327.68", "warm"])
def test_what_is_no_reading_is_counted_and_ends_the_value(play, bad):
    result = play(resting() + sent_to_both(bad), until=30, days=0)
    advice = result.advice("office")
    assert (result.rejected, advice["alarm_device_silent"]) == (2, True)
    assert not {"occupied", "heat_setpoint"} & advice.keys()


@pytest.mark.parametrize("values", [(16, "unavailable", 16), ("unavailable", 16)])
def test_a_thermostat_that_drops_out_while_set_back_can_still_be_restored(play, values):
    reports = [(minute, "office/heat", value) for minute, value in enumerate(values, 16)]
    window = play([*resting(), *reports], until=60).advice("office")["empty_windows"][0]
    assert (window["setback_from"], window["restore_from"]) == (16, 21)


def test_a_setback_that_was_applied_during_a_long_outage_does_not_deepen(play):
    state = [(300, "office/heat", 16, "retained"), (300, "office/occupied", False, "retained")]
    result = play([*resting(), link(16, "down"), link(300, "up"), *state], until=330)
    window = result.advice("office")["empty_windows"][0]
    assert (window["setback_from"], window["restore_from"]) == (16, 21)


@pytest.mark.parametrize(
    "reports",
    [resting(5), [(16 + 5 * n, "office/heat", (16, 21)[n % 2]) for n in range(8)]],
    ids=["said twice", "restored by an automation"],
)
def test_devices_that_report_only_changes_are_not_taken_for_silent(play, reports):
    advice = play([*resting(), *reports], until=5 * HOUR).advice("office")
    assert not advice["alarm_device_silent"]
    assert advice["empty_windows"][0]["setback_from"] == 16


def test_after_a_long_outage_stillness_is_not_empty_until_motion_would_have_worn_off(play):
    result = play(
        [*resting(), (0, "office/motion", False), link(20, "down"), link(59, "up")],
        until=2 * HOUR,
        extra="[advice]\nnobody_sleeps = true",
        points=MOTION_POINTS,
        signal="motion",
    )
    set_back = [
        advice["ts"] for advice in result.timeline("office") if advice["setback_recommended"]
    ]
    assert [ts for ts in set_back if ts >= ms(20)] == [ms(120)]
    assert result.advice("office", at(89))["abstain_reason"]
    assert result.advice("office", at(90))["setback_reason"] == "waiting after the last setback"


def test_a_turn_of_the_dial_does_not_hide_an_arrival(play):
    visit = [(20, "office/occupied", True), (21, "office/heat", 23), (22, "office/occupied", False)]
    result = play([*resting(), *visit, link(23, "down")])
    assert result.advice("office")["p_occupied"] == 1


@pytest.mark.parametrize(("down_for", "has_left"), [(0.1, False), (10, True)])
def test_a_retained_empty_undoes_an_arrival_only_if_leaving_could_be_missed(
    play, down_for, has_left
):
    back = [link(40 + down_for, "up"), (40 + down_for, "office/occupied", False, "retained")]
    result = play([*resting(), (20, "office/occupied", True), link(40, "down"), *back], until=120)
    assert result.advice("office")["setback_recommended"] == has_left


@pytest.mark.parametrize(("second", "setback"), [(21, 16), (17, None)])
def test_thermostats_that_disagree_get_no_common_setback(play, second, setback):
    lines = [*resting(hall_heat=21), (0, "hall/radiator", second)]
    points = POINTS + "hall,heat_setpoint,hall/radiator,,\n"
    extra = '[zones.hall]\nvacant = "2026-11-10/2026-11-12"'
    advice = play(lines, until=15, extra=extra, points=points, days=0).advice("hall")
    assert advice["empty_windows"][0]["setback_from"] == setback
    assert advice["setback_reason"] == ("declared vacant" if setback else "thermostats disagree")
