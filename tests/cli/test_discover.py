import base64
import csv
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.support.broker import Listener, Mosquitto, free_port
from tests.support.devices import NOW, network, node, value
from tests.support.shared import shared
from zonecast.cli import main
from zonecast.config.points import load_points
from zonecast.gateway.offline.recording import RecordingWriter
from zonecast.readings import Message

SITE = '[site]\nname = "test"\ntimezone = "UTC"\n'
DUMPS = (
    "ct100_plus ct100_plus_no_mode ct101_mixed_units.excerpt danfoss_lc13.excerpt "
    "ecolink_door.excerpt eurotronic_spirit.excerpt heatit_z_trm3 hoppe_window_handle.excerpt "
    "inovelli_lzw30_meter multisensor_6 zooz_zse40"
)


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def discover(capsys):
    def run(*arguments, code=0):
        assert main(["discover", *map(str, arguments)]) == code
        printed = capsys.readouterr()
        return json.loads(printed.out) if "--json" in arguments else printed.out + printed.err

    return run


def record(folder, traffic):
    with RecordingWriter(folder / "traffic.jsonl") as recording:
        for second, (topic, payload) in enumerate(traffic):
            text = payload if isinstance(payload, str) else json.dumps(payload)
            recording.write(Message(NOW + second, topic, text.encode()))
    return folder / "traffic.jsonl"


def rows(folder, *columns):
    with (folder / "points.csv").open(encoding="utf-8") as file:
        return [tuple(row[column] for column in columns) for row in csv.DictReader(file)]


def in_the_labels_terms(device):
    signals = device["signals"] | device["other"]
    if "heating" in signals:
        running = signals.pop("heating") + signals.pop("cooling")
        signals["operating_state"] = "running" if running else "idle"
    if "power" in signals:
        signals["power"] *= 1000
    return {key.replace("window_", "contact_"): number for key, number in signals.items()}


def without_unit(label):
    return label.removesuffix("_c").removesuffix("_pct").removesuffix("_w")


@pytest.mark.parametrize("name", DUMPS.split())
def test_real_devices_dumps_give_their_labelled_values(discover, tmp_path, name):
    expected = json.loads(shared("data/zwave/expected.json").read_bytes())["files"][f"{name}.json"]
    (device,) = discover("--zwave-dump", shared(f"data/zwave/{name}.json"), "--json")
    wanted = {without_unit(label): given["value"] for label, given in expected["signals"].items()}
    assert in_the_labels_terms(device) == pytest.approx(wanted, abs=0.01)
    assert device["status"] == expected["status"]
    assert not list(tmp_path.iterdir())


AIR = value(49, "Air temperature", to=68, unit="°F")


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + json.dumps([node(2, AIR)], indent=2).replace("\n", "\r\n"),
        '{"type": "version"}\n' + json.dumps(network(node(1, isControllerNode=True), node(2, AIR))),
        json.dumps({"data": {"state": node(2) | {"values": {"2-49-0-Air temperature": AIR}}}}),
    ],
    ids=["saved on Windows", "frames", "diagnostics"],
)
def test_a_dump_may_come_in_any_wrapping(discover, tmp_path, text):
    (tmp_path / "dump.json").write_bytes(text.encode())
    (device,) = discover("--zwave-dump", "dump.json", "--json")
    assert device["signals"] == {"temperature": 20}


@pytest.mark.parametrize(
    ("text", "cause"), [("{}", "holds no node"), ('{"nodeId": 2,', "is not a Z-Wave JS state dump")]
)
def test_a_file_that_is_no_dump_is_refused(discover, tmp_path, text, cause):
    (tmp_path / "dump.json").write_text(text)
    assert f"dump.json {cause}" in discover("--zwave-dump", "dump.json", code=2)


def zigbee(name, *exposes):
    return {"friendly_name": name, "definition": {"model": "M1", "exposes": list(exposes)}}


