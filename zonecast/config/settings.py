"""Reads the site file and the environment into validated settings."""

import os
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, get_origin

from zonecast.config.model import Settings
from zonecast.config.sections import Key, SettingError, fields_of, folded, parse, section_in
from zonecast.errors import InputError

MAX_BYTES = 4 * 2**20
_PREFIX = "ZONECAST_"


def load_settings(path: Path, environment: Mapping[str, str] = os.environ) -> Settings:
    table = _read(path)
    variables = dict(_apply_environment(table, environment))
    try:
        return parse(Settings, table, path.absolute().parent)
    except SettingError as error:
        key = tuple(map(folded, error.key))
        place = variables.get(key, path)
        raise InputError(f"{place}: {_misplaced(key) or error}") from None


def _read(path: Path) -> dict[str, Any]:
    if not path.exists():
        raise InputError(f"{path}: there is no such site file; name yours with -c")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path}: a site file may hold at most {MAX_BYTES // 2**20} MiB")
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(f"{path}: this is not UTF-8 text; save it as UTF-8") from None
    except RecursionError:
        raise InputError(f"{path}: its values are nested too deeply") from None
    except tomllib.TOMLDecodeError as error:
        fix = 'write settings as key = "text", with straight quotes, plain spaces and / in paths'
        raise InputError(f"{path}: {error}; {fix}") from None


def _misplaced(key: Key) -> str:
    """Say so if a key is a setting, but of another section than the one that it is in."""
    homes = [
        name
        for name, field in fields_of(Settings).items()
        if (section := section_in(field.type))
        and get_origin(field.type) is not dict
        and key[-1:] in [(own,) for own in fields_of(section)]
    ]
    if len(key) > 2 or not homes or key[0] in homes:
        return ""
    return f"{'.'.join(key)} is not a setting; it belongs under [{'] or ['.join(homes)}]"


def _apply_environment(
    table: dict[str, Any], environment: Mapping[str, str]
) -> Iterator[tuple[Key, str]]:
    """Lay `ZONECAST_SECTION__KEY` variables over the file, yielding the keys that each makes."""
    for variable, value in sorted(environment.items()):
        if not (variable.startswith(_PREFIX) and "__" in variable):
            continue
        *sections, key = path = variable.removeprefix(_PREFIX).lower().split("__")
        target = table
        for depth, name in enumerate(sections, 1):
            if (written := next((k for k in target if folded(k) == name), name)) not in target:
                yield tuple(path[:depth]), variable
            if not isinstance(target := target.setdefault(written, {}), dict):
                raise InputError(f"{variable}: {written} is not a section")
        # A secret from the environment replaces the file's in either of its two forms.
        for written in [k for k in target if folded(k) in (key, f"{key}_file")]:
            del target[written]
        target[key] = value
        yield tuple(path), variable
