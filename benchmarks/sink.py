"""Stands in for ThingsBoard behind a mosquitto: it answers requests, and keeps the telemetry."""

import hashlib
import json
import threading
import time

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

NO_LIMITS = {
    "maxPayloadSize": 65_536,
    "maxInflightMessages": 100,
    "rateLimits": {"messages": None},
    "gatewayRateLimits": {},
}


class Sink:
    def __init__(self, port):
        self.telemetry = []
        """Arrival time and payload. They are parsed afterwards, to keep the cores free."""
        self._package = b""
        subscribed = threading.Event()
        self._client = Client(CallbackAPIVersion.VERSION2)
        self._client.on_message = self._receive
        self._client.on_subscribe = lambda *_: subscribed.set()
        self._client.connect("127.0.0.1", port)
        self._client.subscribe([("v1/#", 0), ("v2/sw/request/#", 0)])
        self._client.loop_start()
        subscribed.wait(30)

    def close(self):
        self._client.disconnect()
        self._client.loop_stop()

    def offer(self, package):
        """Assign a software package to the gateway."""
        self._package = package
        attributes = {
            "sw_title": "bench",
            "sw_version": "1",
            "sw_size": len(package),
            "sw_checksum": hashlib.sha256(package).hexdigest(),
            "sw_checksum_algorithm": "SHA256",
        }
        self._client.publish("v1/devices/me/attributes", json.dumps(attributes))

    def entries(self, first=0):
        """Yield arrival time, device and values."""
        for arrived, payload in self.telemetry[first:]:
            for device, entries in json.loads(payload).items():
                for entry in entries:
                    yield arrived, device, entry.get("values", entry)

    def _receive(self, client, _userdata, message):
        topic = message.topic
        if topic == "v1/gateway/telemetry":
            self.telemetry.append((time.monotonic(), message.payload))
        elif topic.startswith("v1/devices/me/rpc/request/"):
            client.publish(topic.replace("request", "response"), json.dumps(NO_LIMITS))
        elif topic.startswith("v2/sw/request/"):
            size, number = int(message.payload), int(topic.rpartition("/")[2])
            chunk = self._package[number * size : (number + 1) * size]
            client.publish(topic.replace("request", "response"), chunk)
        elif topic == "v1/gateway/attributes/request":
            asked = json.loads(message.payload)
            answer = {"id": asked["id"], "device": asked["device"], "values": {}}
            client.publish("v1/gateway/attributes/response", json.dumps(answer))
