"""The device links, against mosquitto and against doubles on loopback."""

import asyncio
import json
import subprocess
import sys
from contextlib import asynccontextmanager, suppress

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from structlog.testing import capture_logs

from tests.support.broker import Listener, Mosquitto, free_port, wait_for
from tests.support.devices import NOW, Bench, event, network, node, update, value
from zonecast.config.settings import load_settings
from zonecast.gateway.links import weather
from zonecast.gateway.links.base import LinkError
from zonecast.gateway.links.links import Links
from zonecast.gateway.offline.survey import describe_zones, survey_devices
from zonecast.readings import LINK_TOPIC

SECRET = "7f3a-do-not-record"
HUB = "1,,node 2,,,zwave-js,hub\n"


def settings_of(folder, sections="", broker=None):
    url = broker.url if broker else f"mqtt://127.0.0.1:{free_port()}"
    text = f'[site]\nname="a"\ntimezone="UTC"\nstate_dir="."\n[mqtt]\nurl="{url}"\n{sections}'
    (folder / "site.toml").write_text(text)
    return load_settings(folder / "site.toml")


async def until(condition):
    await asyncio.to_thread(wait_for, condition)


@asynccontextmanager
async def running(settings, bench):
    messages = []

    def deliver(message):
        messages.append(message)
        bench.take(message)

    links = Links(settings, bench.router, deliver, lambda: bench.now)
    task = asyncio.create_task(links.run())
    try:
        yield links, messages
    finally:
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task


def link_states(messages, link):
    return [m.payload for m in messages if (m.topic, m.link) == (LINK_TOPIC, link)]


def served(handler):
    application = web.Application()
    application.router.add_get("/", handler)
    return TestServer(application)


class ZwaveDouble:
    def __init__(self, state, newest_schema=35):
        self.state, self.newest_schema = state, newest_schema
        self.commands = []
        self.socket = None

    async def handle(self, request):
        self.socket = socket = web.WebSocketResponse()
        await socket.prepare(request)
        await socket.send_json({"type": "version", "maxSchemaVersion": self.newest_schema})
        async for received in socket:
            self.commands.append(command := received.json())
            listens = command["command"] == "start_listening"
            await socket.send_json(self.state if listens else {"type": "result", "success": True})
        return socket


def hub_at(server):
    return f'[zwave_js.hub]\nurl="ws://127.0.0.1:{server.port}"\n'


@pytest.mark.parametrize(("offered", "asked"), [(35, 35), (60, 52)])
async def test_a_server_of_any_age_is_only_listened_to_and_is_rejoined(tmp_path, offered, asked):
    double = ZwaveDouble(network(node(2, value(49, "Humidity", to=40))), offered)
    bench = Bench.of(tmp_path, HUB)
    async with (
        served(double.handle) as server,
        running(settings_of(tmp_path, hub_at(server)), bench) as (_, messages),
    ):
        await until(lambda: bench["humidity"] == 40)
        double.state = network(node(2, value(49, "Humidity", to=50)))
        await double.socket.close()
        await until(lambda: bench["humidity"] == 50)
        assert link_states(messages, "hub") == [b"up", b"down", b"up"]
    assert {c["command"] for c in double.commands} == {"set_api_schema", "start_listening"}
    assert double.commands[0]["schemaVersion"] == asked


async def test_no_key_door_code_or_log_line_gets_past_the_link(tmp_path):
    code = value(99, "userCode", 1, to=SECRET)
    state = network(node(2, code, dsk=SECRET))
    state["result"]["state"]["driver"] = {"securityKeys": {"S2_AccessControl": SECRET}}
    double, bench = ZwaveDouble(state), Bench.of(tmp_path, HUB)
    async with (
        served(double.handle) as server,
        running(settings_of(tmp_path, hub_at(server)), bench) as (links, messages),
    ):
        await until(lambda: links.states()["hub"])
        for frame in (
            update(2, 99, "userCode", 1, to=SECRET),
            event("notification", 2, args={"eventData": SECRET}),
            event("logging", source="driver", formattedMessage=SECRET),
            event("validate dsk and enter pin", source="controller", dsk=SECRET),
            event("ready", 2, nodeState=node(2, code)),
            event("ready", SECRET),
            update(2, 49, "Humidity", to=40),
        ):
            await double.socket.send_json(frame)
        await until(lambda: bench["humidity"] == 40)
    assert not any(SECRET.encode() in message.payload for message in messages)
    assert len(bench.rejected) == 1


