"""A zone's state follows it through renames, and its advice is withdrawn under a name it leaves."""

import csv
import json
import resource
import signal

import pytest

from tests.support import office
from tests.support.broker import Listener, wait_for
from tests.support.thingsboard import running_thingsboard

RENAMED = office.POINTS.replace("\noffice,", "\nstudy,")
SWAPPED = RENAMED.replace("\nhall,", "\noffice,").replace("\nstudy,", "\nhall,")
WITHOUT_OFFICE = "zone,signal,topic\nhall,heat_setpoint,hall/heat\n"
VACANT = '[advice]\nvacant = ["2026-11-10/2026-11-20"]'
PAUSED, UNHEARD = "advice is paused", "waiting for settings from ThingsBoard"


@pytest.fixture
def tb(site):
    with running_thingsboard() as server:
        server.clock = site.daemon.now
        add_to_site_file(site, f'[thingsboard]\nurl = "{server.url}"\ntoken = "{server.token}"')
        yield server


def add_to_site_file(site, text):
    site.daemon.site_file.write_text(f"{site.daemon.site_file.read_text()}{text}\n")


def list_points(site, text):
    (site.daemon.folder / "points.csv").write_text(text)


def fill_disk(site, is_full=True):
    pid = site.daemon.process.pid
    _, unlimited = resource.prlimit(pid, resource.RLIMIT_FSIZE)
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (1 if is_full else unlimited, unlimited))


def start_again(site):
    site.daemon.kill()
    site.listener.messages.clear()
    site.daemon.start()


def latest(tb, device, key):
    return tb.devices[device].latest(key) if device in tb.devices else None


def pause(site, tb):
    wait_for(lambda: latest(tb, "test office", "setback_recommended"), "the setback")
    tb.do(tb.set_shared, "test office", {"paused": True})
    wait_for(lambda: site.advice()["abstain_reason"] == PAUSED, "the pause")


def wait_for_state(site, name, text=b""):
    path = site.daemon.state_dir / name
    wait_for(lambda: path.exists() and text in path.read_bytes(), name)


def last_words(listener, topic):
    """Wait until a topic is cleared, and return what it said just before."""
    wait_for(lambda: (topic, b"") in listener.messages, f"{topic} to be cleared")
    payloads = [payload for seen, payload in listener.messages if seen == topic]
    return json.loads(payloads[payloads.index(b"") - 1])


def test_a_pause_follows_a_rename_until_it_is_set_on_the_new_device(site, tb):
    pause(site.start_at_rest(), tb)
    list_points(site, RENAMED)
    site.daemon.reload()
    assert "paused" in wait_for(lambda: latest(tb, "test study", "settings_error"), "the notice")
    wait_for_state(site, "thingsboard.json", b"carried")
    start_again(site)
    site.tick("study")
    assert {each["abstain_reason"] for each in site.listener.on("zonecast/test/study")} == {PAUSED}
    assert set(tb.devices["test study"].history("setback_recommended")) == {False}

    tb.do(tb.set_shared, "test study", {"paused": False})
    wait_for(lambda: site.advice("study")["abstain_reason"] != PAUSED, "the pause to lift")
    wait_for(lambda: latest(tb, "test study", "settings_error") == "", "the notice to go")


def test_a_pause_that_no_disk_took_leaves_zones_abstaining_until_thingsboard_is_heard(site, tb):
    add_to_site_file(site, VACANT)
    site.start_at_rest()
    wait_for_state(site, "thingsboard.json")
    fill_disk(site)
    pause(site, tb)
    wait_for_state(site, "thingsboard.json.behind")
    tb.do(tb.stop)
    for _ in range(2):  # the doubt outlasts a start that has room again
        start_again(site)
        advice = wait_for(site.advice, "advice")
        assert (advice["abstain_reason"], advice["empty_windows"]) == (UNHEARD, [])
    tb.do(tb.start)
    wait_for(lambda: site.advice()["abstain_reason"] == PAUSED, "the pause")
    wait_for(lambda: site.advice("hall")["empty_windows"], "the other zone's window")


@pytest.mark.parametrize("how", ["reload", "stop", "full disk"])
def test_an_ended_vacancy_stays_ended_under_a_new_name(site, how):
    add_to_site_file(site, VACANT)
    site.start_at_rest()
    if how == "full disk":
        wait_for_state(site, "zones.json")
        fill_disk(site)
    site.send("hall/door", True)
    site.send("hall/door", False)
    list_points(site, office.POINTS.replace("\nhall,", "\nlobby,"))
    if how == "reload":
        site.daemon.reload()
    else:
        site.daemon.stop()
        start_again(site)
    site.send("office/occupied", False)
    advice = site.tick("lobby")
    assert (advice["empty_windows"], advice["vacancy_ended_range"]) == ([], "2026-11-10/2026-11-20")
    assert site.advice()["empty_windows"][0]["source"] == "declared"


