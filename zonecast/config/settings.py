"""Reads the site file and the environment into validated settings."""

import os
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar, get_args, get_origin

from pydantic import ValidationError
from pydantic.fields import FieldInfo
from pydantic_core import ErrorDetails

from zonecast.config.model import Settings
from zonecast.config.section import Section, plain_key
from zonecast.config.values import Key, SettingError
from zonecast.errors import InputError

S = TypeVar("S", bound=Section)

MAX_BYTES = 4 * 2**20
_PREFIX = "ZONECAST_"
_SEPARATOR = "__"
_BOUND_SIGNS = {"gt": ">", "ge": ">=", "le": "<="}


def load_settings(
    path: Path, environment: Mapping[str, str] = os.environ, folder: Path | None = None
) -> Settings:
    """The environment wins over the file. Paths are relative to `folder`, or to the file's."""
    table = _read(path)
    set_by: dict[Key, str] = {}
    for variable in overriding_variables(environment):
        for key in _lay_over(table, _as_table(variable, environment[variable]), variable):
            set_by[key] = variable
    return _settings_of(table, path, set_by, folder)


def overriding_variables(environment: Mapping[str, str]) -> list[str]:
    """Only `ZONECAST_SECTION__KEY` variables count."""
    return sorted(name for name in environment if name.startswith(_PREFIX) and _SEPARATOR in name)


def load_offline_settings(path: Path) -> Settings:
    """The file alone, so that a replay is the same on any machine.

    `[http]` is left out: nothing is served, and its password may be in the environment.
    """
    table = {key: value for key, value in _read(path).items() if plain_key(key) != "http"}
    return _settings_of(table, path, {})


def _settings_of(
    table: dict[str, Any], path: Path, set_by: Mapping[Key, str], folder: Path | None = None
) -> Settings:
    try:
        return parse(Settings, table, folder or path.absolute().parent)
    except SettingError as error:
        key = tuple(map(plain_key, error.key))
        raise InputError(f"{set_by.get(key, path)}: {_misplaced(key) or error}") from None


def parse(section: type[S], table: Any, folder: Path = Path()) -> S:
    """Raises `SettingError` for the first wrong key. Paths are taken as relative to `folder`."""
    try:
        return section.model_validate(table, context=folder)
    except ValidationError as errors:
        raise _in_plain_words(errors.errors(include_input=False)[0]) from None


def site_file_schema() -> dict[str, Any]:
    """The JSON Schema of a site file in its usual spelling."""
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **Settings.model_json_schema(),
        "title": "zonecast site file",
    }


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
    except ValueError:  # Python converts no more than some thousands of digits
        raise InputError(f"{path}: one of its numbers has far too many digits") from None


def _in_plain_words(error: ErrorDetails) -> SettingError:
    key = tuple(map(str, error["loc"]))
    match error["type"], error.get("ctx", {}):
        case "value_error", {"error": SettingError() as inner}:
            return SettingError((*key, *inner.key), inner.cause)
        case "value_error", {"error": fix}:
            cause = f": {fix}"
        case "missing", _:
            where = f"under [{'.'.join(key[:-1])}]" if key[:-1] else "as a section"
            cause = f" is missing; add it {where}"
        case "model_type" | "dict_type", _:
            cause = f" should be a section; write [{'.'.join(key)}] on its own line"
        case "greater_than" | "greater_than_equal" | "less_than_equal", bounds:
            ((name, bound),) = bounds.items()
            kind = "a whole number" if isinstance(bound, int) else "a number"
            cause = f": should be {kind} {_BOUND_SIGNS[name]} {bound}"
        case _:
            cause = f": {error['msg'].removeprefix('Input ')}"
    return SettingError(key, cause)


def _misplaced(key: Key) -> str:
    """Say so if a key is a setting, but of another section than the one that it is in."""
    if len(key) not in (1, 2):
        return ""
    homes = [name for name, field in Settings.model_fields.items() if key[-1] in _keys_of(field)]
    if not homes or key[0] in homes:
        return ""
    return f"{'.'.join(key)} is not a setting; it belongs under [{'] or ['.join(homes)}]"


def _keys_of(field: FieldInfo) -> list[str]:
    """The keys that stand directly under a section. One such as `[zones]` has only names there."""
    if get_origin(field.annotation) is dict:
        return []
    kinds: tuple[Any, ...] = get_args(field.annotation) or (field.annotation,)
    return list(kinds[0].model_fields)  # the second, if any, is None


def _as_table(variable: str, value: str) -> dict[str, Any]:
    """The part of a site file that a variable stands for.

    Variables are read one by one, so that an error can name one and no mistyped one is skipped.
    """
    from pydantic_settings import BaseSettings, EnvSettingsSource  # spares other sites 1.5 MiB

    class TextSource(EnvSettingsSource):
        """Reads nothing as JSON, since a password may look like it."""

        def decode_complex_value(self, field_name: str, field: FieldInfo, value: Any) -> Any:
            return value

    source = TextSource(BaseSettings, env_prefix=_PREFIX, env_nested_delimiter=_SEPARATOR)
    section = variable.removeprefix(_PREFIX).lower().partition(_SEPARATOR)[0]
    return {section: source.explode_env_vars(section, FieldInfo(), {variable.lower(): value})}


def _lay_over(
    table: dict[str, Any], override: Mapping[str, Any], variable: str, place: Key = ()
) -> Iterator[Key]:
    """Change `table`, in whatever spelling it has, and yield the keys that this makes."""
    for key, value in override.items():
        if isinstance(value, dict):
            written = next((own for own in table if plain_key(own) == key), key)
            if written not in table:
                table[written] = {}
                yield (*place, key)
            if not isinstance(table[written], dict):
                raise InputError(f"{variable}: {written} is not a section")
            yield from _lay_over(table[written], value, variable, (*place, key))
        else:
            # A secret from the environment replaces the file's in either of its two forms.
            for written in [own for own in table if plain_key(own) in (key, f"{key}_file")]:
                del table[written]
            table[key] = value
            yield (*place, key)
