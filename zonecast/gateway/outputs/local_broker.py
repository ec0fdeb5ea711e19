"""What zonecast keeps, retained, on the local broker."""

import re
from collections.abc import Callable, Iterable
from functools import cache, partial

import msgspec

from zonecast.config.model import Settings
from zonecast.devices.dialects.base import Handler
from zonecast.gateway.outputs.home_assistant import (
    announcement,
    blueprint_topic,
    discovery_topic,
    ranges_in_memory,
)
from zonecast.inference.live.advisor import Advisor
from zonecast.inference.publication import Publication, PublicationKind, ZoneStatus

_NOT_PLAIN = re.compile(r"[/+#%\x00-\x1f\x7f-\x9f\ufdd0-\ufdef\ufffe\uffff]")


class LocalBroker:
    """Decides what goes to the local broker. `retain` takes each topic and payload there."""

    def __init__(self, settings: Settings, retain: Callable[[str, bytes], object]) -> None:
        self._settings = settings
        self._topic_of = cache(partial(zone_topic, settings.site.name))
        self._retain = retain

    def publish(self, publication: Publication, advisor: Advisor) -> None:
        """New advice brings a zone's whole status. Readings wait for it, and the site has none."""
        if publication.zone and publication.kind is not PublicationKind.READINGS:
            self.show(advisor.status(publication.zone, publication.forecast))

    def show(self, status: ZoneStatus) -> None:
        if status.advice:
            self._retain(self._topic_of(status.zone), zone_payload(status))

    def announce(self, zone: str) -> None:
        if self._settings.home_assistant.discovery:
            self._retain(*announcement(self._settings, zone, self._topic_of(zone)))


def blueprint_readers(settings: Settings, zones: Iterable[str]) -> dict[str, Handler]:
    """By topic, what reads Home Assistant's answers to each zone's advice."""
    prefix, site = settings.home_assistant.prefix, settings.site.name
    return {
        blueprint_topic(prefix, zone_topic(site, zone)): partial(ranges_in_memory, zone)
        for zone in (zones if settings.home_assistant.discovery else ())
    }


def zone_payload(status: ZoneStatus) -> bytes:
    """All of a zone's current values as one flat object."""
    advice = status.advice.known_values() if status.advice else {}
    forecast = {"forecast": msgspec.Raw(status.forecast)} if status.forecast else {}
    return msgspec.json.encode({"ts": status.issued} | advice | status.values | forecast)


def zone_topic(site: str, zone: str) -> str:
    return f"zonecast/{_level(site)}/{_level(zone)}"


def topics_of(site: str, zone: str, discovery_prefix: str | None) -> list[str]:
    """All that is retained for a zone."""
    topic = zone_topic(site, zone)
    return (
        [topic] if discovery_prefix is None else [topic, discovery_topic(discovery_prefix, topic)]
    )


def _level(name: str) -> str:
    """Percent-encode what MQTT would take as structure or refuse."""
    return _NOT_PLAIN.sub(lambda found: "".join(f"%{b:02X}" for b in found[0].encode()), name)
