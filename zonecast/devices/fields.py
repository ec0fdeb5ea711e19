"""Finds a row's field in a payload, and says why if it is not there."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

from zonecast.config.points.field_paths import Step, Where, joined
from zonecast.config.words import value_key
from zonecast.devices.payloads import REFUSALS, parse, shown
from zonecast.devices.usable import says_no_reading

ABSENT = object()
_MOST_LEAVES = 2000
_PATHS_SHOWN = 6


def at_path(payload: Any, steps: Sequence[Step]) -> Any:
    """Return `ABSENT` if a message leaves the field out. A null on the way is the field's null."""
    for step in steps:
        if type(payload) is dict and step in payload:
            payload = payload[step]
        elif (payload := _inside(payload, step, is_first=step is steps[0])) is ABSENT:
            break
    return payload


def dead_end(steps: Sequence[Step], payload: Any) -> Any:
    """The word or number that an absent field's path runs into, or else `ABSENT`."""
    for step in steps:
        if (inner := at_path(payload, (step,))) is ABSENT:
            part = _unpacked(payload) if isinstance(payload, str) else payload
            return ABSENT if isinstance(part, dict | list) else payload
        payload = inner
    return ABSENT


def _inside(part: Any, step: Step, is_first: bool) -> Any:
    if part != "" and says_no_reading(part):
        # Where devices share a topic, a bare null does not say whose it is.
        return ABSENT if is_first and isinstance(step, Where) else part
    if isinstance(part, str):
        return at_path(_unpacked(part), (step,))
    if isinstance(step, Where):
        wanted = value_key(step.value)
        items = (item for item in (part if type(part) is list else [part]) if type(item) is dict)
        return next((i for i in items if value_key(i.get(step.name, ABSENT)) == wanted), ABSENT)
    if type(part) is list:
        with suppress(ValueError, IndexError):
            return part[int(step)]
    return ABSENT


def _unpacked(text: str) -> Any:
    """Text may hold JSON, or values between semicolons."""
    if text.startswith(("{", "[")):
        with suppress(*REFUSALS):
            return parse(text.encode())
    return text.split(";") if ";" in text else ABSENT


def leaves(payload: Any) -> list[tuple[str, Any]]:
    """The paths and values of a payload's fields, up to a limit."""
    return list(islice(_leaves(payload, ""), _MOST_LEAVES))


def _leaves(part: Any, path: str) -> Iterator[tuple[str, Any]]:
    if isinstance(part, str) and (inner := _unpacked(part)) is not ABSENT:
        part = inner
    if isinstance(part, dict | list):
        for key, inner in part.items() if isinstance(part, dict) else enumerate(part):
            yield from _leaves(inner, joined(path, key))
    else:
        yield path, part


def some_paths(payload: Any) -> str:
    """Numbers and flags first, since they are the likeliest readings."""
    paths = [path for path, raw in sorted(leaves(payload), key=lambda f: isinstance(f[1], str))]
    more = ", …" if len(paths) > _PATHS_SHOWN else ""
    return ", ".join(f"{path!r:.80}" for path in paths[:_PATHS_SHOWN]) + more


def mistake_in(steps: Sequence[Step], payload: Any) -> str:
    """What shows an absent field to be a wrong path, and not one that this message leaves out."""
    for step in steps:
        if (inner := at_path(payload, (step,))) is not ABSENT:
            payload = inner
        elif not isinstance(payload, dict | list):
            return f"{shown(payload)} has no fields"
        elif isinstance(step, Where):
            break
        elif isinstance(payload, list):
            return "" if step.lstrip("-").isdecimal() else f"a list needs a place, as in [0].{step}"
        else:
            alike = (key for key in payload if _letters(key) == _letters(step))
            return next((f"did you mean {key!r}?" for key in alike), "")
    return ""


def _letters(key: str) -> str:
    return "".join(filter(str.isalnum, key.casefold()))
