"""The report of a running daemon, on its page and among its metrics."""

import json
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from tests.support.broker import Mosquitto, wait_for
from tests.support.daemon import Daemon
from tests.support.flats import FIRST_BIN, Flats, days, plant


@contextmanager
def running(folder, flats, extra="", store_first=True):
    now = (FIRST_BIN + flats.days * 96) * 900 + 60
    with Mosquitto(folder) as broker, Daemon(folder, broker.url, extra, now) as daemon:
        flats.write_points(folder)
        if store_first:
            flats.store(daemon.site_file)
        yield daemon.start()


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    flats = Flats(70, 5, depth=3)  # more zones than the headlines take in one pass
    plant(flats, "too_cold", 0, days(1, 4))
    with running(tmp_path_factory.mktemp("site"), flats.run(), "[report]\ntariff = 0.2") as daemon:
        yield daemon


def test_it_serves_the_commands_report(daemon):
    period = "--since", "2026-01-06", "--until", "2026-01-09"
    from_command = json.loads(daemon.command("report", *period, "--json").stdout)
    assert (
        json.loads(daemon.get("/report.json?since=2026-01-06&until=2026-01-09")[1]) == from_command
    )
    assert from_command["saving_money"] > 0
    assert "Flat 101,Floor 1" in daemon.get("/report.csv")[1]
    assert 'href="report"' in daemon.get("/")[1]


def test_the_page_may_be_styled_and_may_run_no_script(daemon):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(f"{daemon.url}/report") as response:
        policy, page = response.headers["Content-Security-Policy"], response.read().decode()
    assert policy.startswith("default-src 'none'; style-src 'unsafe-inline';")
    assert "script-src" not in policy
    assert "Flat 101: too cold." in page


@pytest.mark.parametrize("query", ["since=soon", "since=2026-02-01", "since=0001-01-01"])
def test_a_wrong_period_is_refused(daemon, query):
    status, text = daemon.get(f"/report?{query}")
    assert (status, text[:11]) == (400, "No report: ")


def test_the_headlines_are_metrics_and_site_values(daemon):
    wait_for(lambda: daemon.metric('site_findings{days="28"}') == 1, "the headlines")
    report = json.loads(daemon.get("/report.json")[1])
    assert daemon.metric('site_saving_share{days="28"}') == report["saving_share"] > 0
    values = json.loads(daemon.get("/api/site")[1])["values"]
    assert values["saving_money_28d"] == report["saving_money"]


@pytest.mark.accept
@pytest.mark.timeout(1800)
def test_a_year_of_370_zones_stalls_neither_the_event_loop_nor_a_tick(tmp_path):
    flats = Flats(370, 365, depth=3).run()
    with running(tmp_path, flats, store_first=False) as daemon, ThreadPoolExecutor() as pool:
        flats.store(daemon.site_file)  # only now, or the start would learn from all of it
        answer, waits = pool.submit(daemon.get, "/report?since=2026-01-05"), []
        daemon.tick()
        assert not answer.done()
        while not answer.done():
            asked_at = time.monotonic()
            assert daemon.get("/healthz")[0] == 200
            waits.append(time.monotonic() - asked_at)
            time.sleep(0.05)
        print(f"the longest of {len(waits)} waits: {max(waits):.3f} s")
        assert answer.result()[0] == 200
        assert max(waits) < 1
