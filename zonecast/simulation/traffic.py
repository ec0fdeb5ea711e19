"""A table as a site would send it: one topic for each zone and signal."""

import csv
from collections.abc import Iterator
from math import isnan
from pathlib import Path

import numpy as np

from zonecast.bins import Table
from zonecast.readings import Message
from zonecast.signals import ANY_MOMENT, SETPOINTS, Mode, Signal
from zonecast.timebase import BIN_S


def topic_of(zone: str, signal: Signal) -> str:
    return f"building/{zone}/{signal.key}"


def command_topic_of(zone: str, signal: Signal) -> str:
    return f"{topic_of(zone, signal)}/set" if signal in SETPOINTS else ""


def write_points(table: Table, path: Path) -> None:
    sensed = np.any(~np.isnan(table.values), axis=0).tolist()
    with path.open("w", encoding="utf-8", newline="") as file:
        rows = csv.writer(file)
        rows.writerow(["zone", "signal", "topic", "command_topic"])
        for zone, signals in zip(table.zones, sensed, strict=True):
            given = (signal for signal in Signal if signals[signal])
            rows.writerows(
                [zone, s.key, topic_of(zone, s), command_topic_of(zone, s)] for s in given
            )


def messages_of(table: Table, first_bin: int, end_bin: int) -> Iterator[Message]:
    """Each known value, sent at its bin's start."""
    part = table.between(first_bin, end_bin)
    for number, row in enumerate(part.values, part.first_bin):
        for zone, values in zip(table.zones, row.tolist(), strict=True):
            for signal, value in zip(Signal, values, strict=True):
                if not isnan(value):
                    yield Message(number * BIN_S, topic_of(zone, signal), _payload(signal, value))


def _payload(signal: Signal, value: float) -> bytes:
    if signal is Signal.MODE:
        return Mode(int(value)).name.lower().encode()
    if signal in ANY_MOMENT:
        return b"true" if value else b"false"
    return b"%.9g" % value
