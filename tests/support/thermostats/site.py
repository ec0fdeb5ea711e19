"""The real daemon in control of a simulated building, through a real mosquitto."""

import csv
import itertools
import time
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime, timedelta

from tests.support.broker import Mosquitto, wait_for
from tests.support.daemon import BIN_S, Daemon
from tests.support.thermostats.building import Building

COLUMNS = [
    *("zone", "signal", "topic", "field", "unit", "dialect", "link", "wake_up_s"),
    *(f"command_{each}" for each in ("topic", "template", "step", "lowest", "highest")),
]
BEACON = "beacon"
"""A zone outside control. Its advice follows its dial at once, which shows what has been read."""
PATIENCE_S = 30


def vacant_around(now):
    day = datetime.fromtimestamp(now, UTC).date()
    return f'vacant = ["{day - timedelta(1)}/{day + timedelta(3)}"]'


def write_points(folder, rooms, more_rows):
    with (folder / "points.csv").open("w", encoding="utf-8", newline="") as file:
        rows = csv.DictWriter(file, COLUMNS)
        rows.writeheader()
        rows.writerow({"zone": BEACON, "signal": "heat_setpoint", "topic": BEACON})
        for room in rooms:
            rows.writerow({"zone": room.name, "signal": "occupied", "topic": room.topic})
            for thermostat in room.thermostats:
                rows.writerows(r | {"zone": room.name} for r in thermostat.bridge.rows(thermostat))
        rows.writerows(more_rows)


@contextmanager
def controlled_site(folder, rooms, now, advice, extra="", more_rows=()):
    write_points(folder, rooms, more_rows)
    settings = (
        '[control]\nmode = "on"\nwrites_per_day = 200\nwrites_per_second = 100\n'
        f"[advice]\nnobody_sleeps = true\n{advice}\n[zones.{BEACON}]\npaused = true\n{extra}"
    )
    with ExitStack() as stack:
        enter = stack.enter_context
        broker = enter(Mosquitto(folder, "allow_anonymous true\nmax_queued_messages 100000"))
        daemon = enter(Daemon(folder, broker.url, settings, now))
        building = enter(Building(rooms, broker.port, daemon.now))
        wait_for(lambda: building.is_connected, "the building's link")
        yield ControlledSite(daemon, broker, building)


class ControlledSite:
    def __init__(self, daemon, broker, building):
        self.daemon, self.broker, self.building = daemon, broker, building
        self._beacon = itertools.cycle(18 + step / 2 for step in range(13))

    def open(self):
        self.start()
        self.building.switch_on()
        self.round_trip()

    def start(self):
        self.daemon.start()
        self.round_trip()

    def round_trip(self):
        """Return when the daemon has read all that the building has said."""
        building = self.building

        def shown():
            return building.advice(BEACON).get("recommended_from")

        def is_answered():
            value = next(value for value in self._beacon if value != shown())
            with building.lock:
                building.catch_up()
                building.publish(BEACON, value, 1, retain=False)
            return self.reaches(lambda: shown() == value, 1)

        wait_for(is_answered, "the daemon to answer")
        building.round_trips += 1

    def pass_time(self, seconds):
        """One leap, but for a stop at each quarter of an hour, where advice is due."""
        self._let_read_backs_finish()
        end = self.daemon.now() + seconds
        while (self.daemon.now() // BIN_S + 1) * BIN_S <= end:
            self.daemon.tick()
        self.daemon.set_time(max(end, self.daemon.now()))
        self.round_trip()

    def tick(self):
        self.round_trip()
        self.daemon.tick()
        self.round_trip()

    def has_alarm(self, zone):
        return self.building.advice(zone).get("alarm_not_restored") is True

    def _let_read_backs_finish(self):
        """A leap would make a prompt answer a slow one. After a crash, no question may come."""
        unread = [bridge.unread for bridge in self.building.bridges]
        if any(unread):
            self.reaches(lambda: not any(unread), 3)
            for each in unread:
                each.clear()
            self.round_trip()

    @staticmethod
    def reaches(condition, seconds=PATIENCE_S):
        """Wait without failing, so that a scenario goes on and records which rooms fell short."""
        deadline = time.monotonic() + seconds
        while not (holds := condition()) and time.monotonic() < deadline:
            time.sleep(0.005)
        return holds
