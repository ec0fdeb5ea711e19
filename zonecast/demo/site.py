"""Sets up the demo's site: a simulated building with four weeks behind it."""

import random
import socket
from contextlib import suppress
from itertools import chain
from pathlib import Path

from tqdm import tqdm

from zonecast.bins import Table
from zonecast.config.points import load_site_points
from zonecast.config.settings import load_settings
from zonecast.demo.building import START_BIN, TIMEZONE
from zonecast.errors import ZonecastError
from zonecast.gateway.state.maintenance import import_history, maintaining
from zonecast.simulation.traffic import write_points

USUAL_HTTP_PORT = 9464
_SPARE_PORTS = range(22_000, 32_000)
"""Below those that the system hands to outgoing connections, so one found free stays free."""


def free_port(preferred: int | None = None) -> int:
    spare = (random.choice(_SPARE_PORTS) for _ in range(100))
    for port in chain([preferred] if preferred else [], spare):
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port
    raise ZonecastError("the demo found no free port on 127.0.0.1")


def write_site(folder: Path, building: Table, http_port: int) -> Path:
    """Write the site's files, import its history, and return the site file."""
    write_points(building, folder / "points.csv")
    site_file = folder / "site.toml"
    site_file.write_text(
        f'[site]\nname = "simulated"\ntimezone = "{TIMEZONE}"\n'
        f'[mqtt]\nurl = "mqtt://127.0.0.1:{free_port()}"\n'
        '[control]\nmode = "on"\nwrites_per_day = 1000\nwrites_per_second = 1000\n'
        f'[http]\nlisten = "127.0.0.1:{http_port}"\n',
        encoding="utf-8",
    )
    settings = load_settings(site_file, environment={})
    with maintaining(settings, load_site_points(settings)) as (learning, bundle):
        import_history(
            learning,
            building,
            bundle,
            START_BIN,
            lambda stage, bins, count: tqdm(bins, stage, count, leave=False, disable=None),
        )
    return site_file
