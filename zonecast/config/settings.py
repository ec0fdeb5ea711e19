"""Reads the site file and the environment into validated settings."""

import os
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, get_args, get_origin

from pydantic import ValidationError

from zonecast.config.model import Section, Settings
from zonecast.errors import InputError, suggestion

__all__ = ["Settings", "describe_errors", "load_settings"]

MAX_BYTES = 4 * 2**20
_PREFIX = "ZONECAST_"

Key = tuple[str, ...]


def load_settings(path: Path, environment: Mapping[str, str] = os.environ) -> Settings:
    table = _known_keys(_read(path), Settings, f"{path}: ")
    origins = dict(_apply_environment(table, environment))
    try:
        return Settings.model_validate(table, context=path.absolute().parent)
    except ValidationError as error:
        raise InputError(f"{path}: {describe_errors(error, origins)}") from None


def describe_errors(error: ValidationError, origins: Mapping[Key, str] = {}) -> str:
    """Name each wrong key and its fix, but never its value: that may be a secret."""
    sentences = []
    for problem in error.errors():
        key = tuple(str(part) for part in problem["loc"])
        place = ".".join(key) + (f" (from {origins[key]})" if key in origins else "")
        if problem["type"] == "missing":
            under = f" under [{'.'.join(key[:-1])}]" if key[:-1] else " as a section"
            sentences.append(f"{place} is missing; add it{under}")
        elif problem["type"] in ("model_type", "dict_type"):
            sentences.append(f"{place} should be a section; write [{place}] on a line of its own")
        else:
            cause = problem["msg"].removeprefix("Value error, ").replace("Input should", "should")
            sentences.append(f"{place}: {cause}" if place else cause)
    return ". ".join(sentences)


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
        raise InputError(
            f'{path}: {error}; write settings as key = "text", with straight quotes and / in paths'
        ) from None


def _section_of(annotation: Any) -> type[Section] | None:
    kinds = (annotation, *get_args(annotation))
    return next((k for k in kinds if isinstance(k, type) and issubclass(k, Section)), None)


def _known_keys(table: Any, section: type[Section], place: str) -> Any:
    """Spell keys as the model does, and refuse those that it lacks."""
    if not isinstance(table, dict):
        return table
    known = {}
    for written, value in table.items():
        key = written.strip().lower().replace("-", "_")
        if key not in section.model_fields:
            raise InputError(f"{place}{written} is not a setting{_hint(key, section)}")
        if key in known:
            raise InputError(f"{place}{key} is given twice; remove one")
        annotation = section.model_fields[key].annotation
        if (inner := _section_of(annotation)) is None:
            known[key] = value
        elif get_origin(annotation) is dict and isinstance(value, dict):
            known[key] = {n: _known_keys(v, inner, f"{place}{key}.{n}.") for n, v in value.items()}
        else:
            known[key] = _known_keys(value, inner, f"{place}{key}.")
    return known


def _hint(key: str, section: type[Section]) -> str:
    homes = (
        f"; it belongs under [{name}]"
        for name, field in Settings.model_fields.items()
        if get_origin(field.annotation) is not dict
        and key in getattr(_section_of(field.annotation), "model_fields", ())
    )
    choices = f"; choose from {', '.join(section.model_fields)}"
    return next(homes, "") or suggestion(key, section.model_fields) or choices


def _apply_environment(
    table: dict[str, Any], environment: Mapping[str, str]
) -> Iterator[tuple[Key, str]]:
    """Lay `ZONECAST_SECTION__KEY` variables over the file, yielding each key and its variable."""
    for variable, value in sorted(environment.items()):
        if not (variable.startswith(_PREFIX) and "__" in variable):
            continue
        *sections, key = variable.removeprefix(_PREFIX).lower().split("__")
        nested: Any = {key: value}
        for name in reversed(sections):
            nested = {name: nested}
        _known_keys(nested, Settings, f"{variable}: ")
        target, path = table, []
        for name in sections:
            path.append(next((known for known in target if known.lower() == name), name))
            if not isinstance(target := target.setdefault(path[-1], {}), dict):
                raise InputError(f"{variable}: {'.'.join(path)} is not a section")
        # A secret from the environment replaces the file's in either of its two forms.
        target.pop(f"{key}_file", None)
        target[key] = value
        yield (*path, key), variable
