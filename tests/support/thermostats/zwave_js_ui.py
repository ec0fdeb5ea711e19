"""Z-Wave JS UI: an echo with the last report's time, and the truth five seconds later."""

import json
from functools import partial

from tests.support.thermostats.bridge import Bridge

READ_BACK_S = 5
SENSOR, MODE, SETPOINT, WAKE_UP = 49, 64, 67, 132
CLASS_NAMES = {
    SENSOR: "sensor_multilevel",
    MODE: "thermostat_mode",
    SETPOINT: "thermostat_setpoint",
    WAKE_UP: "wake_up",
}


def _kind(thermostat):
    """The number of its setpoint, and of the mode that uses it."""
    return 2 if thermostat.cools else 1


class TimeValue(Bridge):
    """The default settings: value ids under each node's name, and a time beside each value."""

    qos = 1

    def __init__(self, prefix):
        super().__init__(prefix)
        self._client = f"{prefix}/_CLIENTS/ZWAVE_GATEWAY-{prefix}-ui"
        self._cache = {}
        self._expected = {}

    def rows(self, thermostat):
        return [{"topic": self._node_topic(thermostat), "dialect": "zwave-js-ui"}]

    def routes(self):
        writes = {
            f"{self._topic(t, SETPOINT)}/set": partial(self._set, t) for t in self.thermostats
        }
        return writes | {f"{self._client}/api/pollValue/set": self._poll}

    def report(self, thermostat):
        if self._expected.get(thermostat) == thermostat.held:
            del self._expected[thermostat]
        self._take_report(thermostat, SETPOINT, thermostat.held)

    def report_temperature(self, thermostat):
        self._take_report(thermostat, SENSOR, thermostat.temperature)

    def report_all(self, thermostat):
        self._status(thermostat)
        self._take_report(thermostat, MODE, _kind(thermostat))
        if thermostat.wake_up_s:
            self._take_report(thermostat, WAKE_UP, thermostat.wake_up_s)
        super().report_all(thermostat)

    def written(self, thermostat, value):
        self._active(thermostat)
        self._show(thermostat, SETPOINT, value, self._cache[thermostat, SETPOINT][1])
        self._expected[thermostat] = value
        self.building.after(READ_BACK_S, partial(self._read_back, thermostat))

    def wake(self, thermostat):
        self._status(thermostat, "Awake")
        super().wake(thermostat)
        self._status(thermostat)

    def when_awake(self, thermostat, action):
        """The driver keeps a node awake until it has read the setpoint back."""
        if thermostat in self._expected:
            action()
        else:
            super().when_awake(thermostat, action)

    def deliver(self, thermostat, command, is_heard=True):
        """A newer write takes the place of one that is queued for a sleeping node."""
        queue = self._queued[thermostat]
        queue[:] = [action for action in queue if action.func != self._transmit]
        super().deliver(thermostat, command, is_heard)

    def connected(self):
        self.publish(f"{self._client}/status", {"value": True, "time": self._ms()}, retain=True)

    def start(self):
        super().start()
        self.publish(f"{self.prefix}/driver/status", True, retain=True)
        for thermostat in self.thermostats:
            self._status(thermostat, "Unknown")
            self._status(thermostat)
        for (thermostat, command_class), (value, time) in self._cache.items():
            self._show(thermostat, command_class, value, time)

    def stop(self, cleanly):
        if cleanly:
            self.publish(f"{self.prefix}/driver/status", False, retain=True)
        else:
            self.publish(f"{self._client}/status", {"value": False}, retain=True)
        self._expected.clear()
        super().stop(cleanly)

    def _ms(self):
        return int(self.building.now() * 1000)

    def _node_topic(self, thermostat):
        return f"{self.prefix}/{thermostat.room.name}/Thermostat_{thermostat.node}"

    def _endpoint(self, command_class):
        return f"{command_class}/0"

    def _topic(self, thermostat, command_class):
        name = {SENSOR: "Air_temperature", MODE: "mode", WAKE_UP: "wakeUpInterval"}.get(
            command_class, f"setpoint/{_kind(thermostat)}"
        )
        return f"{self._node_topic(thermostat)}/{self._endpoint(command_class)}/{name}"

    def _payload(self, value, time, **more):
        return {"time": time, "value": value, **more}

    def _value_payload(self, thermostat, command_class, value, time):
        return self._payload(value, time)

    def _status(self, thermostat, status=None):
        status = status or ("Asleep" if thermostat.wake_up_s else "Alive")
        payload = self._payload(True, self._ms(), status=status, nodeId=thermostat.node)
        self.publish(f"{self._node_topic(thermostat)}/status", payload, retain=True)

    def _active(self, thermostat):
        payload = self._payload(self._ms(), self._ms())
        self.publish(f"{self._node_topic(thermostat)}/lastActive", payload, retain=True)

    def _take_report(self, thermostat, command_class, value):
        if self.is_up:
            _, before = self._cache.get((thermostat, command_class), (None, 0))
            self._active(thermostat)
            self._show(thermostat, command_class, value, max(self._ms(), before + 1))

    def _show(self, thermostat, command_class, value, time):
        self._cache[thermostat, command_class] = value, time
        payload = self._value_payload(thermostat, command_class, value, time)
        self.publish(self._topic(thermostat, command_class), payload, retain=True)

    def _read_back(self, thermostat):
        if self._expected.pop(thermostat, None) is not None:
            self.report(thermostat)

    def _set(self, thermostat, payload):
        value = json.loads(payload)
        self.take_command(thermostat, value["value"] if isinstance(value, dict) else value)

    def _poll(self, payload):
        request = json.loads(payload)
        (asked,) = request["args"]
        (thermostat,) = (t for t in self.thermostats if t.node == asked["nodeId"])
        value_id = [asked.get(key) for key in ("commandClass", "property", "propertyKey")]
        if value_id != [SETPOINT, "setpoint", _kind(thermostat)] or asked.get("endpoint"):
            raise ValueError("not the setpoint")
        if self.is_up:
            self.when_awake(thermostat, partial(self._answer, thermostat, request))

    def _answer(self, thermostat, request):
        self.report(thermostat)
        answer = {"success": True, "message": "Success zwave api call", "result": thermostat.held}
        self.publish(f"{self._client}/api/pollValue", answer | request | {"origin": request})


class RawValues(TimeValue):
    """Node numbers and bare values, so that nothing tells an echo from a report."""

    def _node_topic(self, thermostat):
        return f"{self.prefix}/{thermostat.node}"

    def _payload(self, value, time, **more):
        return value


class WholeObjects(TimeValue):
    """Named topics, and each value with its unit and range."""

    def _endpoint(self, command_class):
        return f"{CLASS_NAMES[command_class]}/endpoint_0"

    def _value_payload(self, thermostat, command_class, value, time):
        whole = {"nodeId": thermostat.node, "commandClass": command_class, "endpoint": 0}
        if command_class in (SENSOR, SETPOINT):
            whole["unit"] = f"°{thermostat.unit}"
        if command_class == SETPOINT:
            whole |= {"property": "setpoint", "propertyKey": _kind(thermostat), "writeable": True}
            whole |= {"min": thermostat.lowest, "max": thermostat.highest}
        return whole | {"value": value, "lastUpdate": time}
