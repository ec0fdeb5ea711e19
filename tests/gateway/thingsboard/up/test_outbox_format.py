"""Format 1 of the outbox's file, as version 0.1.0 wrote it."""

import sqlite3
from contextlib import closing
from dataclasses import astuple

from zonecast.gateway.thingsboard.up.outbox_file import OutboxFile, OutboxRow

FORMAT_1 = """
CREATE TABLE queue (
    id INTEGER PRIMARY KEY, zone TEXT, ts INTEGER, is_advice INTEGER, points INTEGER, body BLOB
);
CREATE TABLE set_aside (id INTEGER PRIMARY KEY, zone TEXT, ts INTEGER, cause TEXT, body TEXT);
CREATE TABLE forgotten (zone TEXT, before_ms INTEGER, rows INTEGER);
INSERT INTO queue VALUES (1, '101', 1800000000000, 1, 2, X'38AC9F21BBCFC31BB8A8BA8D4C0181BD0FD3');
INSERT INTO queue VALUES (2, '', 1800000900000, 0, 1, X'38AC6BF0BB455342897D23433D53003E7305F3');
PRAGMA user_version = 1;
"""
ROWS = [
    OutboxRow("101", 1800000000000, True, 2, b'"setback_recommended":false,"p_occupied":0.25', 1),
    OutboxRow("", 1800000900000, False, 1, b'"temperature":21.5', 2),
]


def stored(database):
    """All but the bodies' packed bytes, which may differ with the build of zlib."""
    queries = (
        "PRAGMA user_version",
        "PRAGMA table_info(queue)",
        "PRAGMA table_info(set_aside)",
        "PRAGMA table_info(forgotten)",
        "SELECT id, zone, ts, is_advice, points, substr(body, 3, 4) FROM queue",  # dictionary's id
    )
    return [database.execute(query).fetchall() for query in queries]


def test_rows_in_format_1_are_read(tmp_path):
    with closing(sqlite3.connect(tmp_path / "outbox.db")) as database:
        database.executescript(FORMAT_1)
    with closing(OutboxFile(tmp_path / "outbox.db", 10**6)) as file:
        rows = file.read(10, 2 * 10**12, (), ())
    assert list(map(astuple, rows)) == list(map(astuple, ROWS))


def test_rows_are_written_in_format_1(tmp_path):
    with closing(OutboxFile(tmp_path / "outbox.db", 10**6)) as file:
        file.write(ROWS, (), ())
    with (
        closing(sqlite3.connect(tmp_path / "outbox.db")) as written,
        closing(sqlite3.connect(":memory:")) as expected,
    ):
        expected.executescript(FORMAT_1)
        assert stored(written) == stored(expected)
