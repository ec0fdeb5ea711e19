"""The occupancy forecast: each zone's own profiles, a pooled network, and an online correction."""

from zonecast.inference.forecast.occupancy.method import OccupancyMethod

__all__ = ["OccupancyMethod"]
