"""The daemon's pipeline under the caller's clock, with no network and no lasting state."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from datetime import UTC, datetime
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any
from unicodedata import normalize

import msgspec

from zonecast.bins import History
from zonecast.config.model import Settings
from zonecast.config.points import Point
from zonecast.config.site import load_site
from zonecast.errors import InputError, check_types, file_errors, suggestion
from zonecast.files import AnyPath, path_text
from zonecast.gateway.calendars.offline import CalendarFiles
from zonecast.gateway.offline.recording import YEARS
from zonecast.gateway.outputs.local_broker import LocalBroker, zone_payload
from zonecast.gateway.runtime.pipeline import Pipeline
from zonecast.gateway.state.learning import history_bins, learn_from, new_forecaster
from zonecast.gateway.thingsboard.wire import telemetry
from zonecast.inference.publication import Publication
from zonecast.inference.ticks import Values
from zonecast.models.bundle import BASE_BUNDLE, load_bundle
from zonecast.readings import MAIN_LINK, Message
from zonecast.report.subject import ReportSubject
from zonecast.report.summary import PeriodReport
from zonecast.report.tally import PeriodTally
from zonecast.testing.method_aside import Handover
from zonecast.timebase import DAY_S, parse_time

if TYPE_CHECKING:
    from zonecast.api import BuildingHistory

Time = str | datetime
"""ISO 8601 text or a datetime. With no offset it is the site's local time."""
SiteFiles = AnyPath | tuple[Settings, Sequence[Point]]
"""A site file, or what `load_site` has read from one."""

LONGEST_QUIET_S = 92 * DAY_S
"""A longer jump of the clock is taken as time spent down, and has no ticks."""
LONGEST_STEP_BACK_S = DAY_S
_FIRST_S, _END_S = (datetime(y, 1, 1, tzinfo=UTC).timestamp() for y in (YEARS.start, YEARS.stop))


