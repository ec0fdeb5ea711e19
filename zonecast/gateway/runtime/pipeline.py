"""Messages in, publications out. The daemon and a stepped site differ only in how they drive it."""

import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence

import structlog

from zonecast.bins import ClosedBin
from zonecast.config.identity import former_names, roster_of
from zonecast.config.model import Settings
from zonecast.config.points import Point, zones_of
from zonecast.devices.router import Router
from zonecast.gateway.control.controller import SiteController
from zonecast.gateway.outputs.local_broker import blueprint_readers
from zonecast.gateway.runtime.clock import ClockState
from zonecast.inference.checkpoint import Checkpoint
from zonecast.inference.live.advisor import Advisor
from zonecast.inference.live.listening import PresenceVerdict
from zonecast.inference.live.saving import renamed
from zonecast.inference.publication import Publication
from zonecast.inference.ticks import Tick, TickResult, Values
from zonecast.readings import (
    LINK_TOPIC,
    MAIN_LINK,
    SKIPPED,
    Event,
    LinkNotice,
    Liveness,
    Message,
    Reading,
    Rejected,
    ThermostatRange,
    Withdrawn,
)
from zonecast.signals import PRESENCE
from zonecast.timebase import BIN_S

ON_TIME_S = 60
"""A tick that is noticed within this time is issued at its bin's start."""
REJECTIONS_LOGGED_PER_MINUTE = 10
_NOTICES = {notice.value: notice for notice in LinkNotice}

