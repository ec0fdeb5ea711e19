"""Every thermostat, presence, contact and CO2 product that Zigbee2MQTT knows, end to end."""

import json
import shutil
import subprocess
from collections import Counter, defaultdict
from pathlib import Path

import pytest

from tests.devices.zigbee_catalogue import truth
from zonecast.cli import main
from zonecast.config.points import load_points
from zonecast.devices.router import Router
from zonecast.gateway.offline.recording import RecordingWriter
from zonecast.readings import Message
from zonecast.signals import Signal

pytestmark = pytest.mark.accept

PACKAGE = "zigbee-herdsman-converters@26.139.0"
HERE = Path(__file__).parent
INSTALLED = HERE.parents[2] / "build" / PACKAGE.replace("@", "-")
START = 1_794_297_600
"""2026-11-10T08:00Z."""
STEP_S = 1800


@pytest.fixture(scope="module")
def products():
    if not (shutil.which("npm") and shutil.which("node")):
        pytest.skip(f"needs node and npm, for {PACKAGE}")
    if not (INSTALLED / "installed").exists():
        INSTALLED.mkdir(parents=True, exist_ok=True)
        options = ["--no-package-lock", "--ignore-scripts", "--no-audit", "--no-fund"]
        command = ["npm", "install", "--prefix", INSTALLED, *options, PACKAGE]
        if subprocess.run(command, capture_output=True, check=False).returncode:
            pytest.skip(f"npm could not install {PACKAGE}")
        (INSTALLED / "installed").touch()
    printed = subprocess.check_output(["node", HERE / "definitions.cjs", INSTALLED])
    in_scope = filter(truth.is_in_scope, json.loads(printed))
    return {f"zigbee2mqtt/p{number}": listed for number, listed in enumerate(in_scope)}


def traffic(products, steps=(0, 1), list_at=-1):
    listed = [
        {"friendly_name": topic.rpartition("/")[2], "definition": product["definition"]}
        for topic, product in products.items()
    ]
    sent = [(list_at, "zigbee2mqtt/bridge/devices", listed)]
    for step in steps:
        sent += [(step * STEP_S, t, truth.moment(p, step).state) for t, p in products.items()]
    sent.sort(key=lambda each: each[0])
    return [Message(START + at, topic, json.dumps(state).encode()) for at, topic, state in sent]


def record(messages):
    Path("rec.jsonl").unlink(missing_ok=True)
    with RecordingWriter(Path("rec.jsonl")) as recording:
        for message in messages:
            recording.write(message)


@pytest.fixture
def discovered(products, tmp_path, monkeypatch, capsys):
    """Each product's zones by endpoint, and what `discover` said that it had not read."""
    monkeypatch.chdir(tmp_path)
    Path("site.toml").write_text('[site]\nname = "t"\ntimezone = "UTC"\n')
    record(traffic(products, steps=[0]))
    assert main(["discover", "--recording", "rec.jsonl", "--json", "--out", "points.csv"]) == 0
    printed = capsys.readouterr()
    zones = defaultdict(dict)
    for found in json.loads(printed.out):
        zones[found["device"]][found["endpoint"] or None] = found["zone"]
    return zones, printed.err


def replayed():
    """By zone, the bin that ended each step."""
    assert main(["replay", "rec.jsonl", "--out", "out.jsonl", "--until", "2026-11-10T09:00Z"]) == 0
    bins = defaultdict(dict)
    for line in map(json.loads, Path("out.jsonl").read_text().splitlines()):
        step = {"08:15": 0, "09:00": 1}.get(line["time"][11:16])
        if step is not None and line["topic"].startswith("zonecast/t/"):
            values = json.loads(line["payload"])
            values["opening"] = values.get("window_open", values.get("door_open"))
            bins[line["topic"].removeprefix("zonecast/t/")][step] = values
    return bins


def mistakes(product, zones, bins):
    """Yield each signal that differs from the truth, with what was published for it."""
    for step in (0, 1):
        rooms = truth.moment(product, step).rooms
        if set(zones) - {None} != set(rooms) - {None}:
            yield "rooms", list(zones), list(rooms)
        for room, shown in rooms.items():
            if room is None and len(rooms) > 1:
                room = next(iter(zones))
                unexpected = {}
            else:
                unexpected = dict.fromkeys(set(truth.SENSING) - set(rooms[None]))
            values = bins[zones.get(room)].get(step, {})
            for signal, right in (unexpected | shown).items():
                if values.get(signal) != right:
                    yield signal, values.get(signal), right


@pytest.mark.parametrize("list_at", [-1, 1], ids=["listed first", "listed after a reading"])
def test_each_product_is_read_right_or_is_said_not_to_be(products, discovered, list_at, capsys):
    zones, said = discovered
    record(traffic(products, list_at=list_at))
    bins = replayed()
    missed, wrong = {}, {}
    for topic, product in products.items():
        if found := list(mistakes(product, zones[topic], bins)):
            is_said = f"  {topic}: " in said and all(value is None for _, value, _ in found)
            (missed if is_said else wrong)[product["definition"]["model"]] = found
    kinds = Counter(
        signal
        for product in products.values()
        for signal in {s for room in truth.moment(product, 0).rooms.values() for s in room}
        if signal in truth.SENSING
    )
    right = len(products) - len(missed) - len(wrong)
    with capsys.disabled():
        print(
            f"\n{right} of {len(products)} right; with {dict(kinds)}; said to be unread: {missed}"
        )
    assert not wrong, "\n".join(f"{model}: {found}" for model, found in wrong.items())
    assert len(products) > 700
    assert right >= 0.99 * len(products)


@pytest.mark.parametrize(("step", "signal"), [(0, "heat_setpoint"), (1, "cool_setpoint")])
def test_each_thermostats_setback_fits_its_exposes(products, discovered, step, signal, capsys):
    zones, _ = discovered
    points = load_points(Path("points.csv"))
    router = Router(points, written=points)
    for message in traffic(products, steps=range(step + 1)):
        router.decode(message)
    count = 0
    for topic, product in products.items():
        rooms, thermostats = (
            truth.moment(product, step).rooms,
            truth.thermostats_of(product["definition"]),
        )
        for fields in thermostats:
            dial = truth.dial_of(fields, signal)
            room = dial.get("endpoint") if len(thermostats) > 1 else None
            if (own := rooms.get(room, {}).get(signal)) is None:
                continue
            (served,) = (
                each
                for each in router.setpoints.at("mqtt", topic)
                if each.channel[:2] == (zones[topic][room], Signal[signal.upper()])
            )
            if not dial["access"] & 2:
                assert router.setpoints.obstacle(served) == "its setpoint is read-only"
                continue
            writable = router.setpoints.writable(served.id, served.point)
            for depth in (2.3, 30):
                wanted = own + depth if step else own - depth
                check_command(
                    writable.write(writable.fitted(wanted, own)), topic, product, dial, own, wanted
                )
            count += 1
    with capsys.disabled():
        print(f"\n{count} commands for {signal} fit")
    assert count > (50 if step else 250)


def check_command(command, topic, product, dial, own, wanted):
    model = product["definition"]["model"]
    ((key, value),) = json.loads(command.payload).items()
    assert (command.topic, key) == (f"{topic}/set", dial["property"]), model
    assert product["writes"] is None or {dial["name"], key} & set(product["writes"]), model
    assert dial.get("value_min", value) <= value <= dial.get("value_max", value), model
    steps = value / dial.get("value_step", 0.5)
    assert steps == pytest.approx(round(steps)), model
    assert min(own, wanted) <= value <= max(own, wanted), model
    assert value != own, model