async def test_a_new_points_list_is_followed_on_every_link(tmp_path):
    double = ZwaveDouble(network(node(2, value(49, "Humidity", to=40))))
    bench = Bench.of(tmp_path, "1,co2,old\n")
    with Mosquitto(tmp_path) as main, Mosquitto(tmp_path) as annex, Listener(annex.port) as device:
        device.publish("new", "600", retain=True)
        async with served(double.handle) as server:
            sections = f'{hub_at(server)}[brokers.annex]\nurl="{annex.url}"\n'
            async with running(settings_of(tmp_path, sections, main), bench) as (links, _):
                await until(lambda: all(links.states().values()))
                bench.router = Bench.of(tmp_path, f"{HUB}1,co2,new,,,,annex\n").router
                links.set_router(bench.router)
                await until(lambda: (bench["co2"], bench["humidity"]) == (600, 40))


async def test_a_message_is_sent_on_the_named_broker_only_while_it_is_up(tmp_path):
    bench = Bench.of(tmp_path, "1,co2,t\n")
    with Mosquitto(tmp_path) as main, Mosquitto(tmp_path) as annex, Listener(annex.port) as device:
        settings = settings_of(tmp_path, f'[brokers.annex]\nurl="{annex.url}"\n', main)
        async with running(settings, bench) as (links, _):
            links.send("annex", "early", b"0")
            await until(lambda: all(links.states().values()))
            links.send("mqtt", "elsewhere", b"1")
            links.send("annex", "set", b"2", retain=True)
            await until(lambda: device.messages)
        assert device.messages == [("set", b"2")]
        with Listener(annex.port) as latecomer:
            await until(lambda: latecomer.messages == [("set", b"2")])


async def test_a_command_reaches_the_server_and_only_a_refused_state_ends_the_link(tmp_path):
    double = ZwaveDouble(network(node(2, value(49, "Humidity", to=40))))
    bench, command = Bench.of(tmp_path, HUB), {"command": "node.ping", "messageId": "mine"}
    refusal = {"type": "result", "success": False, "errorCode": "node_not_found"}
    async with (
        served(double.handle) as server,
        running(settings_of(tmp_path, hub_at(server)), bench) as (links, messages),
    ):
        await until(lambda: links.states()["hub"])
        links.send("hub", "", json.dumps(command).encode())
        await until(lambda: command in double.commands)
        with capture_logs() as logs:
            await double.socket.send_json(refusal | {"messageId": "mine"})
            await double.socket.send_json(update(2, 49, "Humidity", to=50))
            await until(lambda: bench["humidity"] == 50)
        assert [log["cause"] for log in logs if log["link"] == "hub"] == ["node_not_found"]
        assert link_states(messages, "hub") == [b"up"]
        await double.socket.send_json(refusal | {"messageId": "state"})
        await until(lambda: b"down" in link_states(messages, "hub"))


class OpenMeteoDouble:
    def __init__(self):
        self.queries = []
        self.status = 200

    async def handle(self, request):
        self.queries.append(dict(request.query))
        hourly = {"time": [int(NOW) + 3600 * n for n in range(24)], "temperature_2m": [*range(24)]}
        return web.json_response({"hourly": hourly}, status=self.status)


def weather_at(server):
    place = "latitude=44.648618\nlongitude=-63.585948"
    return f'[weather]\nopen_meteo=true\n{place}\nurl="{server.make_url("/")}"\n'


