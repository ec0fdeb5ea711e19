"""The one rule that says which zone of an earlier points list each zone is.

Whatever is stored under zones' names is stored with its roster, so each file can be brought up to
date by itself, however far a full disk or a restore has left it behind the others.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TypeVar

import msgspec

from zonecast.config.points import Point, devices_by_zone, renames, zones_of

T = TypeVar("T")


class ZoneListing(msgspec.Struct, frozen=True, array_like=True):
    """What a points list says of one zone, by which it is recognised under another name."""

    sources: tuple[str, ...]
    former_zone: str | None = None
    """None if a release that did not store it wrote this."""


Roster = dict[str, ZoneListing]


def roster_of(points: Sequence[Point]) -> Roster:
    sources, stated = devices_by_zone(points), renames(points)
    return {
        zone: ZoneListing(tuple(sorted(sources.get(zone, ()))), stated.get(zone, ""))
        for zone in zones_of(points)
    }


def former_names(before: Roster, now: Roster) -> dict[str, str]:
    """Each zone's name in `before`, which is mostly the same. A new zone is left out."""
    stated = _newly_stated(before, now)
    pairs = stated | _by_devices(before, now, stated)
    # A pair that falls can take the rest of a chain or a swap with it.
    while unclear := [new for new in pairs if not _is_clear(new, pairs, stated, before, now)]:
        del pairs[unclear[0]]
    taken = set(pairs.values())
    return {zone: zone for zone in now if zone in before and zone not in taken} | pairs


def former_rows(before: Roster, now: Roster) -> list[int]:
    """Each zone's place in `before`, or -1 for a new one."""
    places = {zone: row for row, zone in enumerate(before)}
    rows = under_new_names(places, former_names(before, now))
    return [rows.get(zone, -1) for zone in now]


def under_new_names(by_zone: Mapping[str, T], former: Mapping[str, str]) -> dict[str, T]:
    """What belongs to zones that have left is dropped."""
    return {new: by_zone[old] for new, old in former.items() if old in by_zone}


def _newly_stated(before: Roster, now: Roster) -> dict[str, str]:
    """`former_zone` stays in a points list for years, and counts only the first time."""
    return {
        zone: old
        for zone, listing in now.items()
        if (old := listing.former_zone) in before
        and (zone not in before or before[zone].former_zone not in (None, old))
    }


def _by_devices(before: Roster, now: Roster, stated: Mapping[str, str]) -> dict[str, str]:
    """Pair each zone that has kept no device with the one that had most of those it has now."""
    free = {zone for zone in before if not _keeps_a_device(zone, before, now)}
    free -= set(stated.values())
    owners: dict[str, list[str]] = {}
    for zone in sorted(free):
        for source in before[zone].sources:
            owners.setdefault(source, []).append(zone)
    pairs = {}
    for zone, listing in now.items():
        if zone in stated or _keeps_a_device(zone, before, now):
            continue
        shared = Counter(old for source in listing.sources for old in owners.get(source, ()))
        for old, count in shared.most_common():
            if old in free and 2 * count > len(listing.sources):
                free.remove(old)
                pairs[zone] = old
                break
    return pairs


def _is_clear(
    new: str, pairs: Mapping[str, str], stated: Mapping[str, str], before: Roster, now: Roster
) -> bool:
    """A name that is in both lists is the same zone, unless the list shows where that has gone."""
    old = pairs[new]
    has_moved = old not in now or old in pairs
    if new in stated:
        return has_moved or not _keeps_a_device(old, before, now)
    return has_moved and (new not in before or new in pairs.values())


def _keeps_a_device(zone: str, before: Roster, now: Roster) -> bool:
    if zone not in before or zone not in now:
        return False
    return not set(before[zone].sources).isdisjoint(now[zone].sources)
