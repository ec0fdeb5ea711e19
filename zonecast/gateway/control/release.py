"""`zonecast release`: restores every thermostat that is on record, with or without the daemon."""

import asyncio
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from typing import NamedTuple

from zonecast.config.control import ControlSettings
from zonecast.config.model import Settings
from zonecast.devices.router import Router
from zonecast.errors import ZonecastError
from zonecast.gateway.control.driver import ControlDriver, decoded
from zonecast.gateway.control.record import SavedHold
from zonecast.gateway.links.links import Links
from zonecast.gateway.state.control_store import holds_beside_daemon
from zonecast.gateway.state.folder import exclusively, finish_replacing, has_daemon
from zonecast.gateway.state.maintenance import storage_errors
from zonecast.readings import LINK_TOPIC, Message

LONGEST_S = 600
FIRST_WAIT_S = 3
LOOK_EVERY_S = 0.2


class Release(NamedTuple):
    """What a release found, and what it left."""

    found: int
    """Setpoints that were set back, or may have been."""
    left: list[SavedHold]
    has_paused: bool = False
    """A daemon was running, and would otherwise have set them back again."""
    unreached: frozenset[str] = frozenset()
    """Links that could not be connected."""


async def release(
    settings: Settings,
    patience_s: float,
    pause: Callable[[], object],
    show_left: Callable[[int], object] = lambda _: None,
) -> Release:
    """A daemon that is running restores them itself, once `pause` has paused the site."""
    state_dir = settings.site.state_dir
    if not state_dir.exists():
        return Release(0, [])
    deadline = time.monotonic() + patience_s
    with storage_errors(settings), ExitStack() as held:
        while not has_daemon(state_dir):
            try:
                held.enter_context(exclusively(state_dir, "daemon", "try again in a moment"))
            except ZonecastError:  # another command has the state for now
                if time.monotonic() > deadline:
                    raise
                await asyncio.sleep(LOOK_EVERY_S)
            else:
                finish_replacing(state_dir)
                return await _alone(settings, patience_s)
        return await _through_the_daemon(settings, patience_s, pause, show_left)


def has_setbacks(settings: Settings) -> bool:
    """It takes no lock, and so keeps no daemon from starting."""
    with storage_errors(settings):
        return bool(_set_back(holds_beside_daemon(settings.site.state_dir)))


async def _through_the_daemon(
    settings: Settings,
    patience_s: float,
    pause: Callable[[], object],
    show_left: Callable[[int], object],
) -> Release:
    state_dir = settings.site.state_dir
    found = left = _set_back(holds_beside_daemon(state_dir))
    pause()
    progress_at = time.monotonic()
    while left and time.monotonic() - progress_at < patience_s:
        show_left(len(left))
        await asyncio.sleep(LOOK_EVERY_S)
        before, left = left, _set_back(holds_beside_daemon(state_dir))
        if len(left) < len(before):
            progress_at = time.monotonic()
        if all(each.is_queued for each in left):
            break
    return Release(len(found), left, has_paused=True)


async def _alone(settings: Settings, patience_s: float) -> Release:
    def deliver(message: Message) -> None:
        if message.topic == LINK_TOPIC:
            controller.hear_notice(message)
        else:
            controller.hear(router.decode(message))

    driver = ControlDriver(settings.site.state_dir, lambda command: links.send(*command), time.time)
    controller = driver.controller
    found = len(controller.unrestored())
    router = Router((), controller.written(ControlSettings(), ()))
    controller.follow_site(settings.control, router.setpoints)
    needed = {each.id.link for each in controller.unrestored()}
    links = Links(settings, router, deliver, time.time, only=needed)
    try:
        async with asyncio.TaskGroup() as tasks:
            running = tasks.create_task(links.run(), name="links")
            await _restore(driver, links, patience_s)
            unreached = frozenset(needed - controller.sender.links_up)
            running.cancel()
    finally:
        await driver.close()
    left = [each.hold.saved(0) for each in controller.unrestored()]
    return Release(found, left, unreached=unreached)


async def _restore(driver: ControlDriver, links: Links, patience_s: float) -> None:
    """A link that is slow to come up does not keep the others waiting."""
    began = asyncio.get_running_loop().time()
    for wait_s in (min(patience_s, FIRST_WAIT_S), patience_s):
        await links.wait_until_up(began + wait_s)
        are_all_up = all(links.states().values())
        await driver.restore_all("zonecast release", patience_s, LONGEST_S)
        if are_all_up:
            break
    await links.flush()


def _set_back(records: Iterable[bytes]) -> list[SavedHold]:
    return [each for each in decoded(records, SavedHold) if not each.is_free]
