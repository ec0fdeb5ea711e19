"""A running site whose office is set back in earnest, and whose hall in a dry run."""

import json
from contextlib import contextmanager
from http.client import HTTPConnection

from tests.support import office
from tests.support.broker import Listener, Mosquitto, wait_for
from tests.support.daemon import Daemon

ODD_DEVICE = "<img src=x> {{1}} heat"
POINTS = f"""\
zone,signal,topic,command_topic
office,occupied,office/occupied,
office,heat_setpoint,office/heat,office/heat/set
office,heat_setpoint,office/radiator,
hall,occupied,hall/occupied,
hall,heat_setpoint,{ODD_DEVICE},hall/heat/set
"""
SETTINGS = '[control]\nmode = "on"\nonly = "office"\n[advice]\nvacant = ["2026-11-01/2026-11-30"]\n'
AT_REST = {
    "office/occupied": "false",
    "hall/occupied": "false",
    "office/heat": "21",
    "office/radiator": "21",
    ODD_DEVICE: "20",
}


class Devices(Listener):
    """The office's thermostat takes each command and reports it, unless it is deaf."""

    def __init__(self, port):
        super().__init__(port)
        self.is_deaf = False
        self._client.message_callback_add("office/heat/set", self._obey)

    def _obey(self, client, _, message):
        if not self.is_deaf:
            client.publish("office/heat", message.payload, 1, True)

    def wait_for_office(self, celsius):
        wait_for(lambda: self.latest("office/heat") == celsius, f"{celsius} °C", 20)


@contextmanager
def controlled_site(folder, extra="", site="", on_made=lambda daemon: None):
    (folder / "points.csv").write_text(POINTS)
    start = office.at(1).timestamp()
    with (
        Mosquitto(folder) as broker,
        Devices(broker.port) as devices,
        Daemon(folder, broker.url, SETTINGS + extra, start, site=site) as daemon,
    ):
        on_made(daemon)
        for topic, payload in AT_REST.items():
            devices.publish(topic, payload, retain=True)
        daemon.start()
        devices.wait_for_office(16)
        yield daemon, devices


def post(daemon, action, body="{}", headers=None):
    """The status and the answer. A header that is None is left out."""
    headers = {"Content-Type": "application/json"} | (headers or {})
    connection = HTTPConnection("127.0.0.1", daemon.port, timeout=60)
    given = {name: value for name, value in headers.items() if value is not None}
    connection.request("POST", f"/api/actions/{action}", body, given)
    with connection.getresponse() as response:
        is_json = response.headers.get_content_type() == "application/json"
        return response.status, json.load(response) if is_json else {}
