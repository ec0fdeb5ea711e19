"""The announced entities and the documented automation, rendered on what the daemon publishes.

Home Assistant itself is not run: `HomeAssistant` below gives the templates its functions.
"""

import ast
import json
import re
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import pytest
import yaml
from jinja2 import StrictUndefined
from jinja2.sandbox import ImmutableSandboxedEnvironment

from tests.support.broker import wait_for
from tests.support.shown_site import ZONES, shown_site
from zonecast.config.model import Settings, SiteSettings
from zonecast.gateway.outputs.local_broker import LocalBroker

MANUAL = (Path(__file__).parents[3] / "docs/home-assistant.md").read_text(encoding="utf-8")
SETTINGS, CONFIGURATION = re.findall(r"```\w+\n(.*?)```", MANUAL, re.S)
ADVICE, THERMOSTAT, MEMORY = (
    "binary_sensor.maple_101_setback",
    "climate.room_101",
    "input_text.setback_101",
)


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    """The announcements by zone, and the messages of a cold cellar and of an office's evening."""
    with shown_site(tmp_path_factory.mktemp("site"), SETTINGS) as (_, client):

        def office():
            return client.latest("zonecast/test/office")

        set_back = wait_for(lambda: office()["setback_recommended"] and office())
        client.publish("office/occupied", "true")
        withdrawn = wait_for(lambda: not office()["setback_recommended"] and office())
        configs = {
            t: client.latest(t) for t, _ in client.messages if t.startswith("homeassistant/")
        }
        return {
            "configs": configs,
            "topics": {topic for topic, _ in client.messages},
            "set back": set_back,
            "withdrawn": withdrawn,
            "cellar": client.latest("zonecast/test/cellar"),
        }


class HomeAssistant:
    """One zone's entities, a thermostat and the automation."""

    def __init__(self, published):
        self.published = published
        self.config = next(iter(published["configs"].values()))
        self.now = published["withdrawn"]["ts"] / 1000
        self.states = {ADVICE: "unavailable", THERMOSTAT: "heat", MEMORY: "unknown"}
        self.attributes = {ADVICE: {}, THERMOSTAT: {"temperature": 21}}
        self.variables, self.commands, self.thermostat_obeys = {}, [], True
        self._jinja = ImmutableSandboxedEnvironment(undefined=StrictUndefined)
        self._jinja.filters |= {"from_json": json.loads, "to_json": json.dumps}
        self._jinja.globals |= {
            "now": lambda: datetime.fromtimestamp(self.now, UTC),
            "as_datetime": lambda seconds: datetime.fromtimestamp(seconds, UTC),
            "states": self.states.get,
            "is_state": lambda entity, state: self.states[entity] == state,
            "has_value": lambda entity: self.states[entity] not in ("unknown", "unavailable"),
            "state_attr": lambda entity, name: self.attributes[entity].get(name),
        }

    @property
    def thermostat(self):
        return self.attributes[THERMOSTAT]

    def entities(self, message):
        names = {"value": json.dumps(message), "value_json": message}
        if self._render(self.config["availability_template"], names) != "online":
            return {}
        components = self.config["components"]
        return {
            "attributes": self._render(components["setback"]["json_attributes_template"], names),
            **{
                key: self._render(each["value_template"], names) for key, each in components.items()
            },
        }

    def receive(self, name):
        entities = self.entities(self.published[name])
        self.states[ADVICE] = entities.get("setback", "unavailable").lower()
        self.attributes[ADVICE] = entities.get("attributes", {})
        self.run_automation()

    def run_automation(self):
        (automation,) = yaml.safe_load(CONFIGURATION)["automation zonecast_101"]
        variables, remember, condition, command = automation["actions"]
        names = variables["variables"] | self.variables
        names["plan"] = self._render(names["plan"], names)
        self.states[MEMORY] = self._text(remember["data"]["value"], names)
        if self._render(condition["condition"], names):
            self.commands.append(self._render(command["data"], names))
            if self.thermostat_obeys:
                self.thermostat.update(self.commands[-1])
                self.run_automation()

    def _text(self, template, names):
        return self._jinja.from_string(template).render(names).strip()

    def _render(self, template, names):
        text = self._text(template, names)
        for parse in (ast.literal_eval, json.loads):
            with suppress(ValueError, SyntaxError):
                return parse(text)
        return text


