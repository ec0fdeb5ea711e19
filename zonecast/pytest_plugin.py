"""A pytest fixture that replays recorded traffic."""
