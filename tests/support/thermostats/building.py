"""Rooms, their bridges and their people on one MQTT connection, under the site's clock."""

import heapq
import itertools
import json
import queue
import threading
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from paho.mqtt.client import Client, MQTTv5
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.subscribeoptions import SubscribeOptions

ADVICE = "zonecast/test/"
TEMPERATURE_EVERY_S = 600


@dataclass(eq=False)
class Room:
    """Its presence sensor retains its state, and restates it on connecting."""

    name: str
    thermostats: tuple = ()
    is_occupied: bool = False
    occupied_until: float = 0

    @classmethod
    def behind(cls, bridge, name, *thermostats):
        room = cls(name, thermostats)
        for thermostat in thermostats:
            thermostat.room = room
            bridge.add(thermostat)
        return room

    @property
    def topic(self):
        return f"presence/{self.name}"


class Building:
    """Its thread answers commands even while a test waits for a process. `lock` guards it all."""

    def __init__(self, rooms, port, now):
        self.rooms, self.now = rooms, now
        self.thermostats = [thermostat for room in rooms for thermostat in room.thermostats]
        self.bridges = list(dict.fromkeys(thermostat.bridge for thermostat in self.thermostats))
        self.lock = threading.RLock()
        self.round_trips = 0
        self.objections = defaultdict(list)
        """What the daemon should never have sent, by what is wrong with it."""
        self._diary = defaultdict(list)
        self.is_connected = False
        self._routes, self._advice, self._timers = {}, {}, []
        for bridge in self.bridges:
            bridge.building = self
            self._routes |= bridge.routes()
        self._port, self._order = port, itertools.count()
        self._inbox = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._run)
        self._is_closing = False
        self._client = Client(CallbackAPIVersion.VERSION2, protocol=MQTTv5)

    def __enter__(self):
        client = self._client
        # All that it hears is then the daemon's, with the retain flag that the daemon gave it.
        options = SubscribeOptions(1, noLocal=True, retainAsPublished=True, retainHandling=2)
        client.max_inflight_messages_set(0)
        client.reconnect_delay_set(0.1, 0.2)
        client.on_connect = lambda *_: client.subscribe("#", options=options)
        client.on_subscribe = lambda *_: self._inbox.put(self._connected)
        client.on_disconnect = lambda *_: self._inbox.put(self._disconnected)
        client.on_message = lambda _c, _u, message: self._inbox.put(partial(self._take, message))
        client.connect("127.0.0.1", self._port)
        client.loop_start()
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._is_closing = True
        self._thread.join()
        self._client.disconnect()
        self._client.loop_stop()

    def switch_on(self):
        """Every device reports, and from then on keeps its own hours."""
        with self.lock:
            for bridge in self.bridges:
                bridge.start()
            for number, thermostat in enumerate(self.thermostats, 1):
                bridge, share = thermostat.bridge, number / len(self.thermostats)
                bridge.report_all(thermostat)
                report = partial(bridge.report_temperature, thermostat)
                self._repeat(TEMPERATURE_EVERY_S, share, report)
                if thermostat.wake_up_s:
                    self._repeat(thermostat.wake_up_s, share, partial(bridge.wake, thermostat))

    def set_occupied(self, room, is_occupied):
        with self.lock:
            room.is_occupied = is_occupied
            self.publish(room.topic, is_occupied, 1, retain=True)
            for thermostat in room.thermostats:
                self.note(thermostat, "has company" if is_occupied else "is left alone")

    def turn_dial(self, thermostat, value):
        with self.lock:
            self.note(thermostat, f"is turned to {value:g}")
            thermostat.turn(value, self.round_trips)
            thermostat.bridge.report(thermostat)

    def advice(self, zone):
        return json.loads(self._advice.get(zone) or "{}")

    def publish(self, topic, payload, qos, retain):
        if isinstance(payload, float) and payload.is_integer():
            payload = int(payload)
        text = payload if isinstance(payload, str) else json.dumps(payload)
        self._client.publish(topic, text, qos, retain)

    def after(self, seconds, action):
        with self.lock:
            heapq.heappush(self._timers, (self.now() + seconds, next(self._order), action))

    def catch_up(self):
        """Do what has come due."""
        assert self._thread.is_alive(), "the building has failed"
        with self.lock:
            while self._timers and self._timers[0][0] <= self.now():
                heapq.heappop(self._timers)[2]()

    def object(self, fault, detail):
        self.objections[fault].append(f"{self.now() % 86400:.0f} {detail}")

    def note(self, thermostat, what):
        self._diary[thermostat].append(f"{self.now() % 86400:.0f} {what}")

    def story(self, thermostat):
        """What has happened to it, to explain a failure."""
        return (
            f"{thermostat.name} behind {type(thermostat.bridge).__name__}, waking every "
            f"{thermostat.wake_up_s} s, at {thermostat.held:g} for {thermostat.chosen:g}: "
            + "; ".join(self._diary[thermostat])
        )

    def _repeat(self, every_s, share, action):
        def again():
            action()
            self._repeat(every_s, 1 - (self.now() - due) % every_s / every_s, action)

        due = self.now() + every_s * share
        self.after(every_s * share, again)

    def _run(self):
        while not self._is_closing:
            with suppress(queue.Empty):
                action = self._inbox.get(timeout=0.05)
                with self.lock:
                    action()
            self.catch_up()

    def _connected(self):
        self.is_connected = True
        for room in self.rooms:
            self.publish(room.topic, room.is_occupied, 1, retain=True)
        for bridge in self.bridges:
            bridge.connected()

    def _disconnected(self):
        self.is_connected = False

    def _take(self, message):
        topic, payload = message.topic, message.payload
        if topic.startswith("zonecast/"):
            self._advice[topic.removeprefix(ADVICE)] = payload
            return
        if message.retain:
            self.object("retained", f"{topic} {payload}")
        try:
            self._routes[topic](payload)
        except (KeyError, ValueError, TypeError, AttributeError) as error:
            self.object("not for a setpoint", f"{topic} {payload}: {error!r}")
