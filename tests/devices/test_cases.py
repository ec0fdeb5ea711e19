"""Invented inputs with the shapes of public reports, each with its right value."""

import json
import re
import shutil
from pathlib import Path

import pytest

from tests.support.broker import Listener, Mosquitto
from zonecast.cli import main

CASES = Path(__file__).with_name("cases")
SITE = '[site]\nname = "t"\ntimezone = "UTC"\n'


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def replay(capsys):
    """Gives the room's last publication of each minute, and how many values were rejected."""

    def run(case=None, until="08:46"):
        if case:
            shutil.copytree(CASES / case, ".", dirs_exist_ok=True)
        assert (
            main(["replay", "rec.jsonl", "--out", "o.jsonl", "--until", f"2026-11-10T{until}"]) == 0
        )
        printed = capsys.readouterr()
        lines = map(json.loads, Path("o.jsonl").read_text().splitlines())
        room = {
            e["time"][11:16]: json.loads(e["payload"])
            for e in lines
            if e["topic"].endswith("/room")
        }
        return room, int(re.search(r"\((\d+) rejected", printed.out + printed.err)[1])

    return run


def each_bin(room, key):
    return [room[minute].get(key) for minute in ("08:15", "08:30", "08:45")]


def alarms(room):
    return {key for values in room.values() for key, on in values.items() if "alarm_" in key and on}


def write(rows, topic, *payloads):
    Path("site.toml").write_text(SITE)
    Path("points.csv").write_text(f"zone,topic,signal,field,unit,values,dialect\n{rows}\n")
    with Path("rec.jsonl").open("w") as file:
        for minute, payload in enumerate(payloads):
            text = payload if isinstance(payload, str) else json.dumps(payload)
            line = {"time": f"2026-11-10T08:{minute:02}:00Z", "topic": topic, "payload": text}
            print(json.dumps(line), file=file)


def record_at_once(sent):
    lines = (
        json.dumps({"time": "2026-11-10T08:00:00Z", "topic": topic, "payload": json.dumps(payload)})
        for topic, payload in sent.items()
    )
    Path("rec.jsonl").write_text("\n".join(lines))


def test_a_presence_of_null_is_unknown_and_raises_an_alarm_at_once(replay):
    room, _ = replay("z2m-presence-null")
    assert each_bin(room, "occupied") == [None] * 3
    assert not room["08:00"]["alarm_device_silent"]
    assert room["08:05"]["alarm_device_silent"]


def test_a_radars_words_are_states(replay):
    room, rejected = replay("z2m-presence-state-words")
    assert (each_bin(room, "occupied"), rejected) == ([0, 1, 1], 0)


def test_a_boilers_modes_are_heat(replay):
    room, rejected = replay("ems-mode-words")
    assert (each_bin(room, "mode"), rejected) == (["off", "heat", "heat"], 0)


def test_a_path_may_have_brackets(replay):
    room, _ = replay("shelly-trv-brackets")
    assert room["08:15"]["temperature"] == 17.4


def test_a_partial_update_is_no_error_and_ends_nothing(replay):
    room, rejected = replay("shelly-rpc-partial")
    assert each_bin(room, "power") == [0.0115] * 3
    assert (rejected, alarms(room)) == (0, set())


def test_a_plugs_own_temperature_is_not_the_rooms(replay):
    room, _ = replay("z2m-plug-temperature")
    assert (each_bin(room, "temperature"), alarms(room)) == ([21] * 3, set())


def test_a_meter_that_says_zero_for_a_while_shows_no_spike(replay):
    room, _ = replay("energy-glitch-zero-small")
    assert each_bin(room, "power") == [0.6] * 3


def test_a_leap_to_exactly_zero_is_unknown_and_no_cold_room(replay):
    room, _ = replay("temperature-drops-to-zero", until="10:01")
    assert each_bin(room, "temperature") == [21, None, None]
    assert alarms(room) == {"alarm_device_silent"}


def test_setpoints_without_a_key_go_by_their_type(capsys):
    dump = CASES / "zwave-setpoint-without-key/node.json"
    assert main(["discover", "--zwave-dump", str(dump), "--json"]) == 0
    (device,) = json.loads(capsys.readouterr().out)
    assert device["signals"] == {"temperature": 19.5, "heat_setpoint": 21}
    assert device["other"] == {"eco_heat_setpoint": 17}


