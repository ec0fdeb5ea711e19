"""What an operator sees when CO2 shows someone whom the presence sensor misses."""

import csv
from datetime import datetime

from tests.support import office
from tests.support.office import POINTS, at, ms, resting
from zonecast.cli import main
from zonecast.testing import replay

CO2_POINTS = POINTS + "office,co2,office/co2,,\nhall,co2,hall/co2,,\n"
VETO = "CO2 suggests someone is there"


def readings(zone, start, end, ppm):
    return [(minute, f"{zone}/co2", round(ppm(minute))) for minute in range(start, end, 5)]


def test_a_slow_rise_withdraws_the_setback_for_as_long_as_it_lasts(play):
    co2 = readings("office", 0, 540, lambda minute: min(430 + 6 * max(minute - 30, 0), 2200))
    result = play([*resting(), *co2], until=540, points=CO2_POINTS)
    assert result.advice("office", at(30))["setback_recommended"]
    later = [advice for advice in result.timeline("office") if advice["ts"] >= ms(50)]
    assert {advice["setback_reason"] for advice in later} == {VETO}
    assert not any(advice["setback_recommended"] for advice in later)


def test_one_reading_acts_at_once_and_holds_over_the_tick(play):
    minute = 29.9
    lines = [*resting(), (1, "office/co2", 430), (minute, "office/co2", 2200)]
    result = play(lines, until=100, points=CO2_POINTS)
    assert result.advice("office", at(minute - 0.1))["setback_recommended"]
    later = [advice for advice in result.timeline("office") if advice["ts"] >= ms(minute)]
    assert later[0]["ts"] == ms(minute)
    assert not any(advice["setback_recommended"] for advice in later)


def test_the_noise_of_single_readings_withdraws_nothing(play):
    co2 = readings("office", 0, 240, lambda minute: 450 + 35 * (-1) ** minute)
    result = play([*resting(), *co2], until=240, points=CO2_POINTS)
    assert all(a["setback_recommended"] for a in result.timeline("office") if a["ts"] > ms(1))


def test_a_declared_vacancy_waits_for_the_air_to_clear(play):
    extra = '[zones.hall]\nvacant = "2026-11-10/2026-11-12"'
    co2 = [
        *readings("hall", 0, 30, lambda _: 430),
        *readings("hall", 32, 180, lambda _: 1200),
        *readings("hall", 180, 360, lambda minute: 430 + 770 * 0.99 ** (minute - 180)),
    ]
    result = play([*resting(), *co2], until=360, extra=extra, points=CO2_POINTS)
    reasons = [result.advice("hall", at(minute))["setback_reason"] for minute in (31, 32, 179, 360)]
    assert reasons == ["declared vacant", VETO, VETO, "declared vacant"]


def test_someone_who_is_seen_is_the_reason_before_co2(play):
    lines = [*resting(), (20, "office/co2", 2200), (25, "office/occupied", True)]
    result = play(lines, until=45, points=CO2_POINTS)
    assert result.advice("office")["setback_reason"] == "someone is there"


def test_backtest_and_replay_agree_on_vetoes(tmp_path):
    rows, lines, ppm = ["time,zone,occupied,co2"], [], 430
    for minute in range(0, 8 * 24 * 60, 15):
        seen = office.is_working_time(at(minute))
        unseen = at(minute).hour in (20, 21) and at(minute).day % 2 == 1
        ppm = round(430 + 0.8 * (ppm - 430) + 120 * (seen or unseen))
        rows.append(f"{at(minute).isoformat()},office,{int(seen)},{ppm}")
        lines += [(minute, "office/occupied", seen), (minute, "office/co2", ppm)]
    history, forecasts = tmp_path / "history.csv", tmp_path / "forecasts.csv"
    history.write_text("\n".join(rows))
    main(["backtest", str(history), "--timezone", "UTC", "--forecasts", str(forecasts)])
    site = office.write_site(tmp_path, points=CO2_POINTS)
    result = replay(office.write_recording(tmp_path, lines), site, until=at(minute + 15))

    ticks = {advice["ts"]: advice for advice in result.timeline("office")}
    compared = set()
    for row in csv.DictReader(forecasts.read_text().splitlines()):
        issued, start = (
            datetime.fromisoformat(row[key]).timestamp() * 1000 for key in ("issued", "start")
        )
        windows = ticks[issued]["empty_windows"]
        assert any(w["start"] <= start < w["end"] for w in windows) == (row["setback"] == "1")
        compared.add((ticks[issued]["setback_reason"], row["setback"]))
    assert compared >= {(VETO, "0"), (VETO, "1")}
