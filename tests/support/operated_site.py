"""A controlled site for operators to act on. Left alone, it sets nothing back."""

from contextlib import contextmanager

from tests.support.controlled_site import post
from tests.support.live_site import live_site

ODD_ZONE = '<img src=x> "lab" & 50%'
POINTS = """\
zone,signal,topic,command_topic,group
office,occupied,office/occupied,,
office,heat_setpoint,office/heat,office/heat/set,
flat 1,door_open,flat1/door,,flats
flat 1,heat_setpoint,flat1/heat,flat1/heat/set,
flat 2,heat_setpoint,flat2/heat,flat2/heat/set,flats
chapel,heat_setpoint,chapel/heat,chapel/heat/set,
archive,heat_setpoint,archive/heat,archive/heat/set,
cellar,temperature,cellar/temperature,,
"<img src=x> ""lab"" & 50%",temperature,lab/temperature,,
"""
THERMOSTATS = ("office/heat", "flat1/heat", "flat2/heat", "chapel/heat", "archive/heat")
READINGS = {
    "office/occupied": "false",
    "flat1/door": "false",
    "cellar/temperature": "8",
    **dict.fromkeys(THERMOSTATS, "21"),
}
SETTINGS = """\
[control]
mode = "on"
writes_per_day = 200
writes_per_second = 50
[zones.chapel]
comfortable = ["2026-01-01/2026-12-31"]
[zones.archive]
paused = true
"""


@contextmanager
def operated_site(folder, **options):
    with live_site(folder, POINTS, READINGS, SETTINGS, **options) as site:
        yield site


def in_force(site):
    return [each["text"] for each in site.api("/api/actions")["in_force"]]


def undo_everything(site):
    for action in site.api("/api/actions")["in_force"]:
        post(site.daemon, "undo", f'{{"id": {action["id"]}}}')
    for topic in THERMOSTATS:
        site.devices.wait_for(topic, 21)
