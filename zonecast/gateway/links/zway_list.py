"""Reads a Z-Way controller's own device list, since its MQTT apps publish only on change."""

import time
from base64 import b64encode
from typing import Any

import msgspec
from yarl import URL

from zonecast.devices.payloads import MAX_LIST_BYTES, REFUSALS, reason
from zonecast.errors import InputError
from zonecast.gateway.links.base import LinkError
from zonecast.gateway.links.fetch import fetch
from zonecast.readings import Message

_API = "ZAutomation/api/v1"


class _Room(msgspec.Struct):
    id: int
    title: str = ""


class _Rooms(msgspec.Struct):
    data: list[_Room]


class _DeviceList(msgspec.Struct):
    devices: list[dict[str, Any]]


class _Devices(msgspec.Struct):
    data: _DeviceList


def parse_url(text: str) -> URL:
    try:
        url = URL(text)
    except ValueError:
        url = URL()
    if url.scheme not in ("http", "https") or not url.host:
        raise InputError("--zway: write the controller's address as http://USER@HOST:8083")
    return url


async def zway_messages(url: URL, topic: str, link: str) -> list[Message]:
    """Return each virtual device as the retained message that would describe it under `topic`."""
    who = f"Z-Way at {url.host}:{url.port}"
    api = url.origin() / _API
    login = b64encode(f"{url.user}:{url.password}".encode()).decode()
    headers = {"Authorization": f"Basic {login}"} if url.user else {}
    try:
        listed = await fetch(who, api / "devices", MAX_LIST_BYTES, headers)
        devices = msgspec.json.decode(listed, type=_Devices).data.devices
        listed = await fetch(who, api / "locations", MAX_LIST_BYTES, headers)
        rooms = {str(room.id): room.title for room in msgspec.json.decode(listed, type=_Rooms).data}
    except REFUSALS as error:
        raise LinkError(f"{who} sent a list that cannot be read: {reason(error)}") from None
    return [
        Message(
            time.time(),
            f"{topic.rstrip('/')}/{device.get('id')}",
            msgspec.json.encode(device | {"locationName": rooms.get(str(device.get("location")))}),
            retain=True,
            link=link,
        )
        for device in devices
        if not device.get("permanently_hidden")
    ]
