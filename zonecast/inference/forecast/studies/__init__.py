"""The models of the two published studies, as the daemon serves them."""

from zonecast.inference.forecast.interface import ForecastMethod
from zonecast.inference.forecast.studies import occupancy, setpoints
from zonecast.models.bundle import Task

METHODS: dict[Task, dict[str, type[ForecastMethod]]] = {
    "occupancy": {
        "schedule": occupancy.Schedule,
        "lightgbm": occupancy.Trees,
        "transformer": occupancy.Transformer,
        "linear": occupancy.Linear,
        "hybrid": occupancy.Hybrid,
    },
    "setpoints": {"mlp": setpoints.Mlp, "gbt": setpoints.Gbt},
}
