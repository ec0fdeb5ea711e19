"""In the tick thread: all that is learned from closed bins, and the forecasts drawn from it."""
