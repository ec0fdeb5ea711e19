"""What every stack between the broker and a thermostat has in common."""

from collections import defaultdict
from functools import partial

from tests.support.thermostats.thermostat import Command


class Bridge:
    """Subclasses give the topics and payloads. One that is down hears and says nothing."""

    qos = 0
    """At 0, what it says while the broker is away is lost."""
    can_be_caught_up_with = True
    """A report that the daemon missed is retained, or can be asked for."""

    def __init__(self, prefix):
        self.prefix = prefix
        self.thermostats = []
        self.building = None
        self.is_up = True
        self.unread = set()
        """Thermostats whose last write was echoed, and which only a question will read back."""
        self._queued = defaultdict(list)

    def add(self, thermostat):
        thermostat.bridge, thermostat.node = self, len(self.thermostats) + 2
        self.thermostats.append(thermostat)

    def rows(self, thermostat):
        """Its rows of the points list, without the zone."""
        raise NotImplementedError

    def routes(self):
        """The handler of each topic that it listens on, but for those that would set a mode."""
        raise NotImplementedError

    def report(self, thermostat):
        """Pass on the thermostat's own word on its setpoint."""
        raise NotImplementedError

    def report_temperature(self, thermostat):
        raise NotImplementedError

    def report_all(self, thermostat):
        self.report_temperature(thermostat)
        self.report(thermostat)

    def connected(self):
        """Say what it says whenever it reaches the broker."""

    def start(self):
        self.is_up = True
        self.connected()

    def stop(self, cleanly):
        self.is_up = False
        self._queued.clear()

    def publish(self, topic, payload, retain=False):
        if self.is_up:
            self.building.publish(topic, payload, self.qos, retain)

    def take_command(self, thermostat, value):
        building = self.building
        for objection in thermostat.objections(value, building.round_trips):
            building.object(objection, f"{value:g} to {building.story(thermostat)}")
        command = Command(value, building.now(), thermostat.saves(value, thermostat.chosen))
        thermostat.commands.append(command)
        building.note(thermostat, f"is sent {value:g}")
        if thermostat.mishaps and self.is_up:
            command.is_astray = True
            thermostat.mishaps.popleft()(command)
        else:
            self.deliver(thermostat, command)

    def deliver(self, thermostat, command, is_heard=True):
        """Without `is_heard`, the command goes out over the radio and has no effect."""
        if self.is_up:
            self.when_awake(thermostat, partial(self._transmit, thermostat, command, is_heard))

    def when_awake(self, thermostat, action):
        if thermostat.is_asleep:
            self._queued[thermostat].append(action)
        else:
            action()

    def wake(self, thermostat):
        """A valve restates its old setpoint before it takes what has been queued for it."""
        if self.is_up:
            thermostat.is_asleep, thermostat.woke_at = False, self.building.now()
            self.report(thermostat)
            for action in self._queued.pop(thermostat, []):
                action()
            thermostat.is_asleep = True

    def written(self, thermostat, value):
        """Say what it says after a write."""
        self.report(thermostat)

    def _transmit(self, thermostat, command, is_heard):
        value = command.value
        if is_heard:
            command.is_answered = not command.is_astray
            thermostat.obey(value)
        self.building.note(thermostat, f"holds {thermostat.held:g} after {value:g}")
        self.written(thermostat, value)

    def _take_number(self, thermostat, payload):
        self.take_command(thermostat, float(payload))
