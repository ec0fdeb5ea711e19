"""Cuts what a broker sends into packets, and unpacks its messages.

paho would spend a third of a message's time on this: it reads the stream a byte at a time.
"""

import re
from collections.abc import Callable, Iterator

import msgspec
from paho.mqtt.exception import MalformedPacket
from paho.mqtt.properties import VariableByteIntegers

from zonecast.devices.payloads import MAX_LIST_BYTES

_ONE_BYTE_LENGTHS = 0x80
_UNFINISHED_LENGTH = re.compile(rb"[\x80-\xff]{1,3}")
_RETAIN, _DUP = 0x01, 0x08


class BrokerMessage(msgspec.Struct, gc=False):
    """One PUBLISH packet."""

    topic: bytes
    payload: bytes
    qos: int
    retain: bool
    dup: bool
    packet_id: int


class PacketStream:
    """Holds the packet that the last read has left unfinished."""

    def __init__(self) -> None:
        self._head = b""
        """Its first bytes, until they give its length."""
        self._body = bytearray()
        self._first_byte = self._size = self._missing = 0

    def packets(self, data: bytes) -> Iterator[tuple[int, bytes]]:
        """The first byte and the body of each packet that ends within `data`."""
        data, at = self._head + data, 0
        if self._missing:
            at = min(self._missing, len(data))
            self._body += data[:at]
            self._missing -= at
            if not self._missing:
                body, self._body = bytes(self._body), bytearray()
                yield self._first_byte, body
        end = len(data)
        while at + 1 < end:
            first_byte, size, start = data[at], data[at + 1], at + 2
            if size >= _ONE_BYTE_LENGTHS:
                if _UNFINISHED_LENGTH.fullmatch(data, at + 1):
                    break
                size, start = _length_at(data, at + 1)
            at = start + size
            if at <= end:
                yield first_byte, data[start:at]
            else:
                self._first_byte, self._size, self._missing = first_byte, size, at - end
                self._body += data[start:]
        self._head = data[at:]

    def cut_short(self, limit: int, is_spared: Callable[[str], bool]) -> bool:
        """Hold only so many bytes of the unfinished packet. Return whether it has more."""
        if not self._missing or self._size <= limit:
            return False
        topic = self._body[2 : 2 + int.from_bytes(self._body[:2])].decode(errors="replace")
        if self._size <= MAX_LIST_BYTES and is_spared(topic):
            return False
        del self._body[limit:]
        return True


def unpack_message(first_byte: int, body: bytes, has_properties: bool) -> BrokerMessage:
    """MQTT 5's properties are never used, and so are passed over."""
    qos, topic_end = first_byte >> 1 & 3, 2 + int.from_bytes(body[:2])
    start, packet_id = topic_end, 0
    if qos:
        start += 2
        packet_id = int.from_bytes(body[topic_end:start])
    if has_properties:
        start = sum(_length_at(body, start))
    if topic_end == 2 or start > len(body):
        raise MalformedPacket("a message has no topic, or ends too soon")
    retain, dup = first_byte & _RETAIN != 0, first_byte & _DUP != 0
    return BrokerMessage(body[2:topic_end], body[start:], qos, retain, dup, packet_id)


def _length_at(data: bytes, at: int) -> tuple[int, int]:
    """A length of up to four bytes, and the place after it."""
    length, used = VariableByteIntegers.decode(data[at : at + 4])  # type: ignore[no-untyped-call]
    return length, at + used
