"""`control.db` as earlier versions wrote it, and with damage."""

import sqlite3
import zlib
from contextlib import closing

import pytest

from zonecast.gateway.state.control_store import ControlStore
from zonecast.gateway.state.database import open_database
from zonecast.gateway.state.migrations import CONTROL_MIGRATIONS

HOLD, ENTRY = b'{"own":21.0,"shown":17.0}', b'{"time":1,"zone":"office"}'


def execute(folder, query, *values):
    with closing(sqlite3.connect(folder / "control.db")) as database, database:
        database.execute(query, values)


def test_records_from_before_the_dictionary_are_read_beside_new_ones(tmp_path):
    open_database(tmp_path / "control.db", CONTROL_MIGRATIONS).close()
    execute(tmp_path, "INSERT INTO holds VALUES (?, ?)", b"old", zlib.compress(HOLD))
    execute(tmp_path, "INSERT INTO audit VALUES (NULL, 1, 'office', ?)", ENTRY)
    with closing(ControlStore(tmp_path)) as store:
        store.save({b"new": HOLD}, [(2, "hall", b"{}"), (3, "office", b"[]")])
        assert store.holds() == [HOLD, HOLD]
        assert store.entries_since(0) == [ENTRY, b"{}", b"[]"]
        assert store.entries_of("office", 20) == [b"[]", ENTRY]


def test_the_dictionary_is_the_one_that_stored_records_need(tmp_path):
    open_database(tmp_path / "control.db", CONTROL_MIGRATIONS).close()
    execute(
        tmp_path,
        "INSERT INTO holds VALUES ('key', X'38acf29a9dd6ab861869648814ae86e67a06b5005f65072b')",
    )
    with closing(ControlStore(tmp_path)) as store:
        assert store.holds() == [HOLD]


@pytest.mark.parametrize("damaged", ["substr(record, 1, length(record) - 1)", "NULL", "'text'"])
def test_a_damaged_hold_is_left_out(tmp_path, damaged):
    with closing(ControlStore(tmp_path)) as store:
        store.save({b"a": b"{}", b"b": HOLD}, [])
        execute(tmp_path, f"UPDATE holds SET record = {damaged} WHERE key = ?", b"a")
        assert store.holds() == [HOLD]


@pytest.mark.parametrize("length", [100, 4096, 8192])
def test_holds_outlast_the_start_of_the_file(tmp_path, length):
    """Disks fail in blocks of 4 KiB. With smaller pages, the first would hold every root."""
    with closing(ControlStore(tmp_path)) as store:
        store.save({b"%d" % number: HOLD for number in range(100)}, [(1, "office", ENTRY)])
    with (tmp_path / "control.db").open("r+b") as file:
        file.write(b"\xa5" * length)
    with closing(ControlStore(tmp_path)) as store:
        assert (store.holds(), store.entries_since(0)) == ([HOLD] * 100, [ENTRY])
