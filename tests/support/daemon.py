"""The real `zonecast run` as a process, on a clock that a test can move."""

import json
import re
import signal
import struct
import subprocess
import sys
import time
import urllib.error
import urllib.request
from pathlib import Path

from tests.support.broker import free_port, wait_for

BIN_S = 900
LAUNCHER = Path(__file__).with_name("launcher.py")


class Daemon:
    """A site in a folder. `extra` is more of the site file, such as a [thingsboard] section.

    The folder needs a points.csv. With `now`, the clock starts there and runs at normal speed.
    """

    def __init__(self, folder, broker_url, extra="", now=None, timezone="UTC", site=""):
        self.folder = folder
        self.site_file = folder / "site.toml"
        self.state_dir = folder / "state"
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.site_file.write_text(
            f'[site]\nname = "test"\ntimezone = "{timezone}"\n{site}\n'
            f'[http]\nlisten = "127.0.0.1:{self.port}"\n[mqtt]\nurl = "{broker_url}"\n{extra}\n',
            encoding="utf-8",
        )
        self.python = sys.executable
        self.process = None
        self._log = folder / "daemon.log"
        self._offset_file = folder / "clock-offset"
        self._offset_file.write_bytes(bytes(16))
        self._passed = self._stepped = 0
        if now is not None:
            self.set_time(now)
        self._stepped_at_first = self._stepped

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        self.kill()
        if failure and self._log.exists():
            print(self._log.read_text())

    def now(self):
        return time.time() + self._passed + self._stepped

    def true_time(self):
        """What other machines' clocks say."""
        return time.time() + self._passed + self._stepped_at_first

    def set_time(self, now):
        """Time passes. A leap over a whole bin counts as time spent down; one back is a step."""
        ahead = now - self.now()
        self._passed += max(ahead, 0)
        self.step_clock(min(ahead, 0))

    def step_clock(self, seconds):
        """Move only the wall clock, as a wrong time server or a correction does."""
        self._stepped += seconds
        with self._offset_file.open("r+b") as file:
            file.write(struct.pack("dd", self._passed, self._stepped))

    def argv(self, *arguments):
        launch = [self.python, LAUNCHER, self._offset_file]
        return [*launch, *map(str, arguments), "-c", self.site_file]

    def command(self, *arguments, check=True):
        """Run another command on this site, under the same clock."""
        result = subprocess.run(self.argv(*arguments), capture_output=True, text=True, check=False)
        assert not (check and result.returncode), result.stderr
        return result

    def start(self, wait=True, **popen):
        """With `wait`, return once the first advice has been issued."""
        with self._log.open("ab") as log:
            self.process = subprocess.Popen(self.argv("run"), stderr=log, **popen)
        if wait:
            wait_for(lambda: self._is_alive() and self.metric("ticks_total"), "the first advice")
        return self

    def tick(self):
        """Move the clock to the next quarter of an hour, and wait for its advice."""
        due = (self.now() // BIN_S + 1) * BIN_S
        self.set_time(due)
        wait_for(lambda: self.metric("last_tick_timestamp_seconds") >= due, "the tick")
        return due

    def reload(self):
        def outcomes():
            return len(self.events("reloaded") + self.events("reload_refused"))

        before = outcomes()
        self.process.send_signal(signal.SIGHUP)
        wait_for(lambda: outcomes() > before, "the reload")

    def stop(self):
        self.process.terminate()
        return self.process.wait(60)

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def get(self, path):
        """The status and the body, or 0 and "" while nothing listens."""
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with opener.open(self.url + path, timeout=60) as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()
        except OSError:
            return 0, ""

    def metric(self, name):
        found = re.search(rf"^zonecast_{re.escape(name)} (\S+)$", self.get("/metrics")[1], re.M)
        return float(found[1]) if found else 0

    def log(self):
        return self._log.read_text()

    def events(self, name):
        lines = (json.loads(line) for line in self.log().splitlines() if line.startswith("{"))
        return [line for line in lines if line["event"] == name]

    def _is_alive(self):
        assert self.process.poll() is None, self.log()
        return True
