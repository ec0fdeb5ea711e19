from pathlib import Path

import pytest

from zonecast.config.points import Point, load_points, load_site_points, renames, zones_of
from zonecast.config.settings import load_settings
from zonecast.errors import InputError
from zonecast.signals import Signal

HEADER = "zone,signal,topic,field,unit,dialect,link,former_zone\n"
CLEAN = (
    Point("Büro 1", Signal.HEAT_SETPOINT, "a/heat", "value", "F"),
    Point("", Signal.OUTDOOR_TEMPERATURE, "weather/t"),
)
ROOT = Path(__file__).parents[2]


def load(folder, text):
    path = folder / "points.csv"
    path.write_bytes(text.encode())
    return load_points(path)


@pytest.mark.parametrize(
    "text",
    [
        "zone,signal,topic,field,unit\nBüro 1,heat_setpoint,a/heat,value,F\n"
        ",outdoor_temperature,weather/t,,\n",
        "\ufeffZone;Signal;Topic;Field;Unit\r\nBüro 1;Heat Setpoint;a/heat;value;°F\r\n"
        ";;;;\r\n;OUTDOOR_TEMPERATURE;weather/t\r\n",
        "Maple House\n\ntopic\tnotes\tunit\tfield\tsignal\tzone\n"
        " a/heat \tnew\tdeg F\tvalue\theat-setpoint\tBüro 1\n"
        "weather/t\t\t-\t\toutdoorTemperature\t",
        "zone,signal,topic,field,unit\n# first floor\nBüro 1,heat_setpoint,a/heat,value,F\n"
        "zone,signal,topic,field,unit\n# 2,motion,b,,\nBüro 1,heat_setpoint,a/heat,value,F\n"
        ",outdoor_temperature,weather/t,,\n",
    ],
    ids=["clean", "spreadsheet", "typed", "pasted together"],
)
def test_a_list_reads_the_same_however_it_was_saved(tmp_path, text):
    assert load(tmp_path, text) == CLEAN


def test_a_device_row_may_list_signals_and_its_unit_goes_to_those_that_it_fits(tmp_path):
    points = load(tmp_path, HEADER + "1,temperature motion,Node 05,2.0,F,Z-Wave JS,hub\n")
    assert points == (
        Point("1", Signal.TEMPERATURE, "node 5", "2", "F", "zwave-js", "hub"),
        Point("1", Signal.MOTION, "node 5", "2", "", "zwave-js", "hub"),
    )


def test_zones_keep_their_order_and_their_former_names(tmp_path):
    points = load(tmp_path, HEADER + "b,co2,x,,,,,old b\n#1,co2,y\nb,humidity,z\n")
    assert zones_of(points) == ("b", "#1")
    assert renames(points) == {"b": "old b"}


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("1,temprature,a", r"points.csv, row 2, column 'signal'.*did you mean 'temperature'"),
        ("1,,a", r"row 2, column 'signal'.*choose from temperature"),
        ("1,co2,a\n1,temperature,b,,W", r"row 3, column 'unit'.*use C, F, K"),
        ("1,co2,rooms/+/co2", "column 'topic'.*wildcard"),
        ("1,co2,", "column 'topic': it is empty"),
        ("1,,a,,,zigbe2mqtt", "column 'dialect'.*did you mean 'zigbee2mqtt'"),
        ("1,,node 5,,,zwave-js", "column 'link': name the server"),
        ("1,,hall,,,zwave-js,hub", "column 'topic'.*write it as 'node 5'"),
        (",,z/a,,,zigbee2mqtt", "column 'zone'.*name the zone"),
        ("1,co2,a\n,occupied,b", "row 3, column 'zone'.*name the zone"),
        ("1,temperature,z/a,value,,zwave-js-ui", "column 'field'.*endpoint"),
        ("Hall,co2,a\nhall,co2,b", "row 3, column 'zone': 'hall' disagrees with 'Hall' in row 2"),
        ("1,temperature,a,,C\n1,temperature,a,,F", "row 3, column 'unit'.*disagrees"),
        ("1,co2,a,,,,,0\n2,co2,b,,,,,0", "row 3.*disagrees"),
        ("x" * 101 + ",co2,a", "column 'zone'.*100 characters"),
        (",outdoor_temperature,a", "names no zone"),
    ],
)
def test_a_wrong_row_is_named_with_its_fix(tmp_path, rows, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, HEADER + rows)


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ("zone,signal,topic,field,units", "column 'units'.*did you mean 'unit'"),
        ("zone,signal,topik", "did you mean 'topic'"),
        ("room,signal,topic", "the column 'zone' is missing"),
    ],
)
def test_a_wrong_header_is_named_with_its_fix(tmp_path, header, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, f"{header}\n1,co2,a\n")


def test_a_link_that_the_site_file_lacks_is_refused(tmp_path):
    site = tmp_path / "site.toml"
    site.write_text('[site]\nname="a"\ntimezone="UTC"\n[brokers.annex]\n')
    load(tmp_path, HEADER + "1,co2,a,,,,anex\n")
    with pytest.raises(InputError, match=r"row 2, column 'link'.*did you mean 'annex'"):
        load_site_points(load_settings(site))


@pytest.mark.parametrize("path", sorted(ROOT.glob("config/points*.csv")), ids=lambda p: p.name)
def test_the_example_lists_load(path):
    assert zones_of(load_points(path))


def test_the_lists_in_the_manual_load(tmp_path):
    blocks = (ROOT / "docs/devices.md").read_text(encoding="utf-8").split("```csv\n")[1:]
    assert blocks
    for block in blocks:
        assert zones_of(load(tmp_path, block.partition("```")[0]))
