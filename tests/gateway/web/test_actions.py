"""Each action and its undo in a real browser, down to the thermostats and up to ThingsBoard."""

import re
from datetime import timedelta
from urllib.parse import urlencode

import pytest

from tests.support.browsing import SCREENS, check_view, opened
from tests.support.live_site import START
from tests.support.operated_site import ODD_ZONE, in_force, operated_site, undo_everything

playwright = pytest.importorskip("playwright.sync_api", reason="needs playwright")
expect = playwright.expect
expect.set_options(timeout=30_000)


def import_an_empty_flat(daemon):
    """For three cold weeks its door has stayed shut, and it has been kept at 21 °C."""
    times = (START - timedelta(minutes=1 + 15 * n) for n in range(21 * 96, 0, -1))
    rows = (f"{time.isoformat()},flat 1,0,21,21,0" for time in times)
    header = "time,zone,door_open,heat_setpoint,temperature,outdoor_temperature"
    (daemon.folder / "history.csv").write_text("\n".join([header, *rows]))
    daemon.command("import", daemon.folder / "history.csv")


@pytest.fixture(scope="module")
def site(browser, tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    with operated_site(folder, prepare=import_an_empty_flat, ticks=2) as site:
        yield site


@pytest.fixture(scope="module", params=SCREENS)
def screen(request, browser, site):
    with opened(browser, site.daemon.url, request.param) as page:
        yield page


@pytest.fixture
def page(screen, site):
    yield screen
    undo_everything(site)


def go(page, site, **place):
    page.goto(f"{site.daemon.url}/#{urlencode(place)}")
    if "zone" in place:  # until then, the last zone is shown with its own buttons
        expect(page.locator("#zone-name")).to_have_text(place["zone"])
    words = {"zone": "this zone", "group": "the group", "": "the site"}[next(iter(place), "")]
    expect(page.locator("#control")).to_contain_text(f"Pause {words}")


def wait_for_flat(site, number, degrees):
    """On its thermostat, and in ThingsBoard."""
    site.devices.wait_for(f"flat{number}/heat", degrees)
    site.wait_for_thingsboard(f"flat {number}", "recommended_from", degrees)


def press(within, name):
    within.get_by_role("button", name=name, exact=True).first.click()


def undo(page, words):
    page.locator("#control").get_by_role("button", name=re.compile(f"^Undo: {words}")).click()
    expect(page.locator("#action-result")).to_contain_text("Undid action")


def test_a_vacancy_by_dates_is_corrected_in_the_form_paused_and_undone(page, site):
    go(page, site, zone="flat 2")
    bar, form = page.locator("#control"), page.get_by_role("dialog")
    press(bar, "Vacant…")
    expect(form.get_by_label("First day")).to_have_value("2026-02-03")  # in Tokyo it is the 4th
    form.get_by_label("Last day").fill("2026-02-01")
    press(form, "Declare vacant")
    expect(form.get_by_role("alert")).to_have_text("2026-02-03/2026-02-01 ends before it starts.")
    check_view(page, "vacant-form", full_page=False)
    assert in_force(site) == []
    form.get_by_label("Last day").fill("2026-02-20")
    page.keyboard.press("Enter")
    expect(bar).to_contain_text("Declared flat 2 vacant, Tue 3 Feb 2026 to Fri 20 Feb 2026")
    wait_for_flat(site, 2, 16)

    bar.get_by_role("button", name="Pause this zone").dblclick(delay=100)
    wait_for_flat(site, 2, 21)
    site.wait_for_thingsboard("flat 2", "abstain_reason", "advice is paused")
    expect(bar).to_contain_text("Paused flat 2")
    check_view(page, "zone-paused", full_page=False)
    press(bar, "Resume this zone")
    wait_for_flat(site, 2, 16)
    page.locator("#action-result").get_by_role("button", name="Undo: Resumed").click()
    wait_for_flat(site, 2, 21)
    undo(page, "Paused flat 2")
    wait_for_flat(site, 2, 16)
    undo(page, "Declared flat 2 vacant")
    wait_for_flat(site, 2, 21)
    newest = page.locator("#action-log li").first
    expect(newest).to_contain_text(re.compile(r"21:\d\d · pageUndid action \d+: Declared flat 2"))


def test_the_site_and_a_group_take_weekly_hours_times_and_a_pause(page, site):
    go(page, site)
    bar, form = page.locator("#control"), page.get_by_role("dialog")
    press(bar, "Vacant…")
    form.get_by_label("Weekly").check()
    form.get_by_label("From", exact=True).fill("19:00")
    form.get_by_label("Until").fill("09:00")
    press(form, "Declare vacant")
    expect(form.get_by_role("alert")).to_have_text("Choose at least one day.")
    form.get_by_label("Tue").check()
    check_view(page, "weekly-form", full_page=False)
    press(form, "Declare vacant")
    expect(page.locator("#action-result")).to_contain_text("The site file still pauses archive")
    wait_for_flat(site, 2, 16)
    press(bar, "Pause the site")
    wait_for_flat(site, 2, 21)
    site.wait_for_thingsboard("", "site_paused", True)
    expect(bar).to_contain_text("Paused by an operator")
    check_view(page, "site-paused")
    press(bar, "Resume the site")
    wait_for_flat(site, 2, 16)

    go(page, site, group="flats")
    press(bar, "Comfortable…")
    form.get_by_label("Times", exact=True).check()
    form.get_by_label("Until").fill("2026-02-03T23:30")
    check_view(page, "times-form", full_page=False)
    press(form, "Keep comfortable")
    expect(bar).to_contain_text("the group flats comfortable, Tue 3 Feb 2026 21:00 to 23:30")
    wait_for_flat(site, 2, 21)
    undo(page, "Declared the group flats comfortable")
    wait_for_flat(site, 2, 16)
    press(bar, "Pause the group")
    wait_for_flat(site, 2, 21)
    press(bar, "Resume the group")
    wait_for_flat(site, 2, 16)


def test_a_confirmed_vacancy_that_a_door_ends_is_declared_again_in_one_step(page, site):
    go(page, site, zone="flat 1")
    press(page, "Confirm vacant…")
    check_view(page, "confirm-form", full_page=False)
    press(page.get_by_role("dialog"), "Confirm vacant")
    wait_for_flat(site, 1, 16)
    site.devices.publish("flat1/door", "true")
    wait_for_flat(site, 1, 21)
    site.devices.publish("flat1/door", "false")
    expect(page.locator("#control")).to_contain_text("A sign of life has ended it in flat 1.")
    check_view(page, "vacancy-ended", full_page=False)
    press(page, "Declare vacant again")
    wait_for_flat(site, 1, 16)
    assert len(in_force(site)) == 1
    undo(page, "Declared flat 1 vacant")
    wait_for_flat(site, 1, 21)


def test_a_mute_takes_an_alarm_off_the_list_and_leaves_it_raised_in_thingsboard(page, site):
    go(page, site, zone="cellar")
    attention = page.locator("#zone-attention .attention")
    press(attention, "Mute…")
    page.keyboard.press("Escape")  # it closes the form, and stays in the zone
    press(attention, "Mute…")
    page.get_by_role("dialog").get_by_label("For").select_option("3 days")
    check_view(page, "mute-form", full_page=False)
    press(page.get_by_role("dialog"), "Mute")
    expect(page.locator("#control")).to_contain_text('too cold" for cellar until Fri 6 Feb 2026')
    expect(attention).to_have_count(0)
    check_view(page, "muted", full_page=False)
    site.wait_for_thingsboard("cellar", "alarm_too_cold", True)
    assert site.zone("cellar")["alarm_too_cold"]
    undo(page, "Muted")
    expect(attention).to_contain_text("too cold")


def test_an_odd_name_stays_text(page, site):
    go(page, site, zone=ODD_ZONE)
    press(page.locator("#control"), "Comfortable…")
    expect(page.get_by_role("dialog")).to_contain_text(f"Keep {ODD_ZONE} comfortable")
    press(page.get_by_role("dialog"), "Keep comfortable")
    expect(page.locator("#control")).to_contain_text(f"Declared {ODD_ZONE} comfortable")
    assert page.locator("img[src=x]").count() == 0
