"""Control through reloads, backups, erasure and a disk in trouble, with the real daemon."""

import json
import resource
import shutil
import sqlite3
from contextlib import closing

from tests.support import office
from tests.support.broker import Listener, Mosquitto, wait_for
from tests.support.controlled_site import POINTS, SETTINGS, controlled_site
from tests.support.daemon import Daemon


def test_a_reload_restores_what_it_takes_out_of_control_and_nothing_else(tmp_path):
    with controlled_site(tmp_path) as (daemon, devices):
        daemon.reload()
        daemon.tick()
        assert [event["value"] for event in daemon.events("setpoint_written")] == [16]
        text = daemon.site_file.read_text()
        daemon.site_file.write_text(text.replace('"on"', '"off"'))
        daemon.reload()
        devices.wait_for_office(21)
        daemon.site_file.write_text(text.replace('only = "office"', ""))
        daemon.reload()
        devices.wait_for_office(16)
        rows = [row for row in POINTS.splitlines() if not row.startswith("office")]
        (tmp_path / "points.csv").write_text("\n".join(rows))
        daemon.reload()
        devices.wait_for_office(21)


def test_a_backup_restores_the_thermostats_of_a_gateway_that_has_died(tmp_path):
    with controlled_site(tmp_path) as (daemon, devices):
        daemon.command("backup", tmp_path / "backup")
        daemon.kill()
        shutil.rmtree(daemon.state_dir)
        daemon.command("restore", tmp_path / "backup")
        (tmp_path / "points.csv").unlink()
        assert "Restored 1 of 1" in daemon.command("release").stdout
        assert devices.latest("office/heat") == 21


def test_a_full_disk_lets_a_setback_end_and_none_begin(tmp_path):
    with controlled_site(tmp_path) as (daemon, devices):
        _, unlimited = resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE)
        daemon.command("pause")
        resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (1, unlimited))
        assert "not stored yet" in daemon.command("resume", check=False).stderr
        wait_for(lambda: daemon.metric('site_alarm{alarm="storage"}'), "the alarm")
        daemon.tick()
        assert devices.latest("office/heat") == 21
        resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
        devices.wait_for_office(16)
        resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (1, unlimited))
        devices.publish("office/occupied", "true")
        devices.wait_for_office(21)


def test_a_damaged_file_leaves_no_deep_setback_and_forget_erases_the_log(
    tmp_path,
):
    with controlled_site(tmp_path) as (daemon, devices):
        daemon.tick()
        daemon.tick()
        daemon.kill()
        for path in daemon.state_dir.glob("control.db-*"):
            path.unlink()
        (daemon.state_dir / "control.db").write_bytes(b"damaged" * 1000)
        devices.publish("office/occupied", "true", retain=True)
        daemon.start()
        devices.wait_for_office(21)
        assert daemon.stop() == 0
        query = "SELECT count(*) FROM audit WHERE zone = 'office'"
        with closing(sqlite3.connect(daemon.state_dir / "control.db")) as database:
            assert database.execute(query).fetchone()[0]
            daemon.command("forget", "office", "--before", "2026-12-01")
            assert database.execute(query).fetchone() == (0,)


def test_a_zigbee_valves_range_is_read_from_a_list_of_any_size(tmp_path):
    dial = {"name": "current_heating_setpoint", "value_min": 17, "value_max": 30, "value_step": 1}
    exposes = [{"type": "climate", "features": [dial]}]
    listed = [{"friendly_name": "valve", "definition": {"exposes": exposes}}]
    listed += [{"friendly_name": f"lamp {n}", "notes": "x" * 5000} for n in range(400)]
    (tmp_path / "points.csv").write_text("zone,signal,topic,dialect\noffice,,z/valve,zigbee2mqtt")
    with (
        Mosquitto(tmp_path) as broker,
        Listener(broker.port, "z/valve/set") as bridge,
        Daemon(tmp_path, broker.url, SETTINGS, office.at(1).timestamp()) as daemon,
    ):
        bridge.publish("z/bridge/devices", json.dumps(listed), retain=True)
        bridge.publish("z/valve", '{"current_heating_setpoint": 21}', retain=True)
        assert "office: can be controlled" in daemon.command("check", "--seconds", 0.1).stdout
        daemon.start()
        assert wait_for(lambda: bridge.on("z/valve/set"))[0] == {"current_heating_setpoint": 17}
