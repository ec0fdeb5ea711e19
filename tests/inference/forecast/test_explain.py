"""Explanations through a day of a simulated office whose thermostat has a programme."""

import re

import pytest

from tests.support import office
from zonecast.inference.forecast.explain import Explainer
from zonecast.testing import SteppedSite


def dial(time):
    return 21 if 6 <= time.hour < 22 else 17


@pytest.fixture(scope="module")
def explained(tmp_path_factory):
    """Each hour's advice, with its explanation in °C and in °F."""
    folder = tmp_path_factory.mktemp("site")
    times = [office.at(15 * quarter) for quarter in range(-9 * 96, 0)]
    rows = (f"{t.isoformat()},office,{office.is_working_time(t):d},{dial(t)},20" for t in times)
    header = "time,zone,occupied,heat_setpoint,temperature"
    (folder / "history.csv").write_text("\n".join([header, *rows]))
    site = SteppedSite(office.write_site(folder), office.EVENING, folder / "history.csv")
    found = []
    for time in map(office.at, range(0, 24 * 60, 60)):
        site.send(time, "office/heat", str(dial(time)))
        site.send(time, "office/temperature", "8" if time.hour == 2 else "20")
        site.send(time, "office/occupied", str(office.is_working_time(time) or time.hour == 23))
        advice = site._advisor.advice_in_force("office")
        texts = (" ".join(Explainer(site._forecaster, "UTC", u).explain(advice)) for u in "CF")
        found.append((site.advice("office"), *texts))
    return found


def test_every_temperature_is_in_the_sites_unit(explained):
    assert not any(re.search("°C|[{}]", fahrenheit) for *_, fahrenheit in explained)
    for phrase in ("it was set to about {} at these times", "expected to want {}"):
        _, celsius, fahrenheit = next(e for e in explained if phrase.format("17.0 °C") in e[1])
        assert phrase.format("62.6 °F") in fahrenheit, celsius


def test_no_sentence_belies_the_first(explained):
    reasons = {advice["setback_reason"] for advice, *_ in explained}
    assert reasons >= {"forecast empty", "someone is there"}
    for advice, text, _ in explained:
        is_set_back = (
            advice["setback_recommended"] or advice["recommended_from"] < advice["own_from"]
        )
        assert text.startswith("A setback" if is_set_back else "No setback"), text
        if advice["setback_reason"] == "someone is there":
            assert not re.search("chance|has been empty|from now", text), text
        if "from now" in text and not advice["setback_recommended"]:
            assert "can go from" not in text, text


@pytest.mark.parametrize(("mode", "told"), [("cool", ["cooling"]), ("off", [])])
def test_a_coming_setback_is_one_that_the_mode_uses(tmp_path, mode, told):
    readings = {"heat_setpoint": "21", "cool_setpoint": "25", "temperature": "21.5", "mode": mode}
    times = [office.at(15 * quarter) for quarter in range(-9 * 96, 0)]
    rows = (f"{t.isoformat()},office,{office.is_working_time(t):d}" for t in times)
    (tmp_path / "history.csv").write_text("\n".join(["time,zone,occupied", *rows]))
    site_file = office.write_site(tmp_path)
    points = (f"office,{signal},office/{signal}" for signal in ("occupied", *readings))
    (tmp_path / "points.csv").write_text("\n".join(["zone,signal,topic", *points]))
    site = SteppedSite(site_file, office.EVENING, tmp_path / "history.csv")
    found = set()
    for time in map(office.at, range(0, 24 * 60, 60)):
        for signal, payload in (readings | {"occupied": str(office.is_working_time(time))}).items():
            site.send(time, f"office/{signal}", payload)
        advice = site._advisor.advice_in_force("office")
        text = " ".join(Explainer(site._forecaster, "UTC", "C").explain(advice))
        found.update(re.findall(r"(\w+) can go from", text))
    assert sorted(found) == told
