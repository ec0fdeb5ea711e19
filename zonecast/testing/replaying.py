"""Plays messages through a stepped site at full speed."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import chain
from math import inf
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from zonecast.config.model import SiteSettings
from zonecast.errors import InputError, check_types, file_errors
from zonecast.files import AnyPath
from zonecast.gateway.offline.recording import read_recording
from zonecast.gateway.outputs.local_broker import zone_topic
from zonecast.readings import Message
from zonecast.second_core import has_second_core
from zonecast.testing.stepped_site import (
    SiteFiles,
    SteppedSite,
    Time,
    check_zone,
    message_of,
    read_site,
    seconds_of,
    shown_time,
)
from zonecast.timebase import load_timezone

if TYPE_CHECKING:
    from zonecast.api import BuildingHistory

Recording = AnyPath | Iterable[Message | tuple[Time, str, str | bytes]]
"""A file, or messages in memory, each of which may be a time, a topic and a payload."""

BYTES_WORTH_A_PROCESS = 2**19
"""A shorter recording is mostly over before a second process has made up for its start."""


class Replayed:
    """All that a replay published. Advice is a dict of the published keys."""

    def __init__(self, place: SiteSettings, site: SteppedSite, messages: list[Message]) -> None:
        self.zones = site.zones
        self.messages = messages
        self.received, self.rejected = site.received, site.rejected
        self._place = place
        self._by_topic: dict[str, list[Message]] = defaultdict(list)
        for message in messages:
            self._by_topic[message.topic].append(message)

    def advice(self, zone: str, at: Time | None = None) -> dict[str, Any]:
        """The zone's last advice, or the last that was issued up to a time."""
        messages = self._of(zone)
        end = len(messages)
        if at is not None:
            moment = seconds_of(at, self._place.timezone)
            if not (end := bisect_right(messages, moment, key=lambda message: message.time)):
                raise InputError(f"{at} is before the recording starts")
        return msgspec.json.decode(messages[end - 1].payload, type=dict[str, Any])

    def timeline(self, zone: str) -> list[dict[str, Any]]:
        """All of the zone's advice, oldest first."""
        return [msgspec.json.decode(message.payload) for message in self._of(zone)]

    def _of(self, zone: str) -> Sequence[Message]:
        check_zone(zone, self.zones)
        return self._by_topic[zone_topic(self._place.name, zone)]


def replay(
    recording: Recording,
    site: SiteFiles,
    history: "AnyPath | BuildingHistory | None" = None,
    until: Time | None = None,
) -> Replayed:
    """Do what `zonecast replay` does. Bad input raises `zonecast.errors.InputError`."""
    settings, points = read_site(site)
    published: list[Message] = []
    played = play(recording, (settings, points), published.append, history, until)
    return Replayed(settings.site, played, published)


def play(
    recording: Recording,
    site: SiteFiles,
    on_publish: Callable[[Message], None],
    history: "AnyPath | BuildingHistory | None" = None,
    until: Time | float | None = None,
    progress: Callable[[float], None] | None = None,
) -> SteppedSite:
    """Like `replay`, but keep nothing: each message goes to `on_publish` as it is published.

    The site that it returns has its last advice and counts, but no report, and cannot move on.
    """
    settings, points = read_site(site)
    timezone = settings.site.timezone
    end = inf if until is None else seconds_of(until, timezone)
    messages = _messages(recording, timezone, progress)
    with file_errors():
        first = next(messages, None)
    if first is None:
        raise InputError("the recording has no messages")
    if first.time > end:
        start = shown_time(first.time)
        raise InputError(f"the recording starts at {start}, after the time to stop")
    with ExitStack() as stack:
        stepped = SteppedSite(
            (settings, points),
            first.time,
            history,
            on_publish=on_publish,
            reports=False,
            second_core=stack if _is_worth_a_process(recording) else None,
        )
        receive = stepped.receive
        for message in chain([first], messages):
            if message.time > end:
                break
            receive(message)
        if until is not None:
            stepped.advance(end)
    return stepped


def _is_worth_a_process(recording: Recording) -> bool:
    if not (isinstance(recording, str | PathLike) and has_second_core()):
        return False
    return Path(recording).stat().st_size > BYTES_WORTH_A_PROCESS


def _messages(
    recording: Recording, timezone: str, progress: Callable[[float], None] | None
) -> Iterator[Message]:
    if isinstance(recording, str | PathLike):
        return read_recording(Path(recording), load_timezone(timezone), progress)
    check_types(Iterable, "a path, or messages", recording=recording)
    return (_message(number, each, timezone) for number, each in enumerate(recording, 1))


def _message(number: int, given: Any, timezone: str) -> Message:
    try:
        match given:
            case Message():
                time = seconds_of(given.time, timezone)
                return message_of(
                    time, given.topic, given.payload, given.retain, given.link, given.qos
                )
            case [time, topic, payload]:
                return message_of(seconds_of(time, timezone), topic, payload)
        raise InputError("give a Message, or a time, a topic and a payload")
    except InputError as error:
        raise InputError(f"message {number}: {error}") from None
