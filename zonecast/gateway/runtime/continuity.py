"""Carries zones from one points list to the next, by a reload or across a stop."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import msgspec
import structlog

from zonecast.config.identity import former_names
from zonecast.config.model import Settings
from zonecast.files import ReservedFile
from zonecast.gateway.links.base import Receipt
from zonecast.gateway.outputs.local_broker import topics_of, zone_topic
from zonecast.gateway.runtime.pipeline import Pipeline
from zonecast.gateway.state.zone_ledger import LEDGER_FILE, Departure, ZoneLedger, read_ledger
from zonecast.gateway.supervision import supervised
from zonecast.inference.calendar import Calendar
from zonecast.inference.checkpoint import Checkpoint
from zonecast.inference.declarations import Declarations
from zonecast.inference.live.saving import restore_values
from zonecast.timebase import VALID_S

if TYPE_CHECKING:
    from zonecast.gateway.thingsboard.uplink import Uplink

SHOWN_S = 1.0
"""How long a withdrawal stays retained before its topic is cleared."""
SHOWN_AFTER_OUTAGE_S = 15.0
"""An automation may come back to a broker later than zonecast does."""
RETRY_S = 10.0


log = structlog.get_logger()


@dataclass(slots=True)
class _Progress:
    """How far a departure has come in this process."""

    issued_ms: int
    """One time for both outputs, later than any advice under that name."""
    shown_s: float = SHOWN_S
    on_local_broker: asyncio.Task[None] | None = None
    was_queued: bool = False


class ZoneContinuity:
    """Owns the zone ledger: it keeps ended vacancies ended, and withdraws under former names."""

    def __init__(
        self,
        pipeline: Pipeline,
        saved: Checkpoint | None,
        retain: Callable[[str, bytes], Receipt | None],
        uplink: "Uplink | None",
        now: float,
    ) -> None:
        site = pipeline.settings.site
        self._retain, self._uplink = retain, uplink
        self._calendar = Calendar(site.timezone, site.country)
        self._file = ReservedFile(site.state_dir / LEDGER_FILE)
        ledger, self._may_lack_ended = read_ledger(site.state_dir)
        roster = saved.roster if saved else {}
        self._ledger = ledger or ZoneLedger(site.name, roster, _prefix(pipeline.settings))
        self._progress: dict[Departure, _Progress] = {}
        self._is_unsaved = self._has_unsaved_ending = False
        self._retry_at = 0.0
        self._has_started = False
        self.follow(pipeline, saved, now)
        self._has_started = True

    def follow(self, pipeline: Pipeline, earlier: Checkpoint | None, now: float) -> None:
        """Take up a pipeline's points list. `earlier` is the last state under the list before."""
        self._pipeline, ledger, settings = pipeline, self._ledger, pipeline.settings
        before, site_before = ledger.roster, ledger.site
        former = ledger.follow(pipeline.roster, int(max(now, pipeline.now) * 1000))
        kept = {old: new for new, old in former.items()}
        self._declarations.load_ended(ledger.ended_periods)
        is_same_site = site_before == settings.site.name
        if gone := [zone for zone in before if kept.get(zone) != zone or not is_same_site]:
            saved_as = former_names(earlier.roster, before) if earlier else {}
            restore = restore_values(earlier.advisor) if earlier else {}
            for zone in gone:
                values: dict[str, float | str] = {
                    "setback_reason": "zone renamed" if zone in kept else "zone removed",
                    **restore.get(saved_as.get(zone, zone), {}),
                }
                ledger.departures.append(
                    Departure(site_before, zone, ledger.discovery_prefix, values, True)
                )
        ledger.site, ledger.discovery_prefix = settings.site.name, _prefix(settings)
        self._is_unsaved, self._retry_at = True, 0.0
        if self._uplink:
            self._uplink.follow(pipeline.roster, before, site_before)
            pipeline.advisor.set_remote(self._uplink.overrides, pipeline.now)
            pipeline.advisor.set_unheard(self._uplink.unheard, pipeline.now)
        if self._has_started:  # at a start, not every source has had its say yet
            self._declarations.forget_withdrawn_vacancies()

    def doubt_vacancies(self) -> None:
        """Anyone may have come since the state was saved, and ended one."""
        self._may_lack_ended = True

    def keep_up(self) -> None:
        """Move each departure on. Call it before any advice under a new list, and often."""
        if self._may_lack_ended:
            self._may_lack_ended = False
            self._end_unwatched_vacancies()
            log.warning("zone_ledger_behind", effect="declared vacancies under way are ended")
        for departure in list(self._ledger.departures):
            progress = self._progress.setdefault(departure, _Progress(self._next_issue_ms))
            if departure.in_thingsboard:
                self._withdraw_in_thingsboard(departure, progress)
            task = progress.on_local_broker
            if departure.on_local_broker and (task is None or task.done()):
                self._withdraw_on_local_broker(departure, progress)
            if not (departure.in_thingsboard or departure.on_local_broker):
                self._ledger.departures.remove(departure)
                del self._progress[departure]
                self._is_unsaved = True

    def needs_saving(self) -> bool:
        ended = self._declarations.all_ended()
        if ended != self._ledger.ended_periods:
            self._ledger.ended_periods, self._retry_at = ended, 0.0
            self._is_unsaved = self._has_unsaved_ending = True
        return self._is_unsaved and time.monotonic() >= self._retry_at

    async def save(self, *, is_last: bool) -> None:
        """Write the ledger, if it has changed. A doubt stays on disk until `keep_up` has met it."""
        if self._may_lack_ended or not (self.needs_saving() or (is_last and self._is_unsaved)):
            return
        content, is_vital = msgspec.json.encode(self._ledger), self._has_unsaved_ending
        self._is_unsaved = self._has_unsaved_ending = False
        if not await asyncio.to_thread(self._file.write, content, is_vital=is_vital):
            self._has_unsaved_ending |= is_vital
            self._is_unsaved, self._retry_at = True, time.monotonic() + RETRY_S

    @property
    def _next_issue_ms(self) -> int:
        return max(int(self._pipeline.now * 1000), self._pipeline.advisor.issued_ms + 1)

    @property
    def _declarations(self) -> Declarations:
        return self._pipeline.advisor.declarations

    def _end_unwatched_vacancies(self) -> None:
        """Only where no sensor can tell is a vacancy ever ended."""
        advisor = self._pipeline.advisor
        for zone in self._pipeline.zones:
            if not advisor.senses_people(zone):
                self._declarations.end_vacancies(zone, self._calendar.local_bin(advisor.open_bin))

    def _is_in_use(self, departure: Departure) -> bool:
        """Whether a zone has that name now, as after a swap. Its advice takes over."""
        return departure.site == self._ledger.site and departure.zone in self._ledger.roster

    def _values(self, departure: Departure, issued_ms: int) -> dict[str, object]:
        return {
            "valid_until": issued_ms + VALID_S * 1000,
            "setback_recommended": False,
            "abstain_reason": "",
            "empty_windows": [],
            **departure.values,
        }

    def _withdraw_in_thingsboard(self, departure: Departure, progress: _Progress) -> None:
        uplink, site, zone = self._uplink, departure.site, departure.zone
        if uplink is None or (self._is_in_use(departure) and progress.was_queued):
            is_done = True
        elif progress.was_queued and uplink.has_advice_for(site, zone):
            is_done = not uplink.pending  # till then, older advice may still come after it
        else:  # and again, if `forget` has erased it
            ts = self._next_issue_ms if progress.was_queued else progress.issued_ms
            uplink.withdraw(site, zone, ts, self._values(departure, ts))
            if self._is_in_use(departure):
                self._pipeline.advisor.issue_after(ts / 1000)
            progress.was_queued, is_done = True, False
        if is_done:
            departure.in_thingsboard, self._is_unsaved = False, True

    def _withdraw_on_local_broker(self, departure: Departure, progress: _Progress) -> None:
        ts = progress.issued_ms
        payload = msgspec.json.encode({"ts": ts} | self._values(departure, ts))
        answer = self._retain(zone_topic(departure.site, departure.zone), payload)
        if self._is_in_use(departure):
            departure.on_local_broker, self._is_unsaved = False, True
        elif answer is None:
            progress.shown_s = SHOWN_AFTER_OUTAGE_S
        else:
            clearing = self._clear(departure, progress, answer)
            progress.on_local_broker = supervised(clearing, "departure")

    async def _clear(self, departure: Departure, progress: _Progress, withdrawn: Receipt) -> None:
        """If the link ends on the way, the next `keep_up` starts over."""
        shown_s, progress.shown_s = progress.shown_s, SHOWN_AFTER_OUTAGE_S
        if await withdrawn is None:
            return
        await asyncio.sleep(shown_s)
        for topic in topics_of(departure.site, departure.zone, departure.discovery_prefix):
            if self._is_in_use(departure):
                break
            if (answer := self._retain(topic, b"")) is None or await answer is None:
                return
        departure.on_local_broker, self._is_unsaved = False, True


def _prefix(settings: Settings) -> str | None:
    return settings.home_assistant.prefix if settings.home_assistant.discovery else None
