"""The running site on a real state folder, amid a model of its rooms, broker, clock and disk."""

import asyncio
import json
import resource
import shutil
from contextlib import contextmanager
from dataclasses import dataclass
from math import inf

from tests.support import office
from zonecast.config.site import load_site
from zonecast.gateway.links.base import Link
from zonecast.gateway.runtime.clock import Clock
from zonecast.gateway.runtime.site import RunningSite
from zonecast.readings import LINK_TOPIC

SITE = """\
[advice]
nobody_sleeps = true
conflict_limit = 0.2
arrival_limit = 0.5
"""
LONGEST_UNATTENDED_S = 240


@dataclass
class Room:
    """What is really so in one room. Its devices' topics outlast its zone's name."""

    topic: str
    signal: str
    qos: int
    zone: str
    is_graded: bool
    """Its automation applies `recommended_from`, and not the empty window's setback."""
    is_occupied: bool = False
    own: float = 21
    shown: float = 21
    has_queued_report: bool = False
    unsure_until: float = inf
    """The daemon cannot know before then that the room is empty."""


class ModelledLink(Link):
    """A broker that keeps QoS 1 messages in a session, and retains only zonecast's own."""

    def __init__(self):
        self.context, self.connected = None, False
        self.queue, self.retained = [], {}

    @property
    def is_up(self):
        return self.connected

    def attach(self, _settings, context):
        self.context, self.connected = context, False
        return self

    def publish(self, topic, value, qos):
        """Return whether the daemon got it now."""
        message = (topic, json.dumps(value).encode(), False, qos)
        if self.connected:
            self.context.on_message(*message)
        elif qos:
            self.queue.append(message)
        return self.connected

    def connect(self, is_session_kept):
        queue, self.queue = self.queue if is_session_kept else [], []
        self.context.on_message(LINK_TOPIC, b"resuming", False)
        for message in queue:
            self.context.on_message(*message)
        self.context.on_message(LINK_TOPIC, b"kept" if is_session_kept else b"lost", False)
        self.connected = True
        self.context.on_state(True)

    def cut(self):
        self.connected = False
        self.context.on_state(False)

    def send(self, topic, payload, *, retain=False):
        if not self.connected:
            return None
        self.retained[topic] = json.loads(payload) if payload else None
        receipt = asyncio.get_running_loop().create_future()
        receipt.set_result(0)
        return receipt


class ModelledSite:
    """`now` is the true time, which the monotonic clock follows and the wall clock may not."""

    def __init__(self, folder, link):
        self.folder, self.link = folder, link
        self.site_file = folder / "site.toml"
        self.state_dir = folder / "state"
        self.rooms = [
            Room("office", "occupied", 1, "office", is_graded=True),
            Room("flat", "occupied", 0, "flat", is_graded=False),
            Room("lab", "motion", 0, "lab", is_graded=True),
        ]
        self.now, self.clock_error_s = office.EVENING.timestamp(), 0
        self.is_disk_full = False
        self.site = None
        self.write_files()

    def write_files(self):
        rows = ["zone,signal,topic"]
        for room in self.rooms:
            rows.append(f"{room.zone},{room.signal},{room.topic}/presence")
            rows.append(f"{room.zone},heat_setpoint,{room.topic}/heat")
        office.write_site(self.folder, SITE, "\n".join(rows))

    def write_history(self):
        """Each room is used for an hour at noon, so that nearly all other time is set back."""
        rows = ["time,zone,occupied,motion,heat_setpoint"]
        for time in (office.at(15 * quarter) for quarter in range(-9 * 96, 0)):
            for room in self.rooms:
                there = int(time.hour == 12)
                cells = f"{there}," if room.signal == "occupied" else f",{there}"
                rows.append(f"{time.isoformat()},{room.zone},{cells},21")
        (path := self.folder / "history.csv").write_text("\n".join(rows))
        return path

    async def start(self):
        clock = Clock(lambda: self.now + self.clock_error_s, lambda: self.now)
        with self._disk():
            self.site = RunningSite(*load_site(self.site_file), clock)
            await self.site.start()

    async def stop(self):
        with self._disk():
            self.site.stop_listening()
            self.link.connected = False
            await self.site.close()
        self.site = None

    async def kill(self):
        """Only what is on disk at this moment is left."""
        left = shutil.copytree(self.state_dir, self.folder / "left")
        self.link.connected = False
        await self.stop()
        shutil.rmtree(self.state_dir)
        left.rename(self.state_dir)

    async def reload(self):
        with self._disk():
            await self.site.reconfigure(*load_site(self.site_file))

    async def attend(self, *, save=False):
        """One round of the daemon's schedule."""
        if self.site:
            with self._disk():
                await self.site.keep_up()
                if save or (self.site.needs_saving() and not await self.site.save_setbacks_alone()):
                    await self.site.save()
                await self.site.follow_commands()

    async def wait(self, seconds):
        end = self.now + seconds
        while self.now < end:
            self.now = min(end, self.now + LONGEST_UNATTENDED_S)
            await self.attend(save=self.now < end)

    @contextmanager
    def _disk(self):
        limits = resource.getrlimit(resource.RLIMIT_FSIZE)
        if self.is_disk_full:
            resource.setrlimit(resource.RLIMIT_FSIZE, (1, limits[1]))
        try:
            yield
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
