"""The announced entities, rendered on what the daemon publishes.

Home Assistant itself is not run here, but in `test_blueprint.py`.
"""

import ast
import hashlib
import json
import re
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import pytest
from jinja2 import StrictUndefined
from jinja2.sandbox import ImmutableSandboxedEnvironment

from tests.support import office
from tests.support.broker import wait_for
from tests.support.shown_site import ZONES, shown_site
from zonecast.config.model import Settings, SiteSettings
from zonecast.gateway.outputs.home_assistant import blueprint_topic
from zonecast.gateway.outputs.local_broker import LocalBroker
from zonecast.testing import SteppedSite

MANUAL = (Path(__file__).parents[3] / "docs/home-assistant.md").read_text(encoding="utf-8")
SETTINGS = re.search(r"```toml\n(.*?)```", MANUAL, re.S)[1]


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


def render(template, message, now=0):
    """As Home Assistant would, for a message that may be empty."""
    jinja = ImmutableSandboxedEnvironment(undefined=StrictUndefined)
    names = {"value": json.dumps(message), "value_json": message} if message else {"value": ""}
    text = jinja.from_string(template).render(
        names,
        now=lambda: datetime.fromtimestamp(now, UTC),
        as_datetime=lambda seconds: datetime.fromtimestamp(seconds, UTC),
    )
    for parse in (ast.literal_eval, json.loads):
        with suppress(ValueError, SyntaxError):
            return parse(text)
    return text


@pytest.fixture
def config(published):
    return next(iter(published["configs"].values()))


def states(config, message):
    return {
        key: render(entity["value_template"], message)
        for key, entity in config["components"].items()
        if "state_topic" not in entity
    }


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
    assert {each["expire_after"] for each in entities if "state_topic" not in each} == {20 * 60}


def test_entities_show_the_advice(config, published):
    message = published["set back"]
    shown = states(config, message)
    assert (shown["setback"], shown["alarm"]) == ("ON", "OFF")
    assert shown["predicted_from"] == message["predicted_from"]
    assert shown["recommended_from"] == message["recommended_from"] < message["heat_setpoint"]
    assert shown["p_occupied"] == pytest.approx(100 * message["p_occupied"])
    end = datetime.fromisoformat(shown["empty_until"])
    assert end.timestamp() * 1000 == message["empty_windows"][0]["end"]


def test_what_a_zone_lacks_is_unknown(config, published):
    shown = states(config, published["cellar"])
    assert (shown["setback"], shown["alarm"]) == ("OFF", "ON")
    assert shown["predicted_from"] is shown["p_occupied"] is shown["empty_from"] is None


def test_the_unique_ids_of_the_first_release_stay(config):
    device = f"zonecast_{hashlib.sha256(b'zonecast/test/office').hexdigest()[:16]}"
    keys = "setback predicted_from predicted_to p_occupied empty_from empty_until alarm"
    for key in keys.split():
        assert config["components"][key]["unique_id"] == f"{device}_{key}"


def test_the_setback_has_what_automations_read(config, published):
    template = config["components"]["setback"]["json_attributes_template"]
    message = published["set back"]
    during, after = render(template, message), render(template, published["withdrawn"])
    assert during["valid_until"] == message["valid_until"]
    for side, own, setback in [("from", 21, 16), ("to", 24, 29)]:
        assert during[f"restore_{side}"] == during[f"own_{side}"] == own
        assert during[f"setback_{side}"] == setback
        assert during[f"recommended_{side}"] == message[f"recommended_{side}"]
        assert after[f"recommended_{side}"] == after[f"own_{side}"] == own
    assert render(template, published["cellar"])["own_from"] is None
    assert during["memory_topic"] == config["components"]["memory"]["state_topic"]


def test_old_retained_advice_is_unavailable_but_not_the_blueprints_memory(config, published):
    message, memory = published["set back"], config["components"]["memory"]
    expiry = message["valid_until"] / 1000
    assert render(config["availability_template"], message, expiry - 1) == "online"
    assert render(config["availability_template"], message, expiry + 1) == "offline"
    assert render(memory["availability_template"], message, expiry + 1) == "online"
    assert "expire_after" not in memory


@pytest.mark.parametrize(("message", "count"), [({"dials": {"climate.a from": {}}}, 1), ({}, 0)])
def test_the_memory_shows_what_the_blueprint_retained(config, message, count):
    memory = config["components"]["memory"]
    assert render(memory["value_template"], message) == count
    assert render(memory["json_attributes_template"], message) == message


@pytest.mark.parametrize(("limit", "recommended"), [(18, 18), (5, 16), (30, 21), ("low", 16)])
def test_a_limit_that_the_blueprint_has_met_can_only_narrow_the_advice(
    tmp_path, limit, recommended
):
    vacant = '[advice]\nvacant = ["2026-11-01/2026-11-30"]'
    site = SteppedSite(office.write_site(tmp_path, SETTINGS + vacant), office.at(0))
    site.send(office.at(1), "hall/heat", "21")
    memory = {"dials": {"climate.hall from": {"limit": limit}}}
    topic = blueprint_topic("homeassistant", "zonecast/test/hall")
    site.send(office.at(2), topic, json.dumps(memory))
    site.send(office.at(3), topic, "")
    assert site.advice("hall")["recommended_from"] == recommended
