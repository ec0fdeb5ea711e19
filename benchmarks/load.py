"""Device traffic for a broker on loopback. Packets are built here so that a burst is one write."""

import itertools
import random
import socket
import struct
import threading
import time
from contextlib import suppress

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from zonecast.signals import SETPOINTS, SIGNALS, Signal
from zonecast.simulation.traffic import topic_of

_CONNECT = b"\x10\x10\x00\x04MQTT\x04\x02\x00\x00\x00\x04load"
_PUBLISH_QOS_1 = 0x32
PRESENCE_FLIPS = 0.01


class Load:
    """Each device in turn reports at QoS 1, with the time and a value near its last."""

    def __init__(self, port, devices, now=time.time):
        self.sent = 0
        self.values = {(zone, signal): value for zone, signal, value in devices}
        self.flips = PRESENCE_FLIPS
        self._turns = itertools.cycle(self.values)
        self._random = random.Random(0)
        self._now = now
        self._socket = socket.create_connection(("127.0.0.1", port))
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._socket.sendall(_CONNECT)
        self._sending = threading.Lock()
        threading.Thread(target=self._discard_acknowledgements, daemon=True).start()

    def steady(self, rate, seconds, each=lambda count: None):
        began = time.monotonic()
        for count in range(int(rate * seconds)):
            if (wait := began + count / rate - time.monotonic()) > 0:
                time.sleep(wait)
            self.burst(1)
            each(count)

    def burst(self, count):
        with self._sending:
            self._socket.sendall(b"".join(self._next() for _ in range(count)))

    def report(self, zone, signal, value):
        with self._sending:
            self.values[zone, signal] = value
            self._socket.sendall(self._packet(zone, signal, value))

    def close(self):
        self._socket.close()

    def _next(self):
        zone, signal = device = next(self._turns)
        value = self.values[device]
        if signal is Signal.OCCUPIED:
            if self._random.random() < self.flips:
                value = self.values[device] = 1 - value
        elif signal not in SETPOINTS:
            value = min(value + self._random.randrange(5) / 10, 100)
        return self._packet(zone, signal, value)

    def _packet(self, zone, signal, value):
        self.sent += 1
        topic = topic_of(zone, signal).encode()
        payload = b'{"time":%d,"value":%g}' % (self._now() * 1000, value)
        body = struct.pack(f"!H{len(topic)}sH", len(topic), topic, self.sent % 65_535 + 1) + payload
        return bytes([_PUBLISH_QOS_1, len(body)]) + body

    def _discard_acknowledgements(self):
        with suppress(OSError):
            while self._socket.recv(2**16):
                time.sleep(0.02)


class Thermostats:
    """They take each command at once, and the load reports the new setpoint from then on."""

    def __init__(self, port, load):
        self.commands = []
        """Arrival time, zone, signal and value."""
        self._load, self._own = load, dict(load.values)
        subscribed = threading.Event()
        self._client = Client(CallbackAPIVersion.VERSION2)
        self._client.on_message = self._obey
        self._client.on_subscribe = lambda *_: subscribed.set()
        self._client.connect("127.0.0.1", port)
        self._client.subscribe("building/+/+/set")
        self._client.loop_start()
        subscribed.wait(30)

    def set_back(self):
        """The zone and signal of each that is not at its own setpoint."""
        setpoints = (device for device in self._own if device[1] in SETPOINTS)
        return {each for each in setpoints if not self.is_own(each, self._load.values[each])}

    def is_own(self, device, value):
        return value == self._own[device]

    def close(self):
        self._client.disconnect()
        self._client.loop_stop()

    def _obey(self, _client, _userdata, message):
        _, zone, key, _ = message.topic.split("/")
        command = zone, SIGNALS[key], float(message.payload)
        self.commands.append((time.monotonic(), *command))
        self._load.report(*command)