log = structlog.get_logger()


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
    """Owns the router, the advisor, the site's time, and the ticks that are due.

    Its driver gives it messages and the time, takes each `next_tick` to a forecaster, and brings
    the result back to `publish_tick`.
    """

    def __init__(
        self,
        settings: Settings,
        points: Sequence[Point],
        now: float,
        publish: Callable[[Publication], None],
        on_due: Callable[[], None] = lambda: None,
        saved: Checkpoint | None = None,
        control: SiteController | None = None,
    ) -> None:
        self.settings = settings
        self.points = points
        self.zones = zones_of(points)
        self.roster = roster_of(points)
        self.router = Router(points, control.written(settings.control, points) if control else ())
        self.router.add_readers(MAIN_LINK, blueprint_readers(settings, self.zones))
        self.traffic = Traffic()
        self.now = min(saved.advisor.saved_at, now) if saved else now
        if saved and saved.router:
            self.router.load(saved.router)
        self.advisor = Advisor(self.zones, self.router.channels, settings, self.now, publish)
        if saved:
            former = former_names(saved.roster or self.roster, self.roster)
            self.advisor.load(renamed(saved.advisor, former), self.now)
        self.bin_end = (self.advisor.open_bin + 1.0) * BIN_S
        self._publish = publish
        self._on_due = on_due
        self._due: deque[tuple[float, ClosedBin | None]] = deque()
        self._is_resuming = saved is not None
        self._clock_state = ClockState.SOUND
        self._add_reading = self.advisor.add_reading
        self._listening = self.advisor.listening
        self._control = control
        if control:
            control.follow_site(settings.control, self.router.setpoints, points, self.advisor)
        self._active_control = control if control and control.is_active else None

    def receive(self, message: Message) -> bool:
        """Return whether it would help to know if the broker has retained this message."""
        now = message.time
        if self.now <= now < self.bin_end:
            self.now = now
        else:
            now = self.advance(now)
        if message.topic == LINK_TOPIC:
            self._take_notice(message, now)
            return False
        self.traffic.received += 1
        is_unproven = False
        events = self.router.decode(message)
        if self._active_control:
            events = self._active_control.hear(events)
        for event in events:
            if isinstance(event, Reading):
                if event.channel.signal in PRESENCE:
                    verdict = self._listening.weigh(event, message)
                    if verdict is PresenceVerdict.STALE:
                        continue
                    is_unproven |= verdict is PresenceVerdict.MAY_BE_RETAINED
                if rejection := self._add_reading(event, now):
                    self.traffic.reject(rejection)
            elif isinstance(event, Liveness):
                self.advisor.set_liveness(event, now)
            else:
                self._take_rare(event, now)
        return is_unproven

    def _take_rare(self, event: Event, now: float) -> None:
        if isinstance(event, Rejected):
            self.traffic.reject(event)
        elif isinstance(event, ThermostatRange):
            self.advisor.narrow_range(event, now)
        elif isinstance(event, Withdrawn):
            self.advisor.withdraw_channel(event.channel, now)

    def advance(self, now: float) -> float:
        """Move the clock, which never goes back. A whole bin passed over is time spent down."""
        self.now = now = max(now, self.now)
        was_resuming, self._is_resuming = self._is_resuming, False
        if closed := self.advisor.close_bin(now):
            # A process that was killed may already have issued advice at this bin's start.
            on_time = now - self.bin_end < ON_TIME_S and not was_resuming
            self._due.append((self.bin_end if on_time else now, closed))
            self.bin_end = (self.advisor.open_bin + 1.0) * BIN_S
            self._on_due()
        return now

    def follow_clock(self, state: ClockState, now: float) -> bool:
        """Set nothing back while the time is in doubt. Return whether the doubt ended in a leap."""
        before, self._clock_state = self._clock_state, state
        if state is before:
            return False
        has_leapt = state is ClockState.SOUND and now - self.now > BIN_S
        if has_leapt:
            self._leap_to(now, keep_bin=before is not ClockState.BEHIND)
        self.advisor.set_clock_doubt(state is not ClockState.SOUND, self.advance(now))
        self.request_tick()
        return has_leapt

    def request_tick(self) -> None:
        """Have the site forecast again now, unless a tick is due anyway."""
        if not self._due:
            self._due.append((self.now, None))

    def next_tick(self) -> Tick | None:
        """The oldest tick that is due. It stays so until published, so a stop saves its bin."""
        return self.advisor.tick(*self._due[0]) if self._due else None

    def publish_tick(self, result: TickResult, gateway_values: Values) -> Iterator[None]:
        """Iterate to publish. It pauses after each zone, so that the driver can take messages."""
        self._due.popleft()
        return self.advisor.adopt(result, gateway_values)

    def waiting_bins(self) -> list[ClosedBin]:
        """Those whose tick is still due, and which a checkpoint no longer holds."""
        return [closed for _, closed in self._due if closed]

    def checkpoint(self, *, changed_only: bool = False, exact: bool = True) -> Checkpoint:
        saved = self.advisor.save(self.now, changed_only=changed_only, exact=exact)
        return Checkpoint(saved, self.router.export(), self.roster)

    def successor(self, settings: Settings, points: Sequence[Point], now: float) -> "Pipeline":
        """Go on with other settings or points, or from an earlier time. No tick may be due."""
        saved = self.checkpoint()
        later = Pipeline(settings, points, now, self._publish, self._on_due, saved, self._control)
        later.traffic = self.traffic
        if settings.devices != self.settings.devices:
            later.advisor.apply_limits(later.now)
        former, declarations = former_names(self.roster, later.roster), self.advisor.declarations
        later.advisor.inherit_declarations(self.advisor, former)
        later.advisor.set_paused(declarations.is_paused, later.now)
        unheard = {new for new, old in former.items() if old in declarations.unheard}
        later.advisor.set_unheard(unheard, later.now)
        if now >= self.now:
            later.advisor.inherit_advice(self.advisor, former)
            later.follow_clock(self._clock_state, now)
        return later

    def _leap_to(self, now: float, *, keep_bin: bool) -> None:
        """The time passed over is an outage. A bin that stood still holds reports of any time."""
        links = self.advisor.links_up()
        for link in links:
            self.advisor.set_link(link, False, self.now)
        self.advance(now)
        if not keep_bin:
            self._due[-1] = (now, None)
        for link in links:
            self.advisor.set_link(link, True, now)

    def _take_notice(self, message: Message, now: float) -> None:
        link, payload = message.link, message.payload
        if self._control:
            self._control.hear_notice(message)
        if payload.startswith(SKIPPED):
            topic = payload.removeprefix(SKIPPED).decode(errors="replace")
            self.traffic.reject(Rejected(topic or link, "it is too large, or could not be handled"))
            self._listening.miss(link, self.router.devices_on(link, topic), now)
        else:
            self._listening.take(link, _NOTICES.get(payload, LinkNotice.DOWN), now)
