"""Home Assistant's core: `python core.py FOLDER BROKER_PORT OFFSET_FILE`, in its own environment.

It loads none of the default integrations, so it talks only to that broker. Its wall clock is the
daemon's (see `launcher.py`). For each line on stdin it prints its states as JSON.
"""

import asyncio
import json
import logging
import mmap
import sys
import time
from datetime import UTC, datetime
from pathlib import Path
from unittest.mock import MagicMock

from homeassistant.util import dt

FOLDER, BROKER_PORT, OFFSET_FILE = Path(sys.argv[1]), int(sys.argv[2]), Path(sys.argv[3])


def shift_clock():
    with OFFSET_FILE.open("r+b") as file:
        offsets = memoryview(mmap.mmap(file.fileno(), 16)).cast("d")
    real_time = time.time
    time.time = lambda: real_time() + sum(offsets)
    dt.utcnow = lambda: datetime.fromtimestamp(time.time(), UTC)
    dt.now = lambda time_zone=None: dt.utcnow().astimezone(time_zone or dt.DEFAULT_TIME_ZONE)


def write_mqtt_entry():
    entry = {
        "entry_id": "mqtt",
        "domain": "mqtt",
        "title": "mqtt",
        "version": 2,
        "minor_version": 1,
        "source": "user",
        "data": {"broker": "127.0.0.1", "port": BROKER_PORT, "protocol": "5"},
        "options": {},
    }
    stored = {"version": 1, "key": "core.config_entries", "data": {"entries": [entry]}}
    path = FOLDER / ".storage" / stored["key"]
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        path.write_text(json.dumps(stored))


async def run():
    # Only now, since modules bind the clock's functions as they are imported.
    from homeassistant import core  # noqa: I001
    from homeassistant import auth, bootstrap, config, config_entries, core_config, loader, setup

    hass = core.HomeAssistant(str(FOLDER))
    hass.config.skip_pip = True
    loader.async_setup(hass)
    settings = await config.async_hass_config_yaml(hass)
    hass.config_entries = config_entries.ConfigEntries(hass, settings)
    await bootstrap.async_load_base_functionality(hass)
    hass.auth = await auth.auth_manager_from_config(hass, [], [])
    hass.http = MagicMock()
    hass.config.components.update({"http", "file_upload", "websocket_api"})
    await core_config.async_process_ha_core_config(hass, settings["homeassistant"])
    for name in ("homeassistant", "mqtt", *settings):
        assert await setup.async_setup_component(hass, name.split()[0], settings), name
    await hass.async_start()
    while await asyncio.to_thread(sys.stdin.readline):
        states = {s.entity_id: {**s.attributes, "state": s.state} for s in hass.states.async_all()}
        print(json.dumps({"states": states}, default=str), flush=True)
    await hass.async_stop()


logging.basicConfig(level=logging.WARNING)
shift_clock()
write_mqtt_entry()
asyncio.run(run())
