"""The blueprint in the real Home Assistant, with mosquitto and the real daemon."""

import shutil
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
import yaml

from tests.support.broker import Listener, Mosquitto, wait_for
from tests.support.daemon import Daemon
from tests.support.home_assistant.rig import HomeAssistant, Thermostat, needs_home_assistant
from tests.support.shown_site import START, TIMEZONE, imported_state

pytestmark = [pytest.mark.accept, needs_home_assistant]

ADVICE = "binary_sensor.test_office_setback"
MEMORY = "sensor.test_office_blueprint_memory"
QUIET_S = 1.5
"""Long enough for a write that should not come."""
MANUAL = (Path(__file__).parents[3] / "docs/home-assistant.md").read_text(encoding="utf-8")


class Office:
    """An empty office on a weekday evening, whose thermostats follow the blueprint."""

    def __init__(self, broker, client, daemon, home, thermostats):
        self.broker, self.client, self.daemon, self.home = broker, client, daemon, home
        self.thermostats, self.thermostat = thermostats, thermostats[0]
        self._site_file = daemon.site_file.read_text()

    @property
    def advice(self):
        return self.client.latest("zonecast/test/office")

    def empty(self, **caps):
        """Let a setback begin."""
        if caps:
            self.cap(**caps)
        self.daemon.tick()
        self.daemon.tick()
        wait_for(self._is_advised, "the advice")

    def cap(self, **caps):
        """Move the recommended setpoints. A vacancy makes them as deep as the caps allow."""
        lines = "".join(f"{key} = {value}\n" for key, value in caps.items())
        vacancy = 'vacant = ["2026-02-03/2026-02-08"]'
        self.daemon.site_file.write_text(f"{self._site_file}[advice]\n{vacancy}\n{lines}")
        self.daemon.reload()

    def arrive(self):
        self.client.publish("office/occupied", "true")
        wait_for(lambda: not self._is_advised(), "the withdrawal")

    def shows(self, value, key="temperature", timeout=30):
        """Wait for the thermostat to have this setpoint, and for the blueprint to have seen it."""
        wait_for(lambda: self.thermostat.values[key] == value, f"{key} {value}", timeout)
        time.sleep(0.5)

    def let_pass(self, seconds):
        """Move every clock on. Home Assistant's timers do not leap, so a reading wakes it."""
        self.daemon.set_time(self.daemon.now() + seconds)
        self.thermostat.show(39 - self.thermostat.values.get("room", 19), "room")
        time.sleep(QUIET_S)

    def own_setpoints_published(self, key="own_from"):
        """One value, unless zonecast took something for a turn of the dial."""
        time.sleep(QUIET_S)
        return {each[key] for each in self.client.on("zonecast/test/office") if key in each}

    def _is_advised(self):
        advice = self.advice
        sides = [side for side in ("from", "to") if f"recommended_{side}" in advice]
        return any(advice[f"recommended_{side}"] != advice[f"own_{side}"] for side in sides)


def points_of(thermostat, through_home_assistant):
    if through_home_assistant:
        return [row for row in MANUAL.splitlines() if row.startswith("101,")]
    single = "cool_setpoint" if thermostat.values["mode"] == "cool" else "heat_setpoint"
    signals = {
        "temperature": single,
        "temperature_low": "heat_setpoint",
        "temperature_high": "cool_setpoint",
        "mode": "mode",
    }
    return [
        f"101,{signals[key]},{thermostat.name}/{key},{'' if key == 'mode' else thermostat.unit}"
        for key in thermostat.values
    ]


def example(key):
    """A part of the manual's configuration, with this site's names."""
    text = MANUAL.replace("maple_101", "test_office").replace("room_101", "valve")
    blocks = [yaml.safe_load(each.partition("```")[0]) for each in text.split("```yaml")[1:]]
    return next(block[key] for block in blocks if key in block)


