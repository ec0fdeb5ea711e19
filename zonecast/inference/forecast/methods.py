"""The forecasting method that a bundle names, and whether the bundle fits it."""

import numpy as np

from zonecast.bins import Floats
from zonecast.errors import InputError, suggestion
from zonecast.inference.calendar import Calendar
from zonecast.inference.forecast.interface import ForecastMethod
from zonecast.inference.forecast.occupancy import OccupancyMethod
from zonecast.inference.forecast.setpoints import SetpointMethod
from zonecast.models.bundle import Bundle, Model, Task
from zonecast.signals import Signal
from zonecast.timebase import BINS_PER_DAY, STEPS

DEFAULT_METHOD = "zonecast"
_DEFAULTS: dict[Task, type[ForecastMethod]] = {
    "occupancy": OccupancyMethod,
    "setpoints": SetpointMethod,
}

_SAMPLE_BIN = 20_000 * BINS_PER_DAY
_SAMPLE_VALUES = np.ones((1, len(Signal)), np.float32)


def method_for(task: Task, model: Model) -> type[ForecastMethod]:
    if model.method == DEFAULT_METHOD:
        return _DEFAULTS[task]
    from zonecast.inference.forecast.studies import METHODS

    if model.method not in METHODS[task]:
        hint = suggestion(model.method, [DEFAULT_METHOD, *METHODS[task]])
        raise InputError(f"the bundle's {task} method, {model.method!r}, is unknown{hint}")
    return METHODS[task][model.method]


def check_bundle(bundle: Bundle) -> None:
    """Refuse a bundle that this zonecast cannot run."""
    for task, model in bundle.models.items():
        method = method_for(task, model)
        if model.features != method.FEATURES:
            raise InputError(
                f"the bundle's {task} model takes other features than this zonecast computes; "
                "train it again with this version"
            )
        try:
            checked = _FiniteModel(model.method, model.features, model.graphs)
            sample = method(1, Calendar("UTC"), checked)
            sample.observe(_SAMPLE_BIN, _SAMPLE_VALUES)
            sample.forecast(STEPS)
        except Exception as error:  # onnxruntime's errors share no narrower base class
            raise InputError(
                f"the bundle's {task} model does not run on its features "
                f"({' '.join(str(error).split())}); train it again with this version"
            ) from error


class _FiniteModel(Model):
    """A model that raises an error where it would give NaN or infinity."""

    def run(self, graph: str, inputs: Floats) -> Floats:
        outputs = super().run(graph, inputs)
        if not np.isfinite(outputs).all():
            raise ValueError(f"{graph} gives no numbers")
        return outputs
