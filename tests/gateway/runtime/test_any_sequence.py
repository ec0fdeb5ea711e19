"""Whatever happens in whatever order: no setback on a person, and nothing stored is lost."""

import random
import sqlite3
from collections import Counter, defaultdict
from contextlib import closing
from math import inf

import numpy as np
import pytest
import structlog
from structlog.testing import capture_logs

from tests.support.daemon import Daemon
from tests.support.modelled_site import ModelledLink, ModelledSite
from zonecast.config.model import BrokerSettings
from zonecast.gateway.links.links import LINK_KINDS
from zonecast.gateway.runtime import site as site_module
from zonecast.gateway.state.backup import back_up, restore
from zonecast.gateway.state.codec import unpack_array
from zonecast.signals import Signal
from zonecast.timebase import DAY_S, HOUR_S

OWN_SETPOINTS = (21, 21.4, 21.8)
"""None is a setback of another, which would be lower by some half degrees."""
MOTION_HOLD_S = 1800
CLOCK_ERRORS_S = (-365 * DAY_S, -10 * HOUR_S, -3480, -90, 600, DAY_S, 3650 * DAY_S)
WEIGHTS = {
    "wait": 30,
    "report": 24,
    "apply_advice": 16,
    "visit": 3,
    "turn_dial": 1,
    "cut_link": 2,
    "mend_link": 10,
    "stop": 1,
    "kill": 1,
    "start": 10,
    "reload": 1,
    "rename": 1,
    "step_clock": 0.6,
    "mend_clock": 5,
    "back_up": 0.5,
    "restore": 0.5,
    "fill_disk": 0.7,
    "free_disk": 4,
}

log = structlog.get_logger()


