"""Sends the simulated building's readings, and prints what the daemon publishes."""

import asyncio
import logging
import time
from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec
from amqtt.broker import Broker

from zonecast.bins import Table
from zonecast.config.points import load_site_points
from zonecast.config.settings import load_settings
from zonecast.demo.site import TIMEZONE
from zonecast.gateway.links.connection import MqttConnection
from zonecast.gateway.runtime.clock import fast_clock
from zonecast.gateway.runtime.daemon import run_daemon
from zonecast.signals import Signal
from zonecast.simulation.traffic import messages_of, topic_of
from zonecast.timebase import BIN_S, load_timezone

ROWS_SHOWN = 12
SETTLE_S = 1.0
TICKS_BETWEEN_TABLES = 4


class DemoRun:
    """The demo's broker, daemon and simulated devices, for as long as it runs."""

    def __init__(self, site_file: Path, building: Table, start_bin: int, speed: float) -> None:
        self._settings = load_settings(site_file, environment={})
        self._building = building
        self._start_bin = start_bin
        self._clock = fast_clock(start_bin * BIN_S, speed)
        self._advice: dict[str, dict[str, Any]] = {}
        self._arrived = asyncio.Event()

    async def run(self, seconds: float | None) -> None:
        logging.getLogger("amqtt").setLevel(logging.CRITICAL)
        logging.getLogger("transitions").setLevel(logging.CRITICAL)
        broker = Broker(
            {
                "listeners": {"default": {"type": "tcp", "bind": self._settings.mqtt.address}},
                "plugins": {"amqtt.plugins.authentication.AnonymousAuthPlugin": {}},
            }
        )
        await broker.start()
        stop, points = asyncio.Event(), load_site_points(self._settings)
        if seconds:
            asyncio.get_running_loop().call_later(seconds, stop.set)
        async with MqttConnection(self._settings.mqtt, self._hear) as link:
            await link.subscribe(["zonecast/#"])
            await self._send_bin(link, self._start_bin, retain=True)
            self._clock = fast_clock(self._start_bin * BIN_S, self._clock.speed)
            sending = asyncio.create_task(self._send_readings(link), name="demo.send")
            printing = asyncio.create_task(self._print_progress(link), name="demo.print")
            sending.add_done_callback(lambda _: stop.set())
            try:
                await run_daemon(lambda: (self._settings, points), self._clock, stop)
            finally:
                sending.cancel()
                printing.cancel()
        await broker.shutdown()

    async def _send_readings(self, link: MqttConnection) -> None:
        for number in range(self._start_bin + 1, self._building.end_bin):
            await self._sleep_until(number * BIN_S)
            await self._send_bin(link, number)

    async def _send_bin(self, link: MqttConnection, number: int, *, retain: bool = False) -> None:
        messages = messages_of(self._building, number, number + 1)
        await asyncio.gather(*(link.publish(m.topic, m.payload, retain=retain) for m in messages))

    async def _print_progress(self, link: MqttConnection) -> None:
        while len(self._advice) < len(self._building.zones):
            await self._next_advice()
        await asyncio.sleep(SETTLE_S)
        self._print_table()
        await self._walk_in(link)
        while True:
            ticks = self._clock.now() // BIN_S + TICKS_BETWEEN_TABLES
            await self._sleep_until(ticks * BIN_S + SETTLE_S * self._clock.speed)
            self._print_table()

    async def _walk_in(self, link: MqttConnection) -> None:
        while not (empty := [z for z, a in self._advice.items() if a["setback_recommended"]]):
            await self._next_advice()
        zone, began = empty[0], time.monotonic()
        print(f"\n{self._time(self._clock.now() * 1000)}  Someone walks into {zone}.")
        link.publish(topic_of(zone, Signal.OCCUPIED), b"true")
        while self._advice[zone]["setback_recommended"]:
            await self._next_advice()
        took_ms = (time.monotonic() - began) * 1000
        print(f"           Its empty window was withdrawn {took_ms:.0f} ms later.", flush=True)

    def _hear(self, topic: str, payload: bytes, _retained: bool) -> None:
        self._advice[topic.rpartition("/")[2]] = msgspec.json.decode(payload)
        self._arrived.set()

    async def _next_advice(self) -> None:
        await self._arrived.wait()
        self._arrived.clear()

    async def _sleep_until(self, moment: float) -> None:
        await asyncio.sleep((moment - self._clock.now()) / self._clock.speed)

    def _print_table(self) -> None:
        row = "{:<17}{:>6}{:>6}{:>10}  {:<24}{}".format
        print(f"\n{self._time(self._clock.now() * 1000)} (simulated)")
        print(row("zone", "from", "to", "occupied", "next empty window", "setback"))
        for zone in self._building.zones[:ROWS_SHOWN]:
            advice = self._advice[zone]
            setpoints = (advice.get(key) for key in ("predicted_from", "predicted_to"))
            spans = (
                f"{self._time(window['start'])} to {self._time(window['end'])}"
                for window in advice["empty_windows"]
            )
            print(
                row(
                    zone,
                    *(f"{value:.1f}°" if value else "-" for value in setpoints),
                    f"{advice['p_occupied']:.0%}" if "p_occupied" in advice else "-",
                    next(spans, "none"),
                    ("yes: " if advice["setback_recommended"] else "no: ")
                    + advice["setback_reason"],
                ),
                flush=True,
            )
        if (more := len(self._building.zones) - ROWS_SHOWN) > 0:
            print(f"and {more} more on the status page", flush=True)

    def _time(self, epoch_ms: float) -> str:
        return f"{datetime.fromtimestamp(epoch_ms / 1000, load_timezone(TIMEZONE)):%a %H:%M}"