def test_listening_finds_quiet_devices_and_guesses_their_zones(discover, tmp_path):
    climate = {"type": "climate", "features": [{"name": "current_heating_setpoint"}]}
    listed = [
        {"friendly_name": "Coordinator", "definition": None},
        zigbee("Office 101 radiator valve 2", {"name": "occupancy"}, climate, {"name": "battery"}),
        zigbee("office_101/front door", {"name": "contact"}),
        zigbee("Outdoor sensor", {"name": "temperature"}, {"name": "humidity"}),
        zigbee("Lab probe", {"name": "temperature", "endpoint": "l1"}),
        zigbee("Hall remote", {"name": "battery"}),
    ]
    retained = {
        "zb/bridge/devices": json.dumps(listed),
        "zb/all lights": '{"state": "ON", "power": 5}',
        "rooms/7/temperature": "70",
        "rooms/7/presence": "ON",
        "rooms/7/mode": "party",
        "tele/attic/SENSOR": '{"AM2301": {"Humidity": 40}}',
        "zonecast/test/7": '{"temperature": 20}',
    }
    with Mosquitto(tmp_path) as broker, Listener(broker.port, "none") as devices:
        for topic, payload in retained.items():
            devices.publish(topic, payload, retain=True)
        (tmp_path / "site.toml").write_text(f'{SITE}[mqtt]\nurl = "{broker.url}"\n')
        discover("--seconds", 0.5)
    assert rows(tmp_path, "zone", "signal", "topic", "field", "unit") == [
        ("", "outdoor_temperature", "zb/Outdoor sensor", "", ""),
        ("7", "temperature", "rooms/7/temperature", "", "F"),
        ("7", "occupied", "rooms/7/presence", "", ""),
        ("attic", "humidity", "tele/attic/SENSOR", "AM2301.Humidity", ""),
        ("Lab probe", "temperature", "zb/Lab probe", "l1", ""),
        ("Office 101", "heat_setpoint motion battery", "zb/Office 101 radiator valve 2", "", ""),
        ("Office 101", "door_open", "zb/office_101/front door", "", ""),
    ]


def test_a_broker_that_does_not_answer_is_named(discover, tmp_path):
    port = free_port()
    (tmp_path / "site.toml").write_text(f'{SITE}[mqtt]\nurl = "mqtt://127.0.0.1:{port}"\n')
    assert f"link mqtt: cannot connect to 127.0.0.1:{port}" in discover(code=1)


def sensors(*addresses):
    return [(f"zwave/{address}/49/0/Humidity", 40) for address in addresses]


def test_a_second_run_keeps_edits_and_removals_and_adds_only_what_is_new(discover, tmp_path):
    discover("--recording", record(tmp_path, sensors("Office/a", "Hall/b")))
    edited = (
        "Maple House\nZone;Signal;Topic;Dialect;Notes\n101;co2;zwave/Office/a;zwave-js-ui;mine\n"
    )
    (tmp_path / "points.csv").write_text(edited, encoding="utf-8-sig")
    traffic = record(tmp_path, sensors("Office/a", "Hall/b", "Office/c"))
    assert "since you removed them: 1" in discover("--recording", traffic)
    assert (tmp_path / "points.csv").read_text(encoding="utf-8") == (
        "\ufeffMaple House\nZone;Signal;Topic;Dialect;Notes;name\n"
        "101;co2;zwave/Office/a;zwave-js-ui;mine;\n101;humidity;zwave/Office/c;zwave-js-ui;;c\n"
    )
    discover("--recording", traffic, "--all")
    assert [point.zone for point in load_points(tmp_path / "points.csv")] == ["101", "101", "Hall"]


def test_a_signal_that_a_device_shows_only_later_is_added_in_its_zone(discover, tmp_path):
    discover("--recording", record(tmp_path, sensors("Office/a")))
    path = tmp_path / "points.csv"
    path.write_text(path.read_text().replace("Office,", "101,"))
    for _ in range(2):
        discover("--recording", record(tmp_path, [("zwave/Office/a/67/0/setpoint/1", 21)]))
    assert rows(tmp_path, "zone", "signal") == [("101", "humidity"), ("101", "heat_setpoint")]


def test_a_device_that_is_listed_value_by_value_is_not_added_again(discover, tmp_path):
    listed = "zone,signal,topic\n1,humidity,zwave/a/49/0/Humidity\n"
    (tmp_path / "points.csv").write_text(listed)
    discover("--recording", record(tmp_path, sensors("a")))
    assert (tmp_path / "points.csv").read_text() == listed


