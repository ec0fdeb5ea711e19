"""As much of MQTT's framing as the server needs, for versions 5 and 3.1.1."""

import json
from dataclasses import dataclass
from functools import cached_property
from io import BytesIO

CONNECT, CONNACK, PUBLISH, PUBACK = 1, 2, 3, 4
SUBSCRIBE, SUBACK, UNSUBSCRIBE, UNSUBACK, PINGREQ, PINGRESP, DISCONNECT = range(8, 15)


class Reader(BytesIO):
    def byte(self):
        return self.read(1)[0]

    def short(self):
        return int.from_bytes(self.read(2))

    def varint(self):
        value = shift = 0
        while True:
            value |= ((byte := self.byte()) & 0x7F) << shift
            if byte < 0x80:
                return value
            shift += 7

    def blob(self):
        return self.read(self.short())

    def text(self):
        return self.blob().decode()

    def skip_properties(self, version):
        if version == 5:
            self.read(self.varint())

    @property
    def has_more(self):
        return self.tell() < len(self.getvalue())


@dataclass
class Hello:
    version: int
    clean_start: bool
    client_id: str
    username: str | None
    password: str | None


@dataclass
class Publish:
    topic: str
    qos: int
    packet_id: int
    payload: bytes

    @cached_property
    def json(self):
        """None if it is not JSON."""
        try:
            return json.loads(self.payload)
        except ValueError:
            return None

    @property
    def device(self):
        """The name of the (first) zone that it speaks of, if any."""
        if not (self.topic.startswith("v1/gateway/") and isinstance(self.json, dict)):
            return None
        return self.json.get("device") or next(iter(self.json), None)


def frame(kind, body=b"", flags=0):
    head, size = [kind << 4 | flags], len(body)
    while size > 0x7F:
        head.append(size & 0x7F | 0x80)
        size >>= 7
    return bytes([*head, size]) + body


def next_frame(buffer):
    """The first byte, and the body's start and size; or None while they are incomplete."""
    reader = Reader(buffer[:5])
    try:
        first, size = reader.byte(), reader.varint()
    except IndexError:
        return None
    return first, reader.tell(), size


def read_hello(body):
    body.text()
    version, flags, _keepalive = body.byte(), body.byte(), body.short()
    body.skip_properties(version)
    client_id = body.text()
    if flags & 0x04:  # a will, which the server ignores
        body.skip_properties(version)
        body.blob()
        body.blob()
    username = body.text() if flags & 0x80 else None
    password = body.text() if flags & 0x40 else None
    return Hello(version, bool(flags & 0x02), client_id, username, password)


def read_publish(flags, body, version):
    topic, qos = body.text(), flags >> 1 & 3
    packet_id = body.short() if qos else 0
    body.skip_properties(version)
    return Publish(topic, qos, packet_id, body.read())
