"""The names in a history whose values nothing reads, and why."""

from collections import defaultdict
from collections.abc import Sequence

from zonecast.config.words import folded
from zonecast.errors import suggestion
from zonecast.history.read.catalogue import MOST_SERIES, SeriesCatalogue, SeriesOrigin
from zonecast.history.read.cells import STATE_WORDS
from zonecast.history.read.names import signal_named
from zonecast.signals import SIGNALS

_NAMES_SHOWN = 5
_NO_DEVICE = "names that match no zone or history_device"
_NO_KEY = "names that match no signal or history_key"
_NO_ZONE = "signals whose zone the file does not name (pass --zone or --zone-column)"
_REPLACED = "names whose signal the points list takes from another history_key"
_NO_UNIT = "values in a unit that a history cannot have"
_NO_COLUMN = "columns beside the one of values (see --zone-column and --key-column)"
_A_SLIP = 0.75


class UnreadNames:
    """What was left out for want of a mapping."""

    def __init__(self, catalogue: SeriesCatalogue) -> None:
        self.origins: dict[SeriesOrigin, str] = {}
        """Those that a row of the points list would read, each with one of its cells."""
        self._catalogue = catalogue
        self._names: dict[str, dict[str, None]] = defaultdict(dict)
        self._keys_of: dict[str, dict[str, None]] = defaultdict(dict)

    def add(self, origin: SeriesOrigin, example: str = "") -> None:
        catalogue = self._catalogue
        if unit := catalogue.unreadable_units.get((origin.device, origin.key)):
            self._names[_NO_UNIT][f"{origin.key} in {unit}"] = None
            return
        is_placed = catalogue.knows(origin.device, origin.zone)
        if is_placed and origin.signal is not None and catalogue.is_replaced(origin):
            self._names[_REPLACED][origin.key] = None
            return
        if origin.claimants is None and not is_placed:
            self._names[_NO_DEVICE][origin.device] = None
            self._keys_of[origin.device][origin.key] = None
        elif origin.optional:
            return
        elif not is_placed and (
            catalogue.has_key(origin.key) or signal_named(origin.key)[0] is not None
        ):
            self._names[_NO_ZONE][origin.key] = None
        else:
            self._names[_NO_KEY][origin.key] = None
        is_news = origin.key and not (origin.optional and origin.signal is None)
        if is_news and len(self.origins) < MOST_SERIES:
            self.origins.setdefault(origin, example)

    def add_columns(self, names: Sequence[str]) -> None:
        self._names[_NO_COLUMN].update(dict.fromkeys(names))

    def notes(self) -> list[str]:
        catalogue = self._catalogue
        used = {name for one in catalogue.series for name in (one.device, one.key)}
        for device in {one.device for one in catalogue.series} & self._names[_NO_DEVICE].keys():
            del self._names[_NO_DEVICE][device]  # some of its keys were read after all
            self._names[_NO_KEY] |= self._keys_of[device]
        points = catalogue.points or ()
        known = {
            _NO_DEVICE: catalogue.zones | {point.history_device for point in points},
            _NO_KEY: set(SIGNALS) | {point.history_key for point in points},
        }
        notes = []
        for cause in (_NO_DEVICE, _NO_ZONE, _NO_KEY, _REPLACED, _NO_UNIT, _NO_COLUMN):
            if names := list(self._names[cause]):
                choices = known.get(cause, set()) - used - {"", *names}
                hints = (suggestion(name, choices, _A_SLIP) for name in names[:_NAMES_SHOWN])
                notes.append(f"{cause}: {some_of(names)}{next(filter(None, hints), '')}")
        return notes

    def hourly_columns(self) -> str:
        """Name a run of columns for the hours of a day, which no row of the points list reads."""
        keys = {origin.key for origin in self.origins}
        for stem in (key[:-2] for key in keys if key.endswith("00")):
            if {f"{stem}{hour:02}" for hour in range(24)} <= keys and f"{stem}24" not in keys:
                return f"{stem + '00'!r} to {stem + '23'!r}"
        return ""

    def layout_advice(self) -> str:
        """The options to try, where nothing at all was read and a column holds names."""
        for origin, example in self.origins.items():
            is_name = example[:1].isalpha() and folded(example) not in STATE_WORDS
            if is_name and origin.claimants is not None:
                return (
                    f". If {origin.key!r} names rooms, pass --zone-column; if it says what was "
                    "measured, --key-column and --value-column"
                )
        return ""


def some_of(names: Sequence[str]) -> str:
    more = f" and {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(repr(name) for name in names[:_NAMES_SHOWN]) + more
