"""Actions from the command line, as processes, beside a running daemon."""

import json
import os
import resource
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.broker import wait_for
from tests.support.controlled_site import post
from tests.support.operated_site import POINTS, in_force, operated_site, undo_everything
from zonecast.cli import main

TOO_COLD = 'zone_alarm{alarm="too_cold",zone="cellar"}'
MUTED = TOO_COLD.replace("zone_alarm", "zone_alarm_muted")


@pytest.fixture(scope="module")
def shared_site(tmp_path_factory):
    with operated_site(tmp_path_factory.mktemp("site"), ticks=2) as site:
        yield site


@pytest.fixture
def site(shared_site):
    yield shared_site
    undo_everything(shared_site)


@pytest.fixture
def own_site(tmp_path):
    with operated_site(tmp_path) as site:
        yield site


def run(site, *words):
    return site.daemon.command(*words).stdout


def ask(site, action, **fields):
    status, answer = post(site.daemon, action, json.dumps(fields))
    assert status == 200, answer
    return answer


def is_paused(site, zone):
    return site.zone(zone)["abstain_reason"] == "advice is paused"


def test_a_vacancy_reaches_the_thermostats_and_thingsboard_and_is_undone(site):
    said = run(site, "vacant", "--group", "flats", "2026-02-03/2026-02-09")
    assert said.startswith("Declared the group flats vacant, Tue 3 Feb 2026 to Mon 9 Feb 2026. To")
    site.devices.wait_for("flat1/heat", 16)
    site.devices.wait_for("flat2/heat", 16)
    site.wait_for_thingsboard("flat 1", "setback_recommended", True)

    number = said.split()[-1]
    assert run(site, "undo", number).startswith(f"Undid action {number}: Declared the group")
    site.devices.wait_for("flat1/heat", 21)
    site.wait_for_thingsboard("flat 1", "setback_recommended", False)
    ask(site, "pause", zone="flat 2")
    lines = run(site, "actions", "flat 2").splitlines()
    assert (lines[0], lines[1][7:]) == ("In force:", "Paused flat 2.")
    assert lines[3].endswith("API           Paused flat 2")
    assert "Tue 03 Feb 2026 21:00  command line  Undid action" in lines[4]
    assert site.daemon.events("action")[-2]["source"] == "command line"


def test_no_action_loosens_the_site_file_or_thingsboard(site):
    site.tb.do(site.tb.set_shared, "test flat 2", {"paused": True})
    wait_for(lambda: is_paused(site, "flat 2"), "ThingsBoard's pause")
    assert ask(site, "resume", zone="flat 2")["notes"] == [
        "ThingsBoard still pauses flat 2; that is lifted there."
    ]
    assert "The site file still pauses archive" in ask(site, "resume", zone="archive")["notes"][0]
    assert "comfortable times stay comfortable" in run(site, "vacant", "--site", "--for", "3d")
    site.devices.wait_for("flat1/heat", 16)
    for zone in ("chapel", "archive", "flat 2"):
        assert site.zone(zone)["recommended_from"] == 21
    site.tb.do(site.tb.delete_shared, "test flat 2", ["paused"])
    site.devices.wait_for("flat2/heat", 16)


def test_each_pause_is_lifted_only_where_it_was_set(site):
    run(site, "confirm", "flat 1")
    site.devices.wait_for("flat1/heat", 16)
    run(site, "pause", "flat 1")
    site.devices.wait_for("flat1/heat", 21)
    assert not is_paused(site, "flat 2")
    ask(site, "pause", group="flats")
    assert "An operator's pause of the group flats still holds." in run(site, "resume", "flat 1")
    assert ask(site, "resume")["text"] == "No operator had paused the site."
    assert is_paused(site, "flat 1")
    resumed = ask(site, "resume", group="flats")["action"]["id"]
    assert not is_paused(site, "flat 1")
    ask(site, "undo", id=resumed)
    assert is_paused(site, "flat 1")


def test_a_comfortable_time_beats_a_vacancy_and_a_mute_changes_only_who_is_told(site):
    daemon = site.daemon
    ask(site, "vacant", zone="flat 2", until="2026-02-20")
    site.devices.wait_for("flat2/heat", 16)
    run(site, "comfortable", "flat 2", "Tue", "20:00-23:00")
    site.devices.wait_for("flat2/heat", 21)

    assert site.zone("cellar")["attention"]
    run(site, "mute", "too-cold", "cellar", "--for", "3min")
    assert site.zone("cellar")["attention"] == []
    assert site.zone("cellar")["alarm_too_cold"]
    assert (daemon.metric(TOO_COLD), daemon.metric(MUTED)) == (1, 1)
    assert "Muted" in run(site, "status")
    daemon.set_time(daemon.now() + 181)
    wait_for(lambda: site.zone("cellar")["attention"], "the mute to expire")
    assert daemon.metric(MUTED) == 0


def test_requests_at_once_are_all_kept_and_the_same_one_only_once(site):
    days = [f"2026-03-{day:02}" for day in range(1, 11)] * 2
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda day: ask(site, "vacant", zone="office", when=day), days))
    assert [answer for answer in answers if "warning" in answer] == []
    assert len(in_force(site)) == 10


