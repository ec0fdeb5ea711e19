"""This source opens all that each release has stored, and goes on as that release would."""

import gzip
import json
import re
import shutil
from functools import reduce
from math import inf
from operator import getitem
from pathlib import Path

import pytest

from tests.released import opening
from tests.support.broker import wait_for
from zonecast.timebase import VALID_S

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/site"))

# Another processor may round a model's output to the next digit that is published.
CHANCE_TOLERANCE, TOLERANCE = 0.0015, 0.015
CHANCES = re.compile(r"(?<!predicted)/p_occupied|brier|conflict|arrivals_met|captured|_mae")

VALID_MS = VALID_S * 1000
NO_VALUE = {"setback_recommended": False, "setback_reason": "setpoint is not known"}
WAITING = {"setback_recommended": False, "setback_reason": "waiting after the last setback"}
SILENT = {
    "setback_recommended": False,
    "setback_reason": "presence sensor silent",
    "abstain_reason": "presence sensor silent",
    "empty_windows": [],
}
NOT_RESTORED = {"attention": ["A setback that should have ended is still in force"]}
RECOVERING = "recovering before the window ends"
SET_BACK = {"forecast": "forecast empty", "declared": "declared vacant"}
HOUR_MS = 3_600_000
OFFICE_ISSUED = 1794355209341
ADVISED_OTHERWISE = {
    # The unscored first week is no longer counted as abstention.
    ("0.1.0", "backtest.json"): {
        (*zone, "abstained"): {"little_history": 0.0}
        for zone in ((), ("zones", "office"), ("zones", "studio"))
    },
    # The office's window was opened a quarter of an hour before, and nothing ends its setback.
    ("0.1.0", "resumed.json.gz"): {
        ("ticks", 1, "zones", "office"): WAITING | {"state": "normal"} | NOT_RESTORED,
        ("ticks", 1, "site"): {"zones_set_back": 0, "zones_in_alarm": 1},
        ("ticks", 2, "zones", "office"): NOT_RESTORED,
        ("ticks", 2, "site"): {"zones_in_alarm": 1},
        ("news", "zones", "office"): NOT_RESTORED,
        ("news", "site"): {"zones_in_alarm": 1},
    },
    # Two thermostats are yet to be heard, and later the studio's link is cut.
    ("0.1.0", "replay.jsonl.gz"): {
        (10, "payload"): NO_VALUE,
        (11, "payload", "maple hall", 0, "values"): NO_VALUE,
        (13, "payload"): NO_VALUE,
        (14, "payload", "maple Gästezimmer", 0, "values"): NO_VALUE,
        (16, "payload", 0, "values"): {"zones_set_back": 0},
        # Two messages in `NEWLY_PUBLISHED` have taken the milliseconds before.
        (17, "payload"): {"ts": OFFICE_ISSUED, "valid_until": OFFICE_ISSUED + VALID_MS},
        (18, "payload", "maple office", 0): {"ts": OFFICE_ISSUED},
        (18, "payload", "maple office", 0, "values"): {"valid_until": OFFICE_ISSUED + VALID_MS},
        # It has only a motion sensor, so it abstains for two ticks, and then waits for two.
        **{
            path: values
            for at, values in {47: SILENT, 60: SILENT, 73: WAITING, 86: WAITING}.items()
            for path in ((at, "payload"), (at + 1, "payload", "maple studio", 0, "values"))
        },
        (56, "payload", 0, "values"): {"zones_set_back": 2, "zones_abstaining": 2},
        (69, "payload", 0, "values"): {"zones_set_back": 2, "zones_abstaining": 2},
        (82, "payload", 0, "values"): {"zones_set_back": 1},
        (95, "payload", 0, "values"): {"zones_set_back": 1},
    },
}
"""Where this source is right to differ from what a release published."""
NOT_PUBLISHED = {("0.1.0", "replay.jsonl.gz"): slice(42, 44)}
"""The studio's setback, which no longer returns with its link."""
NEWLY_PUBLISHED = {("0.1.0", "replay.jsonl.gz"): (17, 18, 19, 20, 27, 28)}
"""Own setpoints, which are recommended as soon as they are heard."""
DILUTED_BY = {("0.1.0", "replay.jsonl.gz"): {"office": 2, "site": 5 / 4}}
"""It scored the office's idle cooling setpoint too: one of its two, and of the site's five."""


def undilute(messages, factors):
    for message in messages:
        if isinstance(payload := message["payload"], list):
            found = [("site", entry["values"]) for entry in payload]
        elif isinstance(payload, dict):
            found = [("office", entry["values"]) for entry in payload.get("maple office", ())]
            found.append((message["topic"].rpartition("/")[2], payload))
        else:
            continue
        for whose, values in found:
            for key in [key for key in values if key.startswith("setpoint_mae")]:
                values[key] *= factors.get(whose, 1)


