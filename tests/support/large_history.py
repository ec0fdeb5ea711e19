"""Writes a simulated history table of any size, quickly."""

import gzip
from datetime import UTC, datetime

import numpy as np

HEADER = "time,zone,occupied,temperature,humidity,outdoor_temperature,heat_setpoint,mode,power\n"
_DISTINCT = 9973


def write_large_history(path, zones, first_bin, bins, by_zone=False):
    """Rows take their values in turn from a pool of random ones."""
    random = np.random.default_rng(0)
    pool = [
        f"{random.random() < 0.3:d},{random.normal(21, 2):.2f},{random.uniform(30, 60):.1f},"
        f"{random.normal(8, 8):.1f},{random.integers(36, 46) / 2},heat,{random.gamma(1):.3f}\n"
        for _ in range(_DISTINCT)
    ]
    starts = range(first_bin * 900, (first_bin + bins) * 900, 900)
    times = list(enumerate(datetime.fromtimestamp(start, UTC).isoformat() for start in starts))
    names = list(enumerate(zones))
    runs = ((times, [name]) for name in names) if by_zone else (([time], names) for time in times)
    with gzip.open(path, "wt", compresslevel=1) as file:
        file.write(HEADER)
        for some_times, some_names in runs:
            file.write(
                "".join(
                    f"{time},{name},{pool[(t * 31 + z * 997) % _DISTINCT]}"
                    for t, time in some_times
                    for z, name in some_names
                )
            )
