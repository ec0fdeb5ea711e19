"""Where a calendar is: in a file, or at a URL, which is a secret."""

from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

_SCHEMES = {"http": "http", "https": "https", "webcal": "https", "webcals": "https"}


@dataclass(frozen=True, slots=True)
class CalendarAddress:
    """Either a `path` or a `url`. Its `str` and `repr` are fit to show."""

    path: Path | None = None
    url: str | None = field(default=None, repr=False)
    """http or https."""

    def __str__(self) -> str:
        return str(self.path or "a calendar's URL")


def calendar_at(url: str) -> CalendarAddress:
    try:
        parts = urlsplit(url)
        if parts.scheme in _SCHEMES and parts.hostname and parts.port != 0:
            return CalendarAddress(url=parts._replace(scheme=_SCHEMES[parts.scheme]).geturl())
    except ValueError:
        pass
    raise ValueError('should be a file, or a URL that starts with "https://" or "webcal://"')
