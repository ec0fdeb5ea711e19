"""Long runs of the real process, on simulated traffic and a clock that leaps from tick to tick."""

import time
from contextlib import ExitStack, closing, contextmanager

import numpy as np
import psutil
import pytest

from benchmarks import building
from benchmarks.load import Load
from benchmarks.sink import Sink
from tests.support.broker import Mosquitto, wait_for
from tests.support.daemon import Daemon
from zonecast.gateway.runtime.daemon import SAVE_EVERY_S
from zonecast.timebase import BIN_S, BINS_PER_DAY, DAY_S

pytestmark = pytest.mark.accept
MB = 1e6


class Soak:
    def __init__(self, daemon, table, load, sink):
        self.daemon, self.table, self.load, self.sink = daemon, table, load, sink
        self.process = psutil.Process(daemon.process.pid)

    def live_through(self, day):
        """Return the memory, the state's size and the bytes written after one more day."""
        for row in range(day * BINS_PER_DAY, (day + 1) * BINS_PER_DAY):
            start = (self.table.first_bin + row) * BIN_S
            self.daemon.set_time(start)
            self.sink.telemetry.clear()
            for column, zone in enumerate(self.table.zones):
                for signal in building.SIGNALS:
                    if not np.isnan(value := self.table.values[row, column, signal]):
                        self.load.values[zone, signal] = round(float(value), 1)
            self.load.burst(len(self.load.values))
            self._wait_for_advice(start)
        stored = sum(path.stat().st_size for path in self.daemon.state_dir.iterdir())
        memory = self.process.memory_info()
        # Without the libraries' pages, which the kernel drops and reloads as it likes.
        return (memory.rss - memory.shared) / MB, stored / MB, self.written() / MB

    def written(self):
        counters = self.process.io_counters()
        return max(counters.write_bytes, counters.write_chars)

    def _wait_for_advice(self, start):
        wanted = (f'"test {self.table.zones[-1]}"'.encode(), b'"t0":%d' % (start * 1000))
        deadline, seen = time.monotonic() + 300, 0
        while True:
            for _, payload in self.sink.telemetry[seen : (seen := len(self.sink.telemetry))]:
                if all(part in payload for part in wanted):
                    return
            assert time.monotonic() < deadline, "no advice came"
            time.sleep(0.003)


@contextmanager
def soaking(folder, zones, days):
    table = building.simulated(zones, building.START_BIN, days * BINS_PER_DAY)
    devices = building.last_values(table)
    building.write_points(folder, devices)
    with ExitStack() as stack:
        queue = "allow_anonymous true\nmax_queued_messages 100000"
        source, server = (stack.enter_context(Mosquitto(folder, queue)) for _ in range(2))
        sink = stack.enter_context(closing(Sink(server.port)))
        uplink = f'[thingsboard]\nurl = "{server.url}"\ntoken = "t"'
        daemon = Daemon(folder, source.url, uplink, building.START - 60, site="retention_days = 35")
        stack.enter_context(daemon).start()
        load = stack.enter_context(closing(Load(source.port, devices, daemon.now)))
        load.flips = 0
        yield Soak(daemon, table, load, sink)
        wait_for(lambda: daemon.metric("messages_received_total") == load.sent, "every message")
        assert daemon.stop() == 0


def test_a_year_of_20_zones_has_flat_memory_and_bounded_disk(tmp_path):
    with soaking(tmp_path, 20, 365) as soak:
        memory, stored, _ = np.array([soak.live_through(day) for day in range(365)]).T
    print(f"memory, MB: day 40 {memory[39]:.1f}, day 365 {memory[-1]:.1f}")
    print(f"state, MB: day 40 {stored[39]:.1f}, largest {stored.max():.1f}")
    assert memory[-30:].mean() < 1.05 * memory[35:65].mean()
    assert stored.max() < 1.25 * stored[35:65].max()


def test_a_month_of_370_zones_has_flat_memory_and_writes_little(tmp_path):
    with soaking(tmp_path, 370, 30) as soak:
        memory, stored, written = np.array([soak.live_through(day) for day in range(30)]).T
        # Saves of the open bin follow real time. Here every device reports between two saves.
        time.sleep(5)
        before, saves = soak.written(), 4
        soak.load.steady(100, saves * SAVE_EVERY_S)
        by_saves = (soak.written() - before) / saves / MB * DAY_S / SAVE_EVERY_S
    by_ticks, growth = np.diff(written)[-7:].mean(), (stored[-1] - stored[-15]) / 14
    print(f"memory, MB: day 10 {memory[9]:.1f}, day 30 {memory[-1]:.1f}")
    print(f"state, MB: {stored[-1]:.1f}, growing {growth:.2f} a day until retention ends that")
    print(f"written, MB a day: {by_ticks:.0f} by ticks and {by_saves:.0f} by saves")
    assert memory[-5:].mean() < 1.05 * memory[7:12].mean()
    assert growth < 1
    assert by_ticks + by_saves < 200
