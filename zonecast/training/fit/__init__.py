"""Fits zonecast's own models, and exports them as a bundle."""
