"""Actions with no daemon: what is refused, what is said, and what the state folder keeps."""

import json
import resource
import shlex
import time
from contextlib import contextmanager, suppress
from copy import deepcopy
from zoneinfo import ZoneInfo

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.live_site import START, TIMEZONE
from tests.support.operated_site import POINTS
from zonecast.cli import main
from zonecast.config.identity import ZoneListing
from zonecast.errors import InputError
from zonecast.gateway.actions import ledger as ledger_module
from zonecast.gateway.actions import requests
from zonecast.gateway.actions.effects import ActionEffects
from zonecast.gateway.actions.ledger import ActionLedger, ActionSource
from zonecast.gateway.actions.requests import REQUESTS, Occasion, read_request


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command line, and returns what it said."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(time, "time", START.timestamp)
    (tmp_path / "points.csv").write_text(POINTS)
    (tmp_path / "site.toml").write_text(
        f'[site]\nname = "test"\ntimezone = "{TIMEZONE}"\n[http]\nlisten = ""\n'
    )

    def run(line, code=0):
        ended_with = main(shlex.split(line))
        said = "".join(capsys.readouterr())
        assert ended_with == code, said
        return said

    return run


def in_force(run):
    return [each["text"] for each in json.loads(run("actions --json"))["in_force"]]


@contextmanager
def full_disk():
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("vacant office --for 1.5h", "Tue 3 Feb 2026 20:30 to 22:01"),
        ("vacant office --for '1 Day 12hours'", "20:30 to Thu 5 Feb 2026 08:31"),
        ("vacant office --until 7:00", "20:30 to Wed 4 Feb 2026 07:00"),
        ("vacant office --until 2026-02-04", "20:30 to Thu 5 Feb 2026 00:00"),
        ("vacant office --until 2026-02-04T12:00Z", "20:30 to Wed 4 Feb 2026 08:00"),
        ("vacant office 2026-02-05 2026-02-07", "Thu 5 Feb 2026 and Sat 7 Feb 2026"),
        ("vacant --site 2026-02-05/9999-12-31", "the site vacant, Thu 5 Feb 2026 to Fri 31 Dec"),
        ("comfortable office 2026-02-05 14:00-16:00", "Thu 5 Feb 2026 14:00 to 16:00"),
        ("comfortable --group flats mon-fri 7-19", "flats comfortable, every Mon-Fri 07:00-19:00"),
        ("vacant office Mon Wed 7-9 Fri 8-9", "every Mon,Wed 07:00-09:00 and every Fri 08:00"),
        ("vacant office Sun 'Mon 7-9'", "every Sun 00:00-24:00 and every Mon 07:00-09:00"),
        ("vacant office --until 2026-02-04T18", "20:30 to Wed 4 Feb 2026 18:00"),
        ("comfortable office 2026-02-05 to 2026-02-07", "Thu 5 Feb 2026 to Sat 7 Feb 2026"),
        ("comfortable office 2026-02-05 14:00 - 16:00", "Thu 5 Feb 2026 14:00 to 16:00"),
        ("vacant office -c site.toml 2026-02-05", "office vacant, Thu 5 Feb 2026"),
        ("mute damp --for 3d cellar", "for cellar until Fri 6 Feb 2026 20:31"),
        ("confirm office", "office is vacant, Tue 3 Feb 2026 20:30 to Tue 3 Mar 2026 20:31"),
        ("mute 'Battery low'", '"A battery is low" for the site until Wed 4 Feb 2026 20:31'),
    ],
)
def test_times_are_read_as_people_type_them(run, line, words):
    assert words in run(line)
    assert words in in_force(run)[0]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("pause ofice", "zone: there is no zone named 'ofice'; did you mean 'office'?"),
        ("resume ''", "there is no zone named ''"),
        ("pause flats", "that is a group"),
        ("pause --group flat", "group: there is no group named 'flat'; did you mean 'flats'?"),
        ("pause office --group flats", "name only one of"),
        ("vacant office --group flats --for 2d", "name only one of"),
        ("vacant --for 2d", "name a zone, a group or the site"),
        ("vacant office", "say when"),
        ("vacant office 2026-02-30", "when: there is no such date as 2026-02-30"),
        ("vacant office 2026-03-02/2026-03-01", "when: 2026-03-02/2026-03-01 ends before it"),
        ("vacant office 2026-03-01 2025-12-24", "2025-12-24 is over; it is now 2026-02-03 20:31"),
        ("vacant office 2026-03-01T10:05/2026-03-01T10:20", "holds no whole quarter of an hour"),
        ("vacant office 2026-03-01 --for 2d", "either the times, or"),
        ("vacant office --for 2", "for: '2' is not a duration"),
        ("vacant office --for 2months", "is not a duration"),
        ("vacant office --for=-2h", "is not a duration"),
        ("vacant office --for 999999w", "is over 3,660 days"),
        ("vacant office --until 9999-12-31", "until: '9999-12-31' is not a time"),
        ("vacant office --until 2026-02-02", "until: 2026-02-02 is over"),
        ("vacant office --again", "give the times"),
        ("mute batery_low", "did you mean 'battery_low'?"),
        ("mute storage office", "storage is the site's own"),
        ("mute damp --for 91d", "for: an alarm can be muted for 90 days at most"),
        ("undo 7", "there is no action 7"),
        ("actions nowhere", "there is no zone named 'nowhere'"),
    ],
)
def test_a_bad_request_names_its_cause_and_changes_nothing(run, tmp_path, line, message):
    run("pause chapel")
    before = (tmp_path / "state/actions.json").read_bytes()
    assert message in run(line, 2)
    assert (tmp_path / "state/actions.json").read_bytes() == before


