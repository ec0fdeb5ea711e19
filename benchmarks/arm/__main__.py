"""`make arm`: a replay and the live daemon must decide on an emulated Pi 4 as they do here."""

import json
import platform
import subprocess
import sys
import time
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import building
from benchmarks.arm.machine import arm_python
from benchmarks.load import Load, Thermostats
from benchmarks.programs import CONTROL_ON
from tests.support.broker import Listener, Mosquitto, wait_for
from tests.support.daemon import Daemon
from zonecast.gateway.offline.recording import RecordingWriter
from zonecast.gateway.outputs.local_broker import zone_topic
from zonecast.history import write_history
from zonecast.signals import Signal
from zonecast.simulation.traffic import messages_of, write_points
from zonecast.timebase import BINS_PER_DAY

ZONES, HISTORY_DAYS, REPLAYED_DAYS, LIVE_TICKS = 4, 9, 2, 4
DECISIONS = ("setback_recommended", "setback_reason", "abstain_reason")
DECISIONS += ("recommended_from", "recommended_to")
WINDOW_DECISIONS = ("start", "end", "resume_at", "worthwhile", "setback_from", "setback_to")
QUIET_S = 3


def decisions_in(advice):
    """What a program would act on. Chances and forecasts may differ in their last digit."""
    windows = [[window[key] for key in WINDOW_DECISIONS] for window in advice["empty_windows"]]
    return {key: advice.get(key) for key in DECISIONS} | {"windows": windows}


def replay(python, folder, table):
    """Each piece of advice that a replay publishes, after it has learned from a history file."""
    write_points(table, folder / "points.csv")
    write_history(table.between(table.first_bin, building.START_BIN), folder / "history.csv")
    with RecordingWriter(recording := folder / "recording.jsonl") as writer:
        for message in messages_of(table, building.START_BIN, table.end_bin):
            writer.write(message)
    site, out = Daemon(folder, "mqtt://127.0.0.1:1"), folder / "out.jsonl"
    site.python = python
    site.command("replay", recording, "--history", folder / "history.csv", "--out", out)
    topics = {zone_topic("test", zone) for zone in table.zones}
    return [
        {"at": [line["time"], line["topic"]], **decisions_in(json.loads(line["payload"]))}
        for line in map(json.loads, out.read_text().splitlines())
        if line["topic"] in topics
    ]


def live(python, folder, table):
    """With control on: each zone's advice and thermostats after some ticks, and after arrivals."""
    past = table.between(table.first_bin, building.START_BIN)
    building.prepare(folder := folder / "site", past, python, control=True)
    seen, devices = [], building.last_values(past)
    with ExitStack() as stack:
        broker = stack.enter_context(Mosquitto(folder))
        listener = stack.enter_context(Listener(broker.port))
        daemon = stack.enter_context(Daemon(folder, broker.url, CONTROL_ON, building.START + 30))
        daemon.python = python
        daemon.start(wait=False)
        wait_for(lambda: daemon.metric("ticks_total"), "the first advice", 600)
        load = stack.enter_context(closing(Load(broker.port, devices, daemon.now)))
        thermostats = stack.enter_context(closing(Thermostats(broker.port, load)))

        def look(event):
            commands = None
            while commands != (commands := len(thermostats.commands)):
                wait_for(lambda: daemon.metric("messages_received_total") >= load.sent, "messages")
                time.sleep(QUIET_S)
            for zone in table.zones:
                held = [load.values[zone, s] for s in (Signal.HEAT_SETPOINT, Signal.COOL_SETPOINT)]
                advice = listener.latest(zone_topic("test", zone))
                seen.append({"at": [event, zone], "held": held, **decisions_in(advice)})

        for number in range(LIVE_TICKS):
            # Values stay as they are, so that no mean depends on how fast the processor is.
            for (zone, signal), value in list(load.values.items()):
                load.report(zone, signal, value)
            look(f"reports {number}")
            daemon.tick()
            look(f"tick {number}")
        if not thermostats.set_back():
            raise SystemExit(f"no thermostat was set back under {python}")
        for zone in table.zones:
            load.report(zone, Signal.OCCUPIED, 1)
        look("arrival")
        if thermostats.set_back() or daemon.stop():
            raise SystemExit(f"no restore, or no clean stop, under {python}")
    return seen


def compare(name, here, on_arm):
    """Return whether they agree."""
    different = [pair for pair in zip(here, on_arm, strict=False) if pair[0] != pair[1]]
    set_back = sum(each["setback_recommended"] for each in here)
    print(
        f"{name}: {len(here):,} decisions on {platform.machine()}, {set_back:,} of them setbacks; "
        f"{len(on_arm):,} on Arm; {len(different):,} differ.",
        flush=True,
    )
    for ours, theirs in different[:3]:
        print(f"  here:   {ours}\n  on Arm: {theirs}")
    return set_back > 0 and here == on_arm


def main():
    print("Installing zonecast for Arm.", flush=True)
    arm = arm_python()
    machine = subprocess.check_output(
        [arm, "-c", "import os; print(os.uname().machine)"], text=True
    )
    print(f"Emulating {machine.strip()}.", flush=True)
    first_bin = building.START_BIN - HISTORY_DAYS * BINS_PER_DAY
    table = building.simulated(ZONES, first_bin, (HISTORY_DAYS + REPLAYED_DAYS) * BINS_PER_DAY)
    agree = []
    for run in (replay, live):
        with TemporaryDirectory() as here, TemporaryDirectory() as emulated:
            results = run(sys.executable, Path(here), table), run(arm, Path(emulated), table)
        agree.append(compare(run.__name__, *results))
    raise SystemExit(0 if all(agree) else 1)


main()
