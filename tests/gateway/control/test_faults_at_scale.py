"""A building of mixed thermostats under seeded faults, with the real daemon and mosquitto."""

import itertools
import time
from random import Random
from typing import NamedTuple

import pytest

from tests.support.thermostats import offices
from tests.support.thermostats.fault_run import FaultRun
from tests.support.thermostats.site import controlled_site

SEED = 14
KINDS = {"lost", "late", "repeated", "kill -9", "broker restart", "controller restart", "dial turn"}


class Size(NamedTuple):
    thermostats: int
    faults: int
    each: int
    """How many of each lesser fault a round has."""
    step_takes_s: float


@pytest.fixture(
    scope="module",
    params=[
        pytest.param(Size(30, 25, 2, 0.02), id="small"),
        pytest.param(
            Size(370, 200, 3, 0.3), id="full", marks=[pytest.mark.accept, pytest.mark.timeout(1800)]
        ),
    ],
)
def size(request):
    return request.param


@pytest.fixture(scope="module")
def run(size, tmp_path_factory):
    folder, random, began = tmp_path_factory.mktemp("faults"), Random(SEED), time.monotonic()
    rooms = offices.mixed_rooms(size.thermostats, random)
    start = offices.FRIDAY_EVENING.timestamp() + 60
    with controlled_site(folder, rooms, start, "") as site:
        site.daemon.command("import", offices.write_history(folder, rooms))
        site.open()
        run = FaultRun(site, random, size.step_takes_s)
        outages = itertools.cycle([run.kill_the_daemon, run.restart_the_broker])
        for number, outage in enumerate(itertools.islice(outages, 20), 1):
            run.play_round(outage, size.each)
            if number >= 2 and run.faults.total() >= size.faults:
                break
        run.finish()
        thermostats = site.building.thermostats
        site.reaches(lambda: all(t.held == t.chosen for t in thermostats), 10)
        site.reaches(lambda: not any(site.has_alarm(room.name) for room in rooms), 10)
        hours = (site.daemon.now() - start) / 3600
    print(
        f"\n{len(thermostats)} thermostats, {hours:.1f} h in {time.monotonic() - began:.0f} s: "
        f"{sum(len(t.commands) for t in thermostats)} commands, {len(run.ever_set_back)} set back, "
        f"{run.arrivals_at_a_setback} arrivals at a setback, {len(run.ever_in_alarm)} in alarm\n"
        f"{run.faults.total()} faults: {dict(run.faults)}\n"
        f"{run.met.total()} met a setback: {dict(run.met)}"
    )
    return run


def stories(run, thermostats):
    return "\n".join(map(run.building.story, thermostats))


def test_every_thermostat_ends_at_its_occupants_last_choice(run):
    astray = [t for t in run.building.thermostats if t.held != t.chosen]
    assert len(astray) == 0, stories(run, astray)


def test_no_occupied_room_stays_set_back_without_an_alarm(run):
    assert len(run.neglected) == 0, stories(run, run.neglected)


def test_no_alarm_outlasts_its_cause(run):
    assert [room.name for room in run.building.rooms if run.site.has_alarm(room.name)] == []


def test_no_command_is_retained_or_for_a_mode_or_beyond_the_choice_the_range_or_the_step(run):
    objections = [f"{fault}: {o}" for fault, each in run.building.objections.items() for o in each]
    assert len(objections) == 0, "\n".join(objections)


def test_every_kind_of_thermostat_was_set_back(run, size):
    set_back = run.ever_set_back
    assert len(run.building.thermostats) == size.thermostats
    assert len(set_back) >= 0.8 * size.thermostats
    assert {t.bridge for t in set_back} == set(run.building.bridges)
    assert any(t.wake_up_s for t in set_back)
    assert any(t.unit == "F" for t in set_back)
    assert any(len(t.room.thermostats) == 2 for t in set_back)


def test_every_kind_of_fault_met_a_setback(run, size):
    assert run.faults.total() >= size.faults
    assert set(+run.met) == KINDS
    assert run.met.total() >= 0.6 * size.faults
    assert run.arrivals_at_a_setback >= size.faults / 2
