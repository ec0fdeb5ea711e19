"""The status page in a real browser, against the real daemon."""

import re
import signal

import pytest

from tests.support.browsing import check_view, opened
from tests.support.shown_site import ODD_NAMES, ZONES, api, shown_site

playwright = pytest.importorskip("playwright.sync_api", reason="needs playwright")
expect = playwright.expect
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def site(browser, tmp_path_factory):
    with shown_site(tmp_path_factory.mktemp("site"), site='temperature_unit = "F"') as site:
        yield site


@pytest.fixture
def daemon(site):
    return site[0]


@pytest.fixture
def page(browser, daemon):
    with opened(browser, daemon.url) as page:
        yield page


def names(page):
    return page.locator("#map .name")


def row(page, zone):
    return page.locator("#map a").filter(has=page.get_by_text(zone, exact=True))


def test_the_site_view_shows_alarms_first_in_the_sites_time_and_unit(page):
    first_card = page.locator("main .card").first
    expect(first_card).to_contain_text("The room is too cold")
    expect(first_card.get_by_role("link")).to_have_text(["cellar"])
    expect(page.locator("#clock")).to_contain_text("Tue 21:")
    expect(page.locator("#site-tiles")).to_contain_text("1 of 1 up")
    expect(row(page, "office")).to_contain_text("Set back")
    expect(row(page, "office")).to_contain_text("68.0 °F")
    expect(row(page, "cellar")).to_contain_text("No presence sensor")


def test_the_heat_map_draws_a_window_under_its_hours(page, daemon):
    office = api(daemon, "/api/zones/office")
    window = office["empty_windows"][0]
    strip = row(page, "office").locator(".strip").bounding_box()
    bar = row(page, "office").locator(".window").first.bounding_box()
    midnight = page.locator("#map-head").get_by_text("Wed").bounding_box()

    def hours(x):
        return 24 * (x - strip["x"]) / strip["width"]

    assert hours(bar["x"]) == pytest.approx(0, abs=0.1)
    length = (window["end"] - window["start"]) / 3_600_000
    assert hours(bar["x"] + bar["width"]) == pytest.approx(length, abs=0.1)
    assert hours(midnight["x"] + midnight["width"] / 2) == pytest.approx(3, abs=0.1)
    expect(row(page, "office").locator(".strip")).to_have_css(
        "background-image", re.compile("gradient")
    )


def test_search_ignores_case_and_accents_and_filters_narrow_the_map(page):
    page.get_by_label("Find a zone").fill("CAFE 会")
    expect(names(page)).to_have_text([ODD_NAMES[-1]])
    page.get_by_label("Find a zone").fill("nowhere")
    expect(page.get_by_text("No zone matches.")).to_be_visible()
    page.get_by_label("Find a zone").clear()
    page.get_by_label("Zones to show").select_option("Needing attention")
    expect(names(page)).to_have_text(["cellar"])
    page.get_by_label("Zones to show").select_option("Set back now")
    expect(names(page)).to_have_text(["office"])


def test_the_zone_view_shows_windows_devices_scores_and_reasons(page, daemon):
    row(page, "office").click()
    expect(page.locator("#zone-state")).to_have_text("Set back")
    expect(page.locator("#windows tbody tr").first).to_contain_text("21:00 until Wed")
    expect(page.locator("#windows tbody tr").first).to_contain_text("60.8–84.2 °F")
    sensor = page.locator("#devices tr", has_text="office/occupied")
    expect(sensor).to_contain_text(re.compile(r"OK\d\d min ago"))
    expect(page.locator("#zone-tiles")).to_contain_text("a setback, to hold now")
    expect(page.locator("#zone-scorecard tbody tr").first).to_contain_text("Time set back")
    expect(page.locator("#zone-scorecard")).to_contain_text("for the usual schedule")
    sentences = api(daemon, "/api/zones/office")["explanation"]
    expect(page.locator("#explanation li")).to_have_text(sentences)


def test_a_keyboard_finds_a_zone_reads_its_charts_and_comes_back(page):
    expect(names(page)).to_have_text(ZONES)
    page.keyboard.press("/")
    page.keyboard.type("offi")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="office")).to_be_focused()

    while not page.locator("#occupancy input:focus").count():
        page.keyboard.press("Tab")
    for _ in range(4 * 5):
        page.keyboard.press("ArrowLeft")
    expect(page.locator("#occupancy .legend")).to_contain_text("Tue 16:00")
    expect(page.locator("#occupancy .legend")).to_contain_text("Someone was there yes")
    expect(page.locator("#occupancy .plot .unknown")).to_have_count(1)  # while it was starting
    page.keyboard.press("Tab")
    page.keyboard.press("End")
    expect(page.locator("#setpoints .legend")).to_contain_text("Wed 20:45")
    expect(page.locator("#setpoints .legend")).to_contain_text(
        re.compile(r"°F \([\d.]+–[\d.]+\s°F\)")
    )

    page.keyboard.press("Escape")
    expect(row(page, "office")).to_be_focused()


def test_odd_zone_names_stay_text_and_open_their_own_zone(page):
    for name in ODD_NAMES:
        row(page, name).click()
        expect(page.locator("#zone-name")).to_have_text(name)
        expect(page.locator("#devices")).to_contain_text(f"other/{ODD_NAMES.index(name)}")
        page.go_back()
    assert page.locator("main img").count() == 0


def test_a_link_to_a_mistyped_zone_suggests_the_right_one(page, daemon):
    page.goto(f"{daemon.url}/#zone=ofice")
    expect(page.get_by_text("did you mean 'office'?")).to_be_visible()


def test_both_views_fit_a_phone_in_the_dark(browser, daemon):
    with opened(browser, daemon.url, "phone", color_scheme="dark") as page:
        for name, link, content in [
            ("site", "#", "#map a"),
            ("zone", "#zone=office", "#windows td"),
        ]:
            page.goto(f"{daemon.url}/{link}")
            expect(page.locator(content).first).to_be_visible()
            check_view(page, f"dark-{name}")
        background = page.evaluate("getComputedStyle(document.body).backgroundColor")
        assert max(map(int, re.findall(r"\d+", background))) < 50


def test_an_arrival_shows_without_a_reload_and_so_does_a_stopped_daemon(site, page):
    """It comes last, since it changes the site."""
    daemon, client = site
    row(page, "office").focus()
    client.publish("office/occupied", "true")
    expect(row(page, "office")).to_contain_text("Normal")
    expect(row(page, "office")).to_be_focused()

    daemon.process.send_signal(signal.SIGTERM)
    expect(page.locator("#offline")).to_contain_text("zonecast is not answering")
    daemon.process.wait()
    daemon.start()
    expect(page.locator("#offline")).to_be_hidden()