def test_undoing_one_of_two_vacancies_says_that_the_other_holds(run):
    run("vacant --group flats --for 3d")
    run("vacant 'flat 1' --for 1d")
    assert "Another vacancy is still declared there: action 1." in run("undo 2")
    assert "action 2 is no longer in force" in run("undo 2", 2)


@pytest.mark.parametrize(
    ("earlier", "when", "note"),
    [
        ("vacant 'flat 1' --until 2026-03-31", "--until 2026-02-09", "An earlier vacancy there"),
        ("vacant 'flat 1' 2026-03-01", "2026-03-02", ""),
        ("vacant 'flat 1' 2026-03-01", "2026-03-01", ""),
        ("comfortable --group flats Tue 18-21", "2026-02-10", "A comfortable time there wins"),
        ("comfortable --group flats Tue 18-21", "2026-02-11/2026-02-16", ""),
        ("comfortable --site 2026-02-07", "Sat,Sun", "A comfortable time there wins"),
        ("comfortable --site 'Sun 22:00-02:00'", "Mon", "A comfortable time there wins"),
        ("comfortable --site Mon-Fri", "Sat,Sun", ""),
        ("comfortable office 2026-02-07", "2026-02-07", ""),
    ],
)
def test_a_vacancy_names_the_actions_that_overlap_it(run, earlier, when, note):
    run(earlier)
    notes = json.loads(run(f"vacant 'flat 1' {when} --json"))["notes"][:-1]
    assert [(each[: len(note)], each[-9:]) for each in notes] == [(note, "action 1.")] * bool(note)


def test_an_unset_clock_takes_dates_and_a_pause_but_no_time_from_now(run, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: 86_400)
    assert "the clock is unset" in run("comfortable office --for 2h", 2)
    run("comfortable office 2026-02-05")
    run("pause")
    assert len(in_force(run)) == 2


def test_the_limits_never_refuse_a_pause_of_the_site_or_drop_what_is_in_force(run, monkeypatch):
    monkeypatch.setattr(requests, "MOST_IN_FORCE", 2)
    monkeypatch.setattr(ledger_module, "PAST_KEPT", 1)
    days = " ".join(f"{year}-01-01" for year in range(2100, 2300))
    run(f"comfortable office {days}")
    assert "may have 200 declared times in force" in run("vacant office --for 1d", 2)
    for _ in range(4):
        run("mute damp")
    assert "2 actions are in force, the most" in run("pause office", 2)
    run("pause")
    assert [each["id"] for each in json.loads(run("actions --json"))["log"]] == [6, 5, 4, 1]