def test_a_command_never_acts_on_another_site_that_has_its_port(site, tmp_path, capsys):
    text = site.daemon.site_file.read_text().replace('name = "test"', 'name = "other"')
    (tmp_path / "site.toml").write_text(text)
    assert main(["pause", "-c", str(tmp_path / "site.toml")]) == 0
    assert "zonecast is not running" in capsys.readouterr().out
    assert in_force(site) == []
    assert main(["pause", "office", "--address", site.daemon.url]) == 0
    assert in_force(site) == ["Paused office"]


def test_actions_outlast_a_kill_a_rename_and_a_full_disk(own_site):
    site, daemon = own_site, own_site.daemon
    ask(site, "vacant", zone="flat 2", until="2026-02-20")
    ask(site, "pause", zone="office")
    site.devices.wait_for("flat2/heat", 16)
    daemon.kill()
    said = run(site, "pause", "--group", "flats")
    assert "zonecast is not running" in said
    assert "Restored 1 of 1 setpoints" in said

    renamed = POINTS.replace("\noffice,", "\nstudy,").replace("flats", "homes")
    (daemon.folder / "points.csv").write_text(renamed)
    daemon.start()
    assert [is_paused(site, zone) for zone in ("study", "flat 2", "chapel")] == [True, True, False]
    ask(site, "resume", group="flats")
    assert site.zone("flat 2")["setback_reason"] == "declared vacant"

    _, unlimited = resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE)
    reserved = (daemon.state_dir / "actions.json").stat().st_size
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (reserved, unlimited))
    assert "warning" not in ask(site, "pause", zone="chapel")
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (1, unlimited))
    refused = daemon.command("pause", "flat 1", check=False)
    assert (refused.returncode, "not stored yet" in refused.stderr) == (1, True)
    assert is_paused(site, "flat 1")
    assert daemon.metric('site_alarm{alarm="storage"}')
    daemon.kill()
    daemon.start()
    assert in_force(site)[0].startswith("Paused the site, because the disk had refused an action")
    assert in_force(site)[1:3] == ["Paused chapel", "Paused study"]
    assert is_paused(site, "flat 1")


@pytest.mark.accept
def test_a_killed_daemon_and_a_wrong_clock_leave_nobody_cold(own_site):
    site, daemon = own_site, own_site.daemon
    daemon.tick()
    daemon.tick()
    ask(site, "vacant", group="flats", until="2026-02-20")
    site.devices.wait_for("flat1/heat", 16)
    site.devices.wait_for("flat2/heat", 16)
    site.devices.publish("flat1/door", "true")
    wait_for(lambda: b'"flat 1":{"vacant' in (daemon.state_dir / "zones.json").read_bytes(), "it")
    daemon.kill()
    assert "Restored" in run(site, "comfortable", "flat 2", "--for", "2h")
    site.devices.wait_for("flat1/heat", 21)
    site.devices.wait_for("flat2/heat", 21)

    daemon.start()
    assert ask(site, "vacant", zone="flat 1", again=True)["notes"] == []
    site.tb.clock = daemon.true_time
    daemon.step_clock(5 * 86_400)
    wait_for(lambda: daemon.events("clock_doubted"), "the doubt")
    status, answer = post(daemon, "comfortable", '{"zone": "office", "for": "2h"}')
    assert (status, answer["error"][:32]) == (400, "the clock is unset or has jumped")


@pytest.mark.accept
def test_a_new_card_gets_the_backups_actions_and_forget_erases_a_zones(own_site):
    site, daemon, backup = own_site, own_site.daemon, own_site.daemon.folder / "backup"
    ask(site, "vacant", zone="flat 2", when="2026-02-03/2026-02-20")
    ask(site, "comfortable", zone="flat 2", when="2026-02-10")
    run(site, "backup", backup)
    daemon.stop()
    shutil.rmtree(daemon.state_dir)
    daemon.start()
    ask(site, "pause", zone="office")
    daemon.stop()
    run(site, "restore", backup)
    daemon.start()
    assert [text.split(",")[0] for text in in_force(site)] == [
        "Paused office",
        "Declared flat 2 comfortable",
        "Declared flat 2 vacant",
    ]

    assert site.zone("flat 2")["setback_reason"] == "declared vacant"  # the backup is fresh

    said = run(site, "forget", "flat 2", "--before", "2027-01-01")
    assert "Action 1 is erased too" in said
    assert "Action 2 stays until" in said
    wait_for(lambda: len(in_force(site)) == 2, "the daemon to forget")
    daemon.stop()
    assert b"2026-02-20" not in (daemon.state_dir / "actions.json").read_bytes()
    run(site, "restore", backup)
    assert "vacant" not in run(site, "actions")


@pytest.mark.accept
def test_a_daemon_that_serves_nothing_takes_up_commands_made_at_once(own_site, monkeypatch):
    site, daemon = own_site, own_site.daemon
    daemon.stop()
    monkeypatch.setenv("ZONECAST_HTTP__LISTEN", "")
    daemon.start(wait=False, env=os.environ)
    wait_for(lambda: len(daemon.events("starting")) == 2, "the start")
    commands = [daemon.argv("vacant", zone, "--for", "3d") for zone in ("flat 1", "flat 2")]
    assert [each.wait() for each in list(map(subprocess.Popen, commands))] == [0, 0]
    site.devices.wait_for("flat1/heat", 16)
    site.devices.wait_for("flat2/heat", 16)
    assert "Restored 2 of 2 setpoints" in run(site, "pause")
    assert len(json.loads(run(site, "actions", "--json"))["in_force"]) == 3
