"""Damage to `state.db` costs only what was damaged, and never passes as a value."""

import random
import resource
import shutil
import sqlite3
import tracemalloc
import zlib
from contextlib import closing, suppress
from pathlib import Path

import msgspec
import numpy as np
import pytest

from tests.support import office
from zonecast.cli import main
from zonecast.config.site import load_site
from zonecast.gateway.runtime.pipeline import Pipeline
from zonecast.gateway.state.codec import (
    DamagedRecordError,
    pack,
    pack_array,
    pack_tightly,
    unpack,
    unpack_array,
)
from zonecast.gateway.state.damage.repair import open_salvaged
from zonecast.gateway.state.database import stored_format
from zonecast.gateway.state.maintenance import import_history, maintaining
from zonecast.gateway.state.migrations import MIGRATIONS
from zonecast.history import read_history
from zonecast.timebase import BIN_S

RELEASED = Path(__file__).parents[2] / "released" / "0.1.0" / "site"
NOW = office.EVENING.timestamp()
NOW_BIN = int(NOW // BIN_S)
PAGE = 4096
TABLES = ("bins", "snapshots", "journal", "facts", "zones", "bin_columns")


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sound")
    site = load_site(office.write_site(folder))
    history = read_history(office.write_history(folder, days=4), "UTC")
    with maintaining(*site) as (learning, bundle):
        import_history(learning, history, bundle, NOW_BIN, lambda _, bins, __: bins)
        for is_whole in (True, False):
            checkpoint = Pipeline(*site, NOW, lambda _: None).checkpoint()
            learning.store.write_checkpoint(checkpoint, is_whole=is_whole)
    return folder


@pytest.fixture
def state(sound, tmp_path):
    return shutil.copytree(sound, tmp_path / "site") / "state"


def execute(state, query, *arguments):
    with closing(sqlite3.connect(state / "state.db")) as database, database:
        return database.execute(query, arguments).fetchall()


def rows_in(state):
    rows = {(table, *row) for table in TABLES for row in execute(state, f"SELECT * FROM {table}")}
    return {row for row in rows if row[1] != "checkpoint has a gap"}


def flipped(content, bit):
    changed = bytearray(content)
    changed[bit // 8] ^= 1 << bit % 8
    return bytes(changed)


def repaired(state):
    with open_salvaged(state) as store:
        return store.records.damaged()


def run(state, *arguments):
    return main([*map(str, arguments), "-c", str(state.parent / "site.toml")])


@pytest.mark.parametrize("table", TABLES)
def test_a_flipped_bit_in_any_column_costs_at_most_its_row(sound, state, table):
    chance, before = random.Random(table), rows_in(state)
    columns = [row[1] for row in execute(state, f"PRAGMA table_info({table})")]
    for column in columns * 3:
        shutil.copy(sound / "state" / "state.db", state)
        rowid, value = chance.choice(execute(state, f"SELECT rowid, {column} FROM {table}"))
        if isinstance(value, bytes):
            value = flipped(value, chance.randrange(8 * len(value)))
        elif isinstance(value, int):
            value ^= 1 << chance.randrange(16, 40)
        else:
            value = flipped((value or "-").encode(), chance.randrange(7)).decode()
        execute(state, f"UPDATE {table} SET {column} = ? WHERE rowid = ?", value, rowid)
        assert len(repaired(state)) == 1
        assert rows_in(state) <= before
        assert len(before - rows_in(state)) <= (table not in ("zones", "bin_columns"))
        assert len(repaired(state)) == len(execute(state, "SELECT content FROM damaged")) == 1


def test_no_flipped_bit_in_the_file_passes_as_a_value_or_goes_unnoticed(sound, state):
    content, before = (state / "state.db").read_bytes(), rows_in(state)
    chance, noticed = random.Random(12), 0
    for _ in range(60):
        page = chance.randrange(len(content) // PAGE)
        # Half of them hit a page's header, or the file's.
        bit = 8 * PAGE * page + chance.randrange(8 * chance.choice([24, PAGE]))
        (state / "state.db").write_bytes(flipped(content, bit))
        damaged, after = repaired(state), rows_in(state)
        assert after <= before, bit
        assert damaged or after == before, bit
        assert len(after) > 0.7 * len(before), bit
        noticed += bool(damaged)
    assert noticed > 20


@pytest.mark.parametrize("part", ["header", "first page", "root of bins", "a page", "the end"])
def test_the_bins_on_sound_pages_are_salvaged(state, part):
    path, before = state / "state.db", execute(state, "SELECT * FROM bins")
    content = bytearray(path.read_bytes())
    ((root,),) = execute(state, "SELECT rootpage - 1 FROM sqlite_master WHERE name = 'bins'")
    holds_a_bin = content.index(before[0][1]) // PAGE
    if part == "the end":
        del content[-PAGE * 3 // 2 :]
    else:
        start = PAGE * {"root of bins": root, "a page": holds_a_bin}.get(part, 0)
        length = 100 if part == "header" else PAGE
        content[start : start + length] = b"\xa5" * length
    path.write_bytes(content)
    assert "file" in {record.kind for record in repaired(state)}
    after = execute(state, "SELECT * FROM bins")
    assert set(after) <= set(before)
    assert len(before) - len(after) <= (PAGE // len(before[0][1]) if part == "a page" else 0)
    assert execute(state, "SELECT name FROM zones ORDER BY id") == [("office",), ("hall",)]
    assert [aside.read_bytes() for aside in state.glob("*.damaged-*[0-9]")] == [content]


@pytest.mark.parametrize("size", [0, 1, 50, PAGE])
def test_a_file_that_is_cut_short_is_damage_and_no_new_site(state, size):
    with (state / "state.db").open("r+b") as file:
        file.truncate(size)
    assert [record.kind for record in repaired(state)] == ["file"]


@pytest.mark.parametrize("packer", [pack, pack_tightly])
def test_a_packed_record_is_read_as_it_was_or_found_damaged(packer):
    record = {"office": 21.5, "lab": 16.0}
    blob = packer(record)
    assert unpack(blob, dict) == record
    for length in range(len(blob)):
        with pytest.raises(DamagedRecordError):
            unpack(blob[:length], dict)
    for bit in range(8 * len(blob)):
        with suppress(DamagedRecordError):
            assert unpack(flipped(blob, bit), dict) == record


def test_an_arrays_header_cannot_take_much_memory():
    _, _, pieces = msgspec.msgpack.decode(pack_array(np.zeros((17, 2), np.float32)))
    tracemalloc.start()
    for dtype, shape in [("<f4", (17, 2**28)), (">f4", (17, 2)), ("<V99999999", (17, 2))]:
        with pytest.raises(DamagedRecordError):
            unpack_array(msgspec.msgpack.encode((dtype, shape, pieces)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**20


@pytest.mark.parametrize("key", ["empty_load.by_hour", "last_bin", "rows_by_id"])
def test_a_lost_array_is_learned_again_from_the_bins(state, key):
    def learned():
        with maintaining(*load_site(state.parent / "site.toml")) as (learning, bundle):
            return learning.load(bundle, NOW_BIN).export()

    before = learned()
    execute(state, "UPDATE snapshots SET array = substr(array, 2) WHERE key = ?", key)
    np.testing.assert_equal(learned(), before)
    assert len(repaired(state)) == 1


def test_commands_go_on_and_say_what_they_left_out(state, tmp_path, capsys):
    run(state, "export", tmp_path / "whole.csv")
    execute(state, "UPDATE bins SET columns = substr(columns, 2) WHERE number = ?", NOW_BIN - 96)
    for command in (
        ("backup", tmp_path / "backup"),
        ("export", tmp_path / "out.csv"),
        ("import", state.parent / "history.csv"),
        ("forget", "office", "--before", "2026-11-10"),
    ):
        assert run(state, *command) == 0
        assert "damaged: the bin of 2026-11-09 20:00 UTC" in capsys.readouterr().err
    whole = (tmp_path / "whole.csv").read_text().splitlines()
    rest = [line for line in whole if not line.startswith("2026-11-09T20:00")]
    assert (tmp_path / "out.csv").read_text().splitlines() == rest != whole
    assert execute(state, "SELECT content FROM damaged") == [(None,)]
    run(state, "export", tmp_path / "out.csv", "--zone", "office")
    assert "2026-11-09" not in (tmp_path / "out.csv").read_text()


def test_what_was_damaged_before_an_upgrade_costs_only_itself(tmp_path):
    state = shutil.copytree(RELEASED, tmp_path / "site") / "state"
    (number, blob), *others = execute(state, "SELECT * FROM bins")
    execute(state, "UPDATE bins SET columns = ? WHERE number = ?", flipped(blob, 17), number)
    row, blob = execute(state, "SELECT * FROM journal")[-1]
    save = msgspec.msgpack.decode(zlib.decompress(blob))
    del save["saved_at"]
    blob = zlib.compress(msgspec.msgpack.encode(save))
    execute(state, "UPDATE journal SET core = ? WHERE id = ?", blob, row)
    with open_salvaged(state) as store:
        store.checkpoint()
        assert store.records.damaged() == {("bins", str(number)), ("journal", str(row))}
        assert store.checkpoint_has_gap()
    assert execute(state, "SELECT number, columns FROM bins") == others


@pytest.mark.parametrize(
    ("table", "column"), [("bins", "columns"), ("snapshots", "array"), ("journal", "core")]
)
def test_a_released_record_that_has_turned_into_text_stops_no_upgrade(tmp_path, table, column):
    state = shutil.copytree(RELEASED / "state", tmp_path / "state")
    bins = execute(state, "SELECT count(*) FROM bins")[0][0]
    last = f"rowid = (SELECT max(rowid) FROM {table})"
    execute(state, f"UPDATE {table} SET {column} = CAST({column} AS TEXT) WHERE {last}")
    with open_salvaged(state) as store:
        store.checkpoint()
        assert [record.kind for record in store.records.damaged()] == [table]
        assert len(store.bin_numbers()) == bins - (table == "bins")


def test_a_released_name_that_has_turned_into_bytes_is_read_as_text(tmp_path):
    state = shutil.copytree(RELEASED / "state", tmp_path / "state")
    execute(state, "UPDATE zones SET name = CAST(name AS BLOB) WHERE name = 'hall'")
    with open_salvaged(state) as store:
        assert "hall" in store.zones.ids()


def test_a_state_on_a_full_disk_can_be_read_as_it_is(state):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (3, limits[1]))
    try:
        found = stored_format(state / "state.db")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert found == len(MIGRATIONS)
