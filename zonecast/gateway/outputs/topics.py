"""Where a zone's advice appears on the local broker."""

import re

_NOT_PLAIN = re.compile(r"[/+#%\x00-\x1f\x7f-\x9f\ufdd0-\ufdef\ufffe\uffff]")


def zone_topic(site: str, zone: str) -> str:
    return f"zonecast/{_level(site)}/{_level(zone)}"


def _level(name: str) -> str:
    """Percent-encode what MQTT would take as structure or refuse."""
    return _NOT_PLAIN.sub(lambda found: "".join(f"%{b:02X}" for b in found[0].encode()), name)