class Sequence:
    """Each step returns whether it could happen."""

    def __init__(self, model, seed):
        self.model, self.link = model, model.link
        self.chance = random.Random(seed)
        self.counts = Counter()
        self.is_session_kept = False
        self.backup = None
        self.bins = {}

    async def run(self, steps):
        await self.start(None)
        await self.mend_link(None)
        for room in self.model.rooms:  # where listening begins, there has been no gap
            room.unsure_until = 0 if room.signal == "motion" else inf
        await self.model.attend(save=True)
        while self.counts["steps"] < steps:
            (name,) = self.chance.choices(list(WEIGHTS), list(WEIGHTS.values()))
            room = self.chance.choice(self.model.rooms)
            if await getattr(self, name)(room):
                await self.model.attend()
                self.counts.update(["steps", name])
                log.info(name, at=self.model.now, off_by=self.model.clock_error_s, room=str(room))
                self.check_advice()
                self.check_bins()

    # What may happen.

    async def wait(self, _):
        await self.model.wait(self.chance.choice([1, 20, 200, 600, 1200]))
        for room in self.model.rooms:  # nobody stays long, so that the rooms go on being set back
            if room.is_occupied and self.chance.random() < 0.7:
                room.is_occupied = False
                self.report_presence(room)
        return True

    async def report(self, room):
        self.report_presence(room)
        self.link.publish(f"{room.topic}/heat", room.shown, room.qos)
        return True

    async def apply_advice(self, room):
        """An automation, which may be slow, and acts on what the broker last passed on."""
        advice = self.link.retained.get(f"zonecast/test/{room.zone}") or {}
        room.shown = room.own
        if room.is_graded and not room.is_occupied:
            room.shown = advice.get("recommended_from", room.own)
        elif advice.get("setback_recommended") and not room.is_occupied:
            room.shown = advice["empty_windows"][0]["setback_from"]
        self.link.publish(f"{room.topic}/heat", room.shown, room.qos)
        return True

    async def visit(self, room):
        room.is_occupied = True
        self.report_presence(room)
        return True

    async def turn_dial(self, room):
        await self.visit(room)
        room.own = room.shown = self.chance.choice(OWN_SETPOINTS)
        self.link.publish(f"{room.topic}/heat", room.shown, room.qos)
        return True

    async def cut_link(self, _):
        if was_up := self.link.connected:
            self.link.cut()
            self.is_session_kept = self.chance.random() < 0.7
        return was_up

    async def mend_link(self, _):
        if self.link.connected or not self.model.site:
            return False
        self.link.connect(self.is_session_kept)
        for room in self.model.rooms:
            if room.signal == "motion":
                room.unsure_until = self.model.now + MOTION_HOLD_S
            elif not (room.qos and self.is_session_kept):
                room.unsure_until = inf
            elif room.has_queued_report:
                room.unsure_until = 0
            room.has_queued_report = False
        self.is_session_kept = True
        return True

    async def stop(self, _):
        if was_running := self.model.site:
            # What a full disk could not save, the broker's session no longer matches.
            self.is_session_kept &= not self.model.is_disk_full
            await self.model.stop()
        return was_running

    async def kill(self, _):
        if was_running := self.model.site:
            await self.model.kill()
            self.is_session_kept = False
        return was_running

    async def start(self, _):
        if was_stopped := not self.model.site:
            await self.model.start()
        return was_stopped

    async def reload(self, _):
        if self.model.site:
            await self.model.reload()
        return self.model.site

    async def rename(self, room):
        room.zone = f"{room.topic}-{self.counts['rename']}"
        self.model.write_files()
        await self.reload(room)
        return True

    async def step_clock(self, _):
        self.model.clock_error_s = self.chance.choice(CLOCK_ERRORS_S)
        return True

    async def mend_clock(self, _):
        was_wrong, self.model.clock_error_s = self.model.clock_error_s, 0
        return was_wrong

    async def back_up(self, _):
        self.backup = self.model.folder / f"backup-{self.counts['back_up']}", dict(self.bins)
        back_up(self.model.site_file, self.backup[0])
        return True

    async def restore(self, room):
        if self.backup:
            await self.kill(room)
            restore(self.backup[0], self.model.site_file)
            self.bins, self.is_session_kept = dict(self.backup[1]), False
        return self.backup

    async def fill_disk(self, _):
        self.model.is_disk_full = True
        return True

    async def free_disk(self, _):
        was_full, self.model.is_disk_full = self.model.is_disk_full, False
        return was_full

    def report_presence(self, room):
        is_heard = self.link.publish(f"{room.topic}/presence", room.is_occupied, room.qos)
        room.has_queued_report = not is_heard
        if is_heard and room.signal == "occupied":
            room.unsure_until = 0

    # What must always hold.

    def check_advice(self):
        if not (site := self.model.site):
            return
        for room in self.model.rooms:
            status = site.zone_status(room.zone)
            published = self.link.connected and self.link.retained[f"zonecast/test/{room.zone}"]
            advice = status.advice
            said = [each for each in (advice and advice.known_values(), published) if each]
            assert not any(each["abstain_reason"] and sets_back(each) for each in said), room
            if any(map(sets_back, said)):
                self.counts["set back"] += 1
                self.counts["applied"] += room.shown != room.own
                self.counts["applied graded"] += room.is_graded and room.shown not in OWN_SETPOINTS
                assert self.link.connected, room
                assert not room.is_occupied, room
                assert self.model.now >= room.unsure_until, room
            owns = [window.restore_from for window in advice.empty_windows] if advice else []
            assert {*owns, status.values.get("heat_setpoint")} <= {*OWN_SETPOINTS, None}, room

    def check_bins(self):
        """A bin may gain values, or be kept aside as misdated, but never lose or change one."""
        stored = defaultdict(list)
        with closing(sqlite3.connect(self.model.state_dir / "state.db")) as database:
            for table in ("misdated_bins", "bins"):
                for number, blob in database.execute(f"SELECT number, columns FROM {table}"):
                    stored[number].append(blob)
        for number, blobs in self.bins.items():
            for blob in blobs:
                assert any(holds_all_of(later, blob) for later in stored[number]), number
        for number, blobs in stored.items():
            if blobs != self.bins.get(number):
                own = unpack_array(blobs[-1])[Signal.HEAT_SETPOINT]
                assert np.isin(own[~np.isnan(own)], np.float32(OWN_SETPOINTS)).all(), number
        self.bins = dict(stored)


def sets_back(advice):
    is_own = advice.get("recommended_from") in (*OWN_SETPOINTS, None)
    return advice["setback_recommended"] or not is_own or "recommended_to" in advice


def holds_all_of(later, earlier):
    if later == earlier:
        return True
    before, after = unpack_array(earlier), unpack_array(later)
    known = ~np.isnan(before)
    return np.array_equal(after[:, : before.shape[1]][known], before[known])


LONG_RUNS = [pytest.param(seed, 5000, marks=pytest.mark.accept) for seed in range(1, 5)]


@pytest.mark.parametrize(("seed", "steps"), [(0, 1000), *LONG_RUNS])
async def test_no_setback_on_a_person_and_nothing_stored_is_lost(
    tmp_path, monkeypatch, seed, steps
):
    link = ModelledLink()
    monkeypatch.setitem(LINK_KINDS, BrokerSettings, link.attach)
    monkeypatch.setattr(site_module, "LINK_WAIT_S", 0)
    model = ModelledSite(tmp_path, link)
    Daemon(tmp_path, "mqtt://127.0.0.1:1", now=model.now).command("import", model.write_history())
    model.write_files()
    sequence = Sequence(model, seed)
    with capture_logs() as logs:
        try:
            await sequence.run(steps)
        finally:
            print(dict(sequence.counts), *logs[-60:], sep="\n")
            if model.site:
                await model.stop()
    assert [entry for entry in logs if entry.get("exc_info")] == []
    assert min(sequence.counts[name] for name in WEIGHTS) >= 3
    assert sequence.counts["applied"] > steps / 20
    assert sequence.counts["applied graded"] > steps / 40