async def test_the_forecast_is_cached_and_bridges_an_outage_until_it_runs_out(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(weather, "DELIVER_EVERY_S", 0.01)
    double, bench = OpenMeteoDouble(), Bench.of(tmp_path, "1,co2,t\n")

    def outdoors():
        return bench.values.get(("", "outdoor_temperature"))

    async with served(double.handle) as server:
        settings = settings_of(tmp_path, weather_at(server))
        async with running(settings, bench):
            await until(lambda: outdoors() == 0)
        async with running(settings, bench) as (_, messages):
            bench.now += 1800
            await until(lambda: outdoors() == 0.5)
            assert [(q["latitude"], q["longitude"]) for q in double.queries] == [
                ("44.65", "-63.59")
            ]
            double.status = 503
            bench.now += 10 * 3600
            await until(lambda: outdoors() == 10.5)
            bench.now += 24 * 3600
            await until(lambda: link_states(messages, "weather") == [b"up", b"down"])


def test_open_meteo_is_not_asked_unless_it_is_turned_on(tmp_path):
    settings = settings_of(tmp_path, "[weather]\nlatitude=1\nlongitude=2\n")
    links = Links(settings, Bench.of(tmp_path, "1,co2,t\n").router, print, lambda: NOW)
    assert list(links.states()) == ["mqtt"]


async def test_the_weather_is_probed_by_a_survey_and_takes_no_message(tmp_path):
    double, bench = OpenMeteoDouble(), Bench.of(tmp_path, "1,co2,t\n")
    double.status = 503
    async with served(double.handle) as server:
        settings = settings_of(tmp_path, weather_at(server))
        survey = await survey_devices(settings, bench.points, seconds=0)
    assert survey.lines[-1] == "Link weather: Open-Meteo answered HTTP 503"
    assert settings.device_link_names == ["mqtt"]
    with pytest.raises(LinkError, match="nothing can be sent on the link 'weather'"):
        Links(settings, bench.router, print, lambda: NOW).send("weather", "t", b"1")


def test_the_registry_does_not_import_aiohttp():
    code = "import sys, zonecast.gateway.links.links; print({'aiohttp', 'yarl'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_each_zone_is_told_what_it_will_and_will_not_get(tmp_path):
    rows = "a,heat_setpoint,1\na,temperature,2\na,occupied,3\nb,motion,4\nc,motion,5\nd,door_open,6"
    settings = settings_of(tmp_path, "[zones.c]\nnobody_sleeps=true\n")
    no_setpoints = "  will not get predicted setpoints: no heat_setpoint or cool_setpoint point"
    assert describe_zones(settings, Bench.of(tmp_path, rows).points) == [
        *("1 zone: a", "  will get predicted setpoints (from)", "  will get empty windows"),
        *("1 zone: b", no_setpoints),
        "  will get empty windows by day only: motion misses sleepers (see nobody_sleeps)",
        *("1 zone: c", no_setpoints, "  will get empty windows"),
        *("1 zone: d", no_setpoints),
        "  will not get empty windows: no motion or occupied point, and no open_hours",
        "No outdoor temperature: forecasts go on without it.",
    ]


async def test_a_survey_says_what_was_heard_silent_dead_refused_and_unreachable(tmp_path):
    double = ZwaveDouble(network(node(2, value(48, "Motion", to=False))))
    rows = f"{HUB}2,,node 3,,,zwave-js,hub\n3,co2,quiet\n3,temperature,hot\n4,co2,t,,,,annex"
    with Mosquitto(tmp_path) as broker, Listener(broker.port) as device:
        device.publish("hot", json.dumps(70), retain=True)
        async with served(double.handle) as server:
            sections = f'{hub_at(server)}[brokers.annex]\nurl="mqtt://127.0.0.1:{free_port()}"\n'
            settings = settings_of(tmp_path, sections, broker)
            survey = await survey_devices(settings, Bench.of(tmp_path, rows).points, seconds=0.5)
    text = "\n".join(survey.lines)
    assert "link could not be connected" in survey.failure
    for expected in (
        "Link mqtt: connected\nLink annex: cannot connect",
        "Heard:\n  1: node 2 on hub: motion false\n",
        "Heard 1 of 5 devices.",
        "not in the network:\n  2: node 3 on hub\n",
        "may well be:\n  3: quiet on mqtt\nReported",
        "No reading:\n  3: temperature of hot: 70 looks like",
        "hot: 70 looks like °F, but this point's unit is C",
        "will get empty windows by day only",
    ):
        assert expected in text
