"""How encoded records differ from earlier ones, in an order that compresses well.

Lists are looked into, and what is alike stands together: the first fields of the records that
changed, then their second fields, and so on. This is a stored format.
"""

from collections.abc import Iterator, Sequence
from itertools import compress
from typing import Any

from msgspec import Raw
from msgspec.msgpack import decode, encode

_Column = tuple[bytes, dict[int, list[Any]]] | None
"""A mark for each value, and by mark what those values need. None where nothing differs."""

_SAME, _REPLACED = 0, 1
_LONGEST_LIST = 254
"""A list that is looked into is marked by its length plus one."""
_STEP = 512
"""Records that are decoded at once, since each then takes ten times the memory."""
_NONE = Raw(encode(None))


def differences(earlier: Sequence[Raw], later: Sequence[Raw]) -> bytes:
    """Records are compared by position."""
    earlier = _fitted(earlier, len(later))
    marks = bytes(old != new for old, new in zip(earlier, later, strict=True))
    steps = zip(_steps(earlier, marks), _steps(later, marks), strict=True)
    return encode((marks, [Raw(encode(_column(old, new))) for old, new in steps]))


def applied(earlier: Sequence[Raw], found: bytes) -> list[Raw]:
    """The later records."""
    marks, columns = decode(found, type=tuple[bytes, list[Raw]])
    earlier = _fitted(earlier, len(marks))
    steps = zip(_steps(earlier, marks), columns, strict=True)
    changed = (Raw(encode(new)) for old, column in steps for new in _later(old, decode(column)))
    return [next(changed) if mark else old for old, mark in zip(earlier, marks, strict=True)]


def _fitted(records: Sequence[Raw], count: int) -> list[Raw]:
    return [*records[:count], *[_NONE] * (count - len(records))]


def _steps(records: Sequence[Raw], marks: bytes) -> Iterator[list[Any]]:
    chosen = list(compress(records, marks))
    return (decode(encode(chosen[at : at + _STEP])) for at in range(0, len(chosen), _STEP))


def _column(earlier: Sequence[Any], later: Sequence[Any]) -> _Column:
    if earlier == later:
        return None
    marks = bytes(
        _SAME if old == new else _mark_of(old, new) if type(new) is list else _REPLACED
        for old, new in zip(earlier, later, strict=True)
    )
    needed = {}
    for mark in set(marks) - {_SAME}:
        chosen = [each == mark for each in marks]
        old, new = compress(earlier, chosen), compress(later, chosen)
        if mark == _REPLACED:
            needed[mark] = list(new)
        else:
            needed[mark] = list(map(_column, zip(*old, strict=True), zip(*new, strict=True)))
    return marks, needed


def _mark_of(old: Any, new: list[Any]) -> int:
    is_alike = type(old) is list and len(old) == len(new) <= _LONGEST_LIST
    return len(new) + 1 if is_alike else _REPLACED


def _later(earlier: Sequence[Any], column: _Column) -> Sequence[Any]:
    if column is None:
        return earlier
    marks, needed = column
    sources = {}
    for mark, parts in needed.items():
        if mark == _REPLACED:
            sources[mark] = iter(parts)
        else:
            fields = zip(*compress(earlier, [each == mark for each in marks]), strict=True)
            sources[mark] = map(list, zip(*map(_later, fields, parts), strict=True))
    return [next(sources[mark]) if mark else old for old, mark in zip(earlier, marks, strict=True)]
