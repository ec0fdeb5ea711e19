"""A router fed by hand, and builders for Z-Wave JS frames."""

import json
from math import isnan

from zonecast.config.points import load_points
from zonecast.devices.router import Router
from zonecast.readings import Liveness, Message, Reading, Rejected

NOW = 1_800_000_000.0
HEADER = "zone,signal,topic,field,unit,dialect,link\n"


class Bench:
    """Keeps each signal's latest value as `(zone, signal)`, with None for unknown."""

    def __init__(self, points):
        self.points = points
        self.router = Router(points)
        self.now = NOW
        self.values = {}
        self.rejected = []

    @classmethod
    def of(cls, folder, rows):
        path = folder / "points.csv"
        path.write_text(HEADER + rows, encoding="utf-8")
        return cls(load_points(path))

    def __getitem__(self, signal):
        """The value in the list's first zone."""
        return self.values.get((self.points[0].zone, signal))

    def restart(self):
        saved, self.router = self.router.export(), Router(self.points)
        self.router.load(saved)

    def send(self, topic, payload, retain=False, link="mqtt", after=1):
        self.now += after
        if not isinstance(payload, bytes):
            payload = (payload if isinstance(payload, str) else json.dumps(payload)).encode()
        return self.take(Message(self.now, topic, payload, retain, link))

    def frame(self, frame, after=1):
        return self.send("", frame, link="hub", after=after)

    def take(self, message):
        events = self.router.decode(message)
        for reading in readings(events):
            value = None if isnan(reading.value) else round(reading.value, 2)
            self.values[reading.channel.zone, reading.channel.signal.key] = value
        self.rejected += [event.reason for event in events if isinstance(event, Rejected)]
        return events


def readings(events):
    return [event for event in events if isinstance(event, Reading)]


def liveness(events):
    return [(e.devices, e.alive) for e in events if isinstance(e, Liveness)]


def value(command_class, name, key=None, *, to=None, unit=None, endpoint=0):
    return {
        "commandClass": command_class,
        "endpoint": endpoint,
        "property": name,
        "propertyKey": key,
        "value": to,
        "metadata": {"unit": unit},
    }


def node(node_id, *values, **more):
    return {"nodeId": node_id, "status": 4, "values": list(values), **more}


def network(*nodes):
    return {"type": "result", "success": True, "result": {"state": {"nodes": list(nodes)}}}


def event(name, node_id=0, source="node", **more):
    return {"type": "event", "event": {"source": source, "event": name, "nodeId": node_id, **more}}


def update(node_id, command_class, name, key=None, *, to, endpoint=0):
    args = {"commandClass": command_class, "endpoint": endpoint, "property": name}
    return event("value updated", node_id, args=args | {"propertyKey": key, "newValue": to})
