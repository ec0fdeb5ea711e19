"""Replay a recording inside a test, and assert on the advice."""

from bisect import bisect_right
from collections import defaultdict
from datetime import datetime
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec

from zonecast.config.model import Settings
from zonecast.config.points import zones_of
from zonecast.config.site import load_site
from zonecast.errors import InputError, suggestion
from zonecast.gateway.offline.recording import read_recording
from zonecast.gateway.offline.replay import replay as run_replay
from zonecast.gateway.outputs.topics import zone_topic
from zonecast.history import read_history
from zonecast.readings import Message
from zonecast.timebase import load_timezone, parse_time

__all__ = ["Replayed", "replay"]

AnyPath = str | PathLike[str]
Time = str | datetime
"""ISO 8601 text or a datetime. With no offset it is the site's local time."""


class Replayed:
    """All that a replay published. Advice is a dict of the published keys."""

    def __init__(self, settings: Settings, zones: tuple[str, ...]) -> None:
        self.zones = zones
        self.messages: list[Message] = []
        self.received = self.rejected = 0
        self._site = settings.site
        self._by_topic: dict[str, list[Message]] = defaultdict(list)

    def advice(self, zone: str, at: Time | None = None) -> dict[str, Any]:
        """The zone's last advice, or the last that was issued up to a time."""
        messages = self._of(zone)
        end = len(messages)
        if at is not None:
            moment = parse_time(str(at), self._site.timezone)
            if not (end := bisect_right(messages, moment, key=lambda message: message.time)):
                raise InputError(f"{at} is before the recording starts")
        return msgspec.json.decode(messages[end - 1].payload, type=dict[str, Any])

    def timeline(self, zone: str) -> list[dict[str, Any]]:
        """All of the zone's advice, oldest first."""
        return [msgspec.json.decode(message.payload) for message in self._of(zone)]

    def _add(self, message: Message) -> None:
        self.messages.append(message)
        self._by_topic[message.topic].append(message)

    def _of(self, zone: str) -> list[Message]:
        if zone not in self.zones:
            raise InputError(f"{zone!r} is not a zone of this site{suggestion(zone, self.zones)}")
        return self._by_topic[zone_topic(self._site.name, zone)]


def replay(
    recording: AnyPath, site: AnyPath, history: AnyPath | None = None, until: Time | None = None
) -> Replayed:
    """Do what `zonecast replay` does. Bad input raises `zonecast.errors.InputError`."""
    settings, points = load_site(Path(site))
    timezone, limits = settings.site.timezone, settings.devices.limits_s()
    result = Replayed(settings, zones_of(points))
    traffic = run_replay(
        settings,
        points,
        read_recording(Path(recording), load_timezone(timezone)),
        result._add,
        read_history(Path(history), timezone, points, **limits) if history else None,
        parse_time(str(until), timezone) if until else None,
    )
    result.received, result.rejected = traffic.received, traffic.rejected
    return result