@pytest.mark.parametrize(
    ("row", "payloads", "right"),
    [
        ("co2,SCD.CO2", ['{"SCD": {"T": nan, "CO2": 640}}'], 640),
        ("temperature,[id=7].t", [{"id": 7, "t": 19}, {"id": 8, "t": 3}], 19),
        ("temperature,[n=air].v", [[{"n": "rh", "v": 40}, {"n": "air", "v": 19}]], 19),
        ("temperature,$.object.t", [{"object": '{"t": "+19.0"}'}], 19),
        ("temperature,a['t.c']", [{"a": {"t.c": 19}}], 19),
        ("temperature,a.Temp [C]", [{"a": {"Temp [C]": 19}}], 19),
        ("humidity,svalue[1]", [{"svalue": "20.5;61.5;0"}], 61.5),
        ("temperature,[0]", ["19.5;ok"], 19.5),
        ("heat_setpoint,set,C/100", [{"set": 1950}], 19.5),
        ("outdoor_temperature,", ["7.5 °C"], 7.5),
        ("humidity,", ["103.2"], 100),
        ("mode,,,1 = cool\u00a0Kühlen=cool", ["1"], "cool"),
        ("mode,m,,1=heat Kühlen=cool", [{"m": "KÜHLEN"}], "cool"),
        ('occupied,,inverted,"""no one""=false"', ["No one"], 0),
        ("heat_setpoint,,F,frost=41", ["frost"], 5),
        ("mode,,,auto=heat,zigbee2mqtt", [{"system_mode": "auto"}], "heat"),
    ],
)
def test_a_row_can_state_how_any_payload_is_read(replay, row, payloads, right):
    write(f"room,t,{row}", "t", *payloads)
    room, rejected = replay(until="08:16")
    assert (room["08:15"].get(row.partition(",")[0]), rejected) == (right, 0)


@pytest.mark.parametrize(
    ("signal", "field", "payloads", "named"),
    [
        ("temperature", "", ["2150"], "set the row's unit to C/100"),
        ("temperature", "", ["70 °F"], "set that to F"),
        ("mode", "", ["party"], "values column"),
        ("occupied", "", ["far"], "values column"),
        ("temperature", "a.temp", [{"a": {"Temp": 20}}], "did you mean 'Temp'"),
        ("temperature", "a.t", [{"a": [{"t": 20}]}], "[0].t"),
        ("temperature", "x", [{"a": {"t": 20}}] * 50, "so far, but 'a.t'"),
    ],
)
def test_a_refusal_names_what_would_read_the_payload(bench_of, signal, field, payloads, named):
    bench = bench_of(f"room,{signal},t,{field}")
    for payload in payloads:
        bench.send("t", payload)
    (reason,) = bench.rejected
    assert named in reason


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("t,temperature,a[*].t", "not a path"),
        ("t,temperature,a..t", "not a path"),
        ("t,temperature,a[0", "not a path"),
        ("t,temperature,{{ value_json.t }}", "not a path"),
        ("t,mode,,,manual", "not a pair"),
        ("t,mode,,,manual=warm", "'warm' is no value here; use off, heat"),
        ("t,mode,,,day=heat DAY=off", "two meanings"),
        ("t,,,,1=heat,zigbee2mqtt", "a row of its own"),
        ("zigbee2mqtt/a/set,,,,,zigbee2mqtt", "not the address of a device"),
        ("zwave/a/49/0/Air_temperature,,,,,zwave-js-ui", "not the address of a device"),
        ("zway/status/ZWayVDev_zway_5-0-49-1,,,,,zway", "not the address of a device"),
    ],
)
def test_check_refuses_a_row_that_could_never_be_read(capsys, row, cause):
    write(f"room,{row}", "t")
    assert main(["check", "--offline"]) == 2
    assert cause in capsys.readouterr().err


def test_check_refuses_a_state_folder_that_cannot_be_made(capsys):
    write("room,t,co2", "t")
    Path("site.toml").write_text(f'{SITE}state_dir = "points.csv/state"\n')
    assert main(["check", "--offline"]) == 2
    assert "points.csv is no folder" in capsys.readouterr().err


def test_check_fails_on_a_path_that_a_message_disproves_and_on_a_taken_port(tmp_path, capsys):
    with Mosquitto(tmp_path) as broker, Listener(broker.port, "none") as device:
        device.publish("t", '{"air": {"Temp": 20}}', retain=True)
        for field, listen, cause in [
            ("air.temp", "", "did you mean 'Temp'"),
            ("wall.t", f"127.0.0.1:{broker.port}", "no field 'wall.t' so far.*cannot listen"),
        ]:
            write(f"room,t,temperature,{field}", "t")
            sections = f'[mqtt]\nurl = "{broker.url}"\n[http]\nlisten = "{listen}"\n'
            Path("site.toml").write_text(SITE + sections)
            assert main(["check", "--seconds", "0.3"]) == 1
            assert re.search(cause, "".join(capsys.readouterr()), re.DOTALL)


RADAR = "occupied,,,,zigbee2mqtt"


