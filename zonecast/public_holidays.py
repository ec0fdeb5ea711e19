"""Public holidays by country."""

from datetime import date
from functools import cache

from zonecast.errors import InputError


@cache
def public_holidays(country: str, year: int) -> frozenset[date]:
    """Return a year's holidays for an ISO 3166 code such as `CA` or, with a region, `CA-NS`."""
    import holidays  # slow to import, and only sites that name a country need it

    code, _, region = country.upper().partition("-")
    try:
        return frozenset(holidays.country_holidays(code, subdiv=region or None, years=year))
    except NotImplementedError:
        raise InputError(
            f"no public holidays are known for {country!r}; use a code such as 'CA' or 'CA-NS'"
        ) from None
