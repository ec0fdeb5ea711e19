"""Reloading, importing, exporting, backing up and forgetting, beside a running daemon."""

import csv
import shutil
import sqlite3
from contextlib import closing

from tests.support import office
from tests.support.broker import wait_for
from tests.support.thingsboard import running_thingsboard


def exported(daemon, *options):
    daemon.command("export", daemon.folder / "out.csv", *options)
    with (daemon.folder / "out.csv").open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def dump(daemon):
    with closing(sqlite3.connect(daemon.state_dir / "state.db")) as database:
        return list(database.iterdump())


def test_a_reload_keeps_a_renamed_zones_history_and_a_replaced_devices(site):
    daemon, points = site.start_at_rest().daemon, site.daemon.folder / "points.csv"
    forecast = site.tick()["forecast"]

    points.write_text(office.POINTS + "office,temperatur,x,,\n")
    daemon.reload()
    assert "temperature" in daemon.events("reload_refused")[0]["cause"]

    renamed = office.POINTS.replace("\noffice,", "\nstudy,").replace("office/occupied", "new/pir")
    points.write_text(renamed + "attic,heat_setpoint,attic/heat,,\n")
    daemon.reload()
    assert wait_for(lambda: site.advice("study"))["forecast"] == forecast
    wait_for(lambda: ("zonecast/test/office", b"") in site.listener.messages, "the old topic")
    site.listener.publish("new/pir", "false", retain=True)
    site.wait_for_setback("study")
    assert site.advice("study")["empty_windows"][0]["restore_from"] == 21
    assert len(exported(daemon, "--zone", "study")) == 9 * 96 + 1


def test_a_zone_that_was_left_out_for_a_while_comes_back_with_its_history(site):
    points = site.daemon.folder / "points.csv"
    points.write_text("zone,signal,topic\nhall,heat_setpoint,hall/heat\n")
    site.daemon.start().tick()
    site.daemon.stop()
    points.write_text(office.POINTS)
    site.restart()
    site.listener.publish("office/occupied", "false", retain=True)
    wait_for(lambda: site.advice()["empty_windows"], "a window")


def test_importing_twice_or_a_bad_file_changes_nothing(site):
    daemon, history = site.daemon, site.daemon.folder / "history.csv"
    before = dump(daemon)
    assert "nothing has changed" in daemon.command("import", history).stdout
    history.write_text(history.read_text() + "soon,office,1,21,21,0\n")
    assert daemon.command("import", history, check=False).returncode == 2
    assert dump(daemon) == before


def test_live_values_win_over_an_import_that_the_running_daemon_takes_up(site):
    daemon = site.start_at_rest().daemon
    site.tick()
    late = daemon.folder / "late.csv"
    late.write_text(f"time,zone,heat_setpoint,humidity\n{office.at(0).isoformat()},hall,15,40\n")
    daemon.command("import", late)
    wait_for(lambda: site.advice("hall").get("humidity") == 40, "the daemon to take it up")
    assert site.advice("hall")["heat_setpoint"] == 20
    assert site.advice()["setback_recommended"]


def test_a_backup_of_the_running_site_restores_it(site):
    daemon, backup = site.start_at_rest().daemon, site.daemon.folder / "backup"
    before = site.tick()
    daemon.command("backup", backup)
    assert daemon.command("backup", backup, check=False).returncode == 2
    daemon.kill()
    shutil.rmtree(daemon.state_dir)
    backup.rename(daemon.state_dir)
    assert site.restart()["forecast"] == before["forecast"]


def test_forget_erases_one_zones_past_for_good_and_keeps_its_devices(site):
    daemon = site.start_at_rest().daemon
    hall = site.advice("hall")["forecast"]
    said = daemon.command("forget", "office", "--before", "2026-11-10").stdout
    assert "ThingsBoard" in said
    wait_for(lambda: site.advice()["abstain_reason"] == "too little history", "the daemon")
    assert site.advice("hall")["forecast"] == hall
    daemon.command("import", office.write_history(daemon.folder, days=10))
    assert exported(daemon, "--zone", "office")[0]["time"].startswith("2026-11-10T00:00")
    assert len(exported(daemon, "--zone", "hall")) == 10 * 96
    advice = site.tick()
    assert (advice["abstain_reason"], advice["heat_setpoint"]) == ("too little history", 21)


def test_forget_also_covers_the_bin_that_was_open_when_the_daemon_stopped(site):
    daemon = site.start_at_rest().daemon
    daemon.stop()
    daemon.set_time(office.at(24 * 60).timestamp())
    daemon.command("forget", "office", "--before", "2026-11-11")
    assert "temperature" not in site.restart()
    assert exported(daemon, "--zone", "office") == []


def test_thingsboards_pause_and_comfortable_dates_apply_without_waiting_for_a_tick(site):
    with running_thingsboard() as server:
        uplink = f'[thingsboard]\nurl = "{server.url}"\ntoken = "{server.token}"'
        site.daemon.site_file.write_text(site.daemon.site_file.read_text() + uplink)
        site.start_at_rest()
        wait_for(lambda: "test office" in server.devices, "the zone's device")
        for attributes, set_back in [
            ({"paused": True}, False),
            ({"paused": False}, True),
            ({"comfortable": "2026-11-10"}, False),
        ]:
            assert site.daemon.metric("ticks_total") == 1
            server.do(server.set_shared, "test office", attributes)
            site.wait_for_setback(wanted=set_back)
        wait_for(lambda: site.daemon.metric("ticks_total") == 2, "a plan for the new dates")
        assert site.daemon.metric("last_tick_timestamp_seconds") < office.at(15).timestamp()
