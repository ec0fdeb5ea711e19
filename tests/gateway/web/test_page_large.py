"""Finding one's way among hundreds of zones, at a desk and on a phone."""

import re

import pytest

from tests.support.broker import wait_for
from tests.support.browsing import SCREENS, check_view, opened
from tests.support.live_site import live_site

expect = pytest.importorskip("playwright.sync_api", reason="needs playwright").expect
expect.set_options(timeout=60_000)

WING = "Faculty of Applied Sciences, east wing, second floor, seminar room"
ZONES = [*(f"Room {number}" for number in range(448, 0, -1)), f"{WING} A", f"{WING} B"]
POINTS = "zone,signal,topic\n" + "".join(f'"{z}",battery,cell/{n}\n' for n, z in enumerate(ZONES))


@pytest.fixture(scope="module")
def site(browser, tmp_path_factory):
    low = {f"cell/{number}": "5" for number in range(100, 140)}
    with live_site(tmp_path_factory.mktemp("site"), POINTS, low) as site:
        yield site


@pytest.fixture(params=SCREENS)
def page(browser, site, request):
    with opened(browser, site.daemon.url, request.param) as page:
        expect(page.locator("#map-count")).to_have_text("400 of 450 zones")
        yield page


def row(page, zone):
    return page.locator(f'#map a[data-key="row {zone}"]')


def test_a_search_opens_the_zone_that_was_named_and_outlasts_a_reload(page):
    page.get_by_label("Find a zone").fill("room 12")
    page.keyboard.press("Enter")
    expect(page.locator("#zone-name")).to_have_text("Room 12")
    page.get_by_role("link", name="All zones").click()
    expect(row(page, "Room 12")).to_be_focused()

    page.get_by_label("Find a zone").fill("seminar")
    names = page.locator("#map .name")
    expect(names).to_have_text(ZONES[-2:])
    assert names.evaluate_all("all => all.every((name) => name.scrollWidth <= name.clientWidth)")
    check_view(page, "long-names")

    page.get_by_label("Find a zone").fill("34")
    page.get_by_label("Zones to show").select_option("Needing attention")
    page.reload()
    expect(names).to_have_text([f"Room {n}" for n in (*range(348, 339, -1), 334)])


def test_back_from_an_attention_link_or_a_far_row_returns_to_the_place(page):
    page.get_by_text("37 more").click()
    page.get_by_role("button", name="Show more").click()
    for link in (page.locator(".attention").get_by_text("Room 310"), row(page, "Room 20")):
        link.scroll_into_view_if_needed()
        top = link.bounding_box()["y"]
        link.click()
        expect(page.locator("#zone-name")).to_be_focused()
        page.go_back()
        expect(link).to_be_focused()
        assert link.bounding_box()["y"] == pytest.approx(top, abs=2)


def test_the_focus_stays_with_its_room_when_the_list_changes(browser, site):
    url = f"{site.daemon.url}/#show=attention"
    with opened(browser, url) as desktop, opened(browser, url, "phone") as phone:
        row(desktop, "Room 340").focus()
        row(phone, "Room 347").focus()
        site.devices.publish(f"cell/{ZONES.index('Room 347')}", "100")
        expect(row(desktop, "Room 347")).to_have_count(0)
        expect(row(desktop, "Room 340")).to_be_focused()
        expect(phone.locator("#map-count")).to_be_focused()


def test_a_stopped_daemon_and_a_changed_password_are_told_apart(browser, site, monkeypatch):
    daemon, url = site.daemon, f"{site.daemon.url.replace('//', '//anyone:old@')}/#zone=Room+1"
    with opened(browser, url) as desktop, opened(browser, url, "phone") as phone:
        for page in (desktop, phone):
            expect(page.locator("#zone-scorecard")).to_contain_text("Nothing is scored yet")
        daemon.kill()
        for page in (desktop, phone):
            expect(page.locator("#offline")).to_contain_text("zonecast is not answering")
        monkeypatch.setenv("ZONECAST_HTTP__PASSWORD", "new")
        daemon.start(wait=False)
        wait_for(lambda: daemon.get("/healthz")[0], "the server")
        for page in (desktop, phone):
            expect(page.locator("#offline")).to_contain_text("no longer takes this password")
            check_view(page, "password", full_page=False)
    with opened(browser, url.replace(":old@", ":new@")) as page:
        expect(page.locator("#zone-state")).to_have_text(re.compile("Starting|Abstaining"))
