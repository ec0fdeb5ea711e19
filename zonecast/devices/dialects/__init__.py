"""One module for each way in which devices speak.

To add one, write a subclass of `base.Dialect` and give it a row in `config.points.DIALECTS`.
"""

from functools import cache
from pkgutil import resolve_name

from zonecast.config.points import DIALECTS
from zonecast.devices.dialects.base import Dialect


@cache
def dialect_classes() -> dict[str, type[Dialect]]:
    """Each dialect's class, by its name in the points list."""
    return {name: resolve_name(f"{__name__}.{entry.reader}") for name, entry in DIALECTS.items()}
