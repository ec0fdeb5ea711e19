"""A setback never becomes the own setpoint, whatever the daemon has forgotten."""

import resource
import shutil
import sqlite3
from contextlib import closing

import pytest

from tests.support import office
from tests.support.broker import wait_for


def values(site):
    window = next(iter(site.advice().get("empty_windows", [])), {})
    return window.get("setback_from"), window.get("restore_from")


def start(site):
    links = len(site.daemon.events("link_up")) if site.daemon.process else 0
    site.daemon.start()
    wait_for(lambda: len(site.daemon.events("link_up")) > links, "the link")


def set_back(site, topic="office/heat"):
    site.send(topic, 21)
    site.send("office/occupied", False)
    site.wait_for_setback()
    site.send(topic, 16, retain=True)


def restore_an_earlier_backup(site):
    daemon = site.daemon
    start(site)
    site.send("office/heat", 21)
    daemon.stop()
    shutil.copytree(daemon.state_dir, daemon.folder / "copy")
    start(site)
    set_back(site)
    daemon.stop()
    shutil.rmtree(daemon.state_dir)
    shutil.move(daemon.folder / "copy", daemon.state_dir)
    start(site)


def restart_on_a_full_disk(site):
    start(site)
    resource.prlimit(site.daemon.process.pid, resource.RLIMIT_FSIZE, (1, 1))
    set_back(site)
    site.daemon.kill()
    site.daemon.start()


def lose_the_checkpoint(site):
    start(site)
    set_back(site)
    site.daemon.stop()
    with closing(sqlite3.connect(site.daemon.state_dir / "state.db")) as database, database:
        database.execute("DELETE FROM journal")
    start(site)


def change_the_topic(site):
    start(site)
    set_back(site)
    site.listener.publish("office/valve", "16", True)
    points = office.POINTS.replace("office/heat", "office/valve")
    (site.daemon.folder / "points.csv").write_text(points)
    site.daemon.reload()


@pytest.mark.parametrize(
    "forget",
    [restore_an_earlier_backup, restart_on_a_full_disk, lose_the_checkpoint, change_the_topic],
)
def test_a_forgotten_setback_is_recognised(site, forget):
    forget(site)
    site.send("office/occupied", False)
    advice = site.tick()
    assert (advice["heat_setpoint"], advice["applied_from"]) == (21, 16)
    assert values(site) == (16, 21)


def test_another_value_gets_no_advice_until_the_dial_is_seen_to_move(site):
    site.start_at_rest().daemon.stop()
    start(site)
    site.send("office/heat", 20)
    site.send("office/occupied", False)
    advice = site.tick()
    assert advice["setback_reason"] == "setpoint may be an earlier setback"
    assert "heat_setpoint" not in advice
    assert values(site) == (None, None)
    site.send("office/heat", 22)
    assert site.tick()["heat_setpoint"] == 22
