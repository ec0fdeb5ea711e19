"""What is kept goes by the data held, and commands lose nothing under a wrong clock."""

import time

import numpy as np
import pytest

from tests.support import office
from zonecast.bins import ClosedBin
from zonecast.cli import main
from zonecast.config.site import load_site
from zonecast.gateway.runtime.disk_worker import DiskWorker
from zonecast.gateway.state.store import Store, stored_wins
from zonecast.gateway.state.timeline import StepBack
from zonecast.signals import Signal
from zonecast.timebase import BIN_S, BINS_PER_DAY

NOW = int(office.EVENING.timestamp() // BIN_S)
TEN_YEARS = 3650 * BINS_PER_DAY
FIRST_ZONE = np.array([0])


def day(days):
    return NOW + round(days * BINS_PER_DAY)


def closed_bins(numbers, zones=1, occupied=1):
    bins = [ClosedBin.blank(number, zones) for number in numbers]
    for closed in bins:
        closed.values[:, Signal.OCCUPIED] = occupied
    return bins


def record(store, *stretches):
    for first, end in stretches:
        store.write_bins(FIRST_ZONE, closed_bins(range(day(first), day(end))), stored_wins)


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path) as opened:
        opened.zones.register(load_site(office.write_site(tmp_path))[1])
        yield opened


@pytest.mark.parametrize(
    ("stretches", "landed", "is_believed"),
    [
        pytest.param([(-5, 0), (3650, 3652)], 2, True, id="ten years ahead"),
        pytest.param([(-5, 0), (3650, 3652)], 40, True, id="and then switched off"),
        pytest.param([(-1, 0), (3650, 3656)], 6, True, id="for longer than it was right"),
        pytest.param([(-5, 0), (1, 1.1)], 0.1, True, id="a day ahead"),
        pytest.param([(-5, 0)], -0.4, False, id="hours behind"),
        pytest.param([(-5, 0)], -21, False, id="before all data"),
        pytest.param([(-9, -3), (-0.1, 0)], -0.4, False, id="in the last outage"),
        pytest.param([(-12, -10), (-7, 0)], -9, False, id="in an old outage"),
        pytest.param([(-62, -60), (-2, 0)], -21, False, id="long after an import"),
    ],
)
def test_an_earlier_clock_is_believed_only_between_the_data_and_a_leap(
    store, stretches, landed, is_believed
):
    record(store, *stretches)
    reached = store.timeline.end_bin() * BIN_S
    step = StepBack(reached, day(landed) * BIN_S, at_start=True, has_held=True)
    assert store.timeline.bears_out(step) is is_believed


def test_a_new_site_that_began_ahead_believes_a_correction_that_holds(store):
    record(store, (3650, 3651))
    for has_held in (False, True):
        step = StepBack(day(3651) * BIN_S, NOW * BIN_S, at_start=True, has_held=has_held)
        assert store.timeline.bears_out(step) is has_held


def test_bins_that_were_set_aside_return_when_the_clock_leaps_over_them(store):
    record(store, (-1, 0), (10, 11))
    numbers = store.bin_numbers()
    assert store.timeline.set_aside_after(NOW) == BINS_PER_DAY
    assert store.timeline.bring_back(day(1)) == 0
    assert store.timeline.end_bin() == NOW
    assert store.timeline.bring_back(day(12)) == BINS_PER_DAY
    assert store.bin_numbers() == numbers


