"""Fitting, backtests and reports. The daemon never imports this."""