def corrected(wanted, release, name):
    if factors := DILUTED_BY.get((release.name, name)):
        undilute(wanted, factors)
    for path, values in ADVISED_OTHERWISE.get((release.name, name), {}).items():
        reduce(getitem, path, wanted).update(values)
    if left_out := NOT_PUBLISHED.get((release.name, name)):
        del wanted[left_out]
    return wanted


def advice_in(found, wanted):
    """Each pair of advice that stands in the same place."""
    if isinstance(wanted, dict) and isinstance(found, dict):
        if "empty_windows" in wanted:
            yield found, wanted
        for key in wanted.keys() & found.keys():
            yield from advice_in(found[key], wanted[key])
    elif isinstance(wanted, list) and isinstance(found, list):
        for pair in zip(found, wanted, strict=False):
            yield from advice_in(*pair)


def retime(found, wanted):
    """`resume_at` is the thermal model's now, and the advice must follow it as the release's did.

    Return how many more setbacks stand for that reason.
    """
    more = 0
    for advice, before in advice_in(found, wanted):
        for window, old in zip(advice["empty_windows"], before["empty_windows"], strict=False):
            far_ahead = before.get("valid_until", inf) + 23 * HOUR_MS  # the page's has no such key
            if old["source"] == "declared" and old["end"] > far_ahead:
                assert window["end"] >= old["end"]
                old["end"] = window["end"]  # the release cut a vacancy short with the forecast
            assert old["start"] <= window["resume_at"] < old["end"]
            old["resume_at"] = window["resume_at"]
        if before["setback_reason"] in (RECOVERING, *SET_BACK.values()):
            current = before["empty_windows"][0]
            stands = current["resume_at"] > current["start"]
            more += stands - before["setback_recommended"]
            before["setback_recommended"] = stands
            before["setback_reason"] = SET_BACK[current["source"]] if stands else RECOVERING
    return more


def retime_messages(found, wanted):
    more_by_zone = {}
    for message, before in zip(found, wanted, strict=True):
        more = retime(message, before)
        if before["topic"].startswith("zonecast/"):
            more_by_zone[before["topic"]] = more
        elif before["topic"] == "v1/devices/me/telemetry":
            for entry in before["payload"]:
                entry["values"]["zones_set_back"] += sum(more_by_zone.values())


def differences(found, wanted, path=""):
    """Where `found` lacks something of `wanted`. A later version may add keys."""
    if isinstance(wanted, dict) and isinstance(found, dict):
        for key, value in wanted.items():
            yield from differences(found.get(key, "<absent>"), value, f"{path}/{key}")
    elif isinstance(wanted, list) and isinstance(found, list) and len(found) == len(wanted):
        for number, pair in enumerate(zip(found, wanted, strict=True)):
            yield from differences(*pair, f"{path}/{number}")
    elif isinstance(wanted, float) and isinstance(found, float):
        if not abs(found - wanted) <= (CHANCE_TOLERANCE if CHANCES.search(path) else TOLERANCE):
            yield f"{path}: {found}, not {wanted}"
    elif found != wanted:
        yield f"{path}: {found!r:.200}, not {wanted!r:.200}"


def assert_holds(found, wanted):
    assert wanted
    wrong = list(differences(found, wanted))
    assert not wrong, "\n".join([f"{len(wrong)} differences", *wrong[:20]])


def expected(release, name):
    data = (release / "expected" / name).read_bytes()
    data = gzip.decompress(data) if name.endswith(".gz") else data
    return json.loads(data) if name.removesuffix(".gz").endswith(".json") else data


@pytest.fixture(scope="module", params=RELEASES, ids=lambda path: path.name)
def release(request):
    return request.param


@pytest.fixture(scope="module")
def resumed(release, tmp_path_factory):
    with opening.opened(release, tmp_path_factory.mktemp("resumed")) as site:
        return opening.resumed(site)


@pytest.fixture
def site(release, tmp_path):
    with opening.opened(release, tmp_path) as site:
        yield site


@pytest.fixture
def history(release, tmp_path):
    return shutil.copy(release / "expected" / "export.csv.gz", tmp_path)


def moments(resumed, zone):
    return [moment["zones"][zone] for moment in (resumed["start"], *resumed["ticks"])]


def test_the_first_release_is_among_them():
    assert "0.1.0" in [path.name for path in RELEASES]


def test_the_stored_bins_export_unchanged(release, site):
    """A later version may add columns after the release's."""
    wanted = expected(release, "export.csv.gz").splitlines()
    found = opening.exported(site).splitlines()
    added = found[0].count(b",") - wanted[0].count(b",")
    assert [line.rsplit(b",", added)[0] for line in found] == wanted


