"""Points lists in a few characters."""

from zonecast.config.identity import ZoneListing


def roster(text):
    """`a=12 b<a=3`: zone a has the devices 1 and 2, and b has device 3 and was called a."""
    zones = {}
    for entry in text.split():
        names, devices = entry.split("=")
        zone, _, former = names.partition("<")
        zones[zone] = ZoneListing(tuple(devices), former)
    return zones
