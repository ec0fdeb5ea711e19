"""What bridges say for a device, and what that proves, under a stepped clock."""

import json

import pytest

from tests.support.devices import event, network, node, update, value
from tests.support.stepped_control import ON, VACANT, SteppedControl
from zonecast.readings import LINK_TOPIC


def test_a_zigbee_bridges_cache_confirms_no_restore(tmp_path):
    site = SteppedControl(tmp_path, ["office,,z/valve,,,,,,zigbee2mqtt"], unused=0)

    def say(setpoint, **others):
        site.tell("z/valve", json.dumps({"current_heating_setpoint": setpoint, **others}))

    for setpoint in (21, 16, 16):  # its own, the echo, and the answer
        say(setpoint, demand=0)
    assert site.log[-1].event == "confirmed"
    site.set_present(True)
    say(21, demand=0)
    say(21, demand=5)
    site.wait(180)
    assert site.advice()["alarm_not_restored"]


class Node:
    """A thermostat in °F behind a Z-Wave JS server, set back from 70 to 61."""

    def __init__(self, folder):
        settings = f'{ON}{VACANT}[zwave_js.hub]\nurl = "ws://127.0.0.1:1"'
        self.site = SteppedControl(folder, ["office,,node 2,,,,,,zwave-js,hub"], settings, unused=0)
        self.frame(network(node(2, value(67, "setpoint", 1, to=70, unit="°F"), **product(1))))
        self.site.tell(LINK_TOPIC, "up", link="hub")
        self.site.wait(5, 1)
        for _ in ("echo", "answer"):
            self.frame(update(2, 67, "setpoint", 1, to=61))
        assert self.written() == [61]

    def frame(self, frame):
        self.site.tell("", json.dumps(frame), link="hub")

    def written(self):
        commands = (json.loads(payload) for _, payload in self.site.sent)
        return [command["value"] for command in commands if "value" in command]


def product(number):
    return {"manufacturerId": 1, "productType": 1, "productId": number}


def test_other_hardware_under_a_nodes_number_gets_none_of_its_writes(tmp_path):
    thermostat = Node(tmp_path)
    thermostat.frame(event("node removed", source="controller", node={"nodeId": 2}))
    thermostat.site.wait(60)
    newcomer = node(2, ready=False, **product(9))
    thermostat.frame(event("node added", source="controller", node=newcomer))
    thermostat.site.wait(600)
    assert thermostat.written() == [61]
    assert thermostat.site.log[-1].event == "abandoned"


def test_a_node_that_changes_its_scale_is_restored_in_the_new_one(tmp_path):
    thermostat = Node(tmp_path)
    thermostat.site.wait(3600, 300)
    thermostat.frame(event("metadata updated", 2, args=value(67, "setpoint", 1, unit="°C")))
    thermostat.frame(update(2, 67, "setpoint", 1, to=16))
    thermostat.site.set_present(True)
    assert thermostat.written() == [61, pytest.approx(21.11, abs=0.01)]
