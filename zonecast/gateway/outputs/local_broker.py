"""What zonecast keeps, retained, on the local broker."""

from collections.abc import Iterator, Sequence

import msgspec

from zonecast.config.model import Settings
from zonecast.gateway.outputs.home_assistant import announcements
from zonecast.gateway.outputs.topics import zone_topic
from zonecast.inference.publication import ZoneStatus

Retained = tuple[str, bytes]


def zone_message(site: str, status: ZoneStatus) -> Retained:
    """All of a zone's current values as one flat object."""
    advice = msgspec.structs.asdict(status.advice) if status.advice else {}
    values = {"ts": status.issued} | {k: v for k, v in advice.items() if v is not None}
    forecast = {"forecast": msgspec.Raw(status.forecast)} if status.forecast else {}
    return zone_topic(site, status.zone), msgspec.json.encode(values | status.values | forecast)


def removals(settings: Settings, zones: Sequence[str]) -> Iterator[Retained]:
    """Empty payloads, which make the broker forget zones that have left the site."""
    yield from ((zone_topic(settings.site.name, zone), b"") for zone in zones)
    yield from ((topic, b"") for topic, _ in announcements(settings, zones))
