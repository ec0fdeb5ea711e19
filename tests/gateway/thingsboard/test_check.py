"""What `zonecast check` learns about ThingsBoard."""

import json
import math

import pytest

from tests.support import office
from tests.support.broker import Mosquitto
from tests.support.thingsboard import ThingsBoard
from tests.support.thingsboard.site import site_settings
from tests.support.thingsboard.virtual_time import in_virtual_time
from zonecast.cli import main
from zonecast.errors import InputError, ZonecastError
from zonecast.gateway.thingsboard.session import probe


@in_virtual_time
async def test_a_gateway_is_told_its_limits_and_nothing_is_created(tmp_path):
    async with ThingsBoard(zone_limits={"telemetryDataPoints": "200:1,6000:60"}) as server:
        said = await probe(site_settings(tmp_path, server))
        assert "as a gateway, limited to 200 data points in 1 s, 6,000 data points in 60 s" in said
        assert (list(server.devices), server.gateway.series) == (["gateway"], {})


@in_virtual_time
async def test_a_token_that_is_wrong_or_not_a_gateways_is_named(tmp_path):
    async with ThingsBoard() as server:
        with pytest.raises(ZonecastError, match="access token") as refusal:
            await probe(site_settings(tmp_path, server, token="hunter2"))
        assert "hunter2" not in str(refusal.value)
        server.gateway.is_gateway = False
        with pytest.raises(InputError, match="not a gateway's"):
            await probe(site_settings(tmp_path, server))


async def test_a_server_that_announces_nothing_is_accepted_with_a_remark(tmp_path):
    with Mosquitto(tmp_path) as broker:
        assert "does not announce its limits" in await probe(site_settings(tmp_path, broker))


def test_the_monthly_points_are_a_little_over_what_a_day_of_traffic_gives(tmp_path, capsys):
    uplink = '[thingsboard]\nurl = "mqtt://127.0.0.1:1"\ntoken = "t"'
    site, out = str(office.write_site(tmp_path, uplink)), tmp_path / "out.jsonl"
    hours = range(0, 24 * 60 + 1, 60)
    more = {"office_window": False, "office_battery": 90, "outdoors": 5}
    lines = [
        line
        for minutes in hours
        for line in office.resting(
            minutes, office_occupied=office.is_working_time(office.at(minutes)), **more
        )
    ]
    recording, history = office.write_recording(tmp_path, lines), office.write_history(tmp_path, 15)
    assert (
        main(["replay", str(recording), "-c", site, "--history", str(history), "--out", str(out)])
        == 0
    )
    texts = []
    for line in map(json.loads, out.read_text().splitlines()):
        if line["topic"].startswith("v1/"):
            message = json.loads(line["payload"])
            (entries,) = message.values() if isinstance(message, dict) else [message]
            values = [value for entry in entries for value in entry["values"].values()]
            texts += [json.dumps(value, separators=(",", ":")) for value in values]
    stored = sum(math.ceil(len(text) / 512) for text in texts)
    assert stored > len(texts)
    assert main(["check", "-c", site, "--offline"]) == 0
    said = capsys.readouterr().out.partition(" data points")[0].split()[-1]
    assert 1 <= int(said.replace(",", "")) / (31 * stored) < 1.25
