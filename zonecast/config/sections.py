"""Turns a table of keys into a typed section, with errors that name the key and the fix.

A field's type is checked by msgspec. A function among its `Annotated` extras reads the value
instead, and raises `ValueError` with the fix.
"""

import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Annotated, Any, TypeVar, get_args, get_origin

import msgspec

from zonecast.errors import InputError, suggestion
from zonecast.tables import clean_cell

S = TypeVar("S", bound="Section")
Key = tuple[str, ...]

_IN_WORDS = {
    "bool": "true or false",
    "float": "a number",
    "int": "a whole number",
    "str": "text",
    "array": "a list",
    "object": "a section",
}


class SettingError(InputError):
    """It never quotes a value, which may be a secret."""

    def __init__(self, key: Key, cause: str) -> None:
        super().__init__(f"{'.'.join(key)}{cause}".removeprefix(": "))
        self.key = key


class Secret(str):
    __slots__ = ()

    def __repr__(self) -> str:
        return "'********'"


class Section(msgspec.Struct, frozen=True):
    def secret(self, key: str) -> str | None:
        """Read a secret given as `key` or `key_file`. Only commands that connect need to."""
        if (path := getattr(self, f"{key}_file")) is None:
            return getattr(self, key) or None
        try:
            return Secret(path.read_text(encoding="utf-8-sig").strip()) or None
        except (OSError, UnicodeError) as error:
            cause = getattr(error, "strerror", "it is not UTF-8 text")
            raise InputError(f"{path}: cannot read this {key}_file: {cause}") from None


def parse(section: type[S], table: Any, folder: Path = Path(), place: Key = ()) -> S:
    """Keys may be in any letter case. Paths are taken as relative to `folder`."""
    fields, values = fields_of(section), {}
    for written, value in _as_table(table, place).items():
        if (key := folded(written)) not in fields:
            raise SettingError((*place, written), f" is not a setting{_hint(key, section)}")
        if key in values:
            raise SettingError((*place, key), " is given twice; remove one")
        values[key] = _read(fields[key].type, value, folder, (*place, key))
    for key, field in fields.items():
        if field.required and key not in values:
            where = f"under [{'.'.join(place)}]" if place else "as a section"
            raise SettingError((*place, key), f" is missing; add it {where}")
        if isinstance(path := values.get(key, field.default), Path):
            values[key] = folder / path
    try:
        return section(**values)
    except ValueError as error:
        raise SettingError(place, f": {error}") from None


def folded(key: str) -> str:
    return key.strip().lower().replace("-", "_")


@cache
def fields_of(section: type[Section]) -> dict[str, msgspec.structs.FieldInfo]:
    return {field.name: field for field in msgspec.structs.fields(section)}


def section_in(kind: Any) -> type[Section] | None:
    """The section that a field holds, alone or one for each name."""
    kinds = (kind, *get_args(kind))
    return next((k for k in kinds if isinstance(k, type) and issubclass(k, Section)), None)


def text(value: Any) -> str:
    """A name or token of digits is often typed without quotes."""
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise ValueError("should be text in quotes")
    return str(value).strip()


def _read(kind: Any, value: Any, folder: Path, key: Key) -> Any:
    if (section := section_in(kind)) and get_origin(kind) is dict:
        return _named(section, value, folder, key)
    if section:
        return parse(section, value, folder, key)
    extras = get_args(kind)[1:] if get_origin(kind) is Annotated else ()
    try:
        if read := next(filter(callable, extras), None):
            return read(value)
        return msgspec.convert(value, kind, strict=False)
    except msgspec.ValidationError as error:
        worded = re.sub(r"`(\w+)[^`]*`", lambda m: _IN_WORDS.get(m[1], m[1]), str(error))
        cause = worded.replace("Expected", "should be").replace("got", "not")
        raise SettingError(key, f": {cause}") from None
    except (ValueError, InputError) as error:
        raise SettingError(key, f": {error}") from None


def _named(section: type[S], tables: Any, folder: Path, key: Key) -> dict[str, S]:
    """The names are cleaned as the points list's are, so that the two files agree."""
    sections: dict[str, S] = {}
    for written, table in _as_table(tables, key).items():
        if (name := clean_cell(written)) in sections:
            raise SettingError((*key, name), " is given twice; remove one")
        sections[name] = parse(section, table, folder, (*key, name))
    return sections


def _as_table(value: Any, key: Key) -> Mapping[str, Any]:
    if not isinstance(value, Mapping):
        raise SettingError(key, f" should be a section; write [{'.'.join(key)}] on its own line")
    return value


def _hint(key: str, section: type[Section]) -> str:
    fields = fields_of(section)
    return suggestion(key, fields) or f"; choose from {', '.join(fields)}"
