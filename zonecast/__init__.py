"""Setpoint and empty-room forecasts on a building gateway."""

import os

__version__ = "0.1.0"

# onnxruntime reports to its vendor unless this is set before it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