def test_bins_that_were_set_aside_are_forgotten_and_expire_like_others(store):
    record(store, (-1, 0), (10, 11))
    store.timeline.set_aside_after(NOW)
    store.erase_bins(0, day(-0.5))
    store.timeline.bring_back(day(12))
    assert not list(store.bins(FIRST_ZONE, NOW, day(12)))

    store.timeline.set_aside_after(NOW)
    record(store, (0, 1))
    for _ in range(20):
        store.timeline.expire(BINS_PER_DAY // 2)
    assert store.timeline.bring_back(day(12)) == 0


def test_the_snapshot_before_the_longest_leap_outlasts_any_others(store):
    for number in (NOW, *range(NOW + TEN_YEARS, day(3670), 2 * BINS_PER_DAY)):
        with store.transaction():
            store.write_snapshot(number, FIRST_ZONE, {})
    assert store.snapshot_bin(day(1)) == NOW
    assert store.database.execute("SELECT count(DISTINCT bin) FROM snapshots").fetchone() == (3,)


@pytest.fixture
def disk(tmp_path):
    worker = DiskWorker(*load_site(office.write_site(tmp_path, "retention_days = 35")))
    yield worker
    worker.close()


def test_the_daemon_never_overwrites_a_stored_value(disk, tmp_path):
    for occupied in (1, 0):
        disk.store_bins(closed_bins([NOW], 2, occupied))
    with Store(tmp_path / "state") as store:
        (closed,) = store.bins(FIRST_ZONE, NOW, NOW + 1)
    assert closed.values[0, Signal.OCCUPIED] == 1


def test_retention_keeps_an_amount_of_data_whatever_its_dates(disk, tmp_path):
    numbers = [*range(day(-35) + 5, NOW), *range(NOW + TEN_YEARS, NOW + TEN_YEARS + 20)]
    with Store(tmp_path / "state") as store:
        store.write_bins(FIRST_ZONE, closed_bins(numbers[:-20]), stored_wins)
        for closed in closed_bins(numbers[-20:], 2):
            disk.store_bins([closed])
        assert store.bin_numbers() == numbers[15:]


@pytest.fixture
def run_at(tmp_path, monkeypatch):
    site_file = office.write_site(tmp_path)

    def run(days, *arguments):
        monkeypatch.setattr(time, "time", lambda: day(days) * BIN_S)
        assert main([*map(str, arguments), "-c", str(site_file)]) == 0

    return run


def test_an_import_under_a_clock_years_ahead_stores_its_history(run_at, tmp_path):
    run_at(3650, "import", office.write_history(tmp_path, days=1))
    with Store(tmp_path / "state") as store:
        assert store.bin_numbers() == list(range(day(-1), NOW))


def test_forget_under_a_slow_clock_erases_what_it_says_and_unlearns_no_more(run_at, tmp_path):
    run_at(0, "import", office.write_history(tmp_path, days=1))
    run_at(-21, "forget", "office", "--before", "2026-11-10T08:00")
    with Store(tmp_path / "state") as store:
        assert next(store.bins(FIRST_ZONE, 0, NOW)).number == day(-0.5)
        assert store.snapshot_bin(NOW) == NOW - 1


def test_a_mark_of_forgetting_from_the_future_blanks_no_coming_bin(store):
    store.zones.forget_before(0, NOW + TEN_YEARS)
    store.zones.forget_no_future(NOW)
    assert store.zones.forgotten_before(FIRST_ZONE) == [NOW]


@pytest.fixture
def ran_ahead(run_at, tmp_path):
    """A day learned at the right time, and an hour stored ten years ahead."""
    run_at(0, "import", office.write_history(tmp_path, days=1))
    with Store(tmp_path / "state") as store:
        record(store, (3650, 3650.04))
        yield store


def test_forget_under_a_fast_clock_keeps_what_other_zones_learned_before_it(run_at, ran_ahead):
    with ran_ahead.transaction():  # as retention does
        ran_ahead.database.execute("DELETE FROM bins WHERE number < ?", (day(-0.1),))
    before = {key: array[0] for key, array in ran_ahead.snapshot(NOW).items() if array.ndim}
    run_at(3651, "forget", "hall", "--before", "2026-11-11")
    ran_ahead.timeline.set_aside_after(day(1))
    after = ran_ahead.snapshot(day(1))
    np.testing.assert_equal({key: after[key][0] for key in before}, before)


def test_forget_erases_misdated_bins_before_any_daemon_has_set_them_aside(run_at, ran_ahead):
    run_at(1, "forget", "office", "--before", "2026-11-11")
    assert not list(ran_ahead.bins(FIRST_ZONE, 0, day(3651)))


def test_a_history_can_be_imported_again_once_the_clock_has_gone_back(
    run_at, ran_ahead, tmp_path, capsys
):
    run_at(3651, "import", history := office.write_history(tmp_path, days=2))
    ran_ahead.timeline.set_aside_after(day(1))
    run_at(1, "import", history)
    assert "nothing has changed" not in capsys.readouterr().out
