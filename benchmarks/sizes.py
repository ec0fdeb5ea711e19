"""How large the benchmark is."""

from typing import NamedTuple


class Size(NamedTuple):
    name: str
    zones: int
    month_days: int
    year_days: int
    steady_s: int
    burst: int
    flood_s: int
    saves_s: int


FULL = Size("full", 370, 31, 365, steady_s=15, burst=50_000, flood_s=60, saves_s=600)
SMALL = Size("small", 24, 8, 15, steady_s=2, burst=5000, flood_s=4, saves_s=60)
"""Shows in minutes that every row works. Its figures say nothing of the goals."""
FEW_ZONES = 5
