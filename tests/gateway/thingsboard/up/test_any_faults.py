"""Whatever happens to the link, in whatever order, all that was produced arrives."""

import asyncio
import random

import pytest

from tests.support.thingsboard import MODES, Fate, Faults
from tests.support.thingsboard.site import linked
from tests.support.thingsboard.virtual_time import in_virtual_time
from zonecast.inference.publication import PublicationKind

FATES = [Fate(failure) for failure in ("rate", "queue", "creation", "lost", "close")]
FATES += [Fate(acks=0), Fate(acks=2), Fate(wait_s=2), Fate(ack_wait_s=12), Fate(ack_wait_s=40)]
LIMITS = [None, {"telemetryDataPoints": "30:1,900:60", "messages": "5:1"}]


@pytest.mark.parametrize("seed", [0, 1, 2, 22, 26, 59])
@in_virtual_time
async def test_everything_arrives_and_each_zone_ends_on_its_newest_advice(tmp_path, seed):
    chance = random.Random(seed)
    mode, limits = chance.choice(MODES), chance.choice(LIMITS)
    async with linked(tmp_path, mode, 4, zone_limits=limits) as (site, server):
        for _ in range(60):
            match chance.randrange(8):
                case 0 | 1 | 2:
                    site.tick()
                case 3:
                    site.submit(
                        site.advice(chance.choice(site.zones), kind=PublicationKind.WITHDRAWAL)
                    )
                case 4:
                    server.cut()
                case 5:
                    await site.uplink.flush()
                    await site.kill()
                    site.start()
                case _:
                    odds = FATES + [None] * chance.choice([0, 20, 200])
                    server.faults = Faults(silent=chance.random() < 0.2)
                    server.faults.fate = lambda _, odds=odds: chance.choice(odds)
            await asyncio.sleep(chance.choice([0.002, 0.1, 5, 60]))
        server.faults = Faults()
        site.tick()
        await site.settle(900)
        await asyncio.sleep(5)
        assert not site.missing()
        assert not site.uplink.dropped
        for zone in site.zones:
            advice = [ts for ts, keys in site.device(zone).arrivals if "valid_until" in keys]
            assert advice[-1] == max(advice) == max(site.device(zone).series["forecast"])
