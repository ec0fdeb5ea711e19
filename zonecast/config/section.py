"""What every table of a site file has in common."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, SecretStr, model_validator

from zonecast.config.values import SettingError, with_clean_keys
from zonecast.errors import InputError, suggestion


def plain_key(written: str) -> str:
    """A key may be written in any letter case, and with dashes."""
    return written.strip().lower().replace("-", "_")


class Section(BaseModel):
    """A frozen table of settings, which refuses any key that it does not know."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", hide_input_in_errors=True, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, table: Any) -> Any:
        if not isinstance(table, Mapping):
            return table
        known = cls.model_fields
        for written in table:
            if (key := plain_key(written)) not in known:
                hint = suggestion(key, known) or f"; choose from {', '.join(known)}"
                raise SettingError((written,), f" is not a setting{hint}")
        return with_clean_keys(table, plain_key)

    def _secret(self, key: str) -> str | None:
        """Read a secret given as `key` or `key_file`. Only commands that connect need to."""
        path: Path | None = getattr(self, f"{key}_file")
        if path is None:
            given: SecretStr | None = getattr(self, key)
            return given.get_secret_value() if given else None
        try:
            return path.read_text(encoding="utf-8-sig").strip() or None
        except (OSError, UnicodeError) as error:
            cause = getattr(error, "strerror", "it is not UTF-8 text")
            raise InputError(f"{path}: cannot read this {key}_file: {cause}") from None
