"""The daemon's pipeline and controller under a test's clock, with thermostats on plain topics."""

from functools import partial
from unittest.mock import patch

import msgspec

from tests.support import office
from zonecast.gateway.control.controller import SiteController
from zonecast.gateway.control.record import SavedHold
from zonecast.gateway.runtime.pipeline import Pipeline
from zonecast.readings import LINK_TOPIC
from zonecast.testing import SteppedSite

HEADER = "zone,signal,topic,unit,command_topic,command_step,command_lowest,wake_up_s,dialect,link"
VACANT = '[advice]\nvacant = ["2026-11-01/2026-11-30"]\n'
ON = '[control]\nmode = "on"\n'


def row(topic, zone="office", signal="heat_setpoint", unit="", step="", lowest="", wake_up_s=""):
    return f"{zone},{signal},{topic},{unit},{topic}/set,{step},{lowest},{wake_up_s},"


class SteppedControl:
    """Each thermostat takes a command through `takes`, which may change or lose it."""

    def __init__(
        self, folder, rows=("heat",), settings=ON + VACANT, history=None, takes=float, **dials
    ):
        rows = [each if "," in each else row(each) for each in rows]
        zones = dict.fromkeys(each.partition(",")[0] for each in rows)
        sensors = [f"{zone},occupied,{zone}/occupied,,,,,," for zone in zones]
        self.site_file = office.write_site(folder, settings, "\n".join([HEADER, *rows, *sensors]))
        self.now, self.history = office.at(1).timestamp(), history
        self.dials = dials or {"heat": 21}
        self.people = dict.fromkeys(zones, False)
        self.takes, self.sent, self.log, self.disk = takes, [], [], {}
        self.can_save = True
        self._commands = []
        self.start()

    def start(self):
        """As after a crash that left nothing but the controller's records."""
        saved = [msgspec.json.decode(record, type=SavedHold) for record in self.disk.values()]
        clock = lambda: self.now  # noqa: E731
        self.controller = SiteController(
            saved, self._commands.append, self.log.append, clock, clock
        )
        with patch(
            f"{SteppedSite.__module__}.Pipeline", partial(Pipeline, control=self.controller)
        ):
            self.site = SteppedSite(self.site_file, self.now, self.history)
        for topic, number in self.dials.items():
            self.site.send(self.now, topic, str(number), retain=True)
        self.site.send(self.now, LINK_TOPIC, "up")
        for zone, is_there in self.people.items():
            self.site.send(self.now, f"{zone}/occupied", str(is_there))
        self.settle()

    def tell(self, topic, payload, **options):
        self.site.send(self.now, topic, str(payload), **options)
        self.settle()

    def turn(self, topic, number):
        self.dials[topic] = number
        self.tell(topic, number)

    def set_present(self, is_there, zone="office"):
        self.people[zone] = is_there
        self.tell(f"{zone}/occupied", is_there)

    def wait(self, seconds, step_s=60):
        end = self.now + seconds
        while self.now < end:
            self.now = min(self.now + step_s, end)
            self.site.advance(self.now)
            self.settle()

    def settle(self):
        for _ in range(20):
            self.controller.sender.cannot_save = not self.can_save
            self.controller.step()
            changes = self.controller.unsaved() if self.can_save else {}
            if not (changes or self._commands):
                return
            commands, self._commands[:] = list(self._commands), []
            for command in commands:
                self._obey(command.topic, command.payload.decode())
            for key, record in changes.items():
                self.disk.pop(key, None)
                self.disk |= {key: msgspec.json.encode(record)} if record else {}
            self.controller.ledger.were_saved(changes)
        raise AssertionError("the controller does not come to rest")

    def advice(self, zone="office"):
        return self.site.advice(zone)

    def numbers(self, topic="heat"):
        return [float(payload) for to, payload in self.sent if to == f"{topic}/set"]

    def _obey(self, command_topic, payload):
        self.sent.append((command_topic, payload))
        topic = command_topic.removesuffix("/set")
        if topic in self.dials and (taken := self.takes(float(payload))):
            self.dials[topic] = taken
            self.site.send(self.now, topic, str(taken))
