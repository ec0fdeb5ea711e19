"""Messages in, publications out. `run` and `replay` both drive this, and differ only in I/O."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import structlog

from zonecast.bins import ClosedBin
from zonecast.config.model import Settings, ZoneSettings
from zonecast.config.points import Point, zones_of
from zonecast.devices.router import Router
from zonecast.inference.calendar import Calendar
from zonecast.inference.live.advisor import Advisor, SavedAdvisor
from zonecast.inference.publication import Publication
from zonecast.inference.rules import ZoneRules, rules_for
from zonecast.readings import LINK_TOPIC, Liveness, Message, Reading, Rejected
from zonecast.timebase import BIN_S

ON_TIME_S = 60
"""A tick that is noticed within this time is issued at its bin's start."""
REJECTIONS_LOGGED_PER_MINUTE = 10

log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class Tick:
    issued_at: float
    closed: ClosedBin | None = None

    @property
    def issued_bin(self) -> int:
        return int(self.issued_at // BIN_S)


@dataclass(frozen=True, slots=True)
class Checkpoint:
    core: SavedAdvisor
    router: bytes


class Traffic:
    """Counts messages, and logs rejections at a bounded rate."""

    def __init__(self) -> None:
        self.received = self.rejected = 0
        self._minute = 0.0
        self._logged: set[str] = set()

    def reject(self, rejection: Rejected) -> None:
        self.rejected += 1
        if (minute := time.monotonic() // 60) != self._minute:
            self._minute, self._logged = minute, set()
        if rejection.topic not in self._logged and len(self._logged) < REJECTIONS_LOGGED_PER_MINUTE:
            self._logged.add(rejection.topic)
            log.warning(
                "message_rejected",
                topic=rejection.topic[:200],
                reason=rejection.reason,
                total=self.rejected,
            )


class Pipeline:
    def __init__(
        self,
        settings: Settings,
        points: Sequence[Point],
        now: float,
        publish: Callable[[Publication], None],
        on_tick: Callable[[Tick], None],
        saved: Checkpoint | None = None,
    ) -> None:
        self.settings = settings
        self.zones = zones_of(points)
        self.router = Router(points)
        self.traffic = Traffic()
        self.now = min(saved.core.saved_at, now) if saved else now
        if saved:
            self.router.load(saved.router)
        calendar = Calendar(settings.site.timezone, settings.site.country)
        self.core = Advisor(self.zones, self.router.channels, settings, calendar, self.now, publish)
        if saved:
            self.core.load(saved.core, self.now)
        self.bin_end = (self.core.windows.open_bin + 1.0) * BIN_S
        self._on_tick = on_tick
        self._is_resuming = saved is not None
        self._add = self.core.windows.add
        self.set_overrides({}, self.zones)

    @property
    def rules(self) -> list[ZoneRules]:
        return [zone.rules for zone in self.core.zones]

    def set_overrides(self, overrides: Mapping[str, ZoneSettings], zones: Iterable[str]) -> None:
        """Work out these zones' rules again."""
        for zone in set(zones).intersection(self.zones):
            self.core.set_rules(zone, rules_for(self.settings, zone, overrides.get(zone)), self.now)

    def receive(self, message: Message) -> None:
        now = message.time
        if self.now <= now < self.bin_end:
            self.now = now
        else:
            now = self.advance(now)
        if message.topic == LINK_TOPIC:
            self.core.windows.set_link(message.link, message.payload == b"up", now)
        else:
            self.traffic.received += 1
        for event in self.router.decode(message):
            if isinstance(event, Reading):
                self._add(event, now)
            elif isinstance(event, Liveness):
                self.core.windows.set_liveness(event, now)
            else:
                self.traffic.reject(event)

    def advance(self, now: float) -> float:
        """Move the clock, which never goes back. A whole bin passed over is time spent down."""
        self.now = now = max(now, self.now)
        was_resuming, self._is_resuming = self._is_resuming, False
        if closed := self.core.close_bin(now):
            # A process that was killed may already have issued advice at this bin's start.
            on_time = now - self.bin_end < ON_TIME_S and not was_resuming
            tick = Tick(self.bin_end if on_time else now, closed)
            self.bin_end = (tick.issued_bin + 1.0) * BIN_S
            self._on_tick(tick)
        return now

    def checkpoint(self, *, changed_only: bool) -> Checkpoint:
        return Checkpoint(self.core.save(self.now, changed_only=changed_only), self.router.export())
