"""Findings in real thermostats' histories, as they are and with faults planted in them."""

import numpy as np
import pytest

from tests.support.flats import found
from tests.support.shared import data_set
from zonecast.bins import Table
from zonecast.history import read_history
from zonecast.inference.calendar import Calendar
from zonecast.report.subject import ReportSubject
from zonecast.report.summary import PeriodReport
from zonecast.report.tally import PeriodTally
from zonecast.signals import SETPOINTS, Mode, Signal

pytestmark = pytest.mark.accept

UNTOUCHED = {
    # These rooms stay near 18.5 °C through weeks in which they are set to 21.
    "fraunhofer-flat": {(f"zone-{n}", "not_reaching_setpoint") for n in (2, 4, 5)},
    "nest-spring": set(),
    "ecobee-summer": set(),
    "vermont-homes": set(),
    "texas-homes": set(),
}
CAN_SHOW = {
    "fraunhofer-flat": "overheated too_cold window_open not_reaching_setpoint damp probably_vacant",
    "nest-spring": "overheated too_cold not_reaching_setpoint damp probably_vacant",
    "ecobee-summer": "not_reaching_setpoint damp probably_vacant",
    "vermont-homes": "overheated too_cold window_open probably_vacant",
    "texas-homes": "window_open probably_vacant",
}
FORTNIGHT = slice(3 * 96, 17 * 96)


def findings_in(name, plant=lambda _: None):
    path, timezone, _ = data_set(name)
    table = Table.of(read_history(path, timezone))
    plant(table.values[:, 0])
    tally = PeriodTally(ReportSubject(name, Calendar(timezone), table.zones))
    tally.add_history(table)
    return found(PeriodReport.of(tally).figures)


def planted(kind, values):
    hour = np.arange(len(values)) % 96 / 4
    values[:, Signal.DOOR_OPEN] = hour == 18
    values[:, Signal.WINDOW_OPEN] = hour == 8
    during, hour = values[FORTNIGHT].T, hour[FORTNIGHT]
    room, heat, cool = (during[s] for s in (Signal.TEMPERATURE, *SETPOINTS))
    if kind in ("overheated", "too_cold"):
        heat[:] = 26 if kind == "overheated" else 12
        cool[:] = cool + 6
        room[:] = heat + (room - np.nanmedian(np.nan_to_num(room))) / 4
    elif kind == "window_open":
        during[Signal.WINDOW_OPEN] = (hour >= 9) & (hour < 17)
    elif kind == "not_reaching_setpoint":
        heat[:], cool[:] = np.minimum(heat, 21), np.maximum(cool, 23)
        room[:] = np.where(during[Signal.MODE] == Mode.COOL, cool + 3, heat - 3)
    elif kind == "damp":
        during[Signal.HUMIDITY] = np.minimum(during[Signal.HUMIDITY] + 35, 98)
    else:
        during[Signal.DOOR_OPEN] = during[Signal.WINDOW_OPEN] = 0
        heat[:], cool[:] = np.resize(heat[:96], len(heat)), np.resize(cool[:96], len(cool))


@pytest.mark.parametrize("name", UNTOUCHED)
def test_an_untouched_set_gets_only_what_is_wrong_in_it(name):
    assert findings_in(name) == UNTOUCHED[name]


@pytest.mark.parametrize(
    ("name", "kind"), [(name, kind) for name, kinds in CAN_SHOW.items() for kind in kinds.split()]
)
def test_a_planted_fault_is_found_and_no_other_zone_is_blamed(name, kind):
    new = findings_in(name, lambda values: planted(kind, values)) - UNTOUCHED[name]
    assert ("zone-1", kind) in new
    assert {zone for zone, _ in new} == {"zone-1"}
