import csv
import json
import subprocess
import sys
from html.parser import HTMLParser

import pytest

from tests.support import office
from tests.support.cost import cost_of
from tests.support.flats import Flats, days, found, plant
from zonecast.cli import main
from zonecast.testing import SteppedSite

NAMES = ("<script>alert(1)</script>", "=1+1", "Café 会議室", "@home", "plain")
PRICES = '[report]\ntariff = 0.2\ncurrency = "<i>"\n[http]\npassword = "hunter2"\n'


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder, flats = tmp_path_factory.mktemp("flats"), Flats(5, 12, depth=3, zones=NAMES)
    plant(flats, "too_cold", 0, days(2, 6))
    flats.run().blank(days(8, 9))
    path = office.write_site(folder, PRICES)
    flats.write_points(folder)
    flats.store(path)
    return path


@pytest.fixture
def report(capsys):
    def run(*arguments, code=0):
        assert main(["report", *map(str, arguments)]) == code
        printed = capsys.readouterr()
        return json.loads(printed.out) if "--json" in arguments else printed.out + printed.err

    return run


def test_an_export_gives_the_report_of_the_state_that_it_came_from(site, report, tmp_path, capsys):
    stored = report("-c", site, "--json")
    assert stored["saving_money"] > 0
    assert found(stored) == {(NAMES[0], "too_cold")}
    assert stored["alarms"][0]["devices"] == ["temperature 0"]
    assert stored["groups"]["Floor 1"]["saving_kwh"] == stored["saving_kwh"]
    assert main(["export", str(tmp_path / "h.csv"), "-c", str(site)]) == 0
    capsys.readouterr()
    from_file = report(tmp_path / "h.csv", "--timezone", "UTC", "--tariff", 0.2, "--json")
    for key in ("saving_share", "saving_money", "setback_hours", "advised_hours", "kelvin_hours"):
        assert from_file[key] == pytest.approx(stored[key], rel=1e-3)


def test_both_dates_are_part_of_the_period_and_an_empty_one_says_so(site, report):
    week = report("-c", site, "--since", "2026-01-06", "--until", "2026-01-12", "--json")
    assert (week["coverage"], week["zones"]["plain"]["setback_hours"]) == (1, 49)
    text = report("-c", site, "--since", "2027-01-01", "--until", "2027-01-31")
    assert "no data in this period" in text
    assert "too little data" in text


class _Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += f"{data}|"


def test_names_stay_text_in_the_page_and_the_sheet(site, report, tmp_path):
    for name in ("r.html", "r.csv"):
        assert "estimate" in report("-c", site, "--out", tmp_path / name)
    page = _Page((tmp_path / "r.html").read_text(encoding="utf-8"))
    assert not page.tags & {"script", "link", "img"}
    assert all(f"|{name}|" in page.text for name in (*NAMES, "<i>", "no data"))
    assert "hunter2" not in page.text
    with (tmp_path / "r.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    names = ["test", "Floor 1", NAMES[0], "'=1+1", NAMES[2], "'@home", "plain"]
    assert [row["name"] for row in rows] == names
    assert (rows[2]["findings"], rows[2]["saving_co2_kg"]) == ("too_cold", "")


def test_a_fahrenheit_site_reads_fahrenheit(site, report):
    other = site.with_name("fahrenheit.toml")
    other.write_text('[site]\nname = "f"\ntimezone = "UTC"\ntemperature_unit = "F"')
    assert "Under 59.0 °F" in report("-c", other)


def test_a_history_with_no_setbacks_claims_no_saving_and_gives_the_proxy(report, tmp_path):
    path = tmp_path / "h.csv"
    times = (office.at(15 * n).isoformat() for n in range(4 * 96))
    path.write_text(
        "time,temperature,outdoor_temperature\n" + "".join(f"{t},20,5\n" for t in times)
    )
    figures = report(path, "--timezone", "UTC", "--json")
    assert (figures["saving_share"], figures["setback_share"]) == (None, None)
    assert figures["months"] == [{"month": "2026-11", "energy_proxy": -15 * 96, "days": 4}]


def test_a_meter_with_no_zone_is_the_sites_live_and_in_a_history(report, tmp_path):
    flats = Flats(2, 4, depth=3).run()
    total = flats.columns.pop("hvac_power").sum(axis=1)
    with flats.write(tmp_path / "h.csv").open() as file:
        rows = list(csv.DictReader(file))
    meter = [
        {"time": row["time"], "hvac_power": kw} for row, kw in zip(rows[::2], total, strict=True)
    ]
    with (tmp_path / "h.csv").open("w") as file:
        sheet = csv.DictWriter(file, [*rows[0], "hvac_power"])
        sheet.writeheader()
        sheet.writerows(rows + meter)
    assert report(tmp_path / "h.csv", "--timezone", "UTC", "--json")["saving_basis"] == [
        "site_meter"
    ]

    points = office.POINTS + ",hvac_power,boiler,,W\nhall,hvac_power,a,,\nhall,hvac_power,b,,\n"
    live = SteppedSite(office.write_site(tmp_path, points=points), office.EVENING)
    for topic, payload in (("boiler", "9000"), ("a", "1"), ("b", "0.5")):
        live.send(office.EVENING, topic, payload)
    live.advance(office.at(15))
    assert (live.advice("hall")["hvac_power"], live.advice("hall")["site_hvac_power"]) == (1.5, 9)
    assert "hvac_power" not in live.advice("office")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--out", "r.pdf"], "r.pdf: end the name in .html"),
        (["--since", "2026-02-01", "--until", "2026-01-01"], "before it begins"),
        (["--since", "1926-01-01"], "at most 3,700 days"),
        (["--tariff", "-1"], "--tariff"),
        (["--timezone", "UTC"], "the site file gives the time zone"),
    ],
)
def test_a_wrong_option_is_named(site, report, arguments, cause):
    assert cause in report("-c", site, *arguments, code=2)


def test_it_replaces_no_input_and_asks_for_what_is_missing(site, report, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "already uses" in report("-c", site, "--out", site.with_name("points.csv"), code=2)
    assert "needs --timezone" in report("h.csv", code=2)
    assert "no state yet" in report("-c", office.write_site(tmp_path), code=2)


@pytest.mark.accept
def test_a_stored_year_of_370_zones_takes_30_s_and_300_mb(tmp_path):
    site = office.write_site(tmp_path, PRICES)
    subprocess.run([sys.executable, "-m", "tests.support.flats", site, "370", "365"], check=True)
    output, cpu_s, peak_mb = cost_of("report", "-c", site, "--out", tmp_path / "r.html")
    print(f"{cpu_s:.0f} s of CPU, {peak_mb:.0f} MB")
    assert "5 Jan 2026 to 4 Jan 2027, 370 zones" in output
    assert cpu_s < 30
    assert peak_mb < 300
