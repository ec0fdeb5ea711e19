"""A site's two files, read together."""

import os
from pathlib import Path

from zonecast.config.model import Settings
from zonecast.config.points import Point, groups_of, load_site_points, zones_of
from zonecast.config.settings import load_offline_settings, load_settings
from zonecast.errors import InputError, suggestion
from zonecast.timebase import public_holidays


def load_site(path: Path, *, offline: bool = False) -> tuple[Settings, tuple[Point, ...]]:
    settings = load_offline_settings(path) if offline else load_settings(path)
    points = load_site_points(settings)
    zones = zones_of(points)
    if name := min(settings.zones.keys() - set(zones), default=None):
        raise InputError(
            f"{path}: zones.{name} is not a zone of the points list{suggestion(name, zones)}"
        )
    settings = settings.with_groups(groups_of(points))
    groups = settings.zones_by_group()
    if name := min(settings.groups.keys() - groups.keys(), default=None):
        raise InputError(
            f"{path}: groups.{name} is not in the group column of the points list"
            + suggestion(name, groups)
        )
    if name := min(set(settings.control.only or ()) - set(zones), default=None):
        raise InputError(
            f"{path}: control.only: {name!r} is not a zone of the points list"
            + suggestion(name, zones)
        )
    if os.path.isfile(settings.site.state_dir):  # noqa: PTH113 (Path's raises where access is denied)
        raise InputError(f"{path}: site.state_dir: {settings.site.state_dir} is not a folder")
    if settings.site.country:
        try:
            public_holidays(settings.site.country, 2026)
        except InputError as error:
            raise InputError(f"{path}: site.country: {error}") from None
    return settings, points


def check_secrets(settings: Settings) -> None:
    """Read every secret now, so that a missing one stops the start and not a later reconnect."""
    settings.http.login()
    for broker in (*settings.device_brokers.values(), settings.thingsboard):
        if broker:
            broker.login()
            if broker.tls:
                broker.tls_context()
