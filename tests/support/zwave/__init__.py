"""The real Z-Wave JS server from npm, driving mock nodes on loopback."""

import asyncio
import json
import shutil
import subprocess
from pathlib import Path

import aiohttp
import pytest

from tests.support.broker import free_port, is_listening, wait_for

HERE = Path(__file__).parent
SERVER = HERE / "node_modules/.bin/zwave-server"
SECURITY_KEY = "00112233445566778899aabbccddeeff"
THERMOSTAT, WINDOW, MOTION = 2, 3, 4
ASLEEP = 1


class ZwaveNetwork:
    """`nodes` names one of the networks in nodes.js."""

    def __init__(self, folder, nodes="office"):
        if not (shutil.which("node") and SERVER.exists()):
            pytest.skip("needs node, and `npm install` in tests/support/zwave")
        self._folder, self._nodes = folder, nodes
        self._radio_port, self._port = free_port(), free_port()
        self.url = f"ws://127.0.0.1:{self._port}"
        self._radio = self._server = None

    def __enter__(self):
        settings = {
            "securityKeys": {"S0_Legacy": SECURITY_KEY},
            "storage": {"cacheDir": str(self._folder / "zwave-cache"), "throttle": "fast"},
            "features": {"softReset": False},
            "logConfig": {"enabled": False},
        }
        (self._folder / "zwave-server.json").write_text(json.dumps(settings))
        self._radio = subprocess.Popen(
            ["node", HERE / "network.js", str(self._radio_port), self._nodes],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        assert self._radio.stdout.readline() == "listening\n"
        return self

    def __exit__(self, *_):
        self.stop_server()
        self._radio.kill()
        self._radio.communicate()

    def start_server(self):
        command = [SERVER, f"tcp://127.0.0.1:{self._radio_port}", "--disable-dns-sd"]
        command += ["--host", "127.0.0.1", "--port", str(self._port)]
        command += ["--config", self._folder / "zwave-server.json"]
        self._server = subprocess.Popen(command, cwd=self._folder, stdout=subprocess.DEVNULL)
        wait_for(lambda: is_listening(self._port), "the Z-Wave JS server", timeout=120)

    def stop_server(self):
        if self._server:
            self._server.terminate()
            self._server.wait()

    def wait_for_interviews(self):
        """A sleeping node is interviewed only while it is awake."""

        def are_complete():
            waiting = asyncio.run(self._not_interviewed())
            for node in waiting:
                if node["status"] == ASLEEP:
                    self.wake(node["nodeId"])
            return not waiting

        wait_for(are_complete, "the interviews", timeout=120)

    def thermostat(self, node):
        """What the node itself holds and was sent, whatever the server believes."""
        self._tell(node, "show")
        return json.loads(self._radio.stdout.readline())

    def turn_dial(self, degrees, node=THERMOSTAT):
        self._tell(node, "turn", degrees)

    def wake(self, node):
        """It stays awake until the server sends it back to sleep."""
        self._tell(node, "wake")

    def ignore_writes(self, node, ignores=True):
        """It still acknowledges them."""
        self._tell(node, "ignore", int(ignores))

    def move(self):
        self._tell(MOTION, "send", "7105000000ff070800")

    def open_window(self):
        self._tell(WINDOW, "send", "7105000000ff061600")

    def _tell(self, *words):
        print(*words, file=self._radio.stdin, flush=True)

    async def _not_interviewed(self):
        await asyncio.sleep(0.2)  # each look costs the server its whole state
        async with aiohttp.ClientSession() as http, http.ws_connect(self.url) as server:
            schema = (await server.receive_json())["maxSchemaVersion"]
            start = {"command": "initialize", "messageId": "start", "schemaVersion": schema}
            await server.send_json(start)
            await server.send_json({"command": "start_listening", "messageId": "state"})
            while (frame := await server.receive_json()).get("messageId") != "state":
                pass
        nodes = frame["result"]["state"]["nodes"]
        return [node for node in nodes if node["interviewStage"] != "Complete"]
