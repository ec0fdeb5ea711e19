"""What needs attention in a zone or on the site, with the devices that cause it named."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import msgspec

from zonecast.gateway.view import SiteView
from zonecast.inference.publication import (
    CANNOT_SAVE,
    DEVICE_SILENT,
    LOW_BATTERY,
    SITE_ALARMS,
    ZONE_ALARMS,
    DeviceStatus,
)
from zonecast.inference.ticks import Values
from zonecast.readings import MAIN_LINK, WEATHER_LINK

CONTROLLER_DOWN, SITE_SENSOR_SILENT = "alarm_controller_down", "alarm_site_sensor_silent"

_CUT_OFF = {
    "link down": "Devices cannot be heard: the link to {link} is down",
    "controller down": "Devices cannot be heard: their controller is not answering",
}
_LOST = {"dead": "is offline", "silent": "has gone silent", "not heard yet": "has never been heard"}


class Trouble(msgspec.Struct, omit_defaults=True):
    """One thing that needs attention."""

    text: str
    alarm: str = ""
    """Its published key. One without cannot be muted."""
    details: list[str] = []
    until: int | None = None
    """When its mute ends."""


def zone_attention(
    site: SiteView, zone: str, values: Values, devices: list[DeviceStatus]
) -> dict[str, Any]:
    raised = {alarm for device in devices for alarm in device.alarms}
    cut_off = (_CUT_OFF[d.state].format(link=d.link) for d in devices if d.state in _CUT_OFF)
    alarms = (
        Trouble(text, key, _details(site, key, devices))
        for key, text in ZONE_ALARMS.items()
        if values.get(key) or key in raised
    )
    return _sorted_by_mute([*map(Trouble, dict.fromkeys(cut_off)), *alarms], site.muted(zone))


def site_attention(site: SiteView, values: Values, links: Mapping[str, bool]) -> dict[str, Any]:
    """Each cause is said once, though it may be a problem, an alarm and a link that is down."""
    problems, sensors = site.problems(), site.zone_now("").in_trouble
    down = [name for name, is_up in links.items() if not is_up]
    is_said = {
        "alarm_clock": True,
        "alarm_storage": CANNOT_SAVE in problems,
        CONTROLLER_DOWN: any(name in site.settings.links for name in down if name != WEATHER_LINK),
    }
    details = {
        SITE_SENSOR_SILENT: _details(site, DEVICE_SILENT, sensors),
        "alarm_calendar": [str(values.get("calendar_trouble", ""))],
    }
    troubles = [
        *(Trouble(problem.removesuffix(".")) for problem in problems),
        *(
            Trouble(f"The link to {name} is down")
            for name in down
            if name != MAIN_LINK or values.get("alarm_clock")  # which hides the other problems
        ),
        *(
            Trouble(text, key, details.get(key, []))
            for key, text in SITE_ALARMS.items()
            if values.get(key) and not is_said.get(key)
        ),
    ]
    if low := _details(site, LOW_BATTERY, sensors):
        troubles.append(Trouble("A site-wide sensor's battery is low", details=low))
    return _sorted_by_mute(troubles, site.muted(""))


def _sorted_by_mute(troubles: Iterable[Trouble], muted: Mapping[str, int]) -> dict[str, Any]:
    heard: list[Trouble] = []
    silenced: list[Trouble] = []
    for trouble in troubles:
        trouble.until = muted.get(trouble.alarm)
        (heard if trouble.until is None else silenced).append(trouble)
    return {"attention": [each.text for each in heard], "alarms": heard, "muted": silenced}


def _details(site: SiteView, alarm: str, devices: Iterable[DeviceStatus]) -> list[str]:
    return [
        f"{site.device_name(device.link, device.device)} {symptom}"
        for device in devices
        if alarm in device.alarms
        for symptom in _symptoms(alarm, device)
    ]


def _symptoms(alarm: str, device: DeviceStatus) -> Iterator[str]:
    if alarm == LOW_BATTERY:
        charge = device.values.get("battery")
        yield "was low when last heard" if charge is None else f"is at {charge:.0f}%"
    elif alarm != DEVICE_SILENT:
        yield "has reported motion without a break"
    elif device.state in _LOST:
        yield _LOST[device.state]
    elif device.faults:
        for signal, fault in device.faults.items():
            yield f"gives no {signal.replace('_', ' ')} reading: {fault}"
    else:
        yield "gives no reading"
