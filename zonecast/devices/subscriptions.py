"""Covers thousands of topics with a few filters that never overlap."""

from collections import defaultdict
from collections.abc import Iterable

_FEW = 8
_MANY_ROOTS = 32

Levels = tuple[str, ...]


def cover(topics: Iterable[str]) -> list[str]:
    """`topics` may hold `+`, but not at the first level, and no `#`.

    Filters of different depth cannot overlap, nor can those that differ at one fixed level.
    """
    by_depth: dict[tuple[int, str], set[Levels]] = defaultdict(set)
    for topic in topics:
        levels = tuple(topic.split("/"))
        # No wildcard matches a first level that starts with $.
        by_depth[len(levels), levels[0] if topic.startswith("$") else ""].add(levels)
    return sorted("/".join(levels) for alike in by_depth.values() for levels in _cover(alike))


def _cover(topics: set[Levels]) -> Iterable[Levels]:
    fixed = _most_telling_level(topics)
    groups = defaultdict(list)
    for levels in topics:
        groups[levels[fixed]].append(levels)
    for group in groups.values():
        if len(group) <= _FEW and not any("+" in levels for levels in group):
            yield from group
        else:
            yield tuple(
                names[0] if len(set(names)) == 1 else "+" for names in zip(*group, strict=True)
            )


def _most_telling_level(topics: set[Levels]) -> int:
    """The first, unless each device has a first level of its own."""
    names = [set(level) for level in zip(*topics, strict=True)]
    if len(names[0]) <= _MANY_ROOTS:
        return 0
    return min((len(level), at) for at, level in enumerate(names) if "+" not in level)[1]
