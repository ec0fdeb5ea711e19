"""The real Home Assistant as a process, and a thermostat for it on MQTT."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

ROOT = Path(__file__).parents[3]
BLUEPRINT = ROOT / "deploy/home-assistant/zonecast.yaml"
INSTALLED = ROOT / "build/home-assistant"
needs_home_assistant = pytest.mark.skipif(
    not (INSTALLED / ".installed").exists(), reason="needs Home Assistant: make home-assistant"
)


class HomeAssistant:
    """Runs in `folder` on the clock of `daemon`. `settings` is its configuration.yaml."""

    def __init__(self, folder, broker, daemon, settings):
        blueprints = folder / "blueprints/automation"
        blueprints.mkdir(parents=True)
        shutil.copy(BLUEPRINT, blueprints)
        (folder / "configuration.yaml").write_text(yaml.safe_dump(settings, sort_keys=False))
        self._argv = [
            INSTALLED / "bin/python",
            Path(__file__).with_name("core.py"),
            folder,
            str(broker.port),
            daemon.folder / "clock-offset",
        ]
        self._log = folder / "log"
        self._process = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()
        print(self.log())

    def start(self):
        with self._log.open("ab") as log:
            self._process = subprocess.Popen(
                self._argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, text=True
            )

    def kill(self):
        self._process.kill()
        self._process.communicate()

    def entity(self, entity_id):
        """Its attributes and its `state`."""
        return self._ask()["states"].get(entity_id, {})

    def log(self):
        return self._log.read_text()

    def _ask(self):
        print(file=self._process.stdin, flush=True)
        answer = self._process.stdout.readline()
        assert answer, self.log()
        return json.loads(answer)


class Thermostat:
    """Reports on `NAME/KEY`, retained, and stores what is sent to `NAME/set/KEY` to `keeps`.

    `setpoints` has `temperature`, or `temperature_low` and `temperature_high`. `declared` is more
    of its MQTT climate entity's settings.
    """

    def __init__(self, setpoints, mode="heat", unit="C", keeps=0.5, name="valve", **declared):
        self.name, self.unit, self.keeps = name, unit, keeps
        self.values = {**setpoints, "mode": mode}
        self.settings = {
            "name": name,
            "temperature_unit": unit,
            "temp_step": keeps,
            "current_temperature_topic": f"{name}/room",
            **{f"{key}_state_topic": f"{name}/{key}" for key in self.values},
            **{f"{key}_command_topic": f"{name}/set/{key}" for key in self.values},
            **declared,
        }
        self.writes = []
        """Each value that it was sent, in its own unit."""
        self.obeys = True
        self.lowest = 0
        """A limit that it does not declare."""
        self._client = Client(CallbackAPIVersion.VERSION2)

    @property
    def setpoint(self):
        return self.values["temperature"]

    def connect(self, broker):
        self._client.reconnect_delay_set(0.1, 0.5)
        self._client.on_connect = self._report_all
        self._client.on_message = self._take
        self._client.connect("127.0.0.1", broker.port)
        self._client.loop_start()

    def close(self):
        self._client.disconnect()
        self._client.loop_stop()

    def show(self, value, key="temperature"):
        self.values[key] = value
        self._client.publish(f"{self.name}/{key}", value, 1, retain=True)

    def _report_all(self, *_):
        self._client.subscribe(f"{self.name}/set/+", 1)
        for key, value in self.values.items():
            self.show(value, key)

    def _take(self, _client, _data, message):
        key, text = message.topic.rpartition("/")[2], message.payload.decode()
        self.writes.append(text if key == "mode" else round(float(text), 1))
        if self.obeys and key != "mode":
            self.show(max(round(float(text) / self.keeps) * self.keeps, self.lowest), key)
