"""A page in a real browser, at a desk or on a phone. The `browser` fixture is in a conftest."""

import os
from contextlib import contextmanager
from pathlib import Path

SCREENS = {
    "desktop": {"viewport": {"width": 1280, "height": 800}},
    "phone": {"viewport": {"width": 360, "height": 740}, "has_touch": True},
}


@contextmanager
def opened(browser, url, screen="desktop", **options):
    """A page, in a time zone that is not the site's, that must raise no error and stay at home."""
    with browser.new_context(timezone_id="Asia/Tokyo", **SCREENS[screen] | options) as context:
        page, errors, requests = context.new_page(), [], []
        page.on("pageerror", lambda error: errors.append(error.message))
        page.on("console", lambda line: errors.append(line.text))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(url)
        yield page
    assert [error for error in errors if "Failed to load resource" not in error] == []
    assert all("127.0.0.1:" in address.split("/")[2] for address in requests)


def check_view(page, name, *, full_page=True):
    """It must not scroll sideways. With SCREENSHOTS=FOLDER, a picture of it is left there."""
    width = page.viewport_size["width"]
    if folder := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{name}-{width}.png"), full_page=full_page)
    assert page.evaluate("document.documentElement.scrollWidth") <= width
