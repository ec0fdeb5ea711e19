"""The real process against the double: declarations for a zone, a group and the site."""

import json
from types import SimpleNamespace

import pytest

from tests.support import office
from tests.support.broker import Listener, Mosquitto, wait_for
from tests.support.daemon import Daemon
from tests.support.thingsboard import running_thingsboard

POINTS = "zone,signal,topic,group\n" + "".join(
    f"{zone},heat_setpoint,heat,{group}\n{zone},door_open,{zone}/door,\n"
    for zone, group in {"a": "East", "b": "East", "c": "West"}.items()
)
RANGE = "2026-11-10/2026-11-20"


@pytest.fixture
def site(tmp_path):
    (tmp_path / "points.csv").write_text(POINTS)
    with (
        Mosquitto(tmp_path) as broker,
        Listener(broker.port) as devices,
        running_thingsboard() as tb,
    ):
        extra = f'[thingsboard]\nurl = "{tb.url}"\ntoken = "{tb.token}"\n[advice]\nlowest_c = 17'
        with Daemon(tmp_path, broker.url, extra, office.EVENING.timestamp()) as daemon:
            tb.clock = daemon.now
            daemon.start()
            devices.publish("heat", "21")
            wait_for(lambda: daemon.metric("messages_received_total"), "the setpoint")
            wait_for(lambda: len(tb.devices) == 4, "the devices")

            def shows(key, *values):
                def latest():
                    return tuple(tb.devices[f"test {zone}"].latest(key) for zone in "abc")

                wait_for(lambda: latest() == values, f"{key} to be {values}")

            def save(device, **attributes):
                tb.do(tb.set_shared, device, attributes)

            yield SimpleNamespace(daemon=daemon, tb=tb, devices=devices, shows=shows, save=save)


def test_a_group_and_the_site_take_declarations_within_the_site_files_limits(site):
    site.save("gateway", lowest_c=13, groups={"East": {"vacant": RANGE, "setback_c": 8}})
    site.shows("recommended_from", 17, 17, 21)
    for wrong, cause in [
        ({"Eats": {"paused": True}}, "groups.Eats is not in the group column"),
        (json.dumps({"East": {"vacant": "2026-11-31"}}), "groups.East.vacant: there is no such"),
        ({"East": {"calendar": "rooms.ics"}}, "site file only"),
        ("East", "write it as JSON"),
    ]:
        site.save("gateway", groups=wrong)
        wait_for(lambda c=cause: c in (site.tb.gateway.latest("settings_error") or ""), cause)
    site.save("test a", calendar="https://example.com/s3cret.ics")
    wait_for(lambda: "settings_error" in site.tb.devices["test a"].series, "the refusal")
    assert site.tb.devices["test a"].latest("settings_error").endswith("site file only")
    site.save("gateway", open_hours="Mon-Fri 9:00-17:00")
    site.shows("setback_reason", "declared vacant", "declared vacant", "outside opening hours")
    site.save("test b", comfortable="2026-11-10T19:00/2026-11-10T22:00")
    site.shows("recommended_from", 17, 21, 18)

    site.tb.do(site.tb.stop)
    site.daemon.stop()
    site.daemon.start()
    site.daemon.reload()
    due = site.daemon.tick() * 1000
    for zone, reason in {"a": "declared vacant", "c": "outside opening hours"}.items():
        advice = wait_for(
            lambda z=zone: [a for a in site.devices.on(f"zonecast/test/{z}") if a["ts"] >= due],
            zone,
        )
        assert advice[-1]["setback_reason"] == reason


def test_saving_an_ended_vacancy_declares_it_again_and_adding_another_does_not(site):
    site.save("gateway", vacant=RANGE)
    site.shows("setback_recommended", True, True, True)
    for zone in "ab":
        site.devices.publish(f"{zone}/door", "true")
    ended = "a door was opened"
    site.shows("vacancy_ended_by", ended, ended, "")

    more = f"{RANGE}, 2026-12-24"
    site.save("gateway", vacant=more, lowest_c=19)
    site.shows("recommended_from", 21, 21, 19)
    site.save("test a", vacant=RANGE)
    site.shows("vacancy_ended_by", "", ended, "")
    site.save("gateway", vacant=more)
    site.shows("vacancy_ended_by", "", "", "")
    site.shows("recommended_from", 19, 19, 19)
