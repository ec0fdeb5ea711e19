"""Control in a caretaker's words, for the status page, the commands and ThingsBoard's calls."""

from typing import Any

import msgspec

from zonecast.config.control import ControlMode, ControlSettings
from zonecast.gateway.control.audit import AuditEntry, ThermostatStatus, WriteEvent
from zonecast.gateway.view import SiteView
from zonecast.report.wording import Scale

LAST_ENTRIES = 20

ENTRY_WORDS = {
    WriteEvent.SENT: ("Sent a setback to {value}, from its own {own}", "Sent back its own {value}"),
    WriteEvent.WOULD_SEND: (
        "Would send a setback to {value}, from its own {own}",
        "Would send back its own {value}",
    ),
    WriteEvent.CONFIRMED: ("Confirmed the setback to {value}", "Confirmed its own {value}"),
    WriteEvent.UNCONFIRMED: (
        "Did not confirm the setback to {value}",
        "May still be set back, having not confirmed its own {value}",
    ),
    WriteEvent.TURNED: ("Changed by someone else to {value}, which is now its own",) * 2,
    WriteEvent.BACKED_OFF: ("Left alone for a day at {value}",) * 2,
    WriteEvent.ABANDONED: ("Given up, so set it by hand to its own {value}",) * 2,
}
"""For a setback, and for the own setpoint. The dashboard's script fills in the same ones."""

SETPOINT_NAMES = {"heat_setpoint": "heating", "cool_setpoint": "cooling"}


def site_control(site: SiteView) -> dict[str, Any]:
    control, paused_by = site.settings.control, site.actions.paused_by
    return {
        "mode": control.mode,
        "only": control.only,
        "paused_by": paused_by,
        "actions_in_force": len(site.actions.in_force),
        "actions_revision": site.actions.revision,
        "text": _mode_text(control),
        "pause_text": _pause_text([*paused_by, *["the site file"] * site.settings.advice.paused]),
    }


async def zone_control(site: SiteView, zone: str) -> dict[str, list[dict[str, Any]]]:
    """The zone's thermostats and the end of its audit log, each with its `text`."""
    unit, thermostats = site.settings.site.temperature_unit, site.thermostats(zone)
    entries = await site.writes(zone, LAST_ENTRIES)
    return {
        "thermostats": [
            _with_text(site, each, thermostat_text(each, unit)) for each in thermostats
        ],
        "writes": [_with_text(site, each, entry_text(each, unit)) for each in entries],
    }


def entry_text(entry: AuditEntry, unit: str) -> str:
    value = _degrees(entry.value, unit)
    if not entry.on_device.endswith(unit):
        value += f" ({entry.on_device} on the device)"
    words = ENTRY_WORDS[entry.event][entry.value == entry.own]
    text = words.format(value=value, own=_degrees(entry.own, unit))
    return f"{text}: {entry.reason}" if entry.reason else text


def thermostat_text(status: ThermostatStatus, unit: str) -> str:
    text = status.state.capitalize()
    if status.own is not None and status.shown is not None:
        own, shown = _degrees(status.own, unit), _degrees(status.shown, unit)
        text += f" ({own})" if shown == own else f" ({shown}; its own is {own})"
    return f"{text}: {status.note}" if status.note else text


def _with_text(site: SiteView, record: AuditEntry | ThermostatStatus, text: str) -> dict[str, Any]:
    setpoint = SETPOINT_NAMES.get(record.signal, record.signal)
    name = site.device_name(record.link, record.device)
    return {**msgspec.to_builtins(record), "name": name, "setpoint": setpoint, "text": text}


def _mode_text(control: ControlSettings) -> str:
    if control.mode is ControlMode.OFF:
        return "Control is off: zonecast only advises."
    if control.mode is ControlMode.DRY_RUN:
        return "Dry run: zonecast logs what it would send to thermostats, and sends nothing."
    if control.only is None:
        return "Control is on: zonecast sets thermostats back."
    count = len(set(control.only))
    return f"Control is on in {count:,} zone{'s' * (count != 1)}. The others are in a dry run."


def _pause_text(paused_by: list[str]) -> str:
    if not paused_by:
        return ""
    return f"Paused by {' and '.join(paused_by)}: every setback ends, and none begins."


def _degrees(celsius: float, unit: str) -> str:
    return f"{Scale(unit).of(celsius):.1f} °{unit}"
