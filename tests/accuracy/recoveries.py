"""The thermal model on real thermostats: each recovery is foreseen from earlier bins only.

`python -m tests.accuracy.recoveries` prints the table of docs/thermal-model.md.
"""

from functools import cache

import numpy as np

from tests.accuracy.measure import print_table
from tests.support.shared import data_set
from zonecast.bins import ClosedBin, Table, unknown
from zonecast.history import read_history
from zonecast.inference.calendar import Calendar
from zonecast.inference.forecast.comfort import TOWARDS_COMFORT, mode_allows
from zonecast.inference.forecast.thermal.model import ThermalModel
from zonecast.inference.forecast.thermal.prospects import CAUTIOUS_RECOVERY
from zonecast.inference.ticks import COOL, HEAT
from zonecast.signals import SETPOINTS, Signal

SERIES = (
    ("fraunhofer-flat", HEAT),
    ("nest-spring", HEAT),
    ("nest-spring", COOL),
    ("ecobee-summer", COOL),
)
BINS = 6
STEP_C, LATE_C = 0.95, 0.5


@cache
def errors(name, way):
    """[recovery, method]: how much further the room was from its setpoint than was foreseen.

    That is 90 minutes after each step that left the room a degree short, if the step lasted. The
    methods are the model, the cautious rate, and a room that does not move.
    """
    path, timezone, country = data_set(name)
    table = Table.of(read_history(path, timezone, show_progress=False))
    asked = TOWARDS_COMFORT[way] * table.values[..., SETPOINTS[way]]
    short = asked - TOWARDS_COMFORT[way] * table.values[..., Signal.TEMPERATURE]
    starts = (np.diff(asked, axis=0, prepend=np.nan) >= STEP_C) & (short >= STEP_C)
    model, found = ThermalModel(len(table.zones), Calendar(timezone, country)), []
    for position, values in enumerate(table.values[:-BINS]):
        model.observe(ClosedBin.unadvised(table.first_bin + position, values), unknown(len(values)))
        is_steady = np.ptp(asked[position : position + BINS + 1], axis=0) < 0.3
        is_in_use = mode_allows(values[:, Signal.MODE])[:, way]
        for zone in np.flatnonzero(starts[position] & is_steady & is_in_use):
            room = model.prospects(BINS + 1).of_ways(np.full(len(values), way))
            learned = max(room.ramps(room.now)[zone, zone, BINS], 0)
            before, after = short[position, zone], max(short[position + BINS, zone], 0)
            foreseen = min(learned + model.offset.degrees[zone, way], before)
            cautious = max(before - CAUTIOUS_RECOVERY * BINS / 4, 0)
            found.append([after - foreseen, after - cautious, after - before])
    return np.array([row for row in found if not np.isnan(row).any()])


def main():
    rows = []
    for name, way in SERIES:
        found = errors(name, way)
        mean, late = np.abs(found).mean(axis=0), (found > LATE_C).mean(axis=0)
        cells = [f"{error:.2f} / {share:.0%}" for error, share in zip(mean, late, strict=True)]
        rows.append([f"{name}, {('heating', 'cooling')[way]}", str(len(found)), *cells])
    print_table(["series", "recoveries", "model", "0.7 °C an hour", "no change"], rows)


if __name__ == "__main__":
    main()
