"""Announces each zone's advice to Home Assistant, by its MQTT device discovery."""

import hashlib
from math import nan
from typing import Any

import msgspec

from zonecast import __version__
from zonecast.config.model import Settings
from zonecast.devices.payloads import parse
from zonecast.inference.publication import ZONE_ALARMS
from zonecast.readings import Event, Message, ThermostatRange
from zonecast.signals import ADVISED_KEYS, OWN_KEYS
from zonecast.timebase import VALID_S

# `expire_after` counts from a message's arrival, so by itself it would revive a retained one.
_AVAILABILITY = (
    "{{ 'online' if value and value_json.valid_until / 1000 > now().timestamp() else 'offline' }}"
)


class _RememberedDial(msgspec.Struct):
    limit: float | None = None


class _Memory(msgspec.Struct):
    dials: dict[str, _RememberedDial] = {}


def announcement(settings: Settings, zone: str, topic: str) -> tuple[str, bytes]:
    """The topic and payload to publish, retained, for a zone whose advice is on `topic`."""
    site, device_id = settings.site.name, _device_id(topic)
    config_topic = discovery_topic(settings.home_assistant.prefix, topic)
    memory_topic = blueprint_topic(settings.home_assistant.prefix, topic)
    entities = {
        key: entity | {"expire_after": VALID_S}
        for key, entity in _advice_entities(topic, memory_topic).items()
    } | {"memory": _blueprint_memory(memory_topic)}
    components = {
        key: entity | {"unique_id": f"{device_id}_{key}"} for key, entity in entities.items()
    }
    payload = {
        "device": {"identifiers": [device_id], "name": f"{site} {zone}", "model": "zonecast zone"},
        "origin": {"name": "zonecast", "sw_version": __version__},
        "state_topic": topic,
        "availability_topic": topic,
        "availability_template": _AVAILABILITY,
        "components": components,
    }
    return config_topic, msgspec.json.encode(payload)


def discovery_topic(prefix: str, topic: str) -> str:
    return f"{prefix.rstrip('/')}/device/{_device_id(topic)}/config"


def blueprint_topic(prefix: str, topic: str) -> str:
    """Where the blueprint retains its memory."""
    return discovery_topic(prefix, topic).removesuffix("config") + "memory"


def ranges_in_memory(zone: str, message: Message) -> list[Event]:
    """The limits that the blueprint has met. It cannot clamp: that would look like a turn."""
    dials = msgspec.convert(parse(message.payload) or {}, _Memory).dials
    return [
        ThermostatRange(zone, dial.limit, nan)
        if key.endswith(" from")
        else ThermostatRange(zone, nan, dial.limit)
        for key, dial in dials.items()
        if dial.limit is not None
    ]


def _device_id(topic: str) -> str:
    """Discovery topics take only ASCII letters, digits, "_" and "-"."""
    return f"zonecast_{hashlib.sha256(topic.encode()).hexdigest()[:16]}"


def _advice_entities(topic: str, memory_topic: str) -> dict[str, dict[str, Any]]:
    temperature = {"device_class": "temperature", "unit_of_measurement": "°C"}
    return {
        "setback": _flag("Setback", "value_json.setback_recommended")
        | {
            "json_attributes_topic": topic,
            "json_attributes_template": _template(_setback_attributes(memory_topic)),
        },
        "recommended_from": _sensor("Recommended from", "value_json.get('recommended_from')")
        | temperature,
        "recommended_to": _sensor("Recommended to", "value_json.get('recommended_to')")
        | temperature,
        "predicted_from": _sensor("Predicted from", "value_json.get('predicted_from')")
        | temperature,
        "predicted_to": _sensor("Predicted to", "value_json.get('predicted_to')") | temperature,
        "p_occupied": _sensor(
            "Occupancy forecast",
            "(value_json.p_occupied * 100) | round(1) if 'p_occupied' in value_json else None",
        )
        | {"unit_of_measurement": "%"},
        "empty_from": _window_time("Empty from", "start"),
        "empty_until": _window_time("Empty until", "end"),
        "alarm": _flag("Alarm", " or ".join(f"value_json.get('{key}')" for key in ZONE_ALARMS))
        | {"device_class": "problem"},
    }


def _setback_attributes(memory_topic: str) -> str:
    """The blueprint reads only these, since one entity's attributes all change at once."""
    setpoints = ", ".join(f"{key}=value_json.get('{key}')" for key in (*ADVISED_KEYS, *OWN_KEYS))
    return (
        "dict(value_json.empty_windows[0] if value_json.empty_windows else {}, "
        "valid_until=value_json.valid_until, reason=value_json.setback_reason, "
        f"{setpoints}, memory_topic={memory_topic!r}) | tojson"
    )


def _blueprint_memory(memory_topic: str) -> dict[str, Any]:
    """Shows the blueprint what it has retained. It is needed most once the advice has expired."""
    return {
        "platform": "sensor",
        "name": "Blueprint memory",
        "value_template": "{{ value_json.dials | length if value else 0 }}",
        "entity_category": "diagnostic",
        "state_topic": memory_topic,
        "json_attributes_topic": memory_topic,
        "json_attributes_template": "{{ value or '{}' }}",
        "availability_template": "online",
    }


def _flag(name: str, condition: str) -> dict[str, Any]:
    template = _template(f"'ON' if {condition} else 'OFF'")
    return {"platform": "binary_sensor", "name": name, "value_template": template}


def _sensor(name: str, expression: str) -> dict[str, Any]:
    return {"platform": "sensor", "name": name, "value_template": _template(expression)}


def _window_time(name: str, key: str) -> dict[str, Any]:
    moment = f"as_datetime(value_json.empty_windows[0].{key} / 1000)"
    sensor = _sensor(name, f"{moment} if value_json.empty_windows else None")
    return sensor | {"device_class": "timestamp"}


def _template(expression: str) -> str:
    """The payload is empty once a zone has been removed."""
    return f"{{% if value %}}{{{{ {expression} }}}}{{% endif %}}"
