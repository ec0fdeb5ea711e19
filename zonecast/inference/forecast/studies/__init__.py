"""The models of the two published studies, as the daemon serves them."""

from zonecast.inference.forecast.interface import ForecastMethod
from zonecast.inference.forecast.studies import occupancy, setpoints
from zonecast.models.bundle import Task

METHODS: dict[Task, dict[str, type[ForecastMethod]]] = {
    "occupancy": {
        "schedule": occupancy.ScheduleMethod,
        "lightgbm": occupancy.TreesMethod,
        "transformer": occupancy.TransformerMethod,
        "linear": occupancy.LinearMethod,
        "hybrid": occupancy.HybridMethod,
    },
    "setpoints": {"mlp": setpoints.MlpMethod, "gbt": setpoints.GbtMethod},
}
