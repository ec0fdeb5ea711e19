"""Saves of the open bin: each is read back as it was, and takes few pages."""

import bz2
import random
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import Raw
from msgspec.msgpack import decode, encode
from msgspec.structs import replace

from zonecast.gateway.state.journal.differences import applied, differences
from zonecast.gateway.state.store import Store
from zonecast.inference.checkpoint import (
    Checkpoint,
    SavedAdvisor,
    SavedDevice,
    SavedTrack,
    SavedZone,
)

VALUES = st.recursive(
    st.none() | st.integers(0, 2) | st.sampled_from([0.5, "a", {"a": 1}]),
    lambda inner: st.lists(inner, max_size=3),
    max_leaves=8,
)


def device(number, now, value=21.0):
    track = SavedTrack(f"zone {number // 6}", "temperature", value, True, value, now, 0.0)
    return SavedDevice("mqtt", f"sensor {number}", now, 0, 0, 0, 0, False, "", False, [track])


def site(now, devices, **zones):
    return SavedAdvisor(now, devices, zones, {}, {})


def everything(now, count=1200):
    chance = random.Random(now)
    return site(now, [device(number, now, chance.random()) for number in range(count)])


def write(store, saved, *, is_whole=False):
    store.write_checkpoint(Checkpoint(saved, b""), is_whole=is_whole)


def read(store):
    saved = store.checkpoint().advisor
    return replace(saved, devices=list({each.name: each for each in saved.devices}.values()))


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path) as store:
        yield store


@settings(max_examples=200)
@given(st.lists(VALUES, max_size=6), st.lists(VALUES, max_size=6))
def test_any_records_come_back_from_their_differences(earlier, later):
    old, new = ([Raw(encode(each)) for each in records] for records in (earlier, later))
    assert decode(encode(applied(old, differences(old, new)))) == later


SAVES = st.tuples(st.sampled_from(["whole", "changes", "addition"]), st.sets(st.integers(0, 5)))


@settings(max_examples=25)
@given(st.lists(SAVES, max_size=8))
def test_any_run_of_saves_gives_each_device_and_zone_as_last_saved(saves):
    with TemporaryDirectory() as folder, Store(Path(folder)) as store:
        devices, zones, unsaved = {}, {"a": SavedZone(), "b": SavedZone()}, set()
        for now, (kind, changed) in enumerate([("whole", {0}), *saves]):
            devices |= {number: device(number, now, now / 2) for number in changed}
            zones["a"] = SavedZone(present_since=now)
            unsaved |= changed
            if kind == "addition":
                store.add_to_checkpoint(site(now, [devices[n] for n in changed], a=zones["a"]))
            else:
                chosen = [devices[n] for n in (devices if kind == "whole" else unsaved)]
                write(store, site(now, chosen, **zones), is_whole=kind == "whole")
                unsaved.clear()
            found = read(store)
            assert sorted(found.devices, key=str) == sorted(devices.values(), key=str)
            assert (found.saved_at, found.zones) == (now, zones)
        assert not store.checkpoint_has_gap()


def test_a_save_writes_only_the_pages_that_its_changes_fill(store):
    write(store, everything(0), is_whole=True)
    write(store, everything(50))
    (parts,) = store.database.execute("SELECT count(*) - 2 FROM journal").fetchone()
    for now in (100, 150):
        store.database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        write(store, everything(now))
        assert store.database.execute("PRAGMA wal_checkpoint").fetchone()[1] == parts > 1
        assert read(store) == everything(now)


def test_a_small_save_does_not_write_the_pages_that_a_large_one_needed(store):
    write(store, whole := everything(0), is_whole=True)
    write(store, everything(50))
    write(store, whole, is_whole=True)
    for now in (100, 150):
        store.database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        write(store, site(now, [device(0, now)]))
        assert store.database.execute("PRAGMA wal_checkpoint").fetchone()[1] == 1
        assert read(store) == site(now, [device(0, now), *whole.devices[1:]])


@pytest.mark.parametrize("loss", ["UPDATE journal SET checksum = 0", "DELETE FROM journal"])
def test_a_lost_part_leaves_the_whole_save_and_a_gap(store, loss):
    write(store, everything(0), is_whole=True)
    write(store, everything(50))
    with store.database:
        store.database.execute(f"{loss} WHERE id = (SELECT max(id) FROM journal)")
    assert read(store) == everything(0)
    assert store.checkpoint_has_gap()


@pytest.mark.parametrize("row_id", [0, 1])
def test_damage_to_a_whole_save_loses_no_zone_and_no_device(store, row_id):
    write(store, everything(0), is_whole=True)
    write(store, later := replace(everything(50), zones={"a": SavedZone(present_since=50)}))
    with store.database:
        store.database.execute("UPDATE journal SET checksum = 0 WHERE id = ?", [row_id])
    assert read(store) == later


def test_changes_to_a_whole_save_that_is_lost_with_its_copy_are_not_used(store):
    write(store, everything(0), is_whole=True)
    write(store, everything(50))
    with store.database:
        store.database.execute("DELETE FROM journal WHERE id <= 1")
    assert store.checkpoint() is None
    assert store.checkpoint_has_gap()


def test_changes_are_never_put_on_another_whole_save(store):
    write(store, everything(0), is_whole=True)
    earlier = store.database.execute("SELECT * FROM journal WHERE id = 1").fetchone()
    write(store, everything(900), is_whole=True)
    write(store, everything(950))
    with store.database:
        store.database.execute("REPLACE INTO journal VALUES (?, ?, ?)", earlier)
    assert read(store) == everything(0)
    assert store.checkpoint_has_gap()


def test_rows_in_bzip2_that_each_hold_some_devices_are_read(store):
    saves = site(0, [device(0, 0), device(1, 0)]), site(50, [device(1, 50, 19.0)])
    with store.transaction():
        for row_id, saved in enumerate(saves, 1):
            store.records.put("journal", row_id, bz2.compress(encode(saved)))
    assert read(store) == site(50, [device(0, 0), device(1, 50, 19.0)])
