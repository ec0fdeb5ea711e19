"""Device traffic for a broker on loopback. Packets are built here so that a burst is one write."""

import itertools
import random
import socket
import struct
import threading
import time
from contextlib import suppress

from zonecast.signals import SETPOINTS, Signal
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
        threading.Thread(target=self._discard_acknowledgements, daemon=True).start()

    def steady(self, rate, seconds, each=lambda count: None):
        began = time.monotonic()
        for count in range(int(rate * seconds)):
            if (wait := began + count / rate - time.monotonic()) > 0:
                time.sleep(wait)
            self._socket.sendall(self._next())
            each(count)

    def burst(self, count):
        self._socket.sendall(b"".join(self._next() for _ in range(count)))

    def arrive(self, zone):
        self.values[zone, Signal.OCCUPIED] = 1
        self._socket.sendall(self._packet(zone, Signal.OCCUPIED, 1))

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
