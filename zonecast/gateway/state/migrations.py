"""Every format that each database has had, as the steps from each to the next.

A step spells out both of its formats, and uses no name that a later release might change.
"""

import json
import sqlite3
from collections.abc import Callable
from contextlib import suppress
from datetime import date
from math import isnan
from typing import Any

from zonecast.gateway.state.codec import (
    DamagedRecordError,
    checksum_of,
    pack,
    pack_array,
    unpack,
    unpack_array,
)
from zonecast.gateway.state.database import Migration
from zonecast.timebase import BINS_PER_DAY

_FORMAT_1 = """
    CREATE TABLE zones (
        id INTEGER PRIMARY KEY,
        name TEXT NOT NULL UNIQUE,
        sources TEXT NOT NULL,
        forgotten_before INTEGER NOT NULL DEFAULT 0,
        stale INTEGER NOT NULL DEFAULT 0
    );
    CREATE TABLE bins (number INTEGER PRIMARY KEY, columns BLOB NOT NULL);
    CREATE TABLE snapshots (bin INTEGER, key TEXT, array BLOB NOT NULL, PRIMARY KEY (bin, key));
    CREATE TABLE journal (id INTEGER PRIMARY KEY, core BLOB NOT NULL);
    CREATE TABLE facts (key TEXT PRIMARY KEY, value NOT NULL)
"""

# What format 1 stored by position, in its order.
_SIGNALS = (
    *("temperature", "humidity", "co2", "outdoor_temperature"),
    *("heat_setpoint", "cool_setpoint", "mode", "heating", "cooling"),
    *("window_open", "door_open", "motion", "occupied", "power", "battery"),
)
_ALARMS = (
    *("alarm_battery_low", "alarm_too_cold", "alarm_too_hot"),
    *("alarm_window_open", "alarm_setpoint_not_reached"),
)
_SUMS = (
    *("occupancy_rows", "setpoint_rows", "occupancy_model", "setpoint_model"),
    *("occupancy_baseline", "setpoint_baseline", "occupancy_issued", "setpoint_issued"),
    *("empty", "set_back", "conflicts", "arrivals", "arrivals_met"),
)
_LAST_AXES = {
    "seen": _SIGNALS,
    "values": _SIGNALS,
    "setpoints.memory.readings": _SIGNALS,
    "setpoints.readings": _SIGNALS,
    "presence.signs.previous": (
        "heat_setpoint",
        "cool_setpoint",
        "door_open",
        "window_open",
        "co2",
    ),
    "alarms.raised": _ALARMS,
    "alarms.run": _ALARMS,
    "scorecard.today": _SUMS,
    "scorecard.earlier_days": _SUMS,
    "recent.happened": ("occupied", "temperature", "heat_setpoint", "cool_setpoint"),
    "recent.predicted": (
        *("p_occupied", "from", "from_low", "from_high"),
        *("to", "to_low", "to_high", "empty"),
    ),
}
_DISTURBANCES = {"someone is there": "arrival", "the dial was turned": "dial"}


def _store_by_name(database: sqlite3.Connection) -> None:
    """Format 2 names every column, and stores states in place of flags and NaNs.

    A damaged record is left as it is, so that it costs no more than it did before.
    """
    run = database.execute
    run("CREATE TABLE bin_columns (position INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE)")
    columns = enumerate((*_SIGNALS, "applied_from", "applied_to"))
    database.executemany("INSERT INTO bin_columns VALUES (?, ?)", columns)
    run("CREATE INDEX bin_numbers ON bins (number)")  # so that counting them reads no bin
    run("CREATE TABLE misdated_bins (set_aside_at INTEGER, number INTEGER, columns BLOB NOT NULL)")
    run("CREATE INDEX misdated_numbers ON misdated_bins (set_aside_at, number)")

    run("ALTER TABLE zones ADD COLUMN former_zone TEXT")
    with suppress(DamagedRecordError, LookupError, TypeError, ValueError):
        listed = run("SELECT name, sources FROM zones").fetchall()
        # The table also holds zones that had left, and the checkpoint those that had not.
        (last,) = run("SELECT core FROM journal ORDER BY id DESC LIMIT 1").fetchone()
        in_use = unpack(last, dict[str, Any])["zones"]
        roster = {name: [json.loads(sources), None] for name, sources in listed if name in in_use}
        run("INSERT INTO facts VALUES ('roster', ?)", (pack(roster),))

    run("UPDATE snapshots SET key = replace(key, 'forecaster.', '')")
    for key, names in _LAST_AXES.items():
        query = "SELECT bin, array FROM snapshots WHERE key = ?"
        for bin_number, blob in run(query, (key,)).fetchall():
            with suppress(DamagedRecordError):
                array = unpack_array(blob)
                run("DELETE FROM snapshots WHERE bin = ? AND key = ?", (bin_number, key))
                for position, name in enumerate(names):
                    row = (bin_number, f"{key}/{name}", pack_array(array[..., position]))
                    run("INSERT INTO snapshots VALUES (?, ?, ?)", row)

    for row_id, blob in run("SELECT id, core FROM journal").fetchall():
        with suppress(DamagedRecordError, LookupError, TypeError, ValueError):
            save = _save_with_states(unpack(blob, dict[str, Any]))
            run("UPDATE journal SET core = ? WHERE id = ?", (pack(save), row_id))


