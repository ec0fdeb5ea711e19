"""A zone that gets another device in ThingsBoard takes its attributes along."""

from tests.support.rosters import roster
from tests.support.thingsboard.virtual_time import in_virtual_time
from zonecast.config.advice import ZoneSettings
from zonecast.gateway.thingsboard.down.attributes import SharedAttributes

CAREFUL = {"paused": True, "arrival_limit": 0.05}


async def started(folder, listed, site="elm", **heard):
    """Start on a points list, hear these devices' attributes, and stop."""
    zones = roster(listed)
    attributes = SharedAttributes(folder, site, zones, lambda _: None, lambda *_: None)
    attributes.follow(zones, {}, site)
    for zone, values in heard.items():
        attributes.replace(zone, values)
    await attributes.flush()
    return attributes.overrides


@in_virtual_time
async def test_each_attribute_holds_through_renames_until_it_is_set_again(tmp_path):
    await started(tmp_path, "a=1", a=CAREFUL)
    assert (await started(tmp_path, "b=1", b={}))["b"] == ZoneSettings(**CAREFUL)
    assert (await started(tmp_path, "b=1", "oak", b={}))["b"] == ZoneSettings(**CAREFUL)
    lifted = await started(tmp_path, "c<b=2", "oak", c={"paused": False})
    assert lifted["c"] == ZoneSettings(paused=False, arrival_limit=0.05)
    assert (await started(tmp_path, "c<b=2", "oak", c={}))["c"] == ZoneSettings(arrival_limit=0.05)


@in_virtual_time
async def test_after_a_swap_what_a_device_already_had_lifts_no_pause_and_empties_no_room(tmp_path):
    devices = {"a": {"paused": True}, "b": {"paused": False, "vacant": "2027-01-01"}}
    await started(tmp_path, "a=1 b=2", **devices)
    for _ in range(2):
        swapped = await started(tmp_path, "b=1 a=2", **devices)
        assert swapped["b"] == ZoneSettings(paused=True)
        assert (swapped["a"].paused, len(swapped["a"].vacant)) == (False, 1)
