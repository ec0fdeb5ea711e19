"""Vacant flats with no presence sensor, in the real daemon."""

import pytest

from tests.support.broker import wait_for
from tests.support.live_site import live_site

FLATS = ("raised", "untouched")
POINTS = "zone,signal,topic,command_topic\n" + "".join(
    f"{flat},heat_setpoint,{flat}/heat,{flat}/heat/set\n" for flat in FLATS
)
VACANT = '[control]\nmode = "on"\n[advice]\nvacant = "2026-02-01/2026-02-28"'


@pytest.mark.accept
def test_a_dial_that_was_turned_up_during_a_stop_ends_the_vacancy(tmp_path):
    readings = {f"{flat}/heat": 21 for flat in FLATS}
    with live_site(tmp_path, POINTS, readings, VACANT, ticks=1) as site:
        for topic in readings:
            site.devices.wait_for(topic, 16)
        site.daemon.stop()
        site.devices.publish("raised/heat", 23, retain=True)
        site.daemon.set_time(site.daemon.now() + 2 * 3600)
        site.daemon.start()
        wait_for(lambda: site.daemon.metric("messages_received_total") >= 2, "the setpoints")
        site.daemon.tick()
        site.wait_for_thingsboard("raised", "vacancy_ended_by", "the dial was turned")
        site.devices.wait_for("untouched/heat", 16)
        assert site.in_thingsboard("untouched", "vacancy_ended_by") == ""
