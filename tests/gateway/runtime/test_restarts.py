"""Saving and loading at any moment changes no later advice."""

import gc
import json
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tests.support import office
from tests.support.forecasting import base_bundle
from zonecast.config.site import load_site
from zonecast.gateway.outputs.local_broker import zone_payload
from zonecast.gateway.runtime.disk_worker import DiskWorker
from zonecast.gateway.runtime.forecast_worker import ForecastWorker
from zonecast.gateway.runtime.pipeline import Pipeline
from zonecast.gateway.state.maintenance import import_history, maintaining
from zonecast.history import read_history
from zonecast.inference.forecast.forecaster import Forecaster
from zonecast.readings import LINK_TOPIC, Message
from zonecast.timebase import BIN_S

START = office.EVENING.timestamp()
POINTS = """\
zone,signal,topic,dialect
office,occupied,office/occupied,
office,heat_setpoint,office/heat,
office,temperature,office/temperature,
office,mode,office/mode,
office,mode,office/other-mode,
lab,motion,lab/motion,
lab,heat_setpoint,zigbee2mqtt/lab,zigbee2mqtt
lab,temperature,zigbee2mqtt/lab,zigbee2mqtt
hall,heat_setpoint,hall/heat,
hall,door_open,hall/door,
,outdoor_temperature,outdoors,
"""
SITE = """\
[advice]
nobody_sleeps = true
[devices]
silent_after_hours = 3
motion_limit_hours = 1
[zones.hall]
vacant = ["2026-11-10/2026-11-12"]
"""
VALVE = '{{"occupied_heating_setpoint": {}, "local_temperature": {}}}'.format
PAYLOADS = {
    "office/occupied": ["false", "false", "true", "unavailable"],
    "office/heat": ["21", "16", "16.2", "20.5", "23", "unavailable"],
    "office/temperature": ["20.7", "19.13", "15"],
    "office/mode": ["heat", "off"],
    "office/other-mode": ["heat", "cool"],
    "lab/motion": ["false", "false", "true"],
    "zigbee2mqtt/lab": [VALVE(21, 20.4), VALVE(16, 19.7), VALVE(22, 21.1)],
    "hall/heat": ["20", "16"],
    "hall/door": ["false", "true"],
    "outdoors": ["4.5", "-20"],
    LINK_TOPIC: ["up", "up", "down"],
}
"""The first of each is how the site rests."""
STOP, KILL = "stop", "kill"
FOLLOW = "follow"
"""Each thermostat reports its zone's recommended setpoint."""
THERMOSTATS = {"office": "office/heat", "lab": "zigbee2mqtt/lab", "hall": "hall/heat"}


class Gateway:
    """The daemon's pipeline, tick worker and state folder, with no event loop between them."""

    def __init__(self, site_file):
        self.settings, self.points = load_site(site_file)
        self._start(START)

    def run_to(self, now):
        while self.pipeline.bin_end <= now:
            self.pipeline.advance(self.pipeline.bin_end)
            self._run_ticks()
        self.pipeline.advance(now)

    def forecast_again(self):
        self.pipeline.request_tick()
        self._run_ticks()

    def save(self, *, is_whole, exact):
        checkpoint = self.pipeline.checkpoint(changed_only=not is_whole, exact=exact)
        self.disk.save(checkpoint, [], is_whole=is_whole)

    def restart(self, how):
        """A kill comes just after a periodic save, and leaves learning to the stored bins."""
        self.save(is_whole=how == STOP, exact=how == STOP)
        if how == STOP:
            self.disk.snapshot(self.worker.last_bin, self.worker.packed())
        self.disk.close()
        self._start(self.pipeline.now)

    def advice(self):
        """Without the issue time, which a start moves by a millisecond at most."""
        statuses = map(self.pipeline.advisor.status, self.pipeline.zones)
        return [json.loads(zone_payload(s)) | {"ts": 0, "valid_until": 0} for s in statuses]

    def _start(self, now):
        self.worker = ForecastWorker(self.settings, self.points)
        self.disk = DiskWorker(self.settings, self.points)
        saved = self.disk.read_checkpoint()
        self.pipeline = Pipeline(self.settings, self.points, now, lambda _: None, saved=saved)
        site = self.settings, self.points, base_bundle()
        self.worker.carry_over(*site)
        self.worker.adopt(self.disk.load(*site, self.pipeline.advisor.tick(now)))
        self.pipeline.advance(now)
        self.forecast_again()
        self.save(is_whole=True, exact=False)

    def _run_ticks(self):
        while tick := self.pipeline.next_tick():
            self.disk.store_bins([tick.closed] if tick.closed else [])
            list(self.pipeline.publish_tick(self.worker.run_tick(tick), {}))


