"""Writes a site's traffic to a recording as it arrives."""

import asyncio
import signal
import time
from collections.abc import Sequence
from math import inf

from zonecast.config.model import Settings
from zonecast.config.points import Point
from zonecast.devices.router import Router
from zonecast.gateway.links.links import Links
from zonecast.gateway.offline.recording import RecordingWriter
from zonecast.readings import LINK_TOPIC, Message

FLUSH_EVERY_S = 0.25


async def record(
    settings: Settings, points: Sequence[Point], out: RecordingWriter, seconds: float | None
) -> dict[str, bool]:
    """Record until SIGINT, SIGTERM or the time is up. Return whether each link was ever up."""
    loop, stop = asyncio.get_running_loop(), asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        loop.add_signal_handler(number, stop.set)
    router, deadline = Router(points), loop.time() + (inf if seconds is None else seconds)

    def write(message: Message) -> None:
        # A wildcard may bring other people's topics, and those may hold secrets.
        if not stop.is_set() and (message.topic == LINK_TOPIC or router.reads(message)):
            out.write(message)
            answered[message.link] = answered[message.link] or links.states()[message.link]

    links = Links(settings, router, write, time.time)
    answered = dict.fromkeys(links.names, False)
    for link in links.names:
        write(Message(time.time(), LINK_TOPIC, b"down", link=link))
    async with asyncio.TaskGroup() as tasks:
        listening = tasks.create_task(links.run(), name="links")
        while not stop.is_set() and loop.time() < deadline:
            await asyncio.sleep(FLUSH_EVERY_S)
            out.flush()
        stop.set()
        listening.cancel()
    return answered
