"""Sends the simulated building's readings, takes the daemon's commands, and prints both."""

import asyncio
import logging
import time
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec
from amqtt.broker import Broker

from zonecast.config.points import load_site_points
from zonecast.config.settings import load_settings
from zonecast.demo.building import START_BIN, TIMEZONE, DemoBuilding
from zonecast.gateway.links.connection import MqttConnection
from zonecast.gateway.runtime.clock import fast_clock
from zonecast.gateway.runtime.daemon import run_daemon
from zonecast.inference.forecast.comfort import OFF_C
from zonecast.signals import SETPOINTS, Signal
from zonecast.simulation.traffic import command_topic_of, messages_of, topic_of
from zonecast.timebase import BIN_S, BINS_PER_HOUR, load_timezone

ROWS_SHOWN = 12
SETTLE_S = 1.0
ADVICE_TAKES_S = BIN_S / 5
"""On the fast clock: how far into a bin the rooms run it, so that its advice has reached them."""

_OF_THE_ROOM = (Signal.TEMPERATURE, Signal.HEATING, Signal.COOLING, Signal.POWER)
_OTHERS = tuple(signal for signal in Signal if signal not in _OF_THE_ROOM)


class DemoRun:
    """The demo's broker, daemon and simulated devices, for as long as it runs."""

    _link: MqttConnection

    def __init__(self, site_file: Path, building: DemoBuilding, speed: float) -> None:
        self._settings = load_settings(site_file, environment={})
        self._building = building
        self._zones = {zone: number for number, zone in enumerate(building.table.zones)}
        self._clock = fast_clock(START_BIN * BIN_S, speed)
        self._advice: dict[str, dict[str, Any]] = {}
        self._setpoints = {
            command_topic_of(zone, signal): (zone, target)
            for zone in self._zones
            for target, signal in enumerate(SETPOINTS)
        }
        self._commands = 0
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
            await link.subscribe(["zonecast/#", "building/+/+/set"])
            self._link = link
            self._building.run_bin(START_BIN)
            await self._send(START_BIN, tuple(Signal), retain=True)
            self._clock = fast_clock(START_BIN * BIN_S, self._clock.speed)
            sending = asyncio.create_task(self._run_building(), name="demo.send")
            printing = asyncio.create_task(self._print_progress(), name="demo.print")
            sending.add_done_callback(lambda _: stop.set())
            try:
                await run_daemon(lambda: (self._settings, points), self._clock, stop)
            finally:
                sending.cancel()
                printing.cancel()
        await broker.shutdown()

    async def _run_building(self) -> None:
        for number in range(START_BIN + 1, self._building.table.end_bin):
            await self._sleep_until(number * BIN_S)
            await self._send(number, _OTHERS)
            await self._sleep_until(number * BIN_S + ADVICE_TAKES_S)
            self._building.run_bin(number)
            await self._send(number, _OF_THE_ROOM)

    async def _send(self, number: int, signals: Sequence[Signal], *, retain: bool = False) -> None:
        messages = messages_of(self._building.readings(number, signals), number, number + 1)
        await asyncio.gather(
            *(self._link.publish(m.topic, m.payload, retain=retain) for m in messages)
        )

    async def _print_progress(self) -> None:
        while len(self._advice) < len(self._zones):
            await self._next_message()
        await asyncio.sleep(SETTLE_S)
        self._print_table()
        await asyncio.gather(self._walk_in(), self._print_hourly())

    async def _print_hourly(self) -> None:
        while True:
            hours = self._clock.now() // BIN_S // BINS_PER_HOUR + 1
            await self._sleep_until(hours * BINS_PER_HOUR * BIN_S + 2 * ADVICE_TAKES_S)
            self._print_table()

    async def _walk_in(self) -> None:
        held, own = self._building.held[:, 0], self._building.own[:, 0]
        while not (empty := [zone for zone, at in self._zones.items() if held[at] < own[at]]):
            await self._next_message()
        zone, number, began = empty[0], self._zones[empty[0]], time.monotonic()
        print(f"\n{self._time(self._clock.now() * 1000)}  Someone walks into {zone}.")
        self._building.let_in(zone, int(self._clock.now() // BIN_S))
        self._link.publish(topic_of(zone, Signal.OCCUPIED), b"true")
        while held[number] < own[number]:
            await self._next_message()
        took_ms = (time.monotonic() - began) * 1000
        print(
            f"           Its setback was withdrawn, and {took_ms:.0f} ms later its thermostat was "
            f"at {held[number]:.1f}° again.",
            flush=True,
        )

    def _hear(self, topic: str, payload: bytes, _retained: bool) -> None:
        if topic in self._setpoints:
            self._obey(*self._setpoints[topic], payload)
        elif (zone := topic.rpartition("/")[2]) in self._zones:
            self._advice[zone] = msgspec.json.decode(payload)
        self._arrived.set()

    def _obey(self, zone: str, target: int, command: bytes) -> None:
        """As a thermostat: take the setpoint, and report it."""
        self._building.held[self._zones[zone], target] = float(command)
        self._commands += 1
        self._link.publish(topic_of(zone, SETPOINTS[target]), command)

    async def _next_message(self) -> None:
        await self._arrived.wait()
        self._arrived.clear()

    async def _sleep_until(self, moment: float) -> None:
        await asyncio.sleep((moment - self._clock.now()) / self._clock.speed)

    def _print_table(self) -> None:
        building, now = self._building, self._clock.now()
        row = "{:<17}{:>7}{:>7}{:>7}{:>13}{:>7}  {}".format
        sensed = building.table.values[int(now // BIN_S) - building.table.first_bin]
        outdoor = sensed[0, Signal.OUTDOOR_TEMPERATURE]
        print(f"\n{self._time(now * 1000)} (simulated), {outdoor:z.0f}° outdoors")
        print(row("zone", "people", "room", "own", "thermostat", "saved", "next empty window"))
        for zone, number in list(self._zones.items())[:ROWS_SHOWN]:
            advice = self._advice[zone]
            degrees = (
                building.temperature[number],
                building.own[number, 0],
                building.held[number, 0],
            )
            spans = (
                f"{self._time(window['start'])} to {self._time(window['end'])}"
                for window in advice["empty_windows"]
            )
            print(
                row(
                    zone,
                    "in" if sensed[number, Signal.OCCUPIED] else "-",
                    *(f"{value:.1f}°" if value else "-" for value in degrees),
                    f"{building.saving(number):z.0%}",
                    next(spans, "none"),
                )
            )
        if (more := len(self._zones) - ROWS_SHOWN) > 0:
            print(f"and {more} more on the status page")
        print(
            f"Simulated saving so far: {building.saving():z.0%}. Arrivals that found the room over "
            f"{OFF_C:g}° off: {building.arrivals_off} of {building.arrivals}.\n"
            f"Commands to thermostats so far: {self._commands}.",
            flush=True,
        )

    def _time(self, epoch_ms: float) -> str:
        return f"{datetime.fromtimestamp(epoch_ms / 1000, load_timezone(TIMEZONE)):%a %H:%M}"