class SteppedSite:
    """A site that moves only when it is told the time. Bad input raises `InputError`."""

    def __init__(
        self,
        site: SiteFiles,
        start: Time | float,
        history: "AnyPath | BuildingHistory | None" = None,
        *,
        on_publish: Callable[[Message], None] | None = None,
        reports: bool = True,
        second_core: ExitStack | None = None,
    ) -> None:
        """Learn from the part of `history` before `start`, and issue the first advice.

        The last two options are internal to `replay`, which gives no `report`, and has a child
        process forecast the setpoints until the stack `second_core` is closed.
        """
        settings, points = read_site(site)
        self._settings, self._on_publish = settings, on_publish
        bundle = load_bundle(settings.site.model or BASE_BUNDLE)
        self._gateway_values: Values = {"model_version": bundle.version}
        self._pipeline = Pipeline(settings, points, self._seconds(start), self._publish)
        self._advisor = self._pipeline.advisor
        self.zones = self._pipeline.zones
        self._forecaster = new_forecaster(settings, self.zones, bundle)
        self._handover = Handover(self._forecaster, second_core) if second_core else None
        subject = ReportSubject.of_site(settings, points, self.zones)
        self._tally = PeriodTally(subject) if reports else None
        self._calendars = CalendarFiles(settings)
        self._local_broker = LocalBroker(settings, self._retain)
        for zone in self.zones:
            self._local_broker.announce(zone)
        if history is not None:
            self._learn(_bins_of(history, settings, points))
        self._pipeline.request_tick()
        self._run_ticks()

    @property
    def received(self) -> int:
        return self._pipeline.traffic.received

    @property
    def rejected(self) -> int:
        """Payloads, or values in them, that were refused."""
        return self._pipeline.traffic.rejected

    def send(
        self,
        time: Time,
        topic: str,
        payload: str | bytes,
        *,
        retain: bool = False,
        link: str = MAIN_LINK,
        qos: int = 0,
    ) -> None:
        """Advance to `time`, and deliver a message."""
        self.receive(message_of(self._seconds(time), topic, payload, retain, link, qos))

    def receive(self, message: Message) -> None:
        """Like `send`. A message from before the site's time counts as arriving now."""
        pipeline = self._pipeline
        if not pipeline.now - LONGEST_STEP_BACK_S <= message.time < pipeline.bin_end:
            self._run_to(message.time)
        pipeline.receive(message)

    def advance(self, time: Time | float) -> None:
        """Run every tick up to and including `time`. An earlier time changes nothing."""
        self._run_to(max(self._seconds(time), self._pipeline.now))

    def advice(self, zone: str) -> dict[str, Any]:
        """The zone's published keys, as they stand now."""
        check_zone(zone, self.zones)
        return msgspec.json.decode(zone_payload(self._advisor.status(zone)), type=dict[str, Any])

    def report(self) -> dict[str, Any]:
        """What `zonecast report --json` would say of the bins closed since `start`."""
        if self._tally is None:
            raise RuntimeError("a site that was made with reports=False keeps no sums for one")
        return PeriodReport.of(self._tally).figures

    def _seconds(self, time: Time | float) -> float:
        return seconds_of(time, self._settings.site.timezone)

    def _learn(self, history: History) -> None:
        end_bin = self._advisor.open_bin
        numbers = [closed.number for closed in history_bins(history, self.zones, end_bin)]
        if not numbers:
            start = shown_time(self._pipeline.now)
            raise InputError(f"the history has nothing before the start, at {start}")
        learn_from(self._forecaster, history_bins(history, self.zones, end_bin), numbers)

    def _run_to(self, time: float) -> None:
        pipeline = self._pipeline
        if time < pipeline.now - LONGEST_STEP_BACK_S:
            raise InputError(
                f"time goes back from {shown_time(pipeline.now)} to {shown_time(time)}; "
                "messages must be in order (for a recording, sort its lines by time)"
            )
        while pipeline.bin_end <= time < pipeline.bin_end + LONGEST_QUIET_S:
            pipeline.advance(pipeline.bin_end)
            self._run_ticks()
        pipeline.advance(time)
        self._run_ticks()

    def _run_ticks(self) -> None:
        for address, events in self._calendars.changes(self._pipeline.now):
            self._advisor.set_bookings(address, events, self._pipeline.now)
        while tick := self._pipeline.next_tick():
            if self._handover:
                self._handover.count_tick()
            result = self._forecaster.run_tick(tick)
            if tick.closed and self._tally:
                self._tally.add(tick.closed.number, tick.closed.columns())
            for _ in self._pipeline.publish_tick(result, self._gateway_values):
                pass

    def _publish(self, publication: Publication) -> None:
        if self._on_publish is None:
            return
        self._local_broker.publish(publication, self._advisor)
        if self._settings.thingsboard:
            topic, payload = telemetry(self._settings.site.name, publication)
            self._on_publish(Message(self._pipeline.now, topic, payload, link="thingsboard"))

    def _retain(self, topic: str, payload: bytes) -> None:
        if self._on_publish:
            self._on_publish(Message(self._pipeline.now, topic, payload, retain=True))


def read_site(site: SiteFiles) -> tuple[Settings, Sequence[Point]]:
    with file_errors():
        return (
            site
            if isinstance(site, tuple)
            else load_site(Path(path_text("site", site)), offline=True)
        )


def seconds_of(time: Time | float, timezone: str) -> float:
    """A number is Unix seconds already."""
    seconds = time if isinstance(time, int | float) else parse_time(str(time), timezone)
    if not _FIRST_S <= seconds < _END_S:
        raise InputError(f"{time}: that year cannot be right")
    return float(seconds)


def message_of(
    seconds: float,
    topic: str,
    payload: str | bytes,
    retain: bool = False,
    link: str = MAIN_LINK,
    qos: int = 0,
) -> Message:
    if not (isinstance(topic, str) and isinstance(payload, str | bytes)):
        raise InputError(f"{topic!r}: a topic and a payload must be text, such as '21.5' or 'true'")
    data = payload.encode(errors="replace") if isinstance(payload, str) else payload
    return Message(seconds, normalize("NFC", topic), data, retain, link, qos)


def check_zone(zone: str, zones: Sequence[str]) -> None:
    if zone not in zones:
        raise InputError(f"{zone!r} is not a zone of this site{suggestion(str(zone), zones)}")


def shown_time(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M:%S} UTC"


def _bins_of(
    history: "AnyPath | BuildingHistory", settings: Settings, points: Sequence[Point]
) -> History:
    if not isinstance(history, str | PathLike):
        from zonecast.api import BuildingHistory

        check_types(BuildingHistory, "a path, or what read_history returns", history=history)
        return history.bins
    from zonecast.history import read_history  # a site that starts cold should not wait for it

    limits = settings.devices.limits_s()
    with file_errors():
        return read_history(
            Path(history), settings.site.timezone, points, show_progress=False, **limits
        )