@pytest.fixture(scope="module")
def learned(tmp_path_factory):
    folder = tmp_path_factory.mktemp("learned")
    site, points = load_site(office.write_site(folder, SITE, POINTS))
    rows = ["time,zone,occupied,motion,heat_setpoint"]
    for quarter in range(-9 * 96, 0):
        time = office.at(15 * quarter)
        there = int(office.is_working_time(time))
        rows += [f"{time.isoformat()},office,{there},,21", f"{time.isoformat()},lab,,{there},21"]
    (folder / "history.csv").write_text("\n".join(rows))
    history = read_history(folder / "history.csv", "UTC")
    with maintaining(site, points) as (learning, bundle):
        import_history(learning, history, bundle, int(START // BIN_S), lambda _, bins, __: bins)
    return folder


def steps(waits, how):
    message = st.sampled_from(sorted(PAYLOADS)).flatmap(
        lambda topic: st.tuples(st.just(topic), st.sampled_from(PAYLOADS[topic]), st.booleans())
    )
    action = message | message | st.just(FOLLOW) | st.just(how)
    return st.lists(st.tuples(waits, action), min_size=12, max_size=30)


def echoes(gateway):
    for zone, advice in zip(gateway.pipeline.zones, gateway.advice(), strict=True):
        if value := advice.get("recommended_from"):
            yield THERMOSTATS[zone], VALVE(value, 20) if zone == "lab" else str(value), False


def compare(learned, script, view=lambda advice: advice):
    """Run a site that restarts beside one that never does, and return the former's advice."""
    with TemporaryDirectory() as folder:
        steady, restarted = (
            Gateway(shutil.copytree(learned, Path(folder, name)) / "site.toml") for name in "ab"
        )
        rest = [(0.5, (topic, payloads[0], False)) for topic, payloads in PAYLOADS.items()]
        now, seen = START, []
        for wait_s, action in [*rest, *script, (2 * BIN_S, (LINK_TOPIC, "up", False))]:
            now += wait_s
            for gateway in (steady, restarted):
                gateway.run_to(now)
            if action in (STOP, KILL):
                restarted.restart(action)
                steady.forecast_again()  # as every start does
            else:
                for topic, payload, retain in (
                    list(echoes(steady)) if action == FOLLOW else [action]
                ):
                    for gateway in (steady, restarted):
                        gateway.pipeline.receive(Message(now, topic, payload.encode(), retain))
            assert view(restarted.advice()) == view(steady.advice())
            seen += restarted.advice()
        for gateway in (steady, restarted):
            gateway.disk.close()
    return seen


def outage_then(how):
    """Sensors that saw only part of a long outage's end must go on abstaining."""
    down, up = ((LINK_TOPIC, state, False) for state in ("down", "up"))
    return [(100, down), (3000, up), (5, ("lab/motion", "false", False)), (60, how)]


@settings(max_examples=12)
@given(steps(st.floats(0.01, 2500), STOP))
@example(outage_then(STOP))
def test_a_clean_stop_changes_nothing_that_is_published(learned, script):
    compare(learned, script)


def decisions(advice):
    keys = ("setback_recommended", "setback_reason", "abstain_reason", "empty_windows")
    keys += ("recommended_from", "recommended_to")
    return [{key: zone.get(key) for key in keys} for zone in advice]


@settings(max_examples=12)
@given(steps(st.integers(1, 2500), KILL))
@example(outage_then(KILL))
def test_a_periodic_save_rounds_readings_but_changes_no_decision(learned, script):
    compare(learned, script, decisions)


def test_the_site_under_test_is_set_back_and_echoes_it(learned):
    script = [(1800, ("office/heat", "16", False)), (10, STOP), (900, KILL)]
    seen = compare(learned, script, decisions)
    assert all(advice["setback_recommended"] for advice in seen[-3:])
    assert (seen[-3]["heat_setpoint"], seen[-3]["applied_from"]) == (21, 16)


@pytest.mark.parametrize("how", [STOP, KILL])
def test_a_followed_recommendation_is_still_known_as_one_after_a_restart(learned, how):
    script = [(1800, FOLLOW), *[(10, how), (900, FOLLOW)] * 3]
    for advice, own in zip(compare(learned, script, decisions)[-3:], (21, 21, 20), strict=True):
        assert advice["heat_setpoint"] == own
        assert max(advice["applied_from"], advice["recommended_from"]) < own


def forecaster_count():
    gc.collect()
    return sum(isinstance(each, Forecaster) for each in gc.get_objects())


@pytest.mark.parametrize("reloads", [1, 2])
def test_a_load_frees_the_forecaster_and_loses_nothing_if_the_disk_gives_none(
    learned, tmp_path, reloads
):
    gateway = Gateway(shutil.copytree(learned, tmp_path / "site") / "site.toml")
    gateway.disk.close()
    worker, count = gateway.worker, forecaster_count()
    before = worker.last_bin, worker.packed()
    for points in [gateway.points[::-1], gateway.points][-reloads:]:
        worker.carry_over(gateway.settings, points, base_bundle())
        assert forecaster_count() == count - 1
    worker.adopt(None)
    assert (worker.last_bin, worker.packed()) == before
