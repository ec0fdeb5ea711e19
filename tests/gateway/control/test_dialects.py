"""One daemon controls a thermostat of every MQTT dialect, through mosquitto."""

import time
from dataclasses import dataclass, field

import pytest

from tests.support import office
from tests.support.thermostats import plain, zigbee2mqtt, zwave_js_ui, zway
from tests.support.thermostats.building import Room
from tests.support.thermostats.site import controlled_site, vacant_around
from tests.support.thermostats.thermostat import Thermostat

START = office.at(1).timestamp()


@dataclass
class Kind:
    """A make of thermostat behind one bridge. `setback` is 5 °C, within its range and step."""

    bridge: type
    prefix: str
    own: float
    setback: float
    turned: float
    details: dict = field(default_factory=dict)

    def thermostat(self):
        return (Thermostat.fahrenheit if self.own > 45 else Thermostat)(self.own, **self.details)


KINDS = {
    "ui": Kind(zwave_js_ui.TimeValue, "zwave", 21.5, 16.5, 23),
    "ui-fahrenheit": Kind(zwave_js_ui.TimeValue, "annex", 71, 62, 68),
    "ui-raw": Kind(zwave_js_ui.RawValues, "raw", 22, 17, 20),
    "ui-objects": Kind(zwave_js_ui.WholeObjects, "named", 21, 18, 22, {"lowest": 18}),
    "zway-mqttclient": Kind(zway.MqttClient, "zway", 22, 17, 19.5),
    # 16 °C, the lowest setback, is 60.8 °F.
    "zway-edubits": Kind(zway.Edubits, "edubits", 67, 61, 72),
    "zway-wbmqttnative": Kind(zway.WbMqttNative, "/devices/zway", 20.5, 16, 22),
    "zigbee": Kind(zigbee2mqtt.Zigbee2Mqtt, "zigbee2mqtt", 21.5, 16.5, 19),
    "zigbee-narrow": Kind(zigbee2mqtt.Talkative, "z2", 22, 19, 23, {"lowest": 19, "step": 1}),
    "zigbee-cooling": Kind(
        zigbee2mqtt.Zigbee2Mqtt, "z3", 24, 27, 22, {"cools": True, "highest": 27}
    ),
    "plain": Kind(plain.BareNumbers, "bare", 21, 16, 22.5),
    "plain-json": Kind(plain.JsonObjects, "json", 22, 18, 20, {"step": 2}),
    "plain-fahrenheit": Kind(plain.BareNumbers, "us", 69, 64, 73, {"lowest": 64}),
}
ROLES = ("arrival", "dial", "stubborn", "empty", "unwatched")
"""Each kind has a room for each. Nobody enters the last two; the last is turned in a crash."""
PAIR = (20, 22.5)
"""The own setpoints of two thermostats in one more room."""

every_kind = pytest.mark.parametrize("kind", KINDS)


class Scenario:
    """Plays one evening of a declared vacancy, and keeps what was held after each event."""

    def __init__(self):
        self.thermostats, self.rooms = {}, []
        for name, kind in KINDS.items():
            bridge = kind.bridge(kind.prefix)
            for role in ROLES:
                self.thermostats[name, role] = thermostat = kind.thermostat()
                self.rooms.append(Room.behind(bridge, f"{name}-{role}", thermostat))
        pair = {("pair", own): Thermostat(own) for own in PAIR}
        self.thermostats |= pair
        self.rooms.append(Room.behind(zwave_js_ui.TimeValue("hall"), "pair", *pair.values()))
        self.held, self.alarms, self.exits = {}, {}, {}

    def play(self, site):
        self.site, self.building, daemon = site, site.building, site.daemon
        site.open()
        self.set_back("setback", self.building.thermostats)
        self.arrive()
        self.turn_dials()
        self.ignore_restores()
        self.crash()

        self.exits["release"] = self.release()
        self.record("release")
        site.tick()
        self.record("paused")
        daemon.command("resume")
        self.set_back("resumed", self.of("empty"))

        self.exits["stop"] = daemon.stop()
        self.restored("stop", self.building.thermostats)

        site.start()
        self.set_back("restarted", self.of("empty"))
        daemon.kill()
        self.exits["release alone"] = self.release()
        self.record("release alone")

    def arrive(self):
        arriving = [*self.of("arrival"), *(self.thermostats["pair", own] for own in PAIR)]
        began = time.monotonic()
        for thermostat in arriving:
            self.building.set_occupied(thermostat.room, True)
        self.restored("arrival", arriving)
        self.arrival_s = time.monotonic() - began

    def turn_dials(self):
        self.site.pass_time(300)  # a change on the quarter of an hour could be a programme's
        for name, kind in KINDS.items():
            self.building.turn_dial(self.thermostats[name, "dial"], kind.turned)
        self.site.round_trip()

    def ignore_restores(self):
        site, stubborn = self.site, self.of("stubborn")
        for thermostat in stubborn:
            thermostat.ignores_writes = True
            self.building.set_occupied(thermostat.room, True)
        site.reaches(lambda: all(t.commands[-1].value == t.chosen for t in stubborn))
        for _ in range(26):
            site.pass_time(5)
        site.reaches(lambda: all(site.has_alarm(t.room.name) for t in stubborn))
        self.record("ignored")
        for thermostat in stubborn:
            thermostat.ignores_writes = False
        for _ in range(14):  # the retries go on hourly at the least
            site.pass_time(300)
        site.reaches(lambda: all(t.held == t.chosen for t in stubborn))
        site.pass_time(zwave_js_ui.READ_BACK_S)
        site.reaches(lambda: not any(site.has_alarm(t.room.name) for t in stubborn))
        self.record("an hour later")

    def crash(self):
        self.site.daemon.kill()
        self.record("killed")
        for name, kind in KINDS.items():
            if kind.bridge.can_be_caught_up_with:
                self.building.turn_dial(self.thermostats[name, "unwatched"], kind.turned)
        self.site.start()
        self.restored("crash", self.building.thermostats)
        self.site.pass_time(zwave_js_ui.READ_BACK_S)
        self.set_back("after the crash", self.of("empty"))

    def release(self):
        return self.site.daemon.command("release", check=False)

    def set_back(self, event, thermostats):
        self.site.tick()
        self.site.reaches(lambda: all(t.is_set_back for t in thermostats))
        self.site.pass_time(zwave_js_ui.READ_BACK_S)
        self.record(event)

    def restored(self, event, thermostats):
        self.site.reaches(lambda: all(t.held == t.chosen for t in thermostats))
        self.record(event)

    def of(self, role):
        return [self.thermostats[name, role] for name in KINDS]

    def record(self, event):
        self.held[event] = {key: t.held for key, t in self.thermostats.items()}
        self.alarms[event] = {room.name for room in self.rooms if self.site.has_alarm(room.name)}


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    scenario, folder = Scenario(), tmp_path_factory.mktemp("dialects")
    with controlled_site(folder, scenario.rooms, START, vacant_around(START)) as site:
        scenario.play(site)
    return scenario


