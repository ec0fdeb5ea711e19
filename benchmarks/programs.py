"""The programs: how each is installed, started and shown to have taken every message."""

import re
import shutil
import subprocess
import sys
import time
from pathlib import Path
from string import Template

from benchmarks.building import START
from tests.support.daemon import Daemon

ROOT = Path(__file__).parent.parent
WORK = ROOT / "build" / "bench"
NODE_RED = "node-red@4.1.18"
RELEASE = "f83ea42"
"""zonecast 0.1.0, as a commit of this repository."""
THINGSBOARD_GATEWAY = "thingsboard-gateway==3.8.5"
# At the default pace, the first setbacks of 370 zones would take six minutes to send.
CONTROL_ON = '[control]\nmode = "on"\nwrites_per_second = 100'


def environment(name, *requirements):
    """A virtual environment with nothing else in it. Return its Python."""
    python = WORK / name / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", WORK / name], check=True)
    subprocess.run([python, "-m", "pip", "install", "--quiet", *requirements], check=True)
    return python


class Program:
    process = None
    has_control = has_other_traffic = False
    share_may_lose = 0
    now = staticmethod(time.time)

    def cpu_s(self):
        """User and system time of all threads, from the process's own CPU clock."""
        return time.clock_gettime((~self.process.pid << 3) | 2)

    def peak_mib(self):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(r"VmHWM:\s+(\d+)", status)[1]) / 1024

    def settle(self):
        """Wait until it has finished what it was given."""
        while True:
            before = self.cpu_s()
            time.sleep(0.5)
            if self.cpu_s() - before < 0.025:
                return

    def stop(self):
        self.process.kill()
        self.process.wait()


class Peer(Program):
    share_may_lose = 0.001
    """thingsboard-gateway can lose a few of a burst, too few to move its figures."""

    def start(self, folder, source, sink):
        for path in (Path(__file__).parent / "peers" / self.name).iterdir():
            if path.is_file():
                text = Template(path.read_text()).substitute(source=source.port, sink=sink.port)
                (folder / path.name).write_text(text)
        with (folder / "log").open("w") as log:
            self.process = subprocess.Popen(self.command, cwd=folder, stdout=log, stderr=log)
        time.sleep(8)

    def accepted(self, sink):
        return sum(values.get("count", len(values)) for _, _, values in sink.entries())


class NodeRed(Peer):
    name = "node-red"

    def __init__(self):
        prefix = WORK / self.name
        script = prefix / "node_modules" / "node-red" / "red.js"
        if not script.exists():
            subprocess.run(["npm", "install", "--silent", "--prefix", prefix, NODE_RED], check=True)
        self.command = ["node", script, "--userDir", ".", "--settings", "./settings.js"]


class ThingsBoardGateway(Peer):
    name = "thingsboard-gateway"

    def __init__(self):
        self.command = [environment(self.name, THINGSBOARD_GATEWAY), "start.py"]


class Zonecast(Program):
    """This working tree, with control on. Set `site` to a prepared one before `start`."""

    name, has_control = "zonecast", True
    site = None

    def __init__(self):
        self.python = environment(self.name, "-c", ROOT / "constraints.txt", self._source())

    def _source(self):
        return ROOT

    def start(self, folder, source, sink, settings="", points=""):
        """`settings` and `points` are more lines for the site file and the points list."""
        shutil.copytree(self.site / "state", folder / "state")
        listed = (self.site / "points.csv").read_text()
        if points:
            listed = listed.replace("\n", ",dialect,link\n", 1) + points
        (folder / "points.csv").write_text(listed)
        self.has_other_traffic = bool(points)
        uplink = f'[thingsboard]\nurl = "{sink.url}"\ntoken = "bench"'
        sections = "\n".join([uplink, CONTROL_ON if self.has_control else "", settings])
        self.daemon = Daemon(folder, source.url, sections, now=START + 30)
        self.daemon.python = self.python
        self.now = self.daemon.now
        self.launch()

    def launch(self):
        self.launched_at = time.monotonic()
        self.process = self.daemon.start(wait=False).process

    def accepted(self, _sink):
        metric = self.daemon.metric
        return metric("messages_received_total") - metric("messages_rejected_total")


class Release(Zonecast):
    """The first release, on the same versions of the libraries."""

    name, has_control = RELEASE, False

    def _source(self):
        if not (source := WORK / f"{RELEASE}.tar").exists():
            command = ["git", "archive", f"--prefix={RELEASE}/", RELEASE]
            archive = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, check=True)
            source.write_bytes(archive.stdout)
        return source
