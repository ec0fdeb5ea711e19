"""The core: windows, forecasts and advice. It has no I/O and no clock."""
