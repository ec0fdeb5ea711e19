"""Parts of a self-contained HTML report. Plain strings are escaped; `Html` is markup."""

import html
from collections.abc import Iterable, Sequence
from importlib import resources


class Html(str):
    """Markup that is safe to put in a page."""


def element(tag: str, /, *children: str, **attributes: object) -> Html:
    """In attribute names, `_` stands for `-`, and a trailing one is dropped."""
    written = "".join(
        f' {name.rstrip("_").replace("_", "-")}="{html.escape(str(value))}"'
        for name, value in attributes.items()
    )
    inside = "".join(child if isinstance(child, Html) else html.escape(child) for child in children)
    return Html(
        f"<{tag}{written}>" if tag in {"img", "meta"} else f"<{tag}{written}>{inside}</{tag}>"
    )


def page(title: str, *parts: str) -> Html:
    style = resources.files(__package__).joinpath("report.css").read_text(encoding="utf-8")
    head = element(
        "head",
        element("meta", charset="utf-8"),
        element("meta", name="viewport", content="width=device-width, initial-scale=1"),
        element("title", title),
        element("style", Html(style)),
    )
    body = element("body", heading(title, 1), *parts)
    return Html(f"<!doctype html>{element('html', head, body, lang='en')}\n")


def heading(text: str, level: int = 2) -> Html:
    return element(f"h{level}", text)


def paragraph(*text: str) -> Html:
    return element("p", *text)


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> Html:
    """The first column names the row; the others are set as numbers."""
    head = element("thead", element("tr", *(element("th", cell) for cell in header)))
    body = (element("tr", *(element("td", cell) for cell in row)) for row in rows)
    return element("div", element("table", head, element("tbody", *body)), class_="table")


def grid(*parts: str) -> Html:
    """Lay figures side by side where there is room."""
    return element("div", *parts, class_="grid")


def details(summary: str, *parts: str) -> Html:
    return element("details", element("summary", summary), *parts)