@every_kind
def test_an_empty_room_is_set_back_as_far_as_its_thermostat_allows(played, kind):
    assert {played.held["setback"][kind, role] for role in ROLES} == {KINDS[kind].setback}


@every_kind
def test_an_arrival_restores_exactly_the_own_setpoint_of_that_room(played, kind):
    assert played.held["arrival"][kind, "arrival"] == KINDS[kind].own
    assert played.held["arrival"][kind, "empty"] == KINDS[kind].setback


@pytest.mark.accept
def test_an_arrival_is_answered_within_a_second(played):
    print(f"\n{len(KINDS) + 1} rooms were restored in {played.arrival_s:.3f} s")
    assert played.arrival_s < 1


def test_two_thermostats_in_a_room_each_return_to_their_own(played):
    for own in PAIR:
        assert played.held["setback"]["pair", own] < own
        assert played.held["arrival"]["pair", own] == own


@every_kind
def test_a_turn_of_the_dial_is_left_alone_from_then_on(played, kind):
    sent = [command.value for command in played.thermostats[kind, "dial"].commands]
    assert played.held["release alone"][kind, "dial"] == KINDS[kind].turned
    assert set(sent) <= {KINDS[kind].setback, KINDS[kind].turned}
    assert played.held["an hour later"][kind, "dial"] == KINDS[kind].turned


@every_kind
def test_an_ignored_restore_raises_the_alarm_whatever_the_bridge_echoes(played, kind):
    assert played.held["ignored"][kind, "stubborn"] == KINDS[kind].setback
    assert f"{kind}-stubborn" in played.alarms["ignored"]


@every_kind
def test_a_thermostat_that_obeys_again_is_restored_and_its_alarm_clears(played, kind):
    assert played.held["an hour later"][kind, "stubborn"] == KINDS[kind].own
    assert f"{kind}-stubborn" not in played.alarms["an hour later"]


def test_a_thermostat_that_obeys_raises_no_alarm(played):
    raised = set().union(*played.alarms.values())
    assert {zone for zone in raised if not zone.endswith("stubborn")} == set()


@every_kind
def test_the_start_after_a_crash_restores_and_the_next_advice_sets_back_again(played, kind):
    held = [played.held[event][kind, "empty"] for event in ("killed", "crash", "after the crash")]
    assert held == [KINDS[kind].setback, KINDS[kind].own, KINDS[kind].setback]


@pytest.mark.parametrize("kind", [k for k in KINDS if KINDS[k].bridge.can_be_caught_up_with])
def test_a_dial_that_was_turned_during_a_crash_is_not_turned_back(played, kind):
    held = {played.held[event][kind, "unwatched"] for event in ("crash", "release alone")}
    assert held == {KINDS[kind].turned}


@every_kind
def test_release_restores_and_pauses_a_running_site_until_it_is_resumed(played, kind):
    held = [played.held[event][kind, "empty"] for event in ("release", "paused", "resumed")]
    assert held == [KINDS[kind].own, KINDS[kind].own, KINDS[kind].setback]


@every_kind
def test_a_clean_stop_restores(played, kind):
    assert played.held["stop"][kind, "empty"] == KINDS[kind].own


@every_kind
def test_release_restores_what_a_dead_daemon_left(played, kind):
    held = [played.held[event][kind, "empty"] for event in ("restarted", "release alone")]
    assert held == [KINDS[kind].setback, KINDS[kind].own]


def test_a_stop_and_a_release_that_restored_everything_exit_with_0(played):
    assert played.exits["stop"] == 0
    for event in ("release", "release alone"):
        assert played.exits[event].returncode == 0, played.exits[event]


@pytest.mark.parametrize(
    "fault", ["retained", "not for a setpoint", "more than chosen", "out of range", "off the step"]
)
def test_no_command_is_ever(played, fault):
    assert all(thermostat.commands for thermostat in played.building.thermostats)
    assert played.building.objections[fault] == []
