"""Seeded faults against the real process.

All that it queued must end up at the server intact, and nobody may be left in a setback.
"""

import json
import random
import resource
import signal
import time
from collections import Counter
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import date, timedelta
from functools import partial

import pytest

from tests.support import office
from tests.support.broker import Listener, Mosquitto, wait_for
from tests.support.daemon import Daemon
from tests.support.thingsboard import Fate, Faults, running_thingsboard
from zonecast.gateway.thingsboard.up.outbox_file import OUTBOX_FILE, OutboxFile
from zonecast.inference.publication import Advice
from zonecast.timebase import BIN_S, DAY_S, HOUR_S

FAULTS = ("kill", "kill in a tick", "broker restart", "server restart", "cut", "silence")
FAULTS += ("queue failure", "rate refusal", "lost acks", "close after storing")
SITE_FAULTS = ("missed arrival", "reload", "rename", "clock ahead", "clock back", "boot behind")
SITE_FAULTS += ("restore", "full disk", "start on a full disk", "overflow")
ALL_FAULTS = FAULTS + SITE_FAULTS
LIMITS = "[advice]\nconflict_limit = 0.2\narrival_limit = 0.5\n"
OWN = office.AT_REST["office/heat"]
REBOOT_S = 60
SETTLE_S = 0.5
"""For messages that are still gathering, and the advice that they cause, to reach the listener."""