@pytest.mark.parametrize(
    ("row", "payloads"),
    [
        (RADAR, [{"presence": None, "target_distance": 2}]),
        (RADAR, [{"presence": each, "presence_state": "none"} for each in (False, None)]),
        (RADAR, [{"presence": each, "occupancy": each is False} for each in (False, None)]),
        (RADAR, [{"presence": False}, '{"presence": tr', "error", "null"]),
        ("occupied,p", [{"p": False}, *["error"] * 3]),
        ("occupied,a.p", [{"a": {"p": False}}, *[{"a": "timeout"}] * 3]),
        ("occupied,value", [{"time": 1794297600000, "value": 0}, {"time": 1794297660000}]),
    ],
)
def test_a_sensor_that_talks_but_gives_no_presence_leaves_no_room_empty(replay, row, payloads):
    write(f"room,t,{row}", "t", *payloads)
    room, _ = replay()
    assert each_bin(room, "occupied")[1:] == [None] * 2
    assert room["08:45"]["alarm_device_silent"]


@pytest.mark.parametrize(
    ("row", "payloads", "right"),
    [
        (RADAR, [{"presence": True, "presence_state": each} for each in ("move", "none")], 1),
        (RADAR, [{"presence": False}, {"presence": None}, {"presence_state": "none"}], 0),
        (RADAR, [{"presence": False}, "{", "{", {"presence": False}, "{"], 0),
        ("occupied,[id=1].p", [{"id": 1, "p": False}, "null", {"id": 2, "p": None}], 0),
        ("occupied,[id=1].p", [{"id": 1, "p": False}, *["online", {"id": 2}] * 3], 0),
        ("occupied,", ["none", "small"], 1),
        ("occupied,", ["motionless", "NONE"], 0),
    ],
)
def test_stray_messages_and_finer_words_leave_a_presence_known(replay, row, payloads, right):
    write(f"room,t,{row}", "t", *payloads)
    room, _ = replay()
    assert (room["08:45"].get("occupied"), room["08:45"]["alarm_device_silent"]) == (right, False)


@pytest.mark.parametrize("beside", ["state_l1", "state_left", "power_a", "soil_moisture"])
def test_no_load_or_flower_pot_gives_a_rooms_temperature(bench_of, beside):
    bench = bench_of("1,,z/a,,,zigbee2mqtt")
    bench.send("z/a", {"temperature": 38, beside: 1})
    assert bench["temperature"] is None


def test_a_devices_own_word_for_cooling_turns_its_dial(replay):
    state = {"current_heating_setpoint": 24, "system_mode": "kalt"}
    write("room,t,,,,kalt=cool,zigbee2mqtt", "t", state)
    room, _ = replay()
    assert (room["08:15"].get("heat_setpoint"), room["08:15"]["cool_setpoint"]) == (None, 24)


@pytest.mark.parametrize(("signal", "field"), [("occupied", "presence"), ("motion", "occupancy")])
def test_a_key_fob_that_spoke_before_it_was_listed_has_no_say(replay, signal, field):
    exposes = [{"type": "binary", "name": field, "property": field}]
    listed = [{"friendly_name": "a", "definition": {"description": "Key fob", "exposes": exposes}}]
    sent = {"wall": 0, "z/a": {field: True}, "z/bridge/devices": listed}
    write(f"room,wall,{signal}\nroom,z/a,,,,,zigbee2mqtt", "")
    record_at_once(sent)
    room, _ = replay()
    assert (room["08:45"].get(signal), alarms(room)) == (0, set())


@pytest.mark.parametrize(
    "counts",
    [[10, 10.05, 10.1, *[9] * 9, 10.6, 10.65, 10.7], [0, 0.05, 0.1, 0, 0.05, 0.1, 0.15]],
    ids=["too low for a while", "reset"],
)
def test_a_meter_that_passes_its_old_count_shows_what_was_used(bench_of, counts):
    bench, seen = bench_of("1,power,m,,kWh"), []
    for count in counts:
        bench.send("m", count, after=300)
        seen.append(bench["power"] or 0)
    assert [max(seen), *seen[-3:]] == [0.6] * 4


@pytest.mark.parametrize(
    "sent",
    [
        {"tele/plug/SENSOR": {"ANALOG": {"Temperature": 41.2}, "ENERGY": {"Power": 12}}},
        {"shellies/plug/temperature": 38.2, "shellies/plug/relay/0/power": 12},
    ],
)
def test_discovery_takes_a_plugs_watts_and_not_its_temperature(capsys, sent):
    record_at_once(sent)
    assert main(["discover", "--recording", "rec.jsonl", "--json"]) == 0
    assert [each["signals"] for each in json.loads(capsys.readouterr().out)] == [{"power": 0.012}]
