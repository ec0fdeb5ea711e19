"""The goals, and each one's figure in a round of the part that measures it."""

from collections.abc import Callable
from typing import NamedTuple

from benchmarks.programs import RELEASE, NodeRed, ThingsBoardGateway, Zonecast

NODE_RED, GATEWAY, OWN = NodeRed.name, ThingsBoardGateway.name, Zonecast.name


class Goal(NamedTuple):
    part: str
    measure: str
    figure: Callable[[dict], float]
    """Takes a round's figures, by program and then by key."""
    limit: float


def own(key):
    return lambda figures: figures[OWN][key]


def over(peer, key):
    return lambda figures: figures[OWN][key] / figures[peer][key]


def _cpu_growth(figures):
    return figures["tenfold"]["cpu_s"] / figures["usual"]["cpu_s"]


def _memory_growth(figures):
    least, usual, tenfold = (figures[size]["peak_mib"] for size in ("least", "usual", "tenfold"))
    return (tenfold - least) / (usual - least)


_TIME = over(RELEASE, "seconds")
GOALS = (
    Goal("backtest-large", "`backtest`, a month of 370 zones, × 0.1.0", _TIME, 0.5),
    Goal("backtest-large", "its peak memory, MB", own("peak_mb"), 300),
    Goal("backtest-small", "`backtest`, a year of 5 zones, × 0.1.0", _TIME, 0.7),
    Goal("replay-small", "`replay`, a month of 5 zones, × 0.1.0", _TIME, 0.7),
    Goal("replay-large", "`replay`, a month of 370 zones, × 0.1.0", _TIME, 0.7),
    Goal("import", "`import`, a year of 370 zones, × 0.1.0", _TIME, 0.5),
    Goal("tick", "CPU of a whole tick, × 0.1.0", over(RELEASE, "tick_s"), 0.7),
    Goal("messages", "CPU per message, steady, × Node-RED", over(NODE_RED, "steady_us"), 0.35),
    Goal("messages", "CPU per message in a burst, × Node-RED", over(NODE_RED, "burst_us"), 0.5),
    Goal("messages", "CPU when idle, × thingsboard-gateway", over(GATEWAY, "idle_percent"), 0.25),
    Goal("arrival", "arrival to the restoring command, 99%, ms", own("restore_ms"), 100),
    Goal("arrival", "start to first advice, s", own("start_s"), 3),
    Goal("flood", "lost at 5,000 a second", own("lost"), 0),
    Goal("memory", "peak memory with everything on, MiB", own("peak_mib"), 125),
    Goal("memory", "that, × Node-RED", over(NODE_RED, "peak_mib"), 1),
    Goal("disk", "written to disk in a day, MB", own("day_mb"), 50),
    Goal("scale", "3,700 zones: CPU, × 370", _cpu_growth, 11),
    Goal("scale", "3,700 zones: added memory, × 370", _memory_growth, 11),
)
