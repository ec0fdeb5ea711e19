"""The systemd unit, the image's steps and the alert rules."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from tests.support.broker import Mosquitto, free_port, wait_for
from tests.support.daemon import Daemon
from tests.support.shown_site import shown_site, write_points
from zonecast.config.settings import load_settings

ROOT = Path(__file__).parents[2]
UNIT = ROOT / "systemd/zonecast.service"
ALERTS = ROOT / "deploy/alerts.yaml"
MANUAL = (ROOT / "docs/deploy.md").read_text(encoding="utf-8")


def run(program, *arguments):
    if not shutil.which(program):
        pytest.skip(f"needs {program}")
    result = subprocess.run([program, *arguments], capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout + result.stderr


def test_the_units_exposure_is_at_most_two():
    report = run("systemd-analyze", "security", "--offline=true", UNIT)
    assert float(re.search(r"Overall exposure level.*: ([\d.]+)", report)[1]) <= 2.0


def test_systemd_understands_every_line_of_the_unit(tmp_path):
    shutil.copytree(UNIT.parent, tmp_path, dirs_exist_ok=True)
    unit = tmp_path / UNIT.name
    unit.write_text(UNIT.read_text().replace("/opt/zonecast/bin/zonecast", sys.executable))
    assert "zonecast" not in run("systemd-analyze", "verify", unit)


def test_the_token_arrives_as_the_drop_ins_credential(tmp_path):
    drop_in = (ROOT / "systemd/zonecast.service.d/thingsboard.conf").read_text()
    (tmp_path / re.search(r"LoadCredential=(.+?):", drop_in)[1]).write_text("secret\n")
    name, value = re.search(r"Environment=(.+?)=(.+)", drop_in).groups()
    thingsboard = '[thingsboard]\nurl = "mqtts://localhost"\ntoken_file = "for-root-alone"'
    site_file = Daemon(tmp_path, "mqtt://127.0.0.1", thingsboard).site_file
    settings = load_settings(site_file, {name: value.replace("%d", str(tmp_path))})
    assert settings.thingsboard.login() == ("secret", None)


def test_systemd_is_told_of_readiness_life_and_the_stop(tmp_path):
    write_points(tmp_path)
    address = f"@zonecast-test-{os.getpid()}"
    with (
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd,
        Daemon(tmp_path, f"mqtt://127.0.0.1:{free_port()}") as daemon,
    ):
        systemd.bind(address.replace("@", "\0"))
        systemd.settimeout(60)
        daemon.start(env=os.environ | {"NOTIFY_SOCKET": address, "WATCHDOG_USEC": "120000000"})
        assert [systemd.recv(99), systemd.recv(99)] == [b"READY=1", b"WATCHDOG=1"]
        daemon.reload()
        assert daemon.stop() == 0
        wait_for(lambda: systemd.recv(99) == b"STOPPING=1")


def test_the_images_health_check_follows_the_daemon(tmp_path):
    command = re.search(r"HEALTHCHECK.*?CMD (\[.*?\])\n", (ROOT / "Dockerfile").read_text(), re.S)
    write_points(tmp_path)
    with Mosquitto(tmp_path) as broker, Daemon(tmp_path, broker.url).start() as daemon:
        check = [part.replace("9464", str(daemon.port)) for part in json.loads(command[1])[1:]]
        wait_for(lambda: daemon.get("/healthz")[0] == 200)
        assert subprocess.call([sys.executable, *check]) == 0
        broker.stop()
        wait_for(lambda: daemon.get("/healthz")[0] == 503)
        assert subprocess.call([sys.executable, *check]) == 1


def test_the_alert_rules_fire_when_they_should():
    run("promtool", "test", "rules", ALERTS.with_suffix(".test.yaml"))


def test_the_manual_has_a_valid_prometheus_file_and_lists_every_alert(tmp_path):
    assert set(re.findall(r"`(Zonecast\w+)`", MANUAL)) == set(
        re.findall(r"alert: (\w+)", ALERTS.read_text())
    )
    shutil.copy(ALERTS, tmp_path)
    (tmp_path / "prometheus.yaml").write_text(re.search(r"```yaml\n(.*?)```", MANUAL, re.S)[1])
    run("promtool", "check", "config", tmp_path / "prometheus.yaml")


def test_every_series_that_a_rule_selects_is_exported(tmp_path):
    thingsboard = f'[thingsboard]\nurl = "mqtt://127.0.0.1:{free_port()}"\ntoken = "t"'
    with shown_site(tmp_path, thingsboard) as (daemon, client):
        client.publish("office/occupied", "true")  # the share of arrivals needs one
        wait_for(lambda: not client.latest("zonecast/test/office")["setback_recommended"])
        daemon.tick()
        families = list(text_string_to_metric_families(daemon.get("/metrics")[1]))
    series = [(sample.name, sample.labels) for family in families for sample in family.samples]
    series += [(f"{family.name}_total", {}) for family in families if family.type == "counter"]
    rules = yaml.safe_load(ALERTS.read_text())["groups"][0]["rules"]
    selectors = re.findall(r"(zonecast_\w+)({.*?})?", " ".join(rule["expr"] for rule in rules))
    assert selectors
    for name, matchers in selectors:
        wanted = re.findall(r'(\w+)=~?"(.*?)"', matchers)
        assert any(
            exported == name and all(re.fullmatch(v, labels[k]) for k, v in wanted)
            for exported, labels in series
        ), name + matchers


@pytest.mark.accept
@pytest.mark.parametrize("python", ["3.11", "3.12", "3.13"])
def test_every_run_time_dependency_has_an_arm64_wheel(python, tmp_path):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    bookworms_glibc = 36
    platforms = ["manylinux2014", *(f"manylinux_2_{n}" for n in range(17, bookworms_glibc + 1))]
    run(
        sys.executable,
        *["-m", "pip", "download", "--only-binary=:all:", "--dest", tmp_path],
        f"--python-version={python}",
        *(f"--platform={platform}_aarch64" for platform in platforms),
        *project["dependencies"],
    )
    assert list(tmp_path.glob("onnxruntime-*aarch64*.whl"))
