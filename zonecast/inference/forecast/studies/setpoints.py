"""The setpoint study: from and to, estimated from the room's readings and the clock alone."""

from abc import abstractmethod

import numpy as np

from zonecast.bins import Floats, Ints, unknown
from zonecast.inference.calendar import FULL_FORECAST_EVERY, Calendar
from zonecast.inference.forecast.interface import ForecastMethod
from zonecast.inference.forecast.outcomes import skipped_positions
from zonecast.inference.forecast.studies.shared import Graphs, on_circle
from zonecast.inference.ticks import HIGH, LOW
from zonecast.inference.zone_state import stored
from zonecast.models.bundle import Model
from zonecast.signals import SETPOINTS, SIGNAL_KEYS, Mode, Signal
from zonecast.timebase import BINS_PER_DAY, STEPS

MEASURED = ("temperature", "humidity", "outdoor_temperature", "indoor_minus_outdoor")
STATES = (
    *(f"mode_{mode.name.lower()}" for mode in Mode),
    *("heating", "cooling", "idle", "window_closed", "window_open"),
)
CLOCK = ("hour_sin", "hour_cos", "weekday_sin", "weekday_cos")
FEATURES = (*MEASURED, *STATES, *CLOCK)

SCALING = "setpoints-scaling.onnx"
MLP = "setpoints-mlp.onnx"
TREES = ("setpoints-gbt-from.onnx", "setpoints-gbt-to.onnx")

COVERAGE = 0.8
_FIRST_HALF_WIDTH_C = 2.0
"""The 80% interval of a normal error with the study's RMSE of 1.61 °C."""
_HALF_WIDTH_RANGE_C = (0.05, 20.0)
_WIDTH_RATE = 0.008
_LEAD_BAND = np.arange(STEPS) // FULL_FORECAST_EVERY


def features(readings: Floats, slot: Ints, weekday: Ints) -> Floats:
    """Turn readings, [..., signal], and the time to estimate into `FEATURES`, [..., feature]."""
    indoor, outdoor = readings[..., Signal.TEMPERATURE], readings[..., Signal.OUTDOOR_TEMPERATURE]
    heating, cooling = readings[..., Signal.HEATING], readings[..., Signal.COOLING]
    window = readings[..., Signal.WINDOW_OPEN]
    columns = np.broadcast_arrays(
        *(indoor, readings[..., Signal.HUMIDITY], outdoor, indoor - outdoor),
        *(readings[..., Signal.MODE] == mode for mode in Mode),
        *(heating > 0, cooling > 0, np.fmax(heating, cooling) == 0, window == 0, window > 0),
        *on_circle(slot, BINS_PER_DAY),
        *on_circle(weekday, 7),
    )
    return np.stack(columns, axis=-1, dtype=np.float32)


class SetpointStudyMethod(ForecastMethod):
    """A model of the setpoint study, which holds the last readings while the clock runs on.

    The study gives no intervals. Here each zone, target and three hours of lead has a width that
    grows with every miss and shrinks with every hit, and so settles where 80% are hits.
    """

    FEATURES = FEATURES

    last_bin: int = stored("last_bin")
    readings: Floats = stored("readings", SIGNAL_KEYS)
    held: Floats = stored("held")
    half_width: Floats = stored("half_width")
    pending: Floats = stored("unscored")
    """The full ticks' intervals: [zone, target, end, lead band, bin number modulo `STEPS`]."""

    def __init__(self, zone_count: int, calendar: Calendar, model: Model) -> None:
        self._calendar, self._model = calendar, model
        series, bands = (zone_count, len(SETPOINTS)), STEPS // FULL_FORECAST_EVERY
        self.last_bin = 0
        self.readings = unknown(zone_count, len(Signal))
        self.held = unknown(*series)
        self.half_width = np.full((*series, bands), _FIRST_HALF_WIDTH_C, np.float32)
        self.pending = unknown(*series, 2, bands, STEPS)

    @staticmethod
    @abstractmethod
    def estimate(model: Graphs, rows: Floats) -> Floats:
        """From [row, feature] to °C, [row, target]; NaN for a target that training never saw."""

    def observe(self, bin_number: int, values: Floats) -> None:
        self.pending[..., skipped_positions(self.last_bin, bin_number, STEPS)] = np.nan
        setpoints = values[:, SETPOINTS]
        due = self.pending[..., bin_number % STEPS]
        chosen, low, high = setpoints[..., None], due[:, :, 0], due[:, :, 1]
        hit = (low <= chosen) & (chosen <= high)
        surprise = np.where(np.isnan(chosen + low), 0, COVERAGE - hit)
        widths = self.half_width * np.exp(_WIDTH_RATE * surprise)
        self.half_width[:] = np.clip(widths, *_HALF_WIDTH_RANGE_C)
        due[:] = np.nan
        self.last_bin = bin_number
        self.readings[:] = values
        np.copyto(self.held, setpoints, where=~np.isnan(setpoints))

    def forecast(self, steps: int) -> Floats:
        issued = self.last_bin + 1
        full = self._calendar.is_full_tick(issued)
        span = self._calendar.span(issued, STEPS if full else steps)
        rows = features(self.readings[:, None], span.slot, span.weekday)
        estimates = self.estimate(self._model, rows.reshape(-1, len(FEATURES)))
        value = estimates.reshape(*rows.shape[:2], len(SETPOINTS)).swapaxes(1, 2)
        held = self.held[..., None]
        value = np.where(np.isnan(value) | np.isnan(held), held, value)
        half_width = self.half_width[..., _LEAD_BAND[: len(span.slot)]]
        forecast = np.stack([value, value - half_width, value + half_width], axis=2)
        if full:
            positions = (issued + np.arange(STEPS)) % STEPS
            self.pending[..., _LEAD_BAND, positions] = forecast[:, :, [LOW, HIGH]]
        return forecast[..., :steps]


class MlpMethod(SetpointStudyMethod):
    """One small network for both setpoints."""

    @staticmethod
    def estimate(model: Graphs, rows: Floats) -> Floats:
        return model.run(MLP, model.run(SCALING, rows))


class GbtMethod(SetpointStudyMethod):
    """Gradient-boosted trees, one model for each setpoint."""

    @staticmethod
    def estimate(model: Graphs, rows: Floats) -> Floats:
        scaled = model.run(SCALING, rows)
        untrained = unknown(len(rows), 1)
        return np.hstack([model.run(g, scaled) if g in model.graphs else untrained for g in TREES])
