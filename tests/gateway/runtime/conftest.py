import shutil

import pytest

from tests.support import office
from tests.support.broker import Listener, Mosquitto, wait_for
from tests.support.daemon import Daemon

START = office.at(1).timestamp()


class Site:
    """The simulated office with its history imported, a broker, and a listener on it."""

    def __init__(self, daemon, broker, listener):
        self.daemon, self.broker, self.listener = daemon, broker, listener

    def advice(self, zone="office"):
        return self.listener.latest(f"zonecast/test/{zone}")

    def send(self, topic, value, retain=False):
        """Publish, and wait until the daemon has it."""
        received = self.daemon.metric("messages_received_total")
        self.listener.publish(topic, str(value).lower(), retain)
        wait_for(lambda: self.daemon.metric("messages_received_total") > received, topic)

    def start_at_rest(self, **options):
        self.daemon.start(**options)
        wait_for(lambda: self.daemon.events("link_up"), "the link")
        for topic, value in office.AT_REST.items():
            self.send(topic, value)
        self.wait_for_setback()
        return self

    def wait_for_setback(self, zone="office", wanted=True):
        wait_for(lambda: self.advice(zone).get("setback_recommended") is wanted, "the advice")

    def tick(self, zone="office"):
        due_ms = self.daemon.tick() * 1000
        return wait_for(lambda: (a := self.advice(zone)).get("ts", 0) >= due_ms and a, "the tick")

    def restart(self, now=None):
        self.listener.messages.clear()
        self.daemon.set_time(now or self.daemon.now())
        self.daemon.start()
        return wait_for(self.advice, "advice after the restart")


@pytest.fixture(scope="session")
def imported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("imported")
    office.write_site(folder)
    Daemon(folder, "mqtt://127.0.0.1:1", now=START).command("import", office.write_history(folder))
    return folder


@pytest.fixture
def site(tmp_path, imported):
    with Mosquitto(tmp_path) as broker, Listener(broker.port, "zonecast/#") as listener:
        shutil.copytree(imported, tmp_path, dirs_exist_ok=True)
        with Daemon(tmp_path, broker.url, now=START) as daemon:
            yield Site(daemon, broker, listener)
