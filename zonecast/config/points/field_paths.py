"""The `field` of a points row: a path into a JSON payload, as people write one."""

import re
from functools import lru_cache
from typing import NamedTuple


class Where(NamedTuple):
    """`[name=value]`: the item of a list that has this field, or an object only if it has it."""

    name: str
    value: str


Step = str | Where
"""A key, which in a list is a position, or a choice."""

_ROOT = re.compile(r"(?:\$|value_json)?(?:\.(?!\.)|(?=\[))")
_BRACKET = (
    r"""\[\s*(?:(-?\d{1,6})|"([^"]*)"|'([^']*)'|([\w:.-]+)\s*=\s*["']?([^]"'=]+?)["']?)\s*]"""
)
# Any other bracket belongs to its key, as in `Temperature [C]`.
_KEY = rf"((?:[^.\[\]{{}}]|(?!{_BRACKET})\[[^]\[*?:\s][^]\[]*])+)"
_STEP = re.compile(rf"\.?{_BRACKET}|(?:^|\.){_KEY}")
_PLAIN_KEY = re.compile(r"[^.\[\]{}*$]+")


@lru_cache(maxsize=1024)
def steps_of(field: str) -> tuple[Step, ...]:
    """Raise a ValueError for a path that could match nothing."""
    path = field[root.end() :] if (root := _ROOT.match(field)) else field
    steps: list[Step] = []
    at = 0
    while at < len(path) and (found := _STEP.match(path, at)) and found[6] != "*":
        keys = (key for key in found.group(1, 2, 3, 6) if key is not None)
        steps.append(Where(found[4], found[5]) if found[4] else next(keys))
        at = found.end()
    if at < len(path) or (field and not steps):
        examples = 'a.b, list[0].b, list[name=room].b or a["key.with.dots"]'
        raise ValueError(f"{field!r} is not a path to one value; write it like {examples}")
    return tuple(steps)


def joined(path: str, key: str | int) -> str:
    """The path to a key or a position under another path."""
    if isinstance(key, int):
        return f"{path}[{key}]"
    if _PLAIN_KEY.fullmatch(key):
        return f"{path}.{key}" if path else key
    return f'{path}["{key}"]'
