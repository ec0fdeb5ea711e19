"""The real Z-Wave JS server from npm, driving mock nodes on loopback."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.broker import free_port, is_listening, wait_for

HERE = Path(__file__).parent
SERVER = HERE / "node_modules/.bin/zwave-server"
SECURITY_KEY = "00112233445566778899aabbccddeeff"
THERMOSTAT, WINDOW, MOTION = 2, 3, 4


class ZwaveNetwork:
    def __init__(self, folder):
        if not (shutil.which("node") and SERVER.exists()):
            pytest.skip("needs node, and `npm install` in tests/support/zwave")
        self._folder = folder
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
            ["node", HERE / "network.js", str(self._radio_port)],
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

    def turn_dial(self, fahrenheit):
        self._send(THERMOSTAT, f"43030109{fahrenheit:02x}")

    def move(self):
        self._send(MOTION, "7105000000ff070800")

    def open_window(self):
        self._send(WINDOW, "7105000000ff061600")

    def _send(self, node, command):
        print(node, command, file=self._radio.stdin, flush=True)