@contextmanager
def running(folder, thermostats, units="metric", through_home_assistant=False, more=None):
    rows = [row for each in thermostats for row in points_of(each, through_home_assistant)]
    rows += ["101,occupied,office/occupied,", "101,temperature,office/temperature,"]
    points = "\n".join(["zone,signal,topic,unit", *rows])
    (folder / "points.csv").write_text(points.replace("room_101", "valve").replace("101", "office"))
    automations = example("automation")
    if thermostats[1:]:
        inputs = automations[0]["use_blueprint"]["input"]
        inputs["thermostats"] = [f"climate.{each.name}" for each in thermostats]
    settings = {
        "homeassistant": {"unit_system": units, "time_zone": TIMEZONE},
        "mqtt": {"climate": [each.settings for each in thermostats]},
        "automation": automations,
    } | (more or {})
    if through_home_assistant:
        settings["mqtt_statestream"] = example("mqtt_statestream")
    with ExitStack() as stack:
        broker = stack.enter_context(Mosquitto(folder))
        client = stack.enter_context(Listener(broker.port))
        discovery = "[home_assistant]\ndiscovery = true"
        daemon = Daemon(folder, broker.url, discovery, START.timestamp(), TIMEZONE)
        stack.enter_context(daemon)
        shutil.copytree(Path(imported_state().name) / "state", daemon.state_dir)
        daemon.set_time(START.timestamp())
        home = stack.enter_context(HomeAssistant(folder / "home", broker, daemon, settings))
        daemon.start()
        wait_for(lambda: daemon.get("/healthz")[0] == 200, "the broker link")
        office = Office(broker, client, daemon, home, thermostats)
        wait_for(lambda: home.entity(ADVICE).get("state") == "off", "the zone's entities")
        # The imported setpoints are 21 and 24, and an hour's presence settles any other.
        client.publish("office/occupied", "true")
        client.publish("office/temperature", "20")
        for each in thermostats:
            each.connect(broker)
            stack.callback(each.close)
        time.sleep(QUIET_S)
        for _ in range(6):
            daemon.tick()
        client.publish("office/occupied", "false")
        time.sleep(0.5)
        client.messages.clear()
        yield office
        assert "ERROR:homeassistant" not in home.log()
        assert "Template" not in home.log()


@pytest.fixture
def start(tmp_path):
    """Start an office. Its thermostat by default heats to 21 °C."""
    with ExitStack() as stack:
        yield lambda *thermostats, **options: stack.enter_context(
            running(tmp_path, thermostats or [Thermostat({"temperature": 21})], **options)
        )


def test_it_follows_each_recommended_setpoint_and_restores_on_an_arrival(start):
    office = start()
    office.empty()
    office.shows(16)
    for depth in (2.5, 0.5):
        office.cap(setback_c=depth)
        office.shows(21 - depth)
    office.arrive()
    office.shows(21, timeout=5)
    office.let_pass(61)
    assert office.thermostat.writes == [16, 18.5, 20.5, 21]
    assert office.own_setpoints_published() == {21}
    assert office.home.entity(MEMORY)["state"] == "0"


def test_the_entities_of_the_first_release_show_the_advice(start):
    office = start()
    office.empty()
    office.shows(16)
    setback, advice = office.home.entity(ADVICE), office.advice
    assert (setback["state"], setback["valid_until"]) == ("on", advice["valid_until"])
    assert (setback["setback_from"], setback["restore_from"]) == (16, 21)
    assert office.home.entity("binary_sensor.test_office_alarm")["state"] == "off"
    for name in ("predicted_from", "occupancy_forecast", "empty_from", "empty_until"):
        assert office.home.entity(f"sensor.test_office_{name}")["state"][0].isdigit()


@pytest.mark.parametrize("meanwhile", ["nothing", "an arrival", "zonecast dies"])
def test_a_setback_ends_after_home_assistant_was_killed(start, meanwhile):
    office = start()
    office.empty()
    office.shows(16)
    office.home.kill()
    if meanwhile == "an arrival":
        office.arrive()
    elif meanwhile == "zonecast dies":
        office.daemon.kill()
        office.daemon.set_time(office.daemon.now() + 3600)
    office.home.start()
    if meanwhile == "nothing":
        wait_for(lambda: office.home.entity(MEMORY).get("state") == "1")
        office.let_pass(10)
        assert office.thermostat.setpoint == 16
        office.arrive()
    office.shows(21, timeout=90)
    assert office.thermostat.writes == [16, 21]


def test_a_turn_while_home_assistant_was_dead_stands(start):
    office = start()
    office.empty()
    office.shows(16)
    office.home.kill()
    office.daemon.kill()
    office.thermostat.show(19)
    office.home.start()
    wait_for(lambda: "'own': 19" in str(office.home.entity(MEMORY)), "the turn to be seen")
    office.let_pass(3600)
    assert office.thermostat.writes == [16]


@pytest.mark.parametrize("through_home_assistant", [False, True])
def test_a_whole_fahrenheit_thermostat_heats_under_celsius(start, through_home_assistant):
    thermostat = Thermostat({"temperature": 70}, unit="F", keeps=1)
    office = start(thermostat, through_home_assistant=through_home_assistant)
    office.empty()
    office.shows(61)
    for depth, shown in [(2, 66), (3.5, 64), (1.5, 67), (4.5, 62), (1, 68)]:
        office.cap(setback_c=depth)
        office.shows(shown)
    office.arrive()
    office.shows(70)
    assert all(value % 1 == 0 for value in thermostat.writes)
    assert office.own_setpoints_published() == {21.1 if through_home_assistant else 21.11}


