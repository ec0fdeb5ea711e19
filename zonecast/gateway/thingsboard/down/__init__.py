"""From ThingsBoard: shared attributes, calls and model updates."""
