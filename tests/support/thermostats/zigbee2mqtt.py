"""Zigbee2MQTT with its defaults: an optimistic echo, the whole cache each time, none retained."""

import json
from functools import partial

from tests.support.thermostats.bridge import Bridge


def _field(thermostat):
    """Makers differ in what they call the heating setpoint."""
    if thermostat.cools:
        return "occupied_cooling_setpoint"
    return "current_heating_setpoint" if thermostat.step == 1 else "occupied_heating_setpoint"


def _mode(thermostat):
    return "cool" if thermostat.cools else "heat"


def _listed(thermostat):
    def feature(kind, name, access, **more):
        return {"type": kind, "name": name, "property": name, "access": access, **more}

    limits = {
        "value_min": thermostat.lowest,
        "value_max": thermostat.highest,
        "value_step": thermostat.step,
    }
    features = [
        feature("numeric", _field(thermostat), 7, unit="°C", **limits),
        feature("numeric", "local_temperature", 5, unit="°C"),
        feature("enum", "system_mode", 7, values=["off", _mode(thermostat)]),
    ]
    exposes = [{"type": "climate", "features": features}, feature("numeric", "battery", 1)]
    return {
        "ieee_address": f"0x{thermostat.node:016x}",
        "type": "EndDevice",
        "friendly_name": thermostat.name,
        "disabled": False,
        "definition": {"model": "TRV", "description": "Radiator valve", "exposes": exposes},
    }


class Zigbee2Mqtt(Bridge):
    def __init__(self, prefix):
        super().__init__(prefix)
        self._cached = {}

    def rows(self, thermostat):
        return [{"topic": self._topic(thermostat), "dialect": "zigbee2mqtt"}]

    def routes(self):
        return {
            f"{self._topic(thermostat)}/{verb}": partial(handler, thermostat)
            for thermostat in self.thermostats
            for verb, handler in (("set", self._set), ("get", self._get))
        }

    def report(self, thermostat):
        self._cache(thermostat, thermostat.held)

    def report_temperature(self, thermostat):
        self._cache(thermostat, self._cached.get(thermostat, thermostat.held))

    def written(self, thermostat, value):
        self.unread.add(thermostat)
        self._cache(thermostat, value)

    def connected(self):
        coordinator = {"type": "Coordinator", "friendly_name": "Coordinator", "definition": None}
        devices = [coordinator, *map(_listed, self.thermostats)]
        self.publish(f"{self.prefix}/bridge/state", {"state": "online"}, retain=True)
        self.publish(f"{self.prefix}/bridge/devices", devices, retain=True)

    def start(self):
        super().start()
        for thermostat, value in self._cached.items():
            self._cache(thermostat, value)

    def stop(self, cleanly):
        self.publish(f"{self.prefix}/bridge/state", {"state": "offline"}, retain=True)
        super().stop(cleanly)

    def _topic(self, thermostat):
        return f"{self.prefix}/{thermostat.name}"

    def _cache(self, thermostat, setpoint):
        if not self.is_up:
            return
        self._cached[thermostat] = setpoint
        state = {"battery": 87, "local_temperature": thermostat.temperature}
        state |= {"system_mode": _mode(thermostat), _field(thermostat): setpoint}
        self.publish(self._topic(thermostat), state)

    def _set(self, thermostat, payload):
        command = json.loads(payload)
        if command.keys() != {_field(thermostat)}:
            raise ValueError("not the setpoint alone")
        self.take_command(thermostat, command[_field(thermostat)])

    def _get(self, thermostat, payload):
        if _field(thermostat) in json.loads(payload):
            self.report(thermostat)
            self.unread.discard(thermostat)


class Talkative(Zigbee2Mqtt):
    """Its valves report something else first, which repeats the echo before the true answer."""

    def _get(self, thermostat, payload):
        self.report_temperature(thermostat)
        super()._get(thermostat, payload)