def test_a_list_with_a_mistake_is_left_alone(discover, tmp_path):
    (tmp_path / "points.csv").write_text("zone,signal,topic\n1,humid,a\n")
    assert "row 2" in discover("--recording", record(tmp_path, sensors("a")), code=2)
    assert (tmp_path / "points.csv").read_text() == "zone,signal,topic\n1,humid,a\n"


def test_names_from_the_network_stay_text(discover, tmp_path):
    dump = node(2, AIR, name='@x,"y"\n2', location="=1+1")
    (tmp_path / "dump.json").write_text(json.dumps(dump))
    discover("--zwave-dump", "dump.json")
    assert rows(tmp_path, "zone", "name") == [("'=1+1", '\'@x,"y" 2')]
    assert load_points(tmp_path / "points.csv")[0].zone == "=1+1"


def test_a_renamed_nodes_old_topics_are_not_a_second_device(discover, tmp_path):
    traffic = [("zwave/driver/status", True)]
    for name, age in (("Old/a", 900), ("New/a", 10)):
        traffic.append((f"zwave/{name}/49/0/Humidity", {"time": NOW - age, "value": 40}))
        traffic.append((f"zwave/{name}/status", {"value": True, "status": "Alive", "nodeId": 2}))
    found = discover("--recording", record(tmp_path, traffic), "--json")
    assert [device["device"] for device in found] == ["zwave/New/a"]


class ZwayController(BaseHTTPRequestHandler):
    def do_GET(self):
        metrics = {"level": 70, "scaleTitle": "°F", "title": "Danfoss Thermostat Heat (5.0)"}
        devices = [
            {"id": "ZWayVDev_zway_5-0-67-1", "location": 1, "metrics": metrics},
            {"id": "ZWayVDev_zway_6-0-67-1", "location": 0, "metrics": metrics},
            {"id": "MQTTClient3", "location": 0, "metrics": {"text": "Connected"}},
        ]
        rooms = [{"id": 0, "title": "globalRoom"}, {"id": 1, "title": "Kitchen"}]
        data = {"devices": {"devices": devices}, "locations": rooms}
        allowed = self.headers["Authorization"] == f"Basic {base64.b64encode(b'ann:hush').decode()}"
        self.send_response(200 if allowed else 401)
        self.end_headers()
        self.wfile.write(json.dumps({"data": data[self.path.rpartition("/")[2]]}).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def zway_address():
    with HTTPServer(("127.0.0.1", 0), ZwayController) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


def test_zway_controllers_lists_are_read_and_their_kitchens_kept_apart(discover, zway_address):
    url = f"http://ann:hush@{zway_address}"
    found = discover("--zway", url, "east/status", "--zway", url, "west/status", "--json")
    assert {device["zone"]: device["device"] for device in found} == {
        "east Kitchen": "east/status/ZWayVDev_zway_5",
        "east node 6": "east/status/ZWayVDev_zway_6",
        "west Kitchen": "west/status/ZWayVDev_zway_5",
        "west node 6": "west/status/ZWayVDev_zway_6",
    }
    assert found[0]["signals"] == {"heat_setpoint": 21.11}


def test_a_wrong_zway_password_is_reported_but_not_shown(discover, zway_address):
    printed = discover("--zway", f"http://ann:guess@{zway_address}", "zway/status", code=1)
    assert "check the user and password" in printed
    assert "guess" not in printed


@pytest.mark.parametrize("listed", ["by discover", "value by value", "on a broker each"])
def test_nine_zway_controllers_with_the_same_ids_give_each_zone_its_own(discover, tmp_path, listed):
    levels = {"mode": "64", "heat_setpoint": "67-1", "cool_setpoint": "67-2"}
    site, points, expected = SITE, "zone,signal,topic,link\n", {}
    with RecordingWriter(tmp_path / "traffic.jsonl") as recording:
        for n in range(9):
            link, prefix = (f"zway{n}", "zway") if "broker" in listed else ("mqtt", f"zway{n}")
            site += f"[brokers.zway{n}]\n"
            zone = f"zway{n} zway node 5" if "broker" in listed else f"zway{n} node 5"
            sent = {"mode": "on" if n % 2 else "off", "heat_setpoint": 15 + n}
            sent |= {"cool_setpoint": 25 + n} if n % 3 else {}
            expected[zone] = sent | {"mode": "off" if n % 2 == 0 else "auto" if n % 3 else "heat"}
            for signal, level in sent.items():
                topic = f"{prefix}/status/ZWayVDev_zway_5-0-{levels[signal]}"
                recording.write(Message(NOW + n, topic, str(level).encode(), link=link))
                points += f"{zone},{signal},{topic},{link}\n"
    (tmp_path / "site.toml").write_text(site)
    if listed == "value by value":
        (tmp_path / "points.csv").write_text(points)
    else:
        discover("--recording", "traffic.jsonl")
    assert (
        main(["replay", "traffic.jsonl", "--out", "out.jsonl", "--until", "2027-01-15T08:16Z"]) == 0
    )
    lines = map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())
    published = {line["topic"]: json.loads(line["payload"]) for line in lines}
    for zone, values in expected.items():
        advice = published[f"zonecast/test/{zone}"]
        assert {signal: advice[signal] for signal in levels if signal in advice} == values
        assert advice["predicted_from"] == pytest.approx(values["heat_setpoint"], abs=0.3)


