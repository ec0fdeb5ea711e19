"""Whether the daemon is doing its job: its counters, links, problems and alarms of its own."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Protocol

from zonecast.gateway.actions.live import SiteActions
from zonecast.gateway.control.driver import ControlDriver
from zonecast.gateway.links.links import Links
from zonecast.gateway.runtime.clock import ClockState, SiteClock
from zonecast.gateway.runtime.outputs import SiteOutputs
from zonecast.gateway.runtime.pipeline import Traffic
from zonecast.gateway.view import Counters
from zonecast.inference.publication import CANNOT_SAVE
from zonecast.inference.ticks import Values
from zonecast.readings import MAIN_LINK
from zonecast.timebase import VALID_S


class _Disk(Protocol):
    """What the event loop may read of the disk's thread."""

    cannot_write: bool

    @property
    def damaged(self) -> Collection[object]: ...

    @property
    def bins_dropped(self) -> int: ...


@dataclass(slots=True)
class SiteHealth:
    """Reads the running site's parts, and changes none."""

    clock: SiteClock
    disk: _Disk
    links: Links
    outputs: SiteOutputs
    control: ControlDriver
    actions: SiteActions
    ticks: int = 0
    last_tick_at: float = 0.0

    def count_tick(self, issued_at: float) -> None:
        self.ticks += 1
        self.last_tick_at = issued_at

    def counters(self, traffic: Traffic) -> Counters:
        uplink = self.outputs.uplink
        return Counters(
            traffic.received,
            traffic.rejected,
            self.ticks,
            self.last_tick_at,
            uplink.delivered if uplink else None,
            uplink.dropped if uplink else {},
            self.disk.bins_dropped,
            damaged=len(self.disk.damaged) + (uplink.files_damaged if uplink else 0),
        )

    def link_states(self) -> dict[str, bool]:
        uplink = self.outputs.uplink
        return {**self.links.states(), **({"thingsboard": uplink.is_up} if uplink else {})}

    def problems(self) -> list[str]:
        """An uplink outage is not among them: the outbox is there for that."""
        if self.clock.state is not ClockState.SOUND:
            return [self.clock.state.value]
        problems = {
            "There is no current forecast yet.": self.clock.now() - self.last_tick_at > VALID_S,
            "The device broker is not connected.": not self.links.states()[MAIN_LINK],
            CANNOT_SAVE: self.disk.cannot_write,
        }
        return [problem for problem, holds in problems.items() if holds]

    def alarms(self) -> Values:
        disk, uplink = self.disk, self.outputs.uplink
        cannot_save = disk.cannot_write or self.control.cannot_save or self.actions.cannot_save
        state_trouble = cannot_save or bool(disk.damaged)
        return {
            "alarm_clock": self.clock.state is not ClockState.SOUND,
            "alarm_storage": state_trouble or bool(uplink and uplink.storage_trouble),
            "alarm_unlisted_not_restored": self.control.controller.has_unlisted_overdue(),
        }
