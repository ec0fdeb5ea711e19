"""The small records that must outlast a full disk and a change of names."""

import errno
import resource

from structlog.testing import capture_logs

from tests.support import office
from tests.support.rosters import roster
from zonecast import files
from zonecast.bins import ClosedBin
from zonecast.config.site import load_site
from zonecast.files import ReservedFile
from zonecast.gateway.state.store import Store
from zonecast.gateway.state.waiting_bins import UNSAVED_BINS_KEPT, WaitingBins
from zonecast.gateway.state.zone_ledger import ZoneLedger

NOON_MS, HOUR_MS = 1_800_000_000_000, 3_600_000


def points_of(folder, *rows):
    text = "zone,signal,topic,former_zone\n" + "\n".join(rows)
    return load_site(office.write_site(folder, points=text))[1]


def test_a_file_is_written_in_its_own_space_when_there_is_no_other(tmp_path, monkeypatch):
    def no_room(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    file = ReservedFile(tmp_path / "state.json")
    file.write(b"[]", is_vital=True)
    size = file.path.stat().st_size
    monkeypatch.setattr(files, "write_durably", no_room)
    for numbers in (list(range(1000)), [1]):
        assert file.write(str(numbers).encode(), is_vital=True)
        assert (file.read(list), file.is_behind()) == (numbers, False)
        assert file.path.stat().st_size == size


def test_a_file_that_cannot_be_written_stays_whole_and_says_that_it_is_behind(tmp_path):
    file = ReservedFile(tmp_path / "state.json")
    file.write(b"[1000]", is_vital=True)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (3, limits[1]))
    try:
        outcomes = [(file.write(b"[2]", is_vital=v), file.is_behind()) for v in (False, True)]
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert outcomes == [(False, False), (False, True)]
    assert file.read(list) == [1000]
    assert file.write(b"[3]", is_vital=True)
    assert (file.read(list), file.is_behind()) == ([3], False)


def test_a_zones_former_names_are_its_own_only_until_another_takes_them():
    def names_at(zone, ms):
        return {use.name for use in ledger.names_of(zone) if use.from_ms <= ms < use.until_ms}

    ledger = ZoneLedger("site", roster("a=1 b=2"))
    ledger.follow(roster("b=1 a=2"), NOON_MS)
    ledger.follow(roster("a=2"), NOON_MS + 2 * HOUR_MS)
    ledger.follow(roster("c=1 a=2"), NOON_MS + 3 * HOUR_MS)
    assert names_at("c", NOON_MS - HOUR_MS) == {"a", "c"}
    assert names_at("c", NOON_MS + HOUR_MS) == {"b", "c"}
    assert names_at("a", NOON_MS - HOUR_MS) == {"b"}
    assert names_at("a", NOON_MS + HOUR_MS) == {"a"}


def test_a_zone_that_takes_a_removed_ones_name_leaves_that_ones_bins_stored(tmp_path):
    with Store(tmp_path / "state") as store:
        store.zones.register(points_of(tmp_path, "a,occupied,1,", "b,occupied,2,"))
        later = points_of(tmp_path, "b,occupied,1,a", "c,occupied,3,")
        for _ in range(2):
            assert store.zones.register(later).tolist() == [0, 2]
        assert store.zones.ids() == {"b": 0, "b #1": 1, "c": 2}


def test_the_oldest_waiting_bins_are_dropped_and_counted(tmp_path):
    waiting = WaitingBins(points_of(tmp_path, "a,occupied,1,"))
    waiting.add([ClosedBin.blank(number, 1) for number in range(UNSAVED_BINS_KEPT)])
    waiting.follow(points_of(tmp_path, "b,occupied,2,", "a,occupied,1,"))
    waiting.add([ClosedBin.blank(UNSAVED_BINS_KEPT + later, 2) for later in range(2)])
    with capture_logs() as logs:
        waiting.drop_oldest()
    assert [(line["event"], line["bins"]) for line in logs] == [("bins_dropped", 2)]
    assert waiting.dropped == 2
    kept = [closed.number for closed in waiting.for_newest_list()]
    assert kept == list(range(2, UNSAVED_BINS_KEPT + 2))
