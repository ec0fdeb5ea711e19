"""What each part of the benchmark runs. A part yields who was measured, and the figures."""

import shutil
from functools import cached_property

from benchmarks import building, offline, rounds
from benchmarks.programs import WORK, NodeRed, Release, ThingsBoardGateway, Zonecast
from benchmarks.sizes import FEW_ZONES

QUICK = ("tick", "messages", "arrival", "flood", "scale")
LONG = ("memory", "disk", "backtest-large", "backtest-small", "replay-small", "replay-large")
LONG += ("import",)
"""These take minutes and vary little, so they run in the first round only."""


class Parts:
    """Installs each program, and prepares its site, when a part first needs it."""

    def __init__(self, size, reuse):
        self._size, self._sites = size, WORK / "sites" / size.name
        if not reuse:
            shutil.rmtree(self._sites, ignore_errors=True)

    def run(self, name):
        return getattr(self, f"_{name.replace('-', '_')}")()

    def _tick(self):
        for program in (self._release, self._own):
            yield program.name, rounds.ticks(self._at_site(program), self._devices)

    def _messages(self):
        for program in (self._node_red, self._gateway, self._at_site(self._own)):
            yield program.name, rounds.throughput(program, self._devices, self._size)

    def _arrival(self):
        yield self._own.name, rounds.arrivals(self._at_site(self._own), self._devices)

    def _flood(self):
        yield self._own.name, rounds.flood(self._at_site(self._own), self._devices, self._size)

    def _scale(self):
        for name, (site, devices) in self._scaled_sites.items():
            self._own.site = site
            yield name, rounds.scale(self._own, devices)

    def _memory(self):
        yield self._node_red.name, rounds.throughput(self._node_red, self._devices, self._size)
        yield self._own.name, rounds.memory(self._at_site(self._own), self._devices, self._size)

    def _disk(self):
        yield self._own.name, rounds.disk(self._at_site(self._own), self._devices, self._size)

    def _backtest_large(self):
        return self._both(offline.backtest, self._size.zones, self._size.month_days)

    def _backtest_small(self):
        return self._both(offline.backtest, FEW_ZONES, self._size.year_days)

    def _replay_large(self):
        return self._both(offline.replay, self._size.zones, self._size.month_days)

    def _replay_small(self):
        return self._both(offline.replay, FEW_ZONES, self._size.month_days)

    def _import(self):
        return self._both(offline.import_history, self._size.zones, self._size.year_days)

    def _both(self, command, zones, days):
        return ((each.name, command(each, zones, days)) for each in (self._release, self._own))

    def _at_site(self, program):
        program.site = self._sites / program.name
        if not program.site.exists():
            print(f"Importing five weeks of simulated history into {program.name}.", flush=True)
            building.prepare(program.site, self._table, program.python, program.has_control)
        return program

    @cached_property
    def _scaled_sites(self):
        original, zones, sites = self._at_site(self._own).site, self._size.zones, {}
        for name, count in {"least": 1, "usual": zones, "tenfold": 10 * zones}.items():
            shutil.rmtree(folder := self._sites / name, ignore_errors=True)
            sites[name] = folder, building.prepare_copies(folder, original, self._table, count)
        return sites

    @cached_property
    def _table(self):
        return building.simulated(self._size.zones)

    @cached_property
    def _devices(self):
        return building.last_values(self._table)

    @cached_property
    def _own(self):
        return Zonecast()

    @cached_property
    def _release(self):
        return Release()

    @cached_property
    def _node_red(self):
        return NodeRed()

    @cached_property
    def _gateway(self):
        return ThingsBoardGateway()
