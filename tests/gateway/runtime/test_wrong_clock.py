"""A wrong clock sets nothing back, publishes under no false time and costs no stored data."""

import sqlite3
from contextlib import closing

import pytest

from tests.support.broker import wait_for
from tests.support.daemon import Daemon
from tests.support.thingsboard import running_thingsboard
from zonecast.gateway.runtime.clock import HOLD_S
from zonecast.timebase import BIN_S, DAY_S, HOUR_S

TEN_YEARS_S = 3650 * DAY_S


def stored(daemon, table="bins"):
    with closing(sqlite3.connect(daemon.state_dir / "state.db")) as database:
        return set(database.execute(f"SELECT * FROM {table}"))


def has_alarm(daemon):
    return daemon.metric('site_alarm{alarm="clock"}') == 1


def wait_for_doubt(site):
    wait_for(lambda: site.advice().get("abstain_reason") == "clock in doubt", "the withdrawal")
    assert not site.advice()["setback_recommended"]
    assert site.advice().get("recommended_from") in (21, None)
    assert has_alarm(site.daemon)
    assert site.daemon.get("/healthz")[0] == 503
    return site.advice()


def wait_for_window(site):
    """Advice is back, with all that was learned."""
    wait_for(lambda: not has_alarm(site.daemon), "the alarm to clear")
    site.send("office/occupied", False)
    wait_for(lambda: site.advice()["empty_windows"], "a window")
    assert site.advice()["ts"] == pytest.approx(site.daemon.now() * 1000, abs=BIN_S * 1000)


def step_and_hold(daemon, seconds):
    doubts = len(daemon.events("clock_doubted"))
    daemon.step_clock(seconds)
    wait_for(lambda: len(daemon.events("clock_doubted")) > doubts, "the step to be noticed")
    daemon.set_time(daemon.now() + HOLD_S)


def test_a_start_behind_the_data_withdraws_listens_and_loses_nothing(site):
    daemon = site.start_at_rest().daemon
    last = site.tick()["ts"]
    daemon.kill()
    bins, snapshots, right = stored(daemon), stored(daemon, "snapshots"), daemon.now()
    for behind_s in (58 * 60, 10 * HOUR_S, 21 * DAY_S, right - 100):
        daemon.kill()
        site.restart(right - behind_s)
        assert last <= wait_for_doubt(site)["ts"] < last + 120_000
        site.send("office/occupied", True)
    assert (stored(daemon), stored(daemon, "snapshots")) == (bins, snapshots)

    daemon.step_clock(right + 2 * HOUR_S - daemon.now())
    wait_for_window(site)
    assert stored(daemon) == bins


def test_a_clock_that_catches_up_finds_the_arrival_that_came_meanwhile(site):
    daemon = site.start_at_rest().daemon
    daemon.stop()
    right = daemon.now()
    site.restart(right - 58 * 60)
    site.send("office/occupied", True)
    daemon.set_time(right)
    wait_for(lambda: site.advice()["setback_reason"] == "someone is there", "the arrival")


def test_a_first_start_in_1970_publishes_nothing_until_the_clock_is_set(site):
    daemon, right = site.daemon, site.daemon.now()
    daemon.set_time(100)
    daemon.start(wait=False)
    wait_for(lambda: daemon.events("link_up") and has_alarm(daemon), "the link")
    site.send("office/heat", 21)
    assert site.listener.messages == []
    assert "not been made yet" in daemon.get("/api/zones/office")[1]
    daemon.step_clock(right - daemon.now())
    advice = wait_for(site.advice, "advice")
    assert advice["ts"] == pytest.approx(right * 1000, abs=60_000)
    assert advice["predicted_from"] == pytest.approx(21, abs=0.1)


def test_a_step_that_does_not_hold_is_never_published(site):
    daemon = site.daemon
    with daemon.site_file.open("a") as file:
        file.write('[zones.hall]\nvacant = ["2026-11-10/2026-11-12"]\n')
    site.start_at_rest().wait_for_setback("hall")
    for step_s in (DAY_S, -HOUR_S / 2):
        last, right = site.advice()["ts"], daemon.now()
        daemon.step_clock(step_s)
        assert last < wait_for_doubt(site)["ts"] < (right + 60) * 1000
        site.wait_for_setback("hall", wanted=False)
        daemon.set_time(daemon.now() + 300)
        daemon.step_clock(-step_s)
        wait_for_window(site)
    site.send("office/occupied", True)
    wait_for(lambda: site.advice()["setback_reason"] == "someone is there", "the arrival")
    assert len(daemon.events("clock_doubted")) == 2


@pytest.mark.parametrize("reboots", [False, True], ids=["live", "rebooted"])
def test_years_ahead_and_back_cost_nothing_and_leave_no_setback_as_latest(site, reboots):
    folder, now = site.daemon.folder, site.daemon.now()
    with running_thingsboard() as server:
        uplink = f'[thingsboard]\nurl = "{server.url}"\ntoken = "{server.token}"'
        with Daemon(folder, site.broker.url, uplink, now) as daemon:
            site.daemon, server.clock_tolerance_s = daemon, 2 * TEN_YEARS_S
            server.clock = lambda: now
            site.start_at_rest()
            bins, snapshots = stored(daemon), stored(daemon, "snapshots")
            step_and_hold(daemon, TEN_YEARS_S)
            wait_for_window(site)
            for _ in range(2):
                daemon.set_time(daemon.now() + DAY_S + HOUR_S)
                wait_for(lambda: site.advice()["ts"] > (daemon.now() - BIN_S) * 1000, "a day")
                site.send("office/occupied", False)
            daemon.set_time(daemon.now() + 20 * HOUR_S)
            site.tick()
            site.send("office/heat", 21)
            site.send("office/occupied", False)
            site.tick()
            assert site.tick()["setback_reason"] == "forecast empty"
            wait_for(lambda: not daemon.metric("outbox_pending"), "delivery")
            office = server.devices["test office"]
            assert office.latest("setback_recommended") is True
            assert office.latest("recommended_from") < 21

            server.do(server.stop)
            if reboots:
                daemon.kill()
                site.restart(daemon.now() - TEN_YEARS_S)
            else:
                step_and_hold(daemon, -TEN_YEARS_S)
            wait_for_window(site)
            daemon.stop()
            server.do(server.start)
            daemon.start()
            wait_for(lambda: office.latest("abstain_reason") == "clock in doubt", "the withdrawal")
            assert office.latest("setback_recommended") is False
            assert office.latest("recommended_from") == 21
            assert daemon.events("latest_values_frozen")[0]["until"].startswith("2036")
    assert stored(daemon) >= bins
    assert stored(daemon, "snapshots") >= snapshots
    assert max(stored(daemon))[0] * BIN_S < daemon.now()
    assert stored(daemon, "misdated_bins")
