"""Thermostats with topics of their own, which retain their state and restate it on connecting."""

import json
from functools import partial

from tests.support.thermostats.bridge import Bridge


class BareNumbers(Bridge):
    qos = 1
    field = template = ""

    def rows(self, thermostat):
        topic, unit = self._topic(thermostat), thermostat.unit
        setpoint = {
            "signal": thermostat.signal,
            "topic": f"{topic}/target",
            "field": self.field,
            "unit": unit,
            "command_topic": f"{topic}/command",
            "command_template": self.template,
            "wake_up_s": thermostat.wake_up_s or "",
        }
        if thermostat.step != (1 if unit == "F" else 0.5):
            setpoint["command_step"] = thermostat.step
        setpoint |= {"command_lowest": thermostat.lowest, "command_highest": thermostat.highest}
        return [setpoint, {"signal": "temperature", "topic": f"{topic}/air", "unit": unit}]

    def routes(self):
        return {f"{self._topic(t)}/command": partial(self._take, t) for t in self.thermostats}

    def report(self, thermostat):
        state = {self.field: thermostat.held} if self.field else thermostat.held
        self.publish(f"{self._topic(thermostat)}/target", state, retain=True)

    def report_temperature(self, thermostat):
        self.publish(f"{self._topic(thermostat)}/air", thermostat.temperature, retain=True)

    def connected(self):
        for thermostat in self.thermostats:
            self.report(thermostat)

    def _topic(self, thermostat):
        return f"{self.prefix}/{thermostat.node}"

    def _take(self, thermostat, payload):
        self._take_number(thermostat, payload)


class JsonObjects(BareNumbers):
    field, template = "target", '{"target": {value}, "source": "gateway"}'

    def _take(self, thermostat, payload):
        value = (command := json.loads(payload))["target"]
        if command != {"target": value, "source": "gateway"}:
            raise ValueError("not the template")
        self.take_command(thermostat, value)