@pytest.fixture
def home(published):
    return HomeAssistant(published)


def test_nothing_is_announced_unless_asked_for():
    settings = Settings(site=SiteSettings(name="maple", timezone="UTC"))
    retained = {}
    LocalBroker(settings, retained.__setitem__).announce("101")
    assert retained == {}


def test_every_zone_is_a_device_on_a_topic_that_discovery_takes(published):
    configs = published["configs"]
    assert [each["device"]["name"] for each in configs.values()] == [f"test {z}" for z in ZONES]
    assert all(re.fullmatch(r"homeassistant/device/[a-z0-9_]+/config", topic) for topic in configs)
    assert {each["state_topic"] for each in configs.values()} <= published["topics"]
    entities = [entity for each in configs.values() for entity in each["components"].values()]
    assert len({entity["unique_id"] for entity in entities}) == len(entities)
    assert {entity["expire_after"] for entity in entities} == {20 * 60}


def test_entities_show_the_advice(home, published):
    message = published["set back"]
    shown = home.entities(message)
    assert (shown["setback"], shown["alarm"]) == ("ON", "OFF")
    assert shown["predicted_from"] == message["predicted_from"]
    assert shown["recommended_from"] == message["recommended_from"] < message["heat_setpoint"]
    assert shown["p_occupied"] == pytest.approx(100 * message["p_occupied"])
    end = datetime.fromisoformat(shown["empty_until"])
    assert end.timestamp() * 1000 == message["empty_windows"][0]["end"]


def test_what_a_zone_lacks_is_unknown(home, published):
    shown = home.entities(published["cellar"])
    assert (shown["setback"], shown["alarm"]) == ("OFF", "ON")
    assert shown["predicted_from"] is shown["p_occupied"] is shown["empty_from"] is None


def test_old_retained_advice_is_unavailable(home):
    home.now += 3600
    home.receive("set back")
    assert (home.states[ADVICE], home.commands) == ("unavailable", [])


def test_a_setback_is_applied_once_and_restored_on_withdrawal(home):
    for message in ["set back", "set back", "withdrawn", "withdrawn"]:
        home.receive(message)
    assert home.commands[0] == {"temperature": 16}
    assert {command["temperature"] for command in home.commands[1:]} == {21}


def test_setpoints_come_back_when_the_advice_expires_unheard(home):
    home.states[THERMOSTAT] = "heat_cool"
    home.attributes[THERMOSTAT] = {"target_temp_low": 21, "target_temp_high": 24}
    home.receive("set back")
    assert home.thermostat == {"target_temp_low": 16, "target_temp_high": 29}
    home.now += 20 * 60
    home.run_automation()
    assert home.thermostat == {"target_temp_low": 21, "target_temp_high": 24}


def test_a_thermostat_in_fahrenheit_gets_whole_degrees(home):
    home.variables["fahrenheit"] = True
    home.thermostat["temperature"] = 70
    home.receive("set back")
    assert home.thermostat == {"temperature": 61}
    home.receive("withdrawn")
    assert home.thermostat == {"temperature": 70}


@pytest.mark.parametrize("shown", [15, 16, 20.5, 23])
def test_a_thermostat_that_is_not_at_the_occupants_setpoint_is_not_set_back(home, shown):
    home.thermostat["temperature"] = shown
    home.receive("set back")
    assert home.commands == []


@pytest.mark.parametrize("chosen", [15.5, 16.5, 23])
def test_a_dial_change_during_a_setback_is_left_alone(home, chosen):
    home.receive("set back")
    home.thermostat["temperature"] = chosen
    home.run_automation()
    home.receive("withdrawn")
    assert home.commands == [{"temperature": 16}]


def test_a_restore_outlasts_an_unavailable_or_deaf_thermostat(home):
    home.receive("set back")
    home.states[THERMOSTAT] = "unavailable"
    home.receive("withdrawn")
    home.states[THERMOSTAT] = "heat"
    for obeys in (False, True):
        home.thermostat_obeys = obeys
        home.run_automation()
    assert home.thermostat == {"temperature": 21}


def test_a_sleeping_thermostat_is_not_left_with_a_setback_on_its_way(home):
    home.thermostat_obeys = False
    home.receive("set back")
    home.receive("withdrawn")
    assert home.commands == [{"temperature": 16}, {"temperature": 21}]
