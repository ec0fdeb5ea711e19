"""Z-Way's three MQTT apps. None answers a write: the controller reads the level back at once."""

from functools import partial

from tests.support.thermostats.bridge import Bridge

TEMPERATURE, MODE = "49-1", "64"


def _setpoint(thermostat):
    return "67-2" if thermostat.cools else "67-1"


def _id(thermostat, subtype):
    return f"ZWayVDev_zway_{thermostat.node}-0-{subtype}"


class _App(Bridge):
    mode_on = "on"

    def rows(self, thermostat):
        wake_up_s = thermostat.wake_up_s or ""
        return [{"topic": self._address(thermostat), "dialect": "zway", "wake_up_s": wake_up_s}]

    def report(self, thermostat):
        self._level(thermostat, _setpoint(thermostat), thermostat.held)

    def report_temperature(self, thermostat):
        self._level(thermostat, TEMPERATURE, thermostat.temperature)

    def report_all(self, thermostat):
        self._level(thermostat, MODE, self.mode_on)
        super().report_all(thermostat)


class MqttClient(_App):
    """The built-in app, which retains nothing and says nothing on connecting."""

    can_be_caught_up_with = False

    def routes(self):
        return {
            f"{self.prefix}/set/{_id(t, _setpoint(t))}": partial(self._take_number, t)
            for t in self.thermostats
        }

    def _address(self, thermostat):
        return f"{self.prefix}/status/ZWayVDev_zway_{thermostat.node}"

    def _level(self, thermostat, subtype, level):
        kind = {TEMPERATURE: "sensorMultilevel", MODE: "switchBinary"}.get(subtype, "thermostat")
        metrics = {"level": level, "title": thermostat.name, "isFailed": False}
        if subtype != MODE:
            metrics["scaleTitle"] = f"°{thermostat.unit}"
        if kind == "thermostat":
            metrics |= {"min": thermostat.lowest, "max": thermostat.highest}
        device = _id(thermostat, subtype)
        whole = {"id": device, "deviceType": kind, "updateTime": int(self.building.now())}
        self.publish(f"{self.prefix}/status/{device}", level)
        self.publish(f"{self.prefix}/data/{device}", whole | {"metrics": metrics})


class Edubits(_App):
    def routes(self):
        routes = {}
        for thermostat in self.thermostats:
            topic = f"{self.prefix}/{_id(thermostat, _setpoint(thermostat))}"
            routes[f"{topic}/set"] = partial(self._take_number, thermostat)
            routes[f"{topic}/status"] = partial(self._resend, thermostat)
        return routes

    def connected(self):
        self.publish(f"{self.prefix}/connected", 2, retain=True)

    def stop(self, cleanly):
        self.publish(f"{self.prefix}/connected", 0, retain=True)
        super().stop(cleanly)

    def _resend(self, thermostat, _payload):
        self.report(thermostat)

    def _address(self, thermostat):
        return f"{self.prefix}/ZWayVDev_zway_{thermostat.node}"

    def _level(self, thermostat, subtype, level):
        self.publish(f"{self.prefix}/{_id(thermostat, subtype)}", level, retain=True)


class WbMqttNative(_App):
    """It has no last will, so nothing shows that it is down."""

    mode_on = 1

    def routes(self):
        return {
            f"{self._topic(t, _setpoint(t))}/on": partial(self._take_number, t)
            for t in self.thermostats
        }

    def connected(self):
        self.publish(f"{self.prefix}/connected", 1, retain=True)
        for thermostat in self.thermostats:
            self.report_all(thermostat)

    def _address(self, thermostat):
        return f"{self.prefix}/controls/{thermostat.node}"

    def _topic(self, thermostat, subtype):
        title = {TEMPERATURE: "Air", MODE: "Operation"}.get(subtype, "Room target")
        return f"{self.prefix}/controls/{title} {thermostat.node}-0-{subtype}"

    def _level(self, thermostat, subtype, level):
        self.publish(self._topic(thermostat, subtype), level, retain=True)
