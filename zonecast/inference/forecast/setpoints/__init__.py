"""The from/to forecast: a learned vote among what each thermostat did on earlier days."""

from zonecast.inference.forecast.setpoints.method import SetpointMethod

__all__ = ["SetpointMethod"]
