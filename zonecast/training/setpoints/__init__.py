"""Fits the setpoint networks, on simulated buildings or on a site's history."""

from zonecast.training.setpoints.fit import fit_setpoints

__all__ = ["fit_setpoints"]