def test_a_paused_file_holds_until_a_resume(run, tmp_path):
    (tmp_path / "state").mkdir()
    (tmp_path / "state/paused").touch()
    assert in_force(run) == ["Paused the site"]
    assert "Resumed the site" in run("resume")
    assert in_force(run) == []


def test_a_full_disk_refuses_an_action_aloud_but_still_takes_a_pause_of_the_site(run):
    with full_disk():
        assert "nothing was changed" in run("vacant office --for 2d", 1)
        run("pause")
    assert in_force(run) == ["Paused the site"]


def test_a_broken_points_list_does_not_stop_a_pause(run, tmp_path):
    (tmp_path / "points.csv").write_text("nonsense")
    assert "points.csv" in run("pause office", 2)
    assert "Paused the site" in run("pause")


@pytest.mark.parametrize("damage", [lambda text: text[:40], lambda text: text.replace("-03", "-")])
def test_a_damaged_file_pauses_the_site_and_is_kept(run, tmp_path, damage):
    run("comfortable office 2026-03-01")
    file = tmp_path / "state/actions.json"
    file.write_text(damaged := damage(file.read_text()))
    assert "because the stored actions were damaged" in in_force(run)[0]
    run("resume")
    assert in_force(run) == []
    assert [each.read_text() for each in file.parent.glob("*.damaged-*")] == [damaged]


def test_a_pause_follows_its_zone_through_a_swap_and_an_absence(run, tmp_path):
    points = tmp_path / "points.csv"
    run("pause chapel")
    swapped = POINTS.replace("\nchapel,", "\nX,").replace("\narchive,", "\nchapel,")
    points.write_text(swapped := swapped.replace("\nX,", "\narchive,"))
    run("mute damp")
    assert "Paused archive" in in_force(run)
    points.write_text("\n".join(row for row in swapped.splitlines() if "chapel/" not in row))
    run("mute damp")
    points.write_text(swapped.replace("\narchive,", "\nvestry,"))
    assert "Paused vestry" in in_force(run)


FIELDS = {
    "zone": st.sampled_from(["a", "b", ""]),
    "group": st.just("g"),
    "when": st.sampled_from(["2026-03-01", "Mon 7-9", "0001-01-01", "9999-12-31"]) | st.text(),
    "for": st.sampled_from(["2h", "1min", "0d"]) | st.text(max_size=5),
    "until": st.datetimes().map(str) | st.text(max_size=5),
    "alarm": st.sampled_from(["damp", "clock"]),
    "id": st.integers(0, 6),
}
FIELD = st.one_of([st.tuples(st.just(name), value) for name, value in FIELDS.items()])
REQUEST = st.tuples(st.sampled_from(list(REQUESTS)), st.lists(FIELD, max_size=2).map(dict))


@settings(max_examples=10)
@given(st.lists(REQUEST, min_size=10, max_size=30))
def test_any_request_is_refused_whole_or_can_be_stored_and_a_mute_reaches_no_advice(asked):
    ledger, timezone = ActionLedger(), ZoneInfo(TIMEZONE)
    ledger.follow({zone: ZoneListing((zone,)) for zone in "ab"}, {"g": ["a"]})
    occasion = Occasion(ledger, ActionSource.API, START.timestamp(), timezone)

    def for_the_core():
        effects = ActionEffects.of(ledger.in_force(occasion.now_ms), ledger, timezone)
        return effects.is_site_paused, effects.paused, effects.periods

    for name, fields in asked:
        before, told, is_done = deepcopy(ledger), for_the_core(), False
        with suppress(InputError):
            is_done = read_request(name, json.dumps(fields).encode()).carry_out(occasion)
        assert is_done or ledger == before
        assert name != "mute" or for_the_core() == told
    assert msgspec.json.decode(msgspec.json.encode(ledger), type=ActionLedger) == ledger
