"""What discovery heard and made no row of."""

import re
from collections import defaultdict
from collections.abc import Mapping

from zonecast.devices.discovery.found import one_line
from zonecast.devices.payloads import REFUSALS, number, number_and_unit
from zonecast.readings import MAIN_LINK, Message

_FIELDS_SHOWN = 20


class UnreadTopics:
    """Notes on topics and devices. Text that they sent is not kept, since it may be a secret."""

    def __init__(self) -> None:
        self._notes: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
        self._fields: dict[tuple[str, str], dict[str, bool]] = defaultdict(dict)
        """Whether each is a number or a flag."""
        self._partly_read: set[tuple[str, str]] = set()

    def add(self, message: Message, note: str) -> None:
        self.add_at(message.link, message.topic, note)

    def add_at(self, link: str, place: str, note: str) -> None:
        self._notes[link, place][note] = None

    def add_fields(
        self, message: Message, fields: Mapping[str, object], is_partly_read: bool
    ) -> None:
        self._fields[message.link, message.topic] |= {p: _is_value(v) for p, v in fields.items()}
        if is_partly_read:
            self._partly_read.add((message.link, message.topic))

    def lines(self) -> list[str]:
        """Topics that differ only in their numbers share a line. Those with no row come first."""
        alike: dict[tuple[bool, str, str, str], list[str]] = defaultdict(list)
        for link, place in {**self._fields, **self._notes}:
            notes = [*self._notes.get((link, place), ()), *self._field_notes(link, place)]
            if notes:
                is_read = (link, place) in self._partly_read
                shape = re.sub(r"\d+", "0", place)
                alike[is_read, link, shape, "; ".join(notes)].append(place)
        lines = []
        for (_, link, _, note), (first, *others) in sorted(alike.items(), key=lambda e: e[0][0]):
            more = f" and {len(others):,} like it" if others else ""
            on = "" if link == MAIN_LINK else f" on {link}"
            lines.append(f"{one_line(first, 300)}{more}{on}: {one_line(note, 1000)}")
        return lines

    def _field_notes(self, link: str, place: str) -> list[str]:
        fields = self._fields.get((link, place), {})
        if "" in fields:
            return [f"{'a number or flag' if fields[''] else 'text'} whose name is no signal's"]
        paths = sorted(fields, key=lambda path: not fields[path])
        more = f" and {len(paths) - _FIELDS_SHOWN:,} more" if len(paths) > _FIELDS_SHOWN else ""
        return [f"the fields {', '.join(paths[:_FIELDS_SHOWN])}{more}"] if paths else []


def _is_value(raw: object) -> bool:
    try:
        number(raw)
    except REFUSALS:
        return isinstance(raw, bool) or bool(number_and_unit(raw))
    return True
