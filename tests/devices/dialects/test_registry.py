from functools import partial

import pytest

from tests.support.devices import NOW, Bench
from zonecast.config.points import DIALECTS, DialectEntry, load_points
from zonecast.devices import dialects
from zonecast.devices.dialects.base import Dialect
from zonecast.devices.discovery.inventory import DeviceInventory
from zonecast.devices.discovery.listing import add_devices
from zonecast.devices.slots import ReportTiming, SlotKind, ValueSlot
from zonecast.readings import Message


class Thermometers(Dialect):
    """The least that a dialect can be: `ADDRESS/degrees` carries a temperature."""

    def topics(self):
        return [f"{address}/degrees" for address in self.devices]

    def route(self, topic):
        address, _, leaf = topic.rpartition("/")
        device = self.device(address) if leaf == "degrees" else None
        return partial(self._read, device) if device else None

    def _read(self, device, message):
        slot = ValueSlot(SlotKind.TEMPERATURE)
        return device.take(slot, float(message.payload), ReportTiming(message.time))


@pytest.fixture
def with_thermometers(monkeypatch):
    monkeypatch.setattr(dialects.base, "Thermometers", Thermometers, raising=False)
    monkeypatch.setitem(DIALECTS, "thermometers", DialectEntry("base:Thermometers"))
    dialects.dialect_classes.cache_clear()
    yield
    dialects.dialect_classes.cache_clear()


def test_every_row_of_the_registry_names_a_dialect():
    classes = dialects.dialect_classes()
    assert list(classes) == list(DIALECTS)
    assert all(isinstance(dialect_class("mqtt"), Dialect) for dialect_class in classes.values())


@pytest.mark.usefixtures("with_thermometers")
def test_one_class_and_one_row_make_a_dialect_that_is_discovered_listed_and_read(tmp_path):
    inventory = DeviceInventory()
    inventory.hear(Message(NOW, "acme/Lab/probe/degrees", b"20"))
    add_devices(tmp_path / "points.csv", inventory.devices(), restore=False)

    bench = Bench(load_points(tmp_path / "points.csv"))
    assert bench.router.subscriptions("mqtt") == ["acme/Lab/probe/degrees"]
    bench.send("acme/Lab/probe/degrees", "21.5")
    assert bench.values == {("Lab", "temperature"): 21.5}
