"""`[control]`, the points list's columns on writing, and what `check` makes of them."""

import pytest

from tests.support import office
from zonecast.cli import main
from zonecast.config.site import load_site
from zonecast.errors import InputError

HEADER = "zone,signal,topic,dialect,command_topic,command_template,command_step,command_lowest\n"
ROW = "101,heat_setpoint,a,,a/set,,,\n"


def load(folder, rows=ROW, extra="", header=HEADER):
    return load_site(office.write_site(folder, extra, header + rows))


@pytest.mark.parametrize("written", ["dry-run", "Dry Run", "DRY_RUN"])
def test_a_mode_may_be_spelled_freely(tmp_path, written):
    assert load(tmp_path, extra=f'[control]\nmode = "{written}"')[0].control.mode == "dry-run"


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ("[control]\nmode = true", 'control.mode.*"off", "dry-run" or "on"'),
        ('[control]\nonly = ["110"]', "control.only: '110' is not a zone.*did you mean '101'"),
        ("[control]\nwrites_per_day = 1", "control.writes_per_day"),
        ('[zones.101]\ncontrol = "dry-run"', "zones.101.control"),
    ],
)
def test_a_wrong_setting_is_named(tmp_path, extra, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, extra=extra)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("1,mode,a,,a/set", "row 2, column 'command_topic': only a setpoint is written"),
        ("1,heat_setpoint,a,,a/+/set", "column 'command_topic'.*wildcard"),
        ("1,heat_setpoint,a,,a", "column 'command_topic': row 2 reads this topic"),
        ("1,heat_setpoint,a,,x\n2,heat_setpoint,a,,y", "row 3.*'y' disagrees with 'x'"),
        ('1,heat_setpoint,a,,a/set,"{""t"": {{value}}}"', "starts as JSON but is none"),
        ("1,heat_setpoint,a,,a/set,,,50", "column 'command_lowest': no room is kept at that"),
        ("1,heat_setpoint,a,,a/set,{valeu}", "column 'command_template': it must hold {value}"),
        ("1,heat_setpoint,a,,,{value}", "column 'command_topic': it is empty"),
        ("1,,z/a,zigbee2mqtt,z/a/set", "column 'command_topic'.*dialect says how"),
        ("1,heat_setpoint,a,,a/set,,0", "column 'command_step': '0' is not a number from"),
        ("1,heat_setpoint,a,,a/set,,,nan", "column 'command_lowest'"),
        ("1,heat_setpoint,a,,set\n2,heat_setpoint,b,,set", "row 3, column 'command_topic'.*row 2"),
    ],
)
def test_a_wrong_cell_is_named(tmp_path, rows, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, rows)


def test_a_decimal_comma_is_read(tmp_path):
    assert load(tmp_path, '1,heat_setpoint,a,,a/set,,"0,5"')[1][0].command_step == 0.5


def test_a_slip_in_a_commands_column_is_refused_and_a_column_of_comments_is_not(tmp_path):
    assert load(tmp_path, "1,heat_setpoint,a,new,\n", header="zone,signal,topic,comment,command\n")
    with pytest.raises(InputError, match="did you mean 'command_topic'"):
        load(tmp_path, "1,heat_setpoint,a,b\n", header="zone,signal,topic,comand_topic\n")


def test_check_says_which_zones_can_be_controlled_and_why_not_the_others(tmp_path, capsys):
    rows = [
        "a,heat_setpoint,a,,a/set\na,occupied,a/in",
        "b,heat_setpoint,b\nb,occupied,b/in",
        "c,heat_setpoint,c,,c/set",
        "d,occupied,d/in",
        "e,heat_setpoint,e,,e/set",
    ]
    site = office.write_site(tmp_path, "[zones.e]\ncontrol = false", HEADER + "\n".join(rows))
    assert main(["check", "--offline", "-c", str(site)]) == 0
    assert capsys.readouterr().out.splitlines()[-6:] == [
        'Control is off. With mode = "on" under [control]:',
        "  a: can be controlled",
        "  b: cannot be controlled: its row has no command_topic",
        "  c: can be controlled; only in a declared vacancy, since it has no presence sensor",
        "  d: cannot be controlled: no thermostat",
        "  e: not controlled: control = false",
    ]
