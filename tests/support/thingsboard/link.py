"""One client's connection, at the level of MQTT."""

import asyncio
import hashlib
import json

from tests.support.thingsboard import packets
from tests.support.thingsboard.api import Api
from tests.support.thingsboard.packets import Reader, frame

FILTERS = {
    "v1/devices/me/attributes",
    "v1/devices/me/attributes/response/+",
    "v1/devices/me/rpc/request/+",
    "v1/devices/me/rpc/response/+",
    "v1/gateway/attributes",
    "v1/gateway/attributes/response",
    "v1/gateway/rpc",
    "v2/fw/error",
    "v2/fw/response/+/chunk/+",
    "v2/sw/error",
    "v2/sw/response/+/chunk/+",
}
_CONNACK_ON_3_1_1 = {0: 0, 0x85: 2, 0x86: 5, 0x87: 5, 0x88: 3, 0x9F: 3}


class Link(asyncio.Protocol):
    def __init__(self, server):
        self.server = server
        self.version = 4
        self.device = self.api = self._transport = None
        self.subscriptions = set()
        self._buffer = bytearray()
        self._packet_id = 0
        self._is_dead = False
        self._on_ack = {}

    @property
    def is_open(self):
        return not self._transport.is_closing()

    def connection_made(self, transport):
        self._transport = transport
        self.server.links.append(self)

    def connection_lost(self, _error):
        self.server.links.remove(self)

    def data_received(self, data):
        self._is_dead |= self.server.faults.silent  # a stream cannot go on after a gap
        if self._is_dead:
            return
        self._buffer += data
        while self.is_open and (head := packets.next_frame(self._buffer)):
            first, start, size = head
            if len(self._buffer) < start + size:
                return
            if size > self.server.max_payload:
                self.server.refusals.append("size")
                self.disconnect(self.server.too_large_code)
                return
            body = Reader(self._buffer[start : start + size])
            del self._buffer[: start + size]
            self._handle(first >> 4, first & 15, body)

    def ack(self, packet_id, code=0):
        if packet_id:
            self._write(packets.PUBACK, packet_id.to_bytes(2) + self._on_5(bytes([code])))

    def send(self, topic, payload, on_ack=None):
        if not isinstance(payload, bytes):
            payload = json.dumps(payload).encode()
        self._packet_id = self._packet_id % 65_535 + 1
        self._on_ack[self._packet_id] = on_ack
        head = len(topic).to_bytes(2) + topic.encode() + self._packet_id.to_bytes(2)
        self._write(packets.PUBLISH, head + self._on_5(b"\0") + payload, flags=2)

    def disconnect(self, code):
        if self.version == 5:
            self._write(packets.DISCONNECT, bytes([code, 0]))
        self.close()

    def close(self):
        self._transport.close()

    def cut(self):
        self._transport.abort()

    def _handle(self, kind, flags, body):
        if kind == packets.CONNECT:
            self._greet(packets.read_hello(body))
        elif self.device is None or kind == packets.DISCONNECT:
            self.close()
        elif kind == packets.PUBLISH:
            self.api.receive(packets.read_publish(flags, body, self.version))
        elif kind == packets.PUBACK:
            if on_ack := self._on_ack.pop(body.short(), None):
                on_ack()
        elif kind in (packets.SUBSCRIBE, packets.UNSUBSCRIBE):
            self._change_subscriptions(kind, body)
        elif kind == packets.PINGREQ:
            self.api.pinged()
            self._write(packets.PINGRESP)

    def _greet(self, hello):
        self.version, faults = hello.version, self.server.faults
        self.server.attempts.append(self.server.clock())
        tls = self._transport.get_extra_info("ssl_object")
        certificate = tls and tls.getpeercert(binary_form=True)
        device, code = self.server.authenticate(
            hello, certificate and hashlib.sha256(certificate).hexdigest()
        )
        code = faults.connack or code
        present = not (code or hello.clean_start)  # yet nothing is ever kept
        spelled = code if self.version == 5 else _CONNACK_ON_3_1_1[code]
        self._write(packets.CONNACK, bytes([present, spelled]) + self._on_5(b"\0"))
        if code:
            self.close()
        elif faults.hang_up:
            self.disconnect(0x80)
        else:
            for earlier in self.server.links_of(device):
                earlier.disconnect(0x8E)
            self.device = device
            self.api = Api(self.server, self)

    def _change_subscriptions(self, kind, body):
        packet_id, codes = body.read(2), []
        body.skip_properties(self.version)
        while body.has_more:
            name = body.text()
            qos = body.byte() & 3 if kind == packets.SUBSCRIBE else None
            if qos is None:
                self.subscriptions.discard(name)
                codes += [0] if self.version == 5 else []
            elif name in FILTERS:
                self.subscriptions.add(name)
                codes.append(min(qos, 1))
            else:
                codes.append(0x8F if self.version == 5 else 0x80)
        self._write(kind + 1, packet_id + self._on_5(b"\0") + bytes(codes))
        self.api.send_calls(self.device)

    def _on_5(self, field):
        return field if self.version == 5 else b""

    def _write(self, kind, body=b"", flags=0):
        if self.is_open and not self.server.faults.silent:
            self._transport.write(frame(kind, body, flags))