def test_a_whole_fahrenheit_thermostat_cools_under_celsius(start):
    office = start(Thermostat({"temperature": 78}, "cool", "F", keeps=1))
    office.empty(setback_c=2)
    office.shows(82)
    office.arrive()
    office.shows(78)
    assert office.thermostat.writes == [82, pytest.approx(78, abs=0.11)]
    assert office.own_setpoints_published("own_to") == {25.56}


@pytest.mark.parametrize(
    ("unit", "keeps", "own", "setback", "units"),
    [
        ("F", 1, 70, 64, "us_customary"),
        ("F", 1, 68, 62, "us_customary"),
        ("C", 0.5, 22.5, 19, "us_customary"),
        ("C", 1, 21, 18, "metric"),
    ],
)
def test_each_scale_and_step_returns_to_its_own_value(start, unit, keeps, own, setback, units):
    """68 °F is also a whole °C, and 22.5 °C is shown as 72 °F, as 22 °C is."""
    office = start(Thermostat({"temperature": own}, unit=unit, keeps=keeps), units=units)
    office.empty(setback_c=3.5)
    office.shows(setback)
    office.arrive()
    office.shows(own)
    assert len(office.thermostat.writes) == 2
    assert len(office.own_setpoints_published()) == 1


def test_advice_that_a_thermostat_might_round_too_far_is_passed_over(start):
    """Nothing tells 68 °F from 20 °C, and neither 16 nor 17 °C is stored near 16.5 °C in °F."""
    office = start(Thermostat({"temperature": 68}, unit="F", keeps=1))
    office.empty(setback_c=3.5)
    office.let_pass(10)
    assert (office.advice["recommended_from"], office.thermostat.writes) == (16.5, [])
    office.cap(setback_c=3)
    office.shows(63)
    office.arrive()
    office.shows(68)
    assert office.own_setpoints_published() == {20}


def test_a_valve_in_auto_is_set_back_and_stays_in_auto(start):
    office = start(Thermostat({"temperature": 21}, "auto", modes=["off", "heat", "auto"]))
    office.empty()
    office.shows(16)
    office.arrive()
    office.shows(21)
    assert office.thermostat.writes == [16, 21]


def test_one_setpoint_that_both_heats_and_cools_is_left_alone(start):
    office = start(Thermostat({"temperature": 21}, "auto", modes=["heat", "cool", "auto"]))
    office.empty()
    office.let_pass(61)
    assert office.home.entity(ADVICE)["recommended_from"] == 16
    assert office.thermostat.writes == []


@pytest.mark.parametrize("mode", ["heat_cool", "auto"])
def test_a_pair_of_setpoints_moves_apart_and_a_turn_of_one_restores_the_other(start, mode):
    pair = {"temperature_low": 21, "temperature_high": 24}
    office = start(Thermostat(pair, mode, modes=["off", mode]))
    office.empty()
    office.shows(16, "temperature_low")
    office.shows(29, "temperature_high")
    office.thermostat.show(23, "temperature_high")
    office.shows(21, "temperature_low")
    assert office.thermostat.writes == [16, 29, 21, 23]


def test_a_setback_stops_at_the_lowest_setpoint_and_is_never_taken_for_a_turn(start):
    office = start(Thermostat({"temperature": 21}, min_temp=18))
    office.empty()
    office.shows(18)
    office.arrive()
    office.shows(21)
    assert office.thermostat.writes == [18, 21]
    assert office.own_setpoints_published() == {21}


def test_a_limit_that_the_thermostat_hides_does_not_become_the_own_setpoint(start):
    office = start()
    office.thermostat.lowest = 18
    office.daemon.tick()
    office.daemon.tick()
    wait_for(lambda: office.thermostat.writes == [16, 21], "the setback and its end")
    wait_for(lambda: office.advice["own_from"] == 21, "zonecast to know the own setpoint")
    office.let_pass(61)
    assert office.thermostat.writes == [16, 21]


@pytest.mark.parametrize("chosen", [15.5, 16.5, 21, 23])
def test_a_turn_of_the_dial_wins_over_advice_that_has_not_heard_of_it(start, chosen):
    office = start()
    office.empty()
    office.shows(16)
    office.daemon.kill()
    office.thermostat.show(chosen)
    office.let_pass(0)
    office.let_pass(61)
    assert office.home.entity(ADVICE)["recommended_from"] == 16
    office.let_pass(20 * 60)
    assert office.thermostat.writes == [16]


