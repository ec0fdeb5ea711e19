"""A real mosquitto on loopback, and a client that listens and publishes."""

import itertools
import json
import os
import shutil
import signal
import socket
import struct
import subprocess
import threading
import time
from contextlib import contextmanager, suppress

import pytest
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

# Each process has ports of its own, below those that the system hands to outgoing connections.
_FIRST_PORT = 10_000 + os.getpid() % 40 * 300
_PORTS = itertools.cycle(range(_FIRST_PORT, _FIRST_PORT + 300))


def free_port():
    while True:
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port := next(_PORTS)))
            return port


def wait_for(condition, what="the condition", timeout=60):
    """Return the condition's first true value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.02)
    return value


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def mosquitto_program():
    return shutil.which("mosquitto") or shutil.which("mosquitto", path="/usr/sbin")


class Mosquitto:
    def __init__(self, folder, settings="allow_anonymous true"):
        if not mosquitto_program():
            pytest.skip("needs mosquitto")
        self.port = free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self._settings = folder / f"mosquitto-{self.port}.conf"
        # Run as root, mosquitto would become a user that cannot read the test's files.
        self._settings.write_text(
            f"listener {self.port} 127.0.0.1\nuser root\nlog_dest none\n"
            f"set_tcp_nodelay true\n{settings}\n"
        )
        self._process = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        self._process = subprocess.Popen(
            [mosquitto_program(), "-c", self._settings], stderr=subprocess.DEVNULL
        )
        wait_for(lambda: is_listening(self.port), "mosquitto")

    @contextmanager
    def suspended(self):
        """Its connections stay open, and it reads nothing from them."""
        self._process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._process.send_signal(signal.SIGCONT)

    def stop(self, cleanly=False):
        if self._process:
            self._process.send_signal(signal.SIGTERM if cleanly else signal.SIGKILL)
            self._process.wait()


def flood(broker, messages, qos=1, retain=False):
    """Publish as fast as can be, and block until the broker has taken it all."""

    def packet(first, body):
        size, length = len(body), b""
        while size > 127:
            size, length = size >> 7, length + bytes([size & 127 | 128])
        return bytes([first]) + length + bytes([size]) + body

    with socket.create_connection(("127.0.0.1", broker.port), 30) as device:
        device.sendall(packet(0x10, b"\0\4MQTT\4\2\0\0\0\0"))
        for number, (topic, payload) in enumerate(messages, 1):
            head = struct.pack("!H", len(topic)) + topic.encode() + number.to_bytes(2) * qos
            device.sendall(packet(0x30 | qos << 1 | retain, head + payload))
        device.sendall(packet(0xC0, b""))
        device.makefile("rb").read(4 + 4 * qos * len(messages) + 2)


class Listener:
    """Keeps `(topic, payload)` of all that matches its filter."""

    def __init__(self, port, topic_filter="#"):
        self.messages = []
        subscribed = threading.Event()
        self._client = Client(CallbackAPIVersion.VERSION2)
        self._client.reconnect_delay_set(0.1, 0.5)
        self._client.on_connect = lambda client, *_: client.subscribe(topic_filter, 1)
        self._client.on_subscribe = lambda *_: subscribed.set()
        self._client.on_message = lambda _c, _u, m: self.messages.append((m.topic, m.payload))
        self._client.connect("127.0.0.1", port)
        self._client.loop_start()
        assert subscribed.wait(30)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._client.disconnect()
        self._client.loop_stop()

    def publish(self, topic, payload, retain=False):
        self._client.publish(topic, payload, 1, retain).wait_for_publish(30)

    def on(self, topic):
        """The JSON payloads seen on a topic so far."""
        return [json.loads(data) for seen, data in list(self.messages) if seen == topic and data]

    def latest(self, topic):
        return (self.on(topic) or [{}])[-1]
