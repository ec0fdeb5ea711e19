"""Sets up the demo's site: a simulated building with four weeks behind it."""

import random
import socket
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import chain
from pathlib import Path

from tqdm import tqdm

from zonecast.bins import Table
from zonecast.config.points import load_site_points
from zonecast.config.settings import load_settings
from zonecast.errors import ZonecastError
from zonecast.gateway.state.maintenance import import_history, maintaining
from zonecast.inference.calendar import Calendar
from zonecast.simulation.building import simulate_building
from zonecast.simulation.traffic import write_points
from zonecast.timebase import BIN_S, BINS_PER_DAY

TIMEZONE = "America/Halifax"
HISTORY_BINS = 28 * BINS_PER_DAY
FUTURE_BINS = 14 * BINS_PER_DAY
USUAL_HTTP_PORT = 9464
_KINDS = ("office", "shared office", "meeting room", "home", "shop", "lecture room")
_SPARE_PORTS = range(22_000, 32_000)
"""Below those that the system hands to outgoing connections, so one found free stays free."""
_SEED = 1
_TUESDAY = 1


def first_bin() -> int:
    """Last Tuesday at 19:00, when offices have emptied and homes have filled."""
    today = datetime.now(Calendar(TIMEZONE).timezone)
    tuesday = today - timedelta(days=(today.weekday() - _TUESDAY - 1) % 7 + 1)
    return int(tuesday.replace(hour=19, minute=0).timestamp() // BIN_S)


def free_port(preferred: int | None = None) -> int:
    spare = (random.choice(_SPARE_PORTS) for _ in range(100))
    for port in chain([preferred] if preferred else [], spare):
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port
    raise ZonecastError("the demo found no free port on 127.0.0.1")


def write_site(folder: Path, zones: int, start_bin: int, http_port: int) -> tuple[Path, Table]:
    """Write the site's files, import its history, and return the site file and the building."""
    building = simulate_building(
        zones,
        Calendar(TIMEZONE),
        start_bin - HISTORY_BINS,
        HISTORY_BINS + FUTURE_BINS,
        _SEED,
        _KINDS,
    )
    write_points(building, folder / "points.csv")
    site_file = folder / "site.toml"
    site_file.write_text(
        f'[site]\nname = "simulated"\ntimezone = "{TIMEZONE}"\n'
        f'[mqtt]\nurl = "mqtt://127.0.0.1:{free_port()}"\n'
        f'[http]\nlisten = "127.0.0.1:{http_port}"\n',
        encoding="utf-8",
    )
    settings = load_settings(site_file, environment={})
    with maintaining(settings, load_site_points(settings)) as (learning, bundle):
        import_history(
            learning,
            building,
            bundle,
            start_bin,
            lambda stage, bins, count: tqdm(bins, stage, count, leave=False, disable=None),
        )
    return site_file, building
