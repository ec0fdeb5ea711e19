"""For four weeks, simulated automations apply one zone's windows and another's setpoints."""

import json

from tests.support import office
from zonecast.readings import Message
from zonecast.testing.replaying import play

POINTS = """\
zone,signal,topic,unit
office,occupied,occupied,
office,heat_setpoint,office/heat,F
office,cool_setpoint,office/cool,
lab,occupied,occupied,
lab,heat_setpoint,lab/heat,F
lab,cool_setpoint,lab/cool,
"""
OWN_FROM, OWN_TO = (72 - 32) / 1.8, 24.0


def of_window(advice):
    if not advice["setback_recommended"]:
        return OWN_FROM, OWN_TO
    window = advice["empty_windows"][0]
    return window["setback_from"], window["setback_to"]


def recommended(advice):
    return advice.get("recommended_from", OWN_FROM), advice.get("recommended_to", OWN_TO)


def test_advice_does_not_feed_on_itself(tmp_path):
    automations = {"office": of_window, "lab": recommended}
    published = {zone: [] for zone in automations}

    def traffic():
        for quarter in range(28 * 96):
            time = office.at(15 * quarter)
            yield Message(time.timestamp() + 1, "occupied", b"%d" % office.is_working_time(time))
            for zone, setpoints in automations.items():
                heat, cool = setpoints(published[zone][-1])
                # The thermostat takes whole °F, and reports every quarter of an hour.
                yield Message(time.timestamp() + 5, f"{zone}/heat", b"%d" % round(heat * 1.8 + 32))
                yield Message(time.timestamp() + 5, f"{zone}/cool", b"%g" % cool)

    def take(out):
        published[out.topic.rpartition("/")[2]].append(json.loads(out.payload))

    play(traffic(), office.write_site(tmp_path, "[advice]\nnobody_sleeps = true", POINTS), take)

    for timeline in published.values():
        assert sum("applied_from" in advice for advice in timeline) > 1000
        for advice in timeline[8:]:
            assert abs(advice["predicted_from"] - OWN_FROM) < 0.1
            assert abs(advice["predicted_to"] - OWN_TO) < 0.1
            for window in advice["empty_windows"]:
                assert (window["setback_from"], window["setback_to"]) == (17.22, 29)
            heat, cool = advice["recommended_from"], advice["recommended_to"]
            assert 17.22 <= heat <= 22.22
            assert 24 <= cool <= 29
            if advice["abstain_reason"] or advice["setback_reason"] == "someone is there":
                assert (heat, cool) == (22.22, 24)
        assert timeline[-1]["setpoint_mae_hold_28d"] == 0