def test_the_floor_is_filled_in_where_a_name_tells_it(tmp_path, discover):
    places = ["floor_2/kitchen", "3rd floor lab", "Flat 1204", "basement/store", "Room 12"]
    discover("--recording", record(tmp_path, [(f"{place}/temp", 21) for place in places]))
    assert dict(rows(tmp_path, "zone", "group")) == {
        "kitchen": "Floor 2",
        "3rd floor lab": "Floor 3",
        "Flat 1204": "Floor 12",
        "store": "Basement",
        "Room 12": "",
    }


def test_what_was_heard_and_not_understood_is_listed_without_its_text(discover, tmp_path):
    traffic = [(f"rooms/r0{n}/setpoint", 21) for n in (1, 2, 3)]
    traffic += [
        ("rooms/r01/state", {"roomTemperature": 20, "temperature": 23, "token": "hush"}),
        ("rooms/r01/mode", "party"),
        ("zigbee2mqtt/plug", {"power": 5, "temperature": 35}),
        ("zigbee2mqtt/lamp", {"brightness": 3}),
        ("zwave/driver/status", True),
        ("zwave/dimmer/38/0/currentValue", 50),
    ]
    printed = discover("--recording", record(tmp_path, traffic))
    for expected in (
        "rooms/r01/setpoint and 2 like it: a number",
        "rooms/r01/state: the fields temperature, token",
        "rooms/r01/mode: 'party' is not a mode",
        "zigbee2mqtt/plug: temperature, since it is the device's own",
        "zigbee2mqtt/lamp: no room's signal",
        "zwave/dimmer: no room's signal",
    ):
        assert expected in printed
    assert "hush" not in printed


def test_partial_updates_and_a_shared_topic_give_all_their_rows(discover, tmp_path):
    traffic = [("hall/rpc", {"air": {"co2": 500}}), ("hall/rpc", {"sys": {"uptime": 4}})]
    traffic += [("rf", {"model": "T", "id": n, "temperature_F": 40}) for n in (1, 2)]
    discover("--recording", record(tmp_path, traffic))
    assert rows(tmp_path, "zone", "field", "unit") == [
        ("rf id 1", "[id=1].temperature_F", "F"),
        ("rf id 2", "[id=2].temperature_F", "F"),
        ("rpc", "air.co2", ""),
    ]


@pytest.mark.parametrize(
    "traffic",
    [
        [("zigbee2mqtt/Hub", {f"occupied_heating_setpoint_{n}": 20 for n in (1, 2, 3)})],
        [(f"zwave/Hub/67/{n}/setpoint/1", 20) for n in (0, 1, 2, 3)],
    ],
    ids=["Zigbee", "Z-Wave"],
)
def test_a_device_that_serves_many_rooms_is_as_many_zones(discover, tmp_path, traffic):
    recording, path = record(tmp_path, traffic), tmp_path / "points.csv"
    discover("--recording", recording)
    assert rows(tmp_path, "zone", "field") == [(f"Hub {n}", str(n)) for n in (1, 2, 3)]
    edited = "".join(path.read_text().replace("Hub 2,", "Lab,").splitlines(keepends=True)[:-1])
    path.write_text(edited)
    discover("--recording", recording)
    assert path.read_text() == edited
