"""What the server does with one connection's publishes."""

import asyncio
import re
from decimal import Decimal

from tests.support.thingsboard.faults import Fate, RefusalError
from tests.support.thingsboard.tenant import parse, typed

IDLE_S = 600
CHUNK = re.compile(r"v2/sw/request/(\d+)/chunk/(\d+)")


class Api:
    def __init__(self, server, link):
        self._server, self._link, self._device = server, link, link.device
        self._is_gateway = link.device.is_gateway
        self._active_at = {}
        self._acknowledged_connects = set()
        self._packages = {}
        self._calls_sent = []

    def receive(self, publish):
        self._server.publishes.append(publish)
        if publish.qos != 1:
            self._server.complaints.append(f"QoS {publish.qos} on {publish.topic}")
        fate = self._server.faults.fate(publish) or Fate()
        is_early = publish.device not in self._acknowledged_connects
        if publish.device and is_early and publish.topic != "v1/gateway/connect":
            self._server.complaints.append(
                f"{publish.topic} for {publish.device} before its connect's ack"
            )
        _after(fate.wait_s, self._handle, publish, fate)

    def pinged(self):
        if self._device.overwrite_activity:
            for device in filter(self.listens_for, list(self._active_at)):
                self._active_at[device] = self._server.clock()

    def listens_for(self, device):
        return self._server.clock() - self._active_at.get(device, -IDLE_S) < IDLE_S

    def push_attributes(self, device, data):
        if self.listens_for(device):
            self._link.send("v1/gateway/attributes", {"device": device.name, "data": data})
        elif device is self._device and "v1/devices/me/attributes" in self._link.subscriptions:
            self._link.send("v1/devices/me/attributes", data)

    def send_calls(self, device):
        for rpc in device.rpcs:
            is_due = not rpc.delivered and self._server.clock() < rpc.expires
            if is_due and not any(rpc is sent for sent in self._calls_sent):
                self._send_call(device, rpc)

    def _send_call(self, device, rpc):
        call = {"method": rpc.method, "params": rpc.params}
        if self.listens_for(device):
            topic, payload = (
                "v1/gateway/rpc",
                {"device": device.name, "data": call | {"id": rpc.id}},
            )
        elif device is self._device and "v1/devices/me/rpc/request/+" in self._link.subscriptions:
            topic, payload = f"v1/devices/me/rpc/request/{rpc.id}", call
        else:
            return
        self._calls_sent.append(rpc)
        rpc.delivered = not rpc.persistent
        self._link.send(topic, payload, lambda: setattr(rpc, "delivered", True))

    def _handle(self, publish, fate):
        for_zones = publish.topic.startswith("v1/gateway/")
        if not self._link.is_open or (for_zones and not self._is_gateway):
            return
        try:
            if fate.failure:
                raise RefusalError(fate.failure)
            try:
                answer = self._zone_topic(publish) if for_zones else self._own_topic(publish)
            except (KeyError, TypeError, AttributeError):
                raise RefusalError("misread") from None
            except ValueError:
                raise RefusalError("invalid") from None
        except RefusalError as refusal:
            self._server.refusals.append(refusal.args[0])
            self._refuse(publish, refusal.args[0])
            return
        is_data = publish.topic in ("v1/gateway/telemetry", "v1/gateway/attributes")
        each = len(publish.json) if is_data and self._server.mode == "old" else 1
        _after(fate.ack_wait_s, self._acknowledge, publish, fate.acks * each)
        if is_data and not publish.qos:
            self._notice(publish, 0x81)
        if answer:
            self._link.send(*answer)

    def _acknowledge(self, publish, times):
        if times and publish.topic == "v1/gateway/connect":
            self._acknowledged_connects.add(publish.device)
        for _ in range(times):
            self._link.ack(publish.packet_id)

    def _refuse(self, publish, failure):
        link, is_new = self._link, self._server.mode == "new"
        if failure in ("rate", "queue"):
            self._overloaded(publish, is_rate=failure == "rate")
        elif failure in ("creation", "device cap") and is_new:
            link.ack(publish.packet_id, 0x80 if failure == "creation" else 0x97)
        elif failure == "invalid" and link.version == 5:
            link.ack(publish.packet_id, 0x99)
        elif failure == "misread" or (failure == "not an array" and is_new):
            link.ack(publish.packet_id, 0x83)
            link.disconnect(0x83)
        elif failure == "unknown topic":
            link.ack(publish.packet_id, 0x90)
        elif failure in ("close", "invalid"):
            link.close()

    def _overloaded(self, publish, is_rate):
        link, is_new = self._link, self._server.mode == "new"
        if not publish.topic.startswith("v1/gateway/"):
            link.disconnect(0x83)
        elif publish.topic == "v1/gateway/connect":
            if is_new:
                link.disconnect(0x8B)
        elif is_new:
            link.ack(publish.packet_id, 0x97 if is_rate else 0x80)
            link.close()
        else:
            self._notice(publish, 150 if is_rate else 128)
            link.close()

    def _notice(self, publish, reason):
        if self._link.version == 5:
            self._link.send("v1/gateway/disconnect", {"device": publish.device, "reason": reason})

    def _zone_topic(self, publish):
        handlers = {
            "connect": self._connect,
            "disconnect": self._disconnect,
            "telemetry": self._zone_telemetry,
            "attributes": self._zone_attributes,
            "attributes/request": self._zone_question,
            "rpc": self._zone_reply,
        }
        if (handler := handlers.get(publish.topic.removeprefix("v1/gateway/"))) is None:
            raise RefusalError("unknown topic")
        return handler(parse(publish.payload))

    def _zone(self, name, points=0):
        """Any message creates a zone's device if need be, and renews its downlink."""
        self._charge(points, self._server.zone_limits)
        return self._wake(self._server.get_or_create(name, "default"))

    def _wake(self, device):
        self._active_at[device] = self._server.clock()
        if device.rpcs:
            asyncio.get_running_loop().call_soon(self.send_calls, device)
        return device

    def _charge(self, points, limits):
        if not (self._server.tenant_limits.take(points) and limits.take(points)):
            raise RefusalError("rate")

    def _connect(self, message):
        name, profile = message["device"], message.get("type", "default")
        if not self.listens_for(self._server.devices.get(name)):
            self._charge(0, self._server.zone_limits)
            self._wake(self._server.get_or_create(name, profile))

    def _disconnect(self, message):
        self._active_at.pop(self._server.devices.get(message["device"]), None)

    def _each_zone(self, message, kind):
        if len(message.keys()) > 1:
            self._server.complaints.append("several zones in one publish")
        if not (zones := {name: part for name, part in message.items() if isinstance(part, kind)}):
            raise RefusalError("not an array")
        return zones.items()

    def _zone_telemetry(self, message):
        for name, entries in self._each_zone(message, list):
            if not entries:
                raise RefusalError("no answer")
            entries = [self._entry(entry) for entry in entries]
            device = self._zone(name, sum(len(values) for _, values in entries))
            for entry in entries:
                device.store(*entry)

    def _zone_attributes(self, message):
        for name, values in self._each_zone(message, dict):
            self._zone(name, len(values)).client |= self._typed(values)

    def _zone_question(self, message):
        answer = {"id": message["id"], "device": message["device"]}
        keys = {message["key"]} if "key" in message else set(message["keys"])
        is_client, device = message["client"], self._zone(message["device"])
        found = _chosen(device.client if is_client else device.shared, keys)
        if len(found) == 1 and len(keys) < 2:
            answer["value"] = next(iter(found.values()))
        elif found:
            answer["values"] = found
        return "v1/gateway/attributes/response", answer

    def _zone_reply(self, message):
        self._note_reply(self._zone(message["device"]), message["id"], message["data"])

    def _note_reply(self, device, number, reply):
        for rpc in device.rpcs:
            if rpc.id == number and self._server.clock() < rpc.expires:
                rpc.reply = typed(reply)

    def _own_topic(self, publish):
        if chunk := CHUNK.fullmatch(publish.topic):
            return self._chunk(*chunk.groups(), int(publish.payload or 0))
        topic, number = re.fullmatch(r"(?:v1/devices/me/)?(.*?)(\d*)", publish.topic).groups()
        device, limits = self._device, self._server.own_limits
        if topic == "telemetry":
            message = parse(publish.payload)
            entries = [
                self._entry(e) for e in (message if isinstance(message, list) else [message])
            ]
            self._charge(sum(len(values) for _, values in entries), limits)
            for entry in entries:
                device.store(*entry)
        elif topic == "attributes":
            values = self._typed(parse(publish.payload))
            self._charge(len(values), limits)
            device.client |= values
        elif topic == "attributes/request/":
            self._charge(0, limits)
            return f"v1/devices/me/attributes/response/{number}", self._own_attributes(publish)
        elif topic == "rpc/response/":
            self._charge(0, limits)
            self._note_reply(device, int(number), parse(publish.payload))
        elif topic != "rpc/request/":
            raise RefusalError("unknown topic")
        elif publish.json["method"] == "getSessionLimits" and self._server.faults.announce_limits:
            return f"v1/devices/me/rpc/response/{number}", self._server.announce(self._is_gateway)
        return None

    def _own_attributes(self, publish):
        asked = parse(publish.payload)
        found = {
            scope: _chosen(getattr(self._device, scope), asked[f"{scope}Keys"].split(","))
            for scope in ("client", "shared")
            if f"{scope}Keys" in asked
        }
        return {scope: values for scope, values in found.items() if values}

    def _chunk(self, request, number, size):
        package = self._packages.get(request, self._device.software)
        if size > self._server.max_payload or package is None:
            missing = b"FAILURE" if "sw_url" in self._device.shared else b"NOT_FOUND"
            self._link.send("v2/fw/error", missing if package is None else b"PAYLOAD_TOO_LARGE")
            self._link.disconnect(0x83)
            raise RefusalError("no answer")
        self._packages[request] = package
        chunk = package[size * int(number) :][:size] if size else package
        return f"v2/sw/response/{request}/chunk/{number}", chunk

    def _entry(self, entry):
        now_ms = int(self._server.clock() * 1000)
        if not isinstance(entry, dict):
            raise RefusalError("invalid")
        if not {"ts", "values"} <= entry.keys():
            self._server.complaints.append("an entry with no ts")
            return now_ms, self._typed(entry)
        if not 10**11 < entry["ts"] <= now_ms + self._server.clock_tolerance_s * 1000:
            self._server.complaints.append(f"ts {entry['ts']} is in the future, or in seconds")
        return entry["ts"], self._typed(entry["values"])

    def _typed(self, values):
        stored = {key: typed(value) for key, value in values.items() if value is not None}
        for key, value in stored.items():
            if isinstance(value, str) and isinstance(values[key], float | int | Decimal):
                self._server.complaints.append(f"{key} = {value} would be stored as a string")
        return stored


def _chosen(attributes, keys):
    return {key: value for key, value in attributes.items() if key in keys or not keys}


def _after(seconds, call, *arguments):
    if seconds:
        asyncio.get_running_loop().call_later(seconds, call, *arguments)
    else:
        call(*arguments)
