"""A single dial on plain topics, listed as both setpoints."""

import pytest

from tests.support.stepped_control import SteppedControl, row

ROWS = "1,heat_setpoint,ac/set\n1,cool_setpoint,ac/set\n1,mode,ac/mode\n1,mode,valve/mode"
BOTH = [row("dial"), row("dial", signal="cool_setpoint")]
MODE = "office,mode,mode,,,,,,"


@pytest.mark.parametrize(
    ("modes", "right"),
    [
        ([], (None, None)),
        (["heat"], (24, None)),
        (["heat", "cool"], (None, 24)),
        (["cool", "off"], (None, 24)),
        (["cool", "auto"], (None, None)),
        (["heat", "null"], (None, None)),
    ],
)
def test_it_is_the_setpoint_of_its_own_mode_also_after_a_restart(bench_of, modes, right):
    bench = bench_of(ROWS)
    bench.send("ac/set", 24)
    for mode in modes:
        bench.send("ac/mode", mode)
    bench.send("valve/mode", "heat")
    assert (bench["heat_setpoint"], bench["cool_setpoint"]) == right
    bench.restart()
    bench.send("ac/set", 24)
    assert (bench["heat_setpoint"], bench["cool_setpoint"]) == right


@pytest.mark.parametrize(("mode", "written"), [("heat", [19]), ("cool", [29]), ("auto", [])])
def test_it_is_set_back_the_way_that_saves_and_is_restored(tmp_path, mode, written):
    site = SteppedControl(tmp_path, [*BOTH, MODE], dial=24)
    site.tell("mode", mode)
    site.wait(1200)
    assert site.numbers("dial") == written
    site.set_present(True)
    assert site.dials["dial"] == 24


@pytest.mark.parametrize("mode", ["cool", "auto", "null"])
def test_a_heating_setback_ends_at_once_when_it_may_cool(tmp_path, mode):
    site = SteppedControl(tmp_path, [*BOTH, MODE], dial=24)
    site.tell("mode", "heat")
    site.wait(1200)
    site.tell("mode", mode)
    site.wait(10, step_s=1)
    assert site.dials["dial"] >= 24
    site.wait(3600)
    assert min(site.numbers("dial")[1:]) >= 24
    site.set_present(True)
    site.wait(60)
    assert site.dials["dial"] == 24


def test_a_dial_listed_for_heating_is_not_lowered_while_its_mode_gives_no_reading(tmp_path):
    site = SteppedControl(tmp_path, [row("dial"), MODE], dial=24)
    site.tell("mode", "cool")
    site.wait(1200)
    site.sent.clear()
    site.tell("mode", "null")
    site.wait(3600)
    assert (site.numbers("dial"), site.dials["dial"]) == ([], 24)
    assert site.advice()["recommended_from"] == 24
    site.tell("mode", "heat")
    site.wait(3600)
    assert site.dials["dial"] == 19
