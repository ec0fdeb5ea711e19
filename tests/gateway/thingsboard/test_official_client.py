"""ThingsBoard's own client works against the double."""

import json
import os
import subprocess
import venv
from pathlib import Path

import pytest

from tests.support import thingsboard
from tests.support.broker import wait_for
from tests.support.thingsboard.tenant import Device


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    """The client replaces paho with a fork, and would install mmh3 by itself at import."""
    folder = tmp_path_factory.mktemp("official")
    venv.create(folder, with_pip=True)
    install = ["-m", "pip", "install", "--quiet", "tb-mqtt-client==1.13.14", "mmh3"]
    subprocess.run([folder / "bin/python", *install], check=True)
    return folder / "bin/python"


@pytest.mark.accept
def test_the_official_client_sends_and_hears_everything(python, mode):
    script = Path(thingsboard.__file__).with_name("official_client.py")
    limits = {"telemetryDataPoints": "200:1,6000:60", "messages": "100:1"}
    with thingsboard.running_thingsboard(mode, zone_limits=limits, max_payload=30_000) as server:
        zone = server.devices["Z"] = Device("Z", shared={"a": 1})
        with subprocess.Popen(
            [python, "-I", script, str(server.port), server.token],
            stdout=subprocess.PIPE,
            env=os.environ | {"PIP_NO_INDEX": "1"},
        ) as client:
            try:
                wait_for(lambda: zone.latest("k"), "telemetry")
                server.do(server.set_shared, "Z", {"b": 2})
                call = server.do(server.call, "Z", "m", {"p": 3})
                max_payload, reply, push, _ = json.loads(client.communicate(timeout=60)[0])
            finally:
                client.kill()
    assert 20_000 < max_payload <= 30_000
    assert (reply["values"], push["data"], call.reply) == ({"a": 1}, {"b": 2}, {"echo": {"p": 3}})
    assert (zone.latest("k"), zone.client, server.gateway.latest("k")) == (21.5, {"c": "v"}, 21.5)
    assert not server.refusals