def _save_with_states(save: dict[str, Any]) -> dict[str, Any]:
    set_back = {name for name, zone in save["zones"].items() if zone.get("set_back")}
    return save | {
        "devices": [_device_with_states(device, set_back) for device in save["devices"]],
        "zones": {name: _zone_with_states(zone) for name, zone in save["zones"].items()},
        "blind_until": {},
    }


def _zone_with_states(zone: dict[str, Any]) -> dict[str, Any]:
    stages = {"set back": zone.get("set_back"), "recovering": zone.get("recovering"), "idle": True}
    ended = {}
    for dates in zone.get("cancelled", ()):
        first, last = ((date.fromisoformat(text) - date(1970, 1, 1)).days for text in dates)
        start, end = first * BINS_PER_DAY, (last + 1) * BINS_PER_DAY
        ended[f"vacant {start} {end}"] = end
    return {
        "stage": next(stage for stage, holds in stages.items() if holds),
        "disturbance": _DISTURBANCES.get(zone.get("disturbance", "")),
        "disturbed_bin": zone.get("disturbed_bin", 0),
        "ended_periods": ended,
    }


def _device_with_states(device: list[Any], set_back: set[str]) -> list[Any]:
    *habit, repeats, dead, controller, tracks = device
    repeats_heard, silent = 3 if repeats else 0, False
    tracks = [_track_with_states(track, set_back) for track in tracks]
    return [*habit, repeats_heard, dead, controller, silent, tracks]


def _track_with_states(track: list[Any], set_back: set[str]) -> list[Any]:
    zone, number, *values, set_at, seen = track[:9]
    latches, stuck, advised, advised_until, applied, witnessed = track[9:]
    signal, dial, sensor = _SIGNALS[number], None, None
    if signal in ("motion", "occupied"):
        sensor = [latches, set_at, stuck, witnessed]
    elif signal in ("heat_setpoint", "cool_setpoint"):
        advised, applied = (None if isnan(value) else value for value in (advised, applied))
        if zone in set_back and advised is not None:
            phase = "requested" if applied is None else "confirmed"
        else:
            phase = "idle" if applied is None else "restoring"
        dial = [phase, advised, advised_until, applied]
    return [zone, signal, *values, set_at, seen, dial, sensor]


def _add_checksums(database: sqlite3.Connection) -> None:
    """A record that is damaged already gets none, and so is kept aside when it is first read."""
    run = database.execute
    tests: dict[str, Callable[[Any], bool]] = {
        "bins": lambda blob: _number_type(blob) == "<f4",
        "snapshots": lambda blob: _number_type(blob) is not None,
        "journal": lambda _: True,
        "facts": lambda _: True,
    }
    for table, is_readable in tests.items():
        # Not in SQL, which cannot hand a function a blob that damage has turned into text.
        rows = run(f"SELECT rowid, * FROM {table}")
        checksums = [(checksum_of(table, *row), at) for at, *row in rows if is_readable(row[-1])]
        run(f"ALTER TABLE {table} ADD COLUMN checksum INTEGER")
        database.executemany(f"UPDATE {table} SET checksum = ? WHERE rowid = ?", checksums)
    run("ALTER TABLE misdated_bins ADD COLUMN checksum INTEGER")  # the one that it had in `bins`
    run("UPDATE OR IGNORE zones SET name = CAST(name AS TEXT)")
    run("UPDATE zones SET sources = '[]' WHERE NOT json_valid(sources)")
    run(
        "CREATE TABLE damaged "
        "(id INTEGER PRIMARY KEY, kind TEXT, key TEXT, content BLOB, is_counted INTEGER)"
    )


def _number_type(blob: bytes) -> str | None:
    with suppress(DamagedRecordError):
        return unpack_array(blob).dtype.str
    return None


def _format_2(database: sqlite3.Connection) -> None:
    _store_by_name(database)
    _add_checksums(database)


MIGRATIONS: tuple[Migration, ...] = (_FORMAT_1, _format_2)
OUTBOX_MIGRATIONS: tuple[Migration, ...] = (
    """
    CREATE TABLE queue (
        id INTEGER PRIMARY KEY, zone TEXT, ts INTEGER, is_advice INTEGER, points INTEGER, body BLOB
    );
    CREATE TABLE set_aside (id INTEGER PRIMARY KEY, zone TEXT, ts INTEGER, cause TEXT, body TEXT);
    CREATE TABLE forgotten (zone TEXT, before_ms INTEGER, rows INTEGER)
    """,
)

# The index is in the order of the log. One by zone would take a page to the disk for each zone.
CONTROL_MIGRATIONS: tuple[Migration, ...] = (
    """
    CREATE TABLE holds (key BLOB PRIMARY KEY, record BLOB);
    CREATE TABLE audit (id INTEGER PRIMARY KEY, time INTEGER, zone TEXT, entry BLOB);
    CREATE INDEX audit_zones ON audit (id, zone)
    """,
)
