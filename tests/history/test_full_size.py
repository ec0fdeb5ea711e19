"""Two years of a large building, through `zonecast import`. Run with -s to see the time."""

import time

import pytest

from tests.support.cost import cost_of
from tests.support.histories import save
from tests.support.large_history import write_large_history

ZONES = [f"room {number}" for number in range(370)]
BINS = 730 * 96
SIGNALS = ("occupied", "temperature", "humidity", "heat_setpoint", "mode", "power")


@pytest.mark.accept
@pytest.mark.timeout(3600)
@pytest.mark.parametrize("by_zone", [False, True], ids=["by time", "by zone"])
def test_two_years_of_370_zones_import_in_500_mb(tmp_path, by_zone):
    path = tmp_path / "history.csv.gz"
    write_large_history(path, ZONES, int(time.time()) // 900 - BINS, BINS, by_zone)
    rows = "".join(f"{zone},{signal},{zone}/{signal}\n" for zone in ZONES for signal in SIGNALS)
    save(tmp_path / "points.csv", f"zone,signal,topic\n{rows}")
    site = save(tmp_path / "site.toml", '[site]\nname = "large"\ntimezone = "Europe/Berlin"\n')

    output, cpu_s, peak_mb = cost_of("import", path, "-c", site)
    path.unlink()
    print(f"{len(ZONES) * BINS:,} rows: {cpu_s:.0f} s of CPU, {peak_mb:.0f} MB")
    assert f"{BINS:,} quarter-hours of 370 zones" in output
    assert peak_mb < 500
