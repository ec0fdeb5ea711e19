"""Sets up the demo's site: a simulated building with four weeks behind it."""

import socket
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path

from tqdm import tqdm

from zonecast.bins import Table
from zonecast.config.points import load_site_points
from zonecast.config.settings import load_settings
from zonecast.gateway.importer import import_history
from zonecast.gateway.maintenance import maintaining
from zonecast.inference.calendar import Calendar
from zonecast.simulation.building import simulate_building
from zonecast.simulation.traffic import write_points
from zonecast.timebase import BIN_S, BINS_PER_DAY

TIMEZONE = "America/Halifax"
HISTORY_BINS = 28 * BINS_PER_DAY
FUTURE_BINS = 14 * BINS_PER_DAY
USUAL_HTTP_PORT = 9464
_KINDS = ("office", "shared office", "meeting room", "home", "shop", "lecture room")
_SEED = 1
_TUESDAY = 1


def first_bin() -> int:
    """Last Tuesday at 19:00, when offices have emptied and homes have filled."""
    today = datetime.now(Calendar(TIMEZONE).timezone)
    tuesday = today - timedelta(days=(today.weekday() - _TUESDAY - 1) % 7 + 1)
    return int(tuesday.replace(hour=19, minute=0).timestamp() // BIN_S)


def free_port(preferred: int = 0) -> int:
    with socket.socket() as probe:
        with suppress(OSError):
            probe.bind(("127.0.0.1", preferred))
            return int(probe.getsockname()[1])
        return free_port()


def build(folder: Path, zones: int, start_bin: int, http_port: int) -> tuple[Path, Table]:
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
    with maintaining(settings, load_site_points(settings)) as (memory, bundle):
        import_history(
            memory,
            building,
            bundle,
            start_bin,
            lambda stage, bins, count: tqdm(bins, stage, count, leave=False, disable=None),
        )
    return site_file, building
