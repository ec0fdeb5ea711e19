"""One round of measurements for one program."""

import time
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.load import Load
from benchmarks.programs import WORK
from benchmarks.sink import Sink
from tests.support.broker import Mosquitto, wait_for
from zonecast.timebase import BIN_S

RATE, STEADY_S, BURST, IDLE_S = 1000, 15, 50_000, 15
FLOOD_RATE, FLOOD_S = 5000, 60
LONG_QUEUE = "allow_anonymous true\nmax_queued_messages 200000"


@contextmanager
def running(program, devices, source_settings=LONG_QUEUE):
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(dir=WORK)))
        source = stack.enter_context(Mosquitto(folder, source_settings))
        server = stack.enter_context(Mosquitto(folder, LONG_QUEUE))
        sink = stack.enter_context(closing(Sink(server.port)))
        program.start(folder, source, server)
        stack.callback(program.stop)
        if program.name == "zonecast":
            wait_for(lambda: sink.telemetry, "the first advice")
        program.settle()
        load = stack.enter_context(closing(Load(source.port, devices, program.now)))
        load.flips = 0
        load.steady(RATE, 2 * len(devices) / RATE if len(devices) < 5000 else len(devices) / RATE)
        check_all_accepted(program, load, sink)
        yield load, sink


def check_all_accepted(program, load, sink):
    deadline = time.monotonic() + 300
    program.settle()
    while (missing := load.sent - program.accepted(sink)) and time.monotonic() < deadline:
        time.sleep(2)
    if missing:
        raise SystemExit(f"{program.name} lost {missing} of {load.sent} messages")
    program.settle()


def cpu_of(program, work):
    before = program.cpu_s()
    work()
    program.settle()
    return program.cpu_s() - before


def throughput(program, devices):
    """What all three programs are measured on."""
    with running(program, devices) as (load, sink):
        load.flips = 0.01
        before = program.cpu_s()
        time.sleep(IDLE_S)
        figures = {"idle_percent": (program.cpu_s() - before) / IDLE_S * 100}
        steady_s = cpu_of(program, lambda: load.steady(RATE, STEADY_S))
        figures["steady_us"] = steady_s / (RATE * STEADY_S) * 1e6
        check_all_accepted(program, load, sink)
        figures["burst_us"] = cpu_of(program, lambda: load.burst(BURST)) / BURST * 1e6
        check_all_accepted(program, load, sink)
        if program.name == "zonecast":
            figures["tick_s"] = max(tick_cpu(program, sink) for _ in range(2))
            check_all_accepted(program, load, sink)
        return figures | {"peak_mib": program.peak_mib()}


def tick_in(program, seconds):
    program.daemon.set_time((program.now() // BIN_S + 1) * BIN_S - seconds)


def tick_cpu(program, sink):
    def tick():
        published = len(sink.telemetry)
        tick_in(program, 0)
        wait_for(lambda: len(sink.telemetry) > published, "the tick")

    return cpu_of(program, tick)


def latency(program, devices):
    """Arrivals at 1,000 messages a second, most of them around a tick. Then a restart."""
    with running(program, devices) as (load, sink):
        latest = {device: values for _, device, values in sink.entries() if "valid_until" in values}
        zones = [
            device.removeprefix("test ")
            for device, advice in latest.items()
            if advice["setback_recommended"]
            and advice["empty_windows"][0]["resume_at"] > (program.now() + 2 * BIN_S) * 1000
        ]
        first, arrivals, seconds = len(sink.telemetry), {}, 3
        every = RATE * (seconds - 1) // len(zones)

        def maybe_arrive(count):
            if count % every == 0 and zones:
                arrivals[f"test {zones[-1]}"] = time.monotonic()
                load.arrive(zones.pop())

        tick_in(program, 0.5)
        load.steady(RATE, seconds, maybe_arrive)
        check_all_accepted(program, load, sink)
        delays = [
            arrived - arrivals.pop(device)
            for arrived, device, values in sink.entries(first)
            if device in arrivals and values.get("setback_recommended") is False
        ]
        if arrivals:
            raise SystemExit(f"{len(arrivals)} arrivals withdrew nothing")
        program.daemon.stop()
        published = len(sink.telemetry)
        program.launch()
        wait_for(lambda: len(sink.telemetry) > published, "advice after a restart")
        return {
            "withdrawal_ms": np.percentile(delays, 99) * 1000,
            "start_s": sink.telemetry[published][0] - program.launched_at,
        }


def flood(program, devices):
    with running(program, devices, "allow_anonymous true") as (load, sink):
        load.flips = 0.01
        tick_in(program, FLOOD_S / 2)
        load.steady(FLOOD_RATE, FLOOD_S)
        program.settle()
        return {"lost": load.sent - program.accepted(sink)}


def scale(program, devices):
    """The CPU of a tick and of a report from every device, and the memory."""
    with running(program, devices) as (load, sink):
        reports_s = cpu_of(program, lambda: load.steady(RATE, len(devices) / RATE))
        return {"cpu_s": reports_s + tick_cpu(program, sink), "peak_mib": program.peak_mib()}
