"""ThingsBoard's topics, reason codes, device names and telemetry payloads."""

import hashlib
import re
from collections.abc import Iterable, Mapping
from enum import IntEnum
from typing import Any
from urllib.parse import quote

import msgspec

from zonecast.inference.publication import Publication

PROFILE = "zonecast-zone"
MAX_NAME_LENGTH = 255

CONNECT = "v1/gateway/connect"
TELEMETRY = "v1/gateway/telemetry"
ATTRIBUTES = "v1/gateway/attributes"
ATTRIBUTES_REQUEST = "v1/gateway/attributes/request"
ATTRIBUTES_RESPONSE = "v1/gateway/attributes/response"
RPC = "v1/gateway/rpc"
DISCONNECT = "v1/gateway/disconnect"

# The gateway's own device. A topic that ends in "/" is followed by a request's number.
OWN_TELEMETRY = "v1/devices/me/telemetry"
OWN_ATTRIBUTES = "v1/devices/me/attributes"
OWN_ATTRIBUTES_REQUEST = "v1/devices/me/attributes/request/"
OWN_ATTRIBUTES_RESPONSE = "v1/devices/me/attributes/response/"
OWN_RPC_REQUEST = "v1/devices/me/rpc/request/"
OWN_RPC_RESPONSE = "v1/devices/me/rpc/response/"
SOFTWARE_REQUEST = "v2/sw/request/"
SOFTWARE_RESPONSE = "v2/sw/response/"
SOFTWARE_ERROR = "v2/fw/error"

# What the server's filter takes for markup or a template, and what only looks like an escape.
_NOT_PLAIN = re.compile(r"[<>\x00-\x1f\x7f-\x9f\ufffe\uffff]|\{(?=\{)|%(?=[0-9A-Fa-f]{2})")


class MqttReason(IntEnum):
    """The MQTT 5 reason codes that ThingsBoard, or a proxy in front of it, uses."""

    SUCCESS = 0
    NO_SUBSCRIBER = 0x10
    MALFORMED_PACKET = 0x81
    NOT_UNDERSTOOD = 0x83
    SHUTTING_DOWN = 0x8B
    TOPIC_INVALID = 0x90
    PACKET_TOO_LARGE = 0x95
    RATE_TOO_HIGH = 0x96
    QUOTA_EXCEEDED = 0x97
    PAYLOAD_INVALID = 0x99


def device_name(site: str, zone: str) -> str:
    """`SITE ZONE`, in a form that ThingsBoard takes. Different zones get different names."""
    name = _NOT_PLAIN.sub(lambda found: quote(found[0]), f"{site} {zone}")
    units = name.encode("utf-16-le")  # the server counts as Java does
    if len(units) <= 2 * MAX_NAME_LENGTH:
        return name
    suffix = "~" + hashlib.sha256(units).hexdigest()[:12]
    return units[: 2 * (MAX_NAME_LENGTH - len(suffix))].decode("utf-16-le", "ignore") + suffix


def members(values: Mapping[str, Any]) -> bytes:
    """A JSON object without its braces, so that several can be joined."""
    return msgspec.json.encode(values)[1:-1]


def forecast_member(forecast: bytes) -> bytes:
    return b'"forecast":' + forecast


def batch(device: str | None, entries: Iterable[tuple[int, bytes]]) -> tuple[str, bytes]:
    """The topic and payload for one device's times and `members`. None is the gateway itself."""
    by_time: dict[int, list[bytes]] = {}
    for ts, part in entries:
        by_time.setdefault(ts, []).append(part)
    listed = b",".join(
        b'{"ts":%d,"values":{%b}}' % (ts, b",".join(parts)) for ts, parts in by_time.items()
    )
    if device is None:
        return OWN_TELEMETRY, b"[%b]" % listed
    return TELEMETRY, b"{%b:[%b]}" % (msgspec.json.encode(device), listed)


def telemetry(site_name: str, publication: Publication) -> tuple[str, bytes]:
    """The topic and payload that carry one publication alone."""
    parts = [members(publication.values)] if publication.values else []
    if publication.forecast:
        parts.append(forecast_member(publication.forecast))
    device = device_name(site_name, publication.zone) if publication.zone else None
    return batch(device, [(publication.ts, part) for part in parts])
