"""Control looks only at what changed or fell due, and so must miss nothing by not looking."""

import copy
from random import Random

import msgspec
import pytest

from tests.support.stepped_control import ON, VACANT, SteppedControl, row
from zonecast.config.points import Point
from zonecast.devices.writing import Wiring, Writable
from zonecast.gateway.control.hold import Hold
from zonecast.readings import LINK_TOPIC, SetpointId, SetpointReport

ROWS = [row("a", "a"), row("b", "b"), row("b2", "b"), row("c", "c", wake_up_s=300)]
DIALS = {"a": 21, "b": 21, "b2": 22, "c": 20}
WAITS_S = (1, 2, 9, 15, 31, 100, 600, 1900)


class PollingControl(SteppedControl):
    """Every step looks at every busy thermostat."""

    def start(self):
        super().start()
        step, ledger = self.controller.step, self.controller.ledger

        def step_all():
            for thermostat in list(ledger.busy):
                ledger.stir(thermostat)
            return step()

        self.controller.step = step_all


def play(site, seed, events=60):
    """Yield all that can be seen of a site, after each of a series of random events."""
    random = Random(seed)
    for _ in range(events):
        topic, zone, seconds = (random.choice(each) for each in (list(DIALS), "abc", WAITS_S))
        number, is_so = random.choice((16, 19, 21, 22)), random.random() < 0.6
        match random.randrange(12):
            case 0 | 1:
                site.set_present(not is_so, zone)
            case 2:
                site.turn(topic, number)
            case 3:
                site.tell(topic, site.dials[topic] if is_so else number, retain=is_so)
            case 4:
                site.takes = float if is_so else lambda _: None
            case 5:
                site.can_save = is_so
            case 6:
                site.tell(LINK_TOPIC, "up" if is_so else "down")
            case 7 if not is_so:
                site.start()
            case _:
                site.wait(seconds, step_s=max(seconds // 10, 1))
        log = sorted(site.log, key=lambda entry: (entry.time, entry.device))
        yield log, dict(site.dials), dict(site.disk), [site.advice(zone) for zone in "abc"]


@pytest.mark.parametrize("seed", range(6))
def test_it_does_all_that_looking_at_every_thermostat_would(tmp_path, seed):
    settings = f"{ON}writes_per_day = 40\n{VACANT}"
    sites = [kind(tmp_path, ROWS, settings, **DIALS) for kind in (SteppedControl, PollingControl)]
    for seen, seen_by_polling in zip(*(play(site, seed) for site in sites), strict=True):
        assert seen == seen_by_polling
    assert len(sites[0].sent) > len(DIALS)


def test_a_step_looks_at_no_thermostat_that_only_waits(tmp_path, monkeypatch):
    rows = [row(f"t{number}", f"zone {number}") for number in range(40)]
    site = SteppedControl(tmp_path, rows, **{f"t{number}": 21 for number in range(40)})
    assert len(site.sent) == 10
    looked_at, expire = set(), Hold.expire
    monkeypatch.setattr(Hold, "expire", lambda *given: looked_at.add(given[0]) or expire(*given))
    site.wait(1)
    assert len(site.sent) == 12
    assert {hold.point.topic + "/set" for hold in looked_at} == {to for to, _ in site.sent[10:]}


def lives(seed):
    """Yield a hold, the time and a report, as the hold goes through random events."""
    random, now, setpoint = Random(seed), 0.0, SetpointId("mqtt", "t", "")
    wiring = Wiring(
        "t/set",
        query=random.choice((None, ("t/get", ""))),
        echoes=random.random() < 0.5,
        wake_up_s=random.choice((0, 0, 300)),
    )
    hold = Hold(Point("zone", None, "t"), Writable(setpoint, wiring), 21, 21)
    for _ in range(60):
        now += random.choice(WAITS_S)
        hold.expire(now)
        value = random.choice((hold.shown, hold.shown, hold.own, hold.wanted or 16, 19))
        flags = random.choice((None, None, False, True)), *(random.random() < 0.2 for _ in "ab")
        report = SetpointReport(setpoint, value, *flags)
        yield hold, now, report
        if (chance := random.random()) < 0.2:
            hold.want(random.choice((None, 16, 18)), now)
        elif chance < 0.25:
            hold.lose_touch()
        elif chance < 0.8:
            hold.hear(report, now)
        if hold.must_ask:
            hold.was_asked(now)
        elif (due := hold.next_write(now)) is not None:
            hold.was_sent(due, now)


def test_a_report_that_a_hold_already_knows_would_change_nothing():
    known = 0
    for hold, now, report in (each for seed in range(100) for each in lives(seed)):
        if hold.already_knows(report):
            known, before = known + 1, repr(hold)
            assert hold.hear(report, now) is None
            assert repr(hold) == before
    assert known > 300


def test_time_changes_nothing_in_a_hold_before_its_next_deadline():
    def outlook(hold, now):
        hold = copy.copy(hold)
        hold.expire(now)
        asks = hold.must_ask, hold.awaits_answer(now), hold.has_refused(now)
        return hold.next_write(now), asks, msgspec.json.encode(hold.saved(now))

    for hold, now, _ in (each for seed in range(100) for each in lives(seed)):
        just_before = min(hold.next_deadline(now) - 0.01, now + 10**6)
        assert outlook(hold, just_before) == outlook(hold, now)
