"""The real daemon with a broker, thermostats that obey, and ThingsBoard's double behind it."""

import json
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from urllib.parse import urlencode
from zoneinfo import ZoneInfo

from tests.support.broker import Listener, Mosquitto, wait_for
from tests.support.daemon import Daemon
from tests.support.thingsboard import ThingsBoard, running_thingsboard

TIMEZONE = "America/Halifax"
START = datetime(2026, 2, 3, 20, 31, tzinfo=ZoneInfo(TIMEZONE))
"""A Tuesday evening."""


class ObedientDevices(Listener):
    """A command to `TOPIC/set` is reported on `TOPIC`."""

    def __init__(self, port):
        super().__init__(port)
        self._client.message_callback_add("+/+/set", self._obey)

    def _obey(self, client, _, message):
        client.publish(message.topic.removesuffix("/set"), message.payload, 1, True)

    def wait_for(self, topic, value):
        wait_for(lambda: self.latest(topic) == value, f"{value} on {topic}", 30)


@dataclass
class LiveSite:
    daemon: Daemon
    broker: Mosquitto
    devices: ObedientDevices
    tb: ThingsBoard

    def api(self, path):
        status, body = self.daemon.get(path)
        assert status == 200, body
        return json.loads(body)

    def zone(self, name):
        return self.api(f"/api/zones?{urlencode({'zone': name})}")

    def in_thingsboard(self, zone, key):
        """The latest value there, or None. An empty `zone` is the gateway's device."""
        device = self.tb.devices.get(f"test {zone}" if zone else "gateway")
        return device.latest(key) if device and key in device.series else None

    def wait_for_thingsboard(self, zone, key, value):
        wait_for(lambda: self.in_thingsboard(zone, key) == value, f"{key} of {zone}: {value}", 30)


@contextmanager
def live_site(folder, points, readings, extra="", site="", prepare=None, ticks=0, start=START):
    """Start it once for a module's tests.

    `readings` are retained payloads by topic, and `extra` and `site` more of the site file.
    `prepare(daemon)` runs before the start, to import a history. A forecast setback needs 2 ticks.
    """
    (folder / "points.csv").write_text(points, encoding="utf-8")
    with (
        Mosquitto(folder) as broker,
        ObedientDevices(broker.port) as devices,
        running_thingsboard() as tb,
    ):
        extra = f'[thingsboard]\nurl = "{tb.url}"\ntoken = "{tb.token}"\n{extra}'
        with Daemon(folder, broker.url, extra, start.timestamp(), TIMEZONE, site) as daemon:
            tb.clock = daemon.now
            if prepare:
                prepare(daemon)
            for topic, payload in readings.items():
                devices.publish(topic, payload, retain=True)
            daemon.start()
            wait_for(lambda: daemon.get("/healthz")[0] == 200, "the broker link")
            wait_for(lambda: daemon.metric('link_up{link="thingsboard"}'), "ThingsBoard")
            wait_for(lambda: daemon.metric("messages_received_total") >= len(readings), "readings")
            for _ in range(ticks):
                daemon.tick()
            yield LiveSite(daemon, broker, devices, tb)