def test_an_ended_vacancy_stands_again_once_it_has_left_the_site_file_and_come_back(site):
    without = site.daemon.site_file.read_text()
    add_to_site_file(site, VACANT)
    site.start_at_rest().send("hall/door", True)
    wait_for(lambda: site.advice("hall").get("vacancy_ended_by"), "its end")
    site.daemon.site_file.write_text(without)
    site.daemon.reload()
    add_to_site_file(site, VACANT)
    site.daemon.reload()
    wait_for(lambda: site.advice("hall")["empty_windows"], "the vacancy")


@pytest.mark.parametrize("change", ["rename", "removal while killed", "site name"])
def test_a_setback_is_withdrawn_everywhere_under_the_name_that_is_left(site, tb, change):
    add_to_site_file(site, "[home_assistant]\ndiscovery = true")
    daemon = site.start_at_rest().daemon
    site.send("office/heat", 16)
    site.tick()
    wait_for(lambda: latest(tb, "test office", "setback_recommended"), "the setback")
    with Listener(site.broker.port, "homeassistant/#") as home:
        (announcement,) = wait_for(
            lambda: [topic for topic, payload in home.messages if b"test office" in payload]
        )
        if change == "rename":
            list_points(site, RENAMED)
            daemon.reload()
        elif change == "site name":
            daemon.site_file.write_text(daemon.site_file.read_text().replace('"test"', '"elm"'))
            start_again(site)
        else:
            list_points(site, WITHOUT_OFFICE)
            start_again(site)
        said = last_words(site.listener, "zonecast/test/office")
        assert (said["setback_recommended"], said["restore_from"]) == (False, 21)
        assert said["recommended_from"] == 21
        wait_for(lambda: (announcement, b"") in home.messages, "the announcement to go")
    wait_for(lambda: latest(tb, "test office", "setback_recommended") is False, "the withdrawal")
    assert latest(tb, "test office", "empty_windows") == []
    assert latest(tb, "test office", "recommended_from") == 21
    wait_for_state(site, "zones.json", b'"departures":[]')


def test_a_withdrawal_outlasts_outages_a_kill_and_forget_which_erases_former_names(site, tb):
    daemon = site.start_at_rest().daemon
    wait_for(lambda: latest(tb, "test office", "setback_recommended"), "the setback")
    tb.do(tb.stop)
    outage_ms = daemon.now() * 1000
    site.tick()
    site.broker.stop()
    list_points(site, RENAMED)
    daemon.reload()
    wait_for_state(site, "zones.json", b"zone renamed")
    daemon.kill()
    assert "'test office'" in daemon.command("forget", "study", "--before", "2026-11-12").stdout
    site.broker.start()
    start_again(site)
    tb.do(tb.start)
    wait_for(lambda: latest(tb, "test office", "setback_recommended") is False, "the withdrawal")
    wait_for(lambda: not daemon.metric("outbox_pending"), "delivery")
    series = tb.devices["test office"].series
    assert max(series["occupied"], default=0) < office.ms(0)
    assert max(series["p_occupied"]) < outage_ms
    assert last_words(site.listener, "zonecast/test/office")["restore_from"] == 21


def test_learning_and_waiting_bins_follow_a_swap_and_a_new_zone_on_a_full_disk(site):
    daemon = site.start_at_rest().daemon
    fill_disk(site)
    forecast = site.tick()["forecast"]
    list_points(site, SWAPPED + "attic,heat_setpoint,attic/heat,,\n")
    daemon.process.send_signal(signal.SIGHUP)  # its log cannot be written either
    wait_for(lambda: site.advice("attic"), "the reload")
    assert site.advice("hall")["forecast"] == forecast
    assert site.advice("hall")["setback_recommended"]
    assert not site.advice("office")["setback_recommended"]
    site.tick("hall")
    fill_disk(site, False)
    site.tick("hall")
    daemon.stop()
    daemon.command("export", daemon.folder / "out.csv", "--since", "2026-11-10T19:45")
    with (daemon.folder / "out.csv").open(encoding="utf-8-sig") as file:
        stored = [(row["zone"], float(row["heat_setpoint"])) for row in csv.DictReader(file)]
    assert sorted(stored) == [("hall", 21)] * 4 + [("office", 20)] * 4