@pytest.mark.parametrize("moment", ["start", "ticks", "news"])
def test_forecasts_advice_and_scorecards_are_the_releases(release, resumed, moment):
    assert resumed["start"]["zones"]["office"]["captured_28d"] > 0
    wanted = corrected(expected(release, "resumed.json.gz"), release, "resumed.json.gz")
    assert retime(resumed[moment], wanted[moment]) == 0
    assert_holds(resumed[moment], wanted[moment])


def test_an_echoed_setback_is_not_taken_for_the_occupants_choice(resumed):
    offices = moments(resumed, "office")
    assert offices[0]["setback_recommended"]
    for office in offices:
        window = office["empty_windows"][0]
        assert (window["restore_from"], window["setback_from"]) == (21, 19)
        assert (window["restore_to"], window["setback_to"]) == (25, 27)
        assert (office["heat_setpoint"], office["applied_from"]) == (21, 19)


def test_a_recovery_goes_on(resumed):
    reasons = {hall["setback_reason"] for hall in moments(resumed, "hall")}
    assert reasons == {RECOVERING}


def test_a_vacancy_that_someone_ended_stays_ended(resumed):
    for guests in moments(resumed, "Gästezimmer"):
        assert (guests["setback_recommended"], guests["empty_windows"]) == (False, [])


def test_a_pause_holds_while_thingsboard_is_away(resumed):
    reasons = {studio["abstain_reason"] for studio in moments(resumed, "studio")}
    assert reasons == {"advice is paused"}


def test_the_open_bin_keeps_what_happened_in_it(resumed):
    assert [office["window_open"] for office in moments(resumed, "office")] == [0, 1, 0, 0]


def test_devices_keep_their_unit_mode_and_count(resumed):
    zones = resumed["news"]["zones"]
    thermostat = zones["studio"]["devices"][opening.THERMOSTAT]
    assert thermostat["temperature"] == 5  # from 41, with no unit
    assert thermostat["heat_setpoint"] == 18  # the energy-saving one, though the other changed
    assert zones["office"]["devices"]["office/energy"]["power"] == 1.6


def test_the_update_is_the_model_in_use(release, resumed):
    values = resumed["start"]["site"]
    assert values["model_version"] == expected(release, "facts.json")["update"]
    assert values["model_version"] != expected(release, "backtest.json")["bundle"]
    assert not values["alarm_model_fallback"]
    assert not values["alarm_storage"]


def test_thingsboard_gets_every_queued_message_and_hears_of_the_update(release, site):
    tb, wanted = site.thingsboard, expected(release, "delivered.json.gz")
    (package,) = (release / "site" / "state" / "models").glob("*.zip")
    tb.do(tb.assign_software, package.read_bytes(), opening.UPDATE_VERSION)
    stored = opening.delivered(site)

    assert stored == wanted
    assert "Entrance hall" in stored
    # Advice and readings may share a time. Each of these keys is in one kind of message only.
    keys = [key for device in stored.values() for values in device.values() for key in values]
    count = sum(map(keys.count, ("valid_until", "outdoor_temperature", "zones")))
    assert count == expected(release, "facts.json")["queued"] > 0
    wait_for(lambda: tb.gateway.latest("sw_state"), "the update's state")
    assert tb.gateway.history("sw_state") == ["UPDATED"]  # with no download


def test_the_sites_bundle_runs(release, tmp_path, history):
    shutil.copytree(release / "site" / "bundle", tmp_path / "bundle")
    wanted = corrected(expected(release, "backtest.json"), release, "backtest.json")
    assert_holds(opening.backtested(tmp_path, history), wanted)


def is_site_alarm_between_ticks(message):
    """The release told of a link that was down only at the next tick."""
    is_the_sites = message["topic"] == "v1/devices/me/telemetry"
    return is_the_sites and "zones" not in message["payload"][0]["values"]


def test_the_recording_replays(release, site, history):
    found = opening.messages_of(opening.replayed(site, history).splitlines())
    wanted = opening.messages_of(expected(release, "replay.jsonl.gz").splitlines())
    office = [each["payload"] for each in found if each["topic"] == "zonecast/maple/office"]
    assert office[-1]["applied_from"] == 19
    found = [each for each in found if not is_site_alarm_between_ticks(each)]
    added = [
        found.pop(at) for at in NEWLY_PUBLISHED.get((release.name, "replay.jsonl.gz"), ())[::-1]
    ]
    for advice, _ in advice_in(added, added):
        assert advice["recommended_from"] in (21, 18)
        assert SILENT.items() <= advice.items()
    wanted = corrected(wanted, release, "replay.jsonl.gz")
    for announced in (each["payload"] for each in wanted if each["topic"].endswith("/config")):
        # These two templates now give more attributes and alarms. Other tests render them.
        del announced["components"]["setback"]["json_attributes_template"]
        del announced["components"]["alarm"]["value_template"]
    retime_messages(found, wanted)
    assert_holds(found, wanted)
