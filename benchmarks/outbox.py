"""`python -m benchmarks.outbox`: what delivery alone costs at 370 zones, up to a week's backlog."""

import asyncio
import json
import logging
import multiprocessing
import time
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import structlog

from benchmarks import building
from benchmarks.sink import Sink
from tests.support.broker import Mosquitto
from tests.support.thingsboard.site import Site, site_settings
from tests.support.thingsboard.virtual_time import until
from zonecast.config.points import load_points
from zonecast.gateway.thingsboard import wire
from zonecast.gateway.thingsboard.session import HEARTBEAT_S
from zonecast.history import write_history
from zonecast.inference.publication import Publication, PublicationKind
from zonecast.simulation.traffic import messages_of, write_points
from zonecast.testing.replaying import play
from zonecast.timebase import BINS_PER_DAY, DAY_S

SAMPLE_ZONES = 10
COPIES = building.ZONES // SAMPLE_ZONES


def simulated_day(folder, broker):
    """What the core publishes for a few simulated zones in a day, as lists that go out together."""
    start = building.START_BIN
    table = building.simulated(SAMPLE_ZONES, start - 15 * BINS_PER_DAY, 16 * BINS_PER_DAY)
    write_points(table, folder / "points.csv")
    write_history(table, folder / "history.csv")
    points, bursts = load_points(folder / "points.csv"), defaultdict(list)

    def keep(message):
        if message.topic == wire.TELEMETRY:
            ((zone, (entry,)),) = json.loads(message.payload).items()
            values = entry["values"]
            forecast = values.pop("forecast", None)
            forecast = forecast and json.dumps(forecast, separators=",:").encode()
            kind = PublicationKind.ADVICE if forecast else PublicationKind.WITHDRAWAL
            kind = kind if "valid_until" in values else PublicationKind.READINGS
            alone = zone if kind == PublicationKind.WITHDRAWAL else ""
            bursts[message.time, alone].append(
                Publication(zone, kind, entry["ts"], values, forecast)
            )

    traffic = messages_of(table, start, start + BINS_PER_DAY)
    play(traffic, (site_settings(folder, broker), points), keep, folder / "history.csv")
    return list(bursts.values())


def copies(burst, days):
    shift = days * DAY_S * 1000
    return [
        Publication(f"{each.zone} {copy}", each.kind, each.ts + shift, each.values, each.forecast)
        for copy in range(COPIES)
        for each in burst
    ]


async def issue(uplink, publications):
    """As the daemon does."""
    for number, publication in enumerate(publications):
        uplink.submit([publication])
        if number % 8 == 7:
            await asyncio.sleep(0)


class Cost:
    def __init__(self):
        self._process = psutil.Process()
        self._start = self._counters()

    def _counters(self):
        written = self._process.io_counters().write_bytes
        return time.monotonic(), time.process_time(), written, self._process.memory_info().rss

    def so_far(self):
        """Seconds, seconds of CPU, MB written and MB of memory added."""
        wall, cpu, written, memory = (
            b - a for a, b in zip(self._start, self._counters(), strict=True)
        )
        return wall, cpu, written / 1e6, memory / 1e6


async def measure(folder, broker, day):
    zones = [each.zone for each in copies(day[0], 0)]
    site = Site(folder, broker, zones, lambda: building.START + 9 * DAY_S)
    site.start()
    uplink, ticks = (
        site.uplink,
        [burst for burst in day if burst[0].kind != PublicationKind.WITHDRAWAL],
    )
    await asyncio.sleep(3)

    cost = Cost()
    for burst in ticks:
        await issue(uplink, copies(burst, 0))
        await until(lambda: not uplink.pending)
        await uplink.flush()
    _, cpu, written, _ = cost.so_far()
    print(f"Ticks: {cpu / len(ticks) * 1000:.0f} ms of CPU each, {written:.0f} MB written a day")

    between = [each for burst in day if burst not in ticks for each in copies(burst, 0)]
    cost = Cost()
    for publication in between:
        uplink.submit([publication])
        await uplink.flush()
    print(f"Advice between ticks: {len(between)} a day, {cost.so_far()[2]:.0f} MB written")

    cost = Cost()
    for _ in range(5):
        uplink.zones_changed()  # asks for all attributes, as a heartbeat does
        await asyncio.sleep(2)
    print(f"Heartbeats: {cost.so_far()[1] / 5 / HEARTBEAT_S:.3%} of a core")

    await site.stop()
    site.open()  # and not connected
    cost = Cost()
    for days in range(1, 8):
        for burst in day:
            site.uplink.submit(copies(burst, days))
            await site.uplink.flush()
    await site.uplink.close()
    size = (folder / "state/outbox.db").stat().st_size / 1e6
    print(
        f"A week away: {site.uplink.pending:,} rows, {size:.0f} MB, dropped {site.uplink.dropped}"
    )
    print(f"  {cost.so_far()[2] / 7:.0f} MB written a day")

    cost, most_memory = Cost(), 0
    site.start()
    print(f"  opened in {cost.so_far()[0]:.2f} s")
    site.uplink.submit(copies(ticks[0], 8))
    while site.uplink.pending:
        most_memory = max(most_memory, cost.so_far()[3])
        await asyncio.sleep(0.1)
    wall, cpu, _, _ = cost.so_far()
    print(
        f"  drained in {wall:.0f} s, with {cpu:.0f} s of CPU and {most_memory:.1f} MB more memory"
    )
    await site.stop()


def listen(port):
    sink = Sink(port)
    while True:
        time.sleep(1)
        sink.telemetry.clear()


def main():
    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger(logging.WARNING))
    with TemporaryDirectory() as name, Mosquitto(folder := Path(name)) as broker:
        sink = multiprocessing.Process(target=listen, args=[broker.port], daemon=True)
        sink.start()
        asyncio.run(measure(folder, broker, simulated_day(folder, broker)))
        sink.kill()


if __name__ == "__main__":
    main()