class Chaos:
    def __init__(self, daemon, broker, listener, tb, seed):
        self.daemon, self.broker, self.listener, self.tb = daemon, broker, listener, tb
        self.chance = random.Random(seed)
        self.queued = set()
        """Device, time, key and value of all that was ever seen in the outbox."""
        self.never_queued = set()
        """Advice that a kill caught between the local broker and the outbox."""
        self.names = ["office"]
        """All that the office has had."""
        self.setbacks_ended = 0
        self.site_text, self.vacant_until = daemon.site_file.read_text(), date(2027, 1, 1)

    def inflict_on_site(self, fault):
        """Someone comes in the midst of the fault, if possible to a room that is set back."""
        daemon = self.daemon
        for attempt in range(5):
            self.use_the_office(chance=0)
            daemon.tick()
            if attempt == 2:  # the forecast soon learns that people come at any hour
                self.declare_vacancy()
            time.sleep(SETTLE_S)
            if self.apply_advice():
                self.setbacks_ended += 1
                break
        self.wait_until_all_is_safe()
        with self.during(fault):
            self.listener.publish("office/occupied", "true")
        wait_for(lambda: (now := self.advice()) and not sets_back(now.get), f"{fault}: withdrawal")
        self.listener.publish("office/heat", str(OWN))
        daemon.tick()
        time.sleep(SETTLE_S)
        assert not sets_back(self.advice().get), fault
        wait_for(lambda: not self.set_back_at_the_server(), f"{fault}: the server's latest", 120)

    def apply_advice(self):
        """The thermostat gets the recommended setpoint and the empty window's in turn."""
        advice = self.advice()
        if self.setbacks_ended % 2 == 0:
            value = advice.get("recommended_from", OWN)
        elif advice["setback_recommended"]:
            value = advice["empty_windows"][0]["setback_from"]
        else:
            return False
        self.listener.publish("office/heat", str(value))
        return value != OWN

    def declare_vacancy(self):
        """With a new last day, since one that an arrival has ended stays ended."""
        self.vacant_until += timedelta(days=1)
        dates = f'vacant = ["{office.EVENING.date()}/{self.vacant_until}"]\n'
        self.daemon.site_file.write_text(self.site_text.replace(LIMITS, LIMITS + dates))
        self.daemon.reload()

    @contextmanager
    def during(self, fault):
        daemon = self.daemon
        step_s = {"clock ahead": DAY_S, "clock back": -1800, "boot behind": -10 * HOUR_S}.get(fault)
        is_stopped = fault in ("missed arrival", "boot behind", "restore", "start on a full disk")
        if fault == "restore":
            daemon.command("backup", backup := daemon.folder / f"backup-{daemon.now()}")
        if is_stopped:
            assert daemon.stop() == 0
        if fault == "boot behind":
            daemon.set_time(daemon.now() + REBOOT_S)
        if fault == "restore":
            daemon.command("restore", backup)
        elif fault == "rename":
            self.names.append(f"office {len(self.names)}")
            points = office.POINTS.replace("\noffice,", f"\n{self.names[-1]},")
            (daemon.folder / "points.csv").write_text(points)
        elif fault == "full disk":
            limit_files(1, daemon.process.pid)
        elif step_s:
            daemon.step_clock(step_s)
        with ExitStack() as stack:
            if fault == "overflow":
                daemon.process.send_signal(signal.SIGSTOP)
                stack.callback(daemon.process.send_signal, signal.SIGCONT)
                for _ in range(1100):
                    self.listener.publish("hall/door", "false")
            yield
        if fault in ("reload", "rename"):
            daemon.reload()
        if is_stopped:
            limit = partial(limit_files, 1) if fault == "start on a full disk" else None
            daemon.start(wait=False, preexec_fn=limit)
            wait_for(lambda: daemon.metric('link_up{link="mqtt"}'), "the link")
        time.sleep(2 * SETTLE_S)
        limit_files(resource.RLIM_INFINITY, daemon.process.pid)
        daemon.step_clock(-(step_s or 0))

    def advice(self):
        return self.listener.latest(f"zonecast/test/{self.names[-1]}")

    def set_back_at_the_server(self):
        offices = (self.tb.devices.get(f"test {name}") for name in self.names)
        return self.tb.do(lambda: any(d and sets_back(d.latest) for d in offices))

    def inflict(self, fault):
        tb, chance = self.tb, self.chance
        with suppress(AssertionError):  # after many faults, the next attempt may be far off
            wait_for(lambda: tb.links_of(tb.gateway), timeout=8)
        fates = {
            "queue failure": Fate("queue"),
            "rate refusal": Fate("rate"),
            "lost acks": Fate(acks=0),
            "close after storing": Fate(ack_wait_s=5),
            "kill": Fate("lost"),
        }
        tb.faults.fate = lambda publish: fates.get(fault) if "telemetry" in publish.topic else None
        tb.faults.silent = fault == "silence"
        if fault == "server restart":
            tb.do(tb.stop)
        self.use_the_office()
        if fault in ("kill in a tick", "cut"):
            self.wait_until_all_is_safe()
            due = (self.daemon.now() // BIN_S + 1) * BIN_S
            self.daemon.set_time(due)
            self.use_the_office()  # a message makes the tick start at once
            time.sleep(chance.uniform(0, 0.05))
        else:
            self.daemon.tick()
            time.sleep(SETTLE_S)
            self.wait_until_all_is_safe()
        self.end(fault)
        tb.faults = Faults()

    def end(self, fault):
        if fault.startswith("kill"):
            self.daemon.kill()
            time.sleep(0.3)  # for the broker to pass on what it was sent
            self.never_queued |= self.unsafe() if fault == "kill in a tick" else set()
            self.tb.faults = Faults()
            self.daemon.start()
        elif fault == "broker restart":
            self.broker.stop()
            self.broker.start()
        elif fault == "server restart":
            self.tb.do(self.tb.start)
        elif fault in ("cut", "close after storing") or self.chance.random() < 0.8:
            self.tb.do(self.tb.cut)  # otherwise the daemon must notice by itself

    def use_the_office(self, chance=0.3):
        values = office.AT_REST | {"office/occupied": self.chance.random() < chance}
        for topic, value in values.items():
            with suppress(RuntimeError):  # the broker is still coming back
                self.listener.publish(topic, json.dumps(value))

    def issued(self):
        """The advice heard on the local broker. A new name repeats what the old one was issued."""
        found = set()
        for names in (self.names, ["hall"]):
            first_under = {}
            for zone in names:
                for message in self.listener.on(f"zonecast/test/{zone}"):
                    if first_under.setdefault(message["ts"], zone) == zone:
                        found |= facts(f"test {zone}", message["ts"], message)
        return {fact for fact in found if fact[2] in Advice.__struct_fields__}

    def received(self):
        found = set()
        for publish in list(self.tb.publishes):
            if "telemetry" in publish.topic:
                entries = publish.json[publish.device] if publish.device else publish.json
                for entry in entries:
                    found |= facts(publish.device or "gateway", entry["ts"], entry["values"])
        return found

    def stored(self):
        return self.tb.do(
            lambda: {
                (device.name, ts, key, json.dumps(value))
                for device in self.tb.devices.values()
                for key, series in device.series.items()
                for ts, value in series.items()
                if key != "forecast"
            }
        )

    def unsafe(self):
        issued = self.issued()
        with closing(OutboxFile(self.daemon.state_dir / OUTBOX_FILE, 2**40)) as outbox:
            for row in outbox.read(10**6, 2**60, (), ()):
                device = f"test {row.zone}" if row.zone else "gateway"
                self.queued |= facts(device, row.ts, json.loads(b"{%b}" % row.body))
        return issued - self.queued - self.stored() - self.never_queued

    def wait_until_all_is_safe(self):
        with suppress(AssertionError):
            wait_for(lambda: not self.unsafe(), timeout=60)
            return
        assert not self.unsafe(), "issued advice was not queued"


def sets_back(value_of):
    return value_of("setback_recommended") or value_of("recommended_from") not in (OWN, None)


def limit_files(size, pid=0):
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


def facts(device, ts, values):
    return {(device, ts, key, json.dumps(value)) for key, value in values.items()}


def messages(found):
    return len({(device, ts) for device, ts, *_ in found})


@pytest.mark.parametrize("count", [len(ALL_FAULTS), pytest.param(200, marks=pytest.mark.accept)])
def test_nothing_queued_is_lost_or_corrupted(tmp_path, count):
    (tmp_path / "points.csv").write_text(office.POINTS)
    faults = random.Random(6).sample(ALL_FAULTS * (count // len(ALL_FAULTS)), count)
    with (
        Mosquitto(tmp_path) as broker,
        Listener(broker.port, "zonecast/#") as listener,
        running_thingsboard() as tb,
    ):
        uplink = f'[thingsboard]\nurl = "{tb.url}"\ntoken = "{tb.token}"'
        with Daemon(tmp_path, broker.url, LIMITS + uplink, office.EVENING.timestamp()) as daemon:
            tb.clock = daemon.true_time
            daemon.command("import", office.write_history(tmp_path))
            chaos = Chaos(daemon.start(), broker, listener, tb, seed=6)
            for number, fault in enumerate(faults):
                tb.mode = ("new", "old")[number % 2]
                (chaos.inflict_on_site if fault in SITE_FAULTS else chaos.inflict)(fault)
            tb.do(tb.cut)
            wait_for(lambda: not daemon.metric("outbox_pending"), "the outbox to drain", 120)
            assert daemon.stop() == 0
        stored, issued = chaos.stored(), chaos.issued() - chaos.never_queued
        times = Counter(fact[:3] for fact in chaos.received())
    print(
        f"\n{count} faults, {len(tb.attempts)} connections: {messages(chaos.queued)} messages seen "
        f"queued, {messages(stored)} stored, {messages(chaos.never_queued)} killed before queueing"
        f", {chaos.setbacks_ended} arrivals met a setback"
    )
    assert messages(chaos.queued) > count * 2
    assert chaos.setbacks_ended > count / 5
    assert {value for *_, key, value in stored if key == "heat_setpoint"} == {"21.0", "20.0"}
    assert not (chaos.queued | issued) - stored
    assert [place for place, versions in times.items() if versions > 1] == []
    assert not daemon.events("outbox_rows_dropped") + daemon.events("outbox_row_set_aside")
