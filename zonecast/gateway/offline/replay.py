"""Runs a recording through the engine at full speed, with no network and no stored state."""

from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime
from itertools import chain
from math import inf

from zonecast.bins import History
from zonecast.config.model import Settings
from zonecast.config.points import Point
from zonecast.errors import InputError
from zonecast.gateway.outputs.home_assistant import announcements
from zonecast.gateway.outputs.local_broker import zone_message
from zonecast.gateway.runtime.pipeline import Pipeline, Tick, Traffic
from zonecast.gateway.state.learning import history_bins, new_analyst, rehearsal_start
from zonecast.gateway.thingsboard.wire import telemetry
from zonecast.inference.publication import Publication, PublicationKind
from zonecast.models.bundle import BASE_BUNDLE, load_bundle
from zonecast.readings import Message
from zonecast.timebase import DAY_S

LONGEST_QUIET_S = 92 * DAY_S
"""A longer jump between two lines is taken as time spent down, and has no ticks."""
LONGEST_STEP_BACK_S = DAY_S


class Replay:
    def __init__(
        self,
        settings: Settings,
        points: Sequence[Point],
        start: float,
        write: Callable[[Message], None],
    ) -> None:
        self._site = settings.site.name
        self._write = write
        self._bundle = load_bundle(settings.site.model or BASE_BUNDLE)
        self.engine = Pipeline(settings, points, start, self._publish, self._tick)
        self.engine.core.site_facts["model_version"] = self._bundle.version
        self._analyst = new_analyst(settings, self.engine.zones, self._bundle)
        for topic, payload in announcements(settings, self.engine.zones):
            write(Message(start, topic, payload, retain=True))

    def learn(self, history: History) -> None:
        """Learn as `import` does, from the part of a history that precedes the recording."""
        zones, end_bin = self.engine.zones, self.engine.core.windows.open_bin
        numbers = [closed.number for closed in history_bins(history, zones, end_bin)]
        if not numbers:
            raise InputError(
                f"the history has nothing before the recording starts, at {_shown(self.engine.now)}"
            )
        self._analyst.catch_up(history_bins(history, zones, end_bin), rehearsal_start(numbers))

    def play(self, messages: Iterable[Message], until: float | None) -> None:
        engine, end = self.engine, inf if until is None else until
        self._tick(Tick(engine.now))
        for message in messages:
            if not engine.now - LONGEST_STEP_BACK_S <= message.time < min(engine.bin_end, end):
                if message.time > end:
                    break
                self._run_to(message.time)
            engine.receive(message)
        if until is not None:
            self._run_to(max(until, engine.now))

    def _run_to(self, time: float) -> None:
        engine = self.engine
        if time < engine.now - LONGEST_STEP_BACK_S:
            raise InputError(
                f"the recording goes back from {_shown(engine.now)} to {_shown(time)}; "
                "sort its lines by time"
            )
        while engine.bin_end <= time < engine.bin_end + LONGEST_QUIET_S:
            engine.advance(engine.bin_end)
        engine.advance(time)

    def _tick(self, tick: Tick) -> None:
        engine = self.engine
        self._analyst.set_rules(engine.rules, engine.core.sensed())
        report = self._analyst.report(tick.closed, tick.issued_bin)
        for _ in engine.core.adopt(report, tick.issued_at):
            pass

    def _publish(self, publication: Publication) -> None:
        engine = self.engine
        if publication.zone and publication.kind is not PublicationKind.READINGS:
            status = engine.core.zone(publication.zone).status(publication.forecast)
            self._write(Message(engine.now, *zone_message(self._site, status), retain=True))
        if engine.settings.thingsboard:
            topic, payload = telemetry(self._site, publication)
            self._write(Message(engine.now, topic, payload, link="thingsboard"))


def replay(
    settings: Settings,
    points: Sequence[Point],
    messages: Iterable[Message],
    write: Callable[[Message], None],
    history: History | None = None,
    until: float | None = None,
) -> Traffic:
    remaining = iter(messages)
    if (first := next(remaining, None)) is None:
        raise InputError("the recording has no messages")
    if until is not None and not first.time <= until:
        raise InputError(f"the recording starts at {_shown(first.time)}, after the time to stop")
    run = Replay(settings, points, first.time, write)
    if history:
        run.learn(history)
    run.play(chain([first], remaining), until)
    return run.engine.traffic


def _shown(time: float) -> str:
    return f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d %H:%M:%S} UTC"
