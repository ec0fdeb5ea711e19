"""Holds thermostats at the recommended setpoints, and sees that every setback ends."""