def test_the_next_setback_starts_from_a_turn_and_returns_to_it(start):
    office = start()
    office.empty()
    office.shows(16)
    office.thermostat.show(23)
    wait_for(lambda: office.advice["own_from"] == 23, "zonecast to see the turn")
    for _ in range(8):
        office.daemon.tick()
    office.let_pass(0)
    assert office.advice["recommended_from"] < 23
    office.shows(office.advice["recommended_from"])
    office.arrive()
    office.shows(23)


def test_a_setback_ends_when_the_advice_expires(start):
    office = start()
    office.empty()
    office.shows(16)
    office.daemon.kill()
    office.let_pass(19 * 60)
    assert office.thermostat.setpoint == 16
    office.daemon.set_time(office.daemon.now() + 60)
    office.shows(21, timeout=35)


def test_a_setback_ends_after_the_broker_has_lost_everything(start):
    office = start()
    office.empty()
    office.shows(16)
    office.daemon.kill()
    office.broker.stop()
    wait_for(lambda: office.home.entity(ADVICE)["state"] == "unavailable")
    office.daemon.set_time(office.daemon.now() + 20 * 60)
    office.broker.start()
    office.shows(21, timeout=90)


def test_a_thermostat_of_another_integration_is_restored_while_the_broker_is_away(start):
    thermostat = {
        "platform": "generic_thermostat",
        "name": "valve",
        "heater": "switch.absent",
        "target_sensor": "sensor.absent",
        "target_temp": 21,
        "initial_hvac_mode": "heat",
    }
    office = start(through_home_assistant=True, more={"mqtt": {}, "climate": [thermostat]})
    office.empty()
    wait_for(lambda: office.home.entity("climate.valve")["temperature"] == 16, "the setback")
    assert office.own_setpoints_published() == {21}
    office.broker.stop()
    wait_for(lambda: office.home.entity("climate.valve")["temperature"] == 21, "the restore", 10)


def test_a_thermostat_that_ignores_writes_gets_few(start):
    office = start()
    office.thermostat.obeys = False
    office.empty()
    wait_for(lambda: office.thermostat.writes, "the first write")
    for _ in range(6):
        office.let_pass(130)
    assert office.thermostat.writes == [16, 16, 16]


def test_a_restore_is_not_repeated_for_ever(start):
    office = start()
    office.empty()
    office.shows(16)
    office.thermostat.obeys = False
    office.daemon.kill()
    for _ in range(11):
        office.let_pass(4 * 3600)
    assert office.thermostat.writes == [16] + [21] * 8


def test_a_restore_that_is_lost_or_only_shown_is_sent_again(start):
    office = start()
    office.empty()
    office.shows(16)
    office.arrive()
    office.shows(21)
    office.thermostat.obeys = False
    office.thermostat.show(16)
    office.let_pass(0)
    office.let_pass(61)
    office.thermostat.obeys = True
    office.let_pass(121)
    assert office.thermostat.writes == [16, 21, 21, 21]


@pytest.mark.parametrize("chosen", [21, 23])
def test_a_setback_that_reaches_a_sleeping_valve_late_is_undone(start, chosen):
    office = start()
    office.thermostat.obeys = False
    office.empty()
    wait_for(lambda: office.thermostat.writes, "the setback")
    office.arrive()
    wait_for(lambda: office.thermostat.writes == [16, 21], "the restore")
    office.thermostat.show(chosen)
    office.let_pass(0)
    office.let_pass(600)
    office.thermostat.obeys = True
    office.thermostat.show(16)
    office.shows(chosen)
    assert office.thermostat.writes == [16, 21, chosen]


def test_a_thermostat_that_is_switched_off_is_restored_once_it_is_on(start):
    office = start()
    office.empty()
    office.shows(16)
    office.thermostat.show("off", "mode")
    office.arrive()
    office.let_pass(61)
    assert office.thermostat.writes == [16]
    office.thermostat.show("heat", "mode")
    office.shows(21)


def test_each_thermostat_of_a_zone_keeps_its_own_value(start):
    first, second = (Thermostat({"temperature": 21}, name=name) for name in ("valve", "other"))
    office = start(first, second)
    office.empty()
    wait_for(lambda: first.setpoint == second.setpoint == 16, "both setbacks")
    office.let_pass(0)
    second.show(23)
    office.shows(21)
    assert (first.writes, second.writes) == ([16, 21], [16])
