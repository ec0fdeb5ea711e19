"""The daemon controls mock thermostats through the real Z-Wave JS server."""

import time

import pytest

from tests.support.daemon import BIN_S
from tests.support.thermostats.building import Room
from tests.support.thermostats.site import controlled_site, vacant_around
from tests.support.zwave import ZwaveNetwork

NODES = {"fahrenheit": 2, "dial": 3, "valve": 4, "stubborn": 5, "deaf": 6}
"""The stubborn one ignores only its last restore; the deaf one ignores every write."""
OWN = {"fahrenheit": 71, "dial": 21.5, "valve": 21, "stubborn": 22, "deaf": 20}
SETBACK = {"fahrenheit": 62, "dial": 18, "valve": 16, "stubborn": 17, "deaf": 20}
"""5 °C less, but that the range of one begins at 18 °C."""
TURNED = 23.5
AWAKE = ("fahrenheit", "dial", "stubborn")

every_awake_node = pytest.mark.parametrize("zone", AWAKE)


class Scenario:
    """Plays a declared vacancy, and keeps what the nodes really held after each event."""

    def __init__(self, site, network):
        self.site, self.network = site, network
        self.rooms = {room.name: room for room in site.building.rooms}
        self.held, self.alarms, self.exits = {}, {}, {}

    def play(self):
        site, daemon = self.site, self.site.daemon
        self.network.ignore_writes(NODES["deaf"])
        site.open()
        self.set_back("setback")
        self.wake_valve("woken for the setback", SETBACK)

        daemon.kill()
        site.start()
        self.wait_for("crash", OWN)
        self.wake_valve("woken after the crash", OWN)
        self.set_back("after the crash")

        self.exits["release"] = daemon.command("release", check=False)
        self.record("release")
        self.wake_valve("woken after the release", OWN)
        daemon.command("resume")
        self.set_back("resumed")
        self.wake_valve("woken after the resumption", SETBACK)

        self.exits["stop"] = daemon.stop()
        self.wait_for("stop", OWN)
        self.wake_valve("woken after the stop", OWN)

        self.start_again()
        self.set_back("restarted")
        self.wake_valve("woken after the restart", SETBACK)
        daemon.kill()
        self.exits["release alone"] = daemon.command("release", check=False)
        self.record("release alone")
        self.wake_valve("woken after the release alone", OWN)

        self.start_again()
        self.set_back("before the people")
        self.wake_valve("woken before the people", SETBACK)
        self.let_people_in()
        self.nodes = {zone: self.node(zone) for zone in NODES}

    def let_people_in(self):
        site = self.site
        self.network.turn_dial(TURNED, NODES["dial"])
        self.network.ignore_writes(NODES["stubborn"])
        began = time.monotonic()
        for zone in ("fahrenheit", "valve", "stubborn", "deaf"):
            site.building.set_occupied(self.rooms[zone], True)
        self.wait_for("arrival", OWN, ["fahrenheit"])
        self.arrival_s = time.monotonic() - began
        for _ in range(5):
            self.wait_for_the_radio()
            site.pass_time(30)
        site.reaches(lambda: site.has_alarm("stubborn"))
        self.record("ignored")
        self.wake_valve("woken after the arrival", OWN)
        site.tick()
        self.wait_for_the_radio()
        self.record("the end")

    def set_back(self, event):
        self.site.tick()
        self.wait_for(event, SETBACK)

    def start_again(self):
        """The valve keeps its hours, or the leap to the next advice would make it overdue."""
        self.site.start()
        self.wake_valve("started", OWN)

    def wake_valve(self, event, wanted):
        self.wait_until_asleep()
        self.network.wake(NODES["valve"])
        self.wait_for(event, wanted, ["valve"])
        if self.is_running():
            self.wait_until_asleep()

    def wait_until_asleep(self):
        assert self.site.reaches(lambda: self.node("valve")["asleep"])

    def is_running(self):
        return self.site.daemon.process.poll() is None

    def wait_for(self, event, wanted, zones=AWAKE):
        self.site.reaches(lambda: all(self.node(zone)["held"] == wanted[zone] for zone in zones))
        self.record(event)
        if self.is_running():
            self.wait_for_the_radio()

    def wait_for_the_radio(self):
        """The clock must not leap while a write is yet to be read back."""
        self.site.round_trip()
        self.site.reaches(lambda: not any(self.node(z)["unread"] for z in NODES if z != "valve"))
        self.site.round_trip()

    def node(self, zone):
        return self.network.thermostat(NODES[zone])

    def record(self, event):
        self.held[event] = {zone: self.node(zone)["held"] for zone in NODES}
        self.alarms[event] = {zone for zone in NODES if self.site.has_alarm(zone)}


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    folder = tmp_path_factory.mktemp("zwave")
    now = (time.time() // BIN_S + 1) * BIN_S + 60
    rooms = [Room(zone) for zone in NODES]
    rows = [
        {"zone": zone, "topic": f"node {node}", "dialect": "zwave-js", "link": "hub"}
        for zone, node in NODES.items()
    ]
    with ZwaveNetwork(folder, "thermostats") as network:
        network.start_server()
        network.wait_for_interviews()
        hub = f'[zwave_js.hub]\nurl = "{network.url}"'
        with controlled_site(folder, rooms, now, vacant_around(now), hub, rows) as site:
            scenario = Scenario(site, network)
            scenario.play()
    return scenario


def held(played, zone, *events):
    return [played.held[event][zone] for event in events]


@every_awake_node
def test_an_empty_room_is_set_back_as_far_as_its_thermostat_allows(played, zone):
    assert played.held["setback"][zone] == SETBACK[zone]


def test_an_arrival_returns_a_whole_fahrenheit_thermostat_to_exactly_its_own_value(played):
    assert held(played, "fahrenheit", "before the people", "arrival", "the end") == [62, 71, 71]


@pytest.mark.accept
def test_an_arrival_is_answered_within_a_second(played):
    print(f"\nThe thermostat was restored in {played.arrival_s:.3f} s")
    assert played.arrival_s < 1


def test_a_turn_of_the_dial_is_left_alone(played):
    assert held(played, "dial", "before the people", "ignored", "the end") == [18, TURNED, TURNED]


@every_awake_node
def test_the_start_after_a_crash_restores_and_the_next_advice_sets_back_again(played, zone):
    assert held(played, zone, "crash", "after the crash") == [OWN[zone], SETBACK[zone]]


@every_awake_node
def test_release_restores_a_running_site_until_it_is_resumed(played, zone):
    assert held(played, zone, "release", "resumed") == [OWN[zone], SETBACK[zone]]


@every_awake_node
def test_a_clean_stop_restores(played, zone):
    assert played.held["stop"][zone] == OWN[zone]


@every_awake_node
def test_release_restores_what_a_dead_daemon_left(played, zone):
    assert held(played, zone, "restarted", "release alone") == [SETBACK[zone], OWN[zone]]


def test_a_stop_and_a_release_exit_with_0_although_a_valve_sleeps(played):
    assert played.exits["stop"] == 0
    for event in ("release", "release alone"):
        assert played.exits[event].returncode == 0, played.exits[event]


def test_a_sleeping_valve_is_set_back_when_it_wakes(played):
    assert held(played, "valve", "setback", "woken for the setback") == [21, 16]


@pytest.mark.parametrize("event", ["crash", "stop", "release alone", "arrival"])
def test_a_sleeping_valve_is_restored_at_its_first_wake_up_after(played, event):
    assert held(played, "valve", event, f"woken after the {event}") == [16, 21]


def test_a_setback_that_was_released_before_the_valve_woke_does_not_stand(played):
    assert played.held["woken after the release"]["valve"] == OWN["valve"]


def test_an_ignored_restore_raises_the_alarm_although_the_server_echoes_it(played):
    assert played.held["ignored"]["stubborn"] == SETBACK["stubborn"]
    assert "stubborn" in played.alarms["ignored"] & played.alarms["the end"]


def test_no_other_room_raises_the_alarm(played):
    """Not a valve that is yet to wake, nor a thermostat that never took its setback."""
    assert played.nodes["deaf"]["commands"]
    assert set().union(*played.alarms.values()) <= {"stubborn"}


@pytest.mark.parametrize("zone", NODES)
def test_a_node_gets_only_setpoints_that_it_can_hold_and_none_above_the_choice(played, zone):
    node = played.nodes[zone]
    assert node["commands"]
    for command in node["commands"]:
        assert (command.get("setpointType"), command.get("scale")) == (1, node["scale"])
        assert node["lowest"] <= command["value"] <= OWN[zone]
        assert command["value"] % node["step"] == 0
