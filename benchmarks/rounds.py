"""One round of measurements for one running program."""

import time
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import psutil

from benchmarks import building
from benchmarks.load import PRESENCE_FLIPS, Load, Thermostats
from benchmarks.programs import WORK, Zonecast
from benchmarks.sink import Sink
from tests.support.broker import Mosquitto, wait_for
from tests.support.zwave import ZwaveNetwork
from zonecast.models.bundle import Bundle, load_bundle, save_bundle
from zonecast.signals import SETPOINTS, Signal
from zonecast.timebase import BIN_S, BINS_PER_DAY, DAY_S

RATE, FLOOD_RATE, SAVES_RATE = 1000, 5000, 100
LONG_QUEUE = "allow_anonymous true\nmax_queued_messages 200000"
ZWAVE_NODES = (2, 3, 4)


class Rig(NamedTuple):
    load: Load
    sink: Sink
    thermostats: Thermostats


@contextmanager
def running(program, devices, source_settings=LONG_QUEUE, **additions):
    """Yield once every device has reported, and the first setbacks are in force."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(dir=WORK)))
        source = stack.enter_context(Mosquitto(folder, source_settings))
        server = stack.enter_context(Mosquitto(folder, LONG_QUEUE))
        sink = stack.enter_context(closing(Sink(server.port)))
        program.start(folder, source, server, **additions)
        stack.callback(program.stop)
        if isinstance(program, Zonecast):
            wait_for(lambda: sink.telemetry, "the first advice")
        program.settle()
        load = stack.enter_context(closing(Load(source.port, devices, program.now)))
        rig = Rig(load, sink, stack.enter_context(closing(Thermostats(source.port, load))))
        load.flips = 0
        load.steady(RATE, 2 * len(devices) / RATE if len(devices) < 5000 else len(devices) / RATE)
        check_all_accepted(program, rig)
        if program.has_control and len(devices) > len(building.SIGNALS):
            wait_for(rig.thermostats.set_back, "a setback")
        yield rig


def settle(program, rig):
    """Wait until it has finished what it was given, and sent the commands that followed."""
    commands = None
    while commands != (commands := len(rig.thermostats.commands)):
        program.settle()


def check_all_accepted(program, rig):
    def missing():
        count = rig.load.sent - program.accepted(rig.sink)
        return max(count, 0) if program.has_other_traffic else count

    deadline = time.monotonic() + 300
    settle(program, rig)
    while abs(lost := missing()) > program.share_may_lose * rig.load.sent:
        if time.monotonic() > deadline:
            raise SystemExit(f"{program.name} lost {lost} of {rig.load.sent} messages")
        time.sleep(2)
    program.settle()


def cpu_of(program, rig, work):
    before = program.cpu_s()
    work()
    settle(program, rig)
    return program.cpu_s() - before


def throughput(program, devices, size):
    """What the peers are measured on too."""
    with running(program, devices) as rig:
        before = program.cpu_s()
        time.sleep(size.steady_s)
        figures = {"idle_percent": (program.cpu_s() - before) / size.steady_s * 100}
        return figures | _traffic(program, rig, size) | {"peak_mib": program.peak_mib()}


def _traffic(program, rig, size):
    rig.load.flips = PRESENCE_FLIPS
    steady_s = cpu_of(program, rig, lambda: rig.load.steady(RATE, size.steady_s))
    check_all_accepted(program, rig)
    burst_s = cpu_of(program, rig, lambda: rig.load.burst(size.burst))
    check_all_accepted(program, rig)
    return {
        "steady_us": steady_s / (RATE * size.steady_s) * 1e6,
        "burst_us": burst_s / size.burst * 1e6,
    }


def tick_in(program, seconds):
    program.daemon.set_time((program.now() // BIN_S + 1) * BIN_S - seconds)


def tick_cpu(program, rig):
    def tick():
        published = len(rig.sink.telemetry)
        tick_in(program, 0)
        wait_for(lambda: len(rig.sink.telemetry) > published, "the tick")

    return cpu_of(program, rig, tick)


def ticks(program, devices):
    """The dearer of an ordinary tick and a 3-hourly one, with the commands that they cause."""
    with running(program, devices) as rig:
        seconds = []
        for _ in range(2):
            seconds.append(tick_cpu(program, rig))
            rig.load.burst(len(devices))
            check_all_accepted(program, rig)
        return {"tick_s": max(seconds)}


def arrivals(program, devices):
    """Arrivals at 1,000 messages a second, most of them around a tick. Then a restart."""
    with running(program, devices) as rig:
        load, sink, thermostats = rig
        set_back, came_at, seconds = thermostats.set_back(), {}, 3
        zones = sorted({zone for zone, _ in set_back})
        first, every = len(thermostats.commands), RATE * (seconds - 1) // len(zones)

        def maybe_arrive(count):
            if count % every == 0 and zones:
                came_at[zones[-1]] = time.monotonic()
                load.report(zones.pop(), Signal.OCCUPIED, 1)

        tick_in(program, 0.5)
        load.steady(RATE, seconds, maybe_arrive)
        check_all_accepted(program, rig)
        if left := thermostats.set_back() & set_back:
            raise SystemExit(f"{len(left)} thermostats were not restored after an arrival")
        restored_at = {
            zone: sent_at  # the later of its two
            for sent_at, zone, signal, value in thermostats.commands[first:]
            if zone in came_at and thermostats.is_own((zone, signal), value)
        }
        # The tick may have ended a setback before anyone came.
        delays = [restored_at[zone] - at for zone, at in came_at.items() if restored_at[zone] > at]
        program.daemon.stop()
        published = len(sink.telemetry)
        program.launch()
        wait_for(lambda: len(sink.telemetry) > published, "advice after a restart")
        return {
            "arrivals": len(delays),
            "restore_ms": np.percentile(delays, 99) * 1000,
            "start_s": sink.telemetry[published][0] - program.launched_at,
        }


def memory(program, devices, size):
    """The peak through traffic, ticks, a report and a model trial, with a Z-Wave JS link."""
    with TemporaryDirectory(dir=WORK) as folder, ZwaveNetwork(Path(folder), "thermostats") as radio:
        radio.start_server()
        radio.wait_for_interviews()
        settings = f'[zwave_js.hub]\nurl = "{radio.url}"'
        points = "".join(f"node {n},,node {n},,,zwave-js,hub\n" for n in ZWAVE_NODES)
        with running(program, devices, settings=settings, points=points) as rig:
            daemon = program.daemon
            wait_for(lambda: any(e["link"] == "hub" for e in daemon.events("link_up")), "Z-Wave")
            _traffic(program, rig, size)
            for _ in range(2):
                tick_cpu(program, rig)
            figures = {"before_report_mib": program.peak_mib()}
            if (answer := daemon.get("/report"))[0] != 200:
                raise SystemExit(f"no report: {answer}")
            figures["before_trial_mib"] = program.peak_mib()
            rig.sink.offer(_another_bundle(Path(folder, "bundle.zip")))
            wait_for(lambda: _is_updated(daemon), "the model update", 600)
            tick_cpu(program, rig)
            return figures | {"peak_mib": program.peak_mib()}


def _another_bundle(path):
    """The base models under another version, so that they are tried, and pass."""
    import onnx

    base = load_bundle()
    graphs = {name: onnx.load_from_string(graph) for name, graph in base.occupancy.graphs.items()}
    for graph in graphs.values():
        graph.doc_string = "A copy."
    copies = {name: graph.SerializeToString() for name, graph in graphs.items()}
    save_bundle(Bundle(replace(base.occupancy, graphs=copies), base.setpoints), path)
    return path.read_bytes()


def _is_updated(daemon):
    updates = daemon.events("model_update")
    if causes := [update["cause"] for update in updates if update["state"] == "FAILED"]:
        raise SystemExit(f"the model update failed: {causes[0]}")
    return daemon.events("model_trial") and updates[-1]["state"] == "UPDATED"


def disk(program, devices, size):
    """A day's ticks on a leaping clock, and the saves between ticks, which follow the real one."""
    day = building.simulated(size.zones, building.START_BIN, BINS_PER_DAY).values.round(1)
    zones = list(dict.fromkeys(zone for zone, _, _ in devices))
    with running(program, devices) as rig:
        process = psutil.Process(program.process.pid)

        def written_mb():
            counters = process.io_counters()
            return max(counters.write_bytes, counters.write_chars) / 1e6

        before = written_mb()
        for values in day:
            rows = dict(zip(zones, values.tolist(), strict=True))
            for zone, signal, _ in devices:
                if signal not in SETPOINTS and not np.isnan(value := rows[zone][signal]):
                    rig.load.values[zone, signal] = value
            rig.load.burst(len(devices))
            settle(program, rig)
            tick_cpu(program, rig)
            rig.sink.telemetry.clear()
        by_ticks = written_mb() - before
        rig.load.flips = 0
        rig.load.steady(SAVES_RATE, size.saves_s)
        by_saves = (written_mb() - before - by_ticks) * DAY_S / size.saves_s
        check_all_accepted(program, rig)
        return {"ticks_mb": by_ticks, "saves_mb": by_saves, "day_mb": by_ticks + by_saves}


def flood(program, devices, size):
    with running(program, devices, "allow_anonymous true") as rig:
        rig.load.flips = PRESENCE_FLIPS
        tick_in(program, size.flood_s / 2)
        rig.load.steady(FLOOD_RATE, size.flood_s)
        settle(program, rig)
        return {"lost": rig.load.sent - program.accepted(rig.sink)}


def scale(program, devices):
    """The CPU of a tick and of a report from every device, and the memory."""
    with running(program, devices) as rig:
        reports_s = cpu_of(program, rig, lambda: rig.load.steady(RATE, len(devices) / RATE))
        return {"cpu_s": reports_s + tick_cpu(program, rig), "peak_mib": program.peak_mib()}
