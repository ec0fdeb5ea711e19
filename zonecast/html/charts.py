"""Charts as inline SVG: light enough to draw for hundreds of zones, with no extra installed."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zonecast.html.page import Html, element
from zonecast.inference.calendar import Span, date_of
from zonecast.timebase import BINS_PER_DAY, BINS_PER_HOUR

Values = NDArray[Any]

_LEFT, _RIGHT, _TOP, _BOTTOM = 46, 22, 8, 38
_WIDTH, _HEIGHT = 440, 240
_ACROSS, _UP = (_LEFT, _WIDTH - _RIGHT), (_HEIGHT - _BOTTOM, _TOP)


@dataclass(frozen=True, slots=True)
class Axis:
    """A chart's axis: its ticks, their number format and its title."""

    ticks: Sequence[float]
    """The first and last are the axis's ends."""
    style: str = "g"
    title: str = ""

    @classmethod
    def up_to(cls, values: Iterable[Values]) -> "Axis":
        """An axis from zero, with round ticks, that holds the values."""
        most = max(np.nanmax(series, initial=0.01) for series in values)
        step = round_step(most)
        return cls([step * n for n in range(int(np.ceil(most / step)) + 1)])

    @classmethod
    def around(cls, values: Values, style: str, title: str = "") -> "Axis":
        """An axis that holds zero and the values, with ticks at least a hundredth apart."""
        least, most = min(values.min(), 0), max(values.max(), 0.01)
        step = max(round_step(most - least), 0.01)
        steps = range(int(np.floor(least / step)), int(np.ceil(most / step)) + 1)
        return cls([step * n for n in steps], style, title)

    def place(self, values: Any, start: float, end: float) -> Any:
        return np.interp(values, (self.ticks[0], self.ticks[-1]), (start, end)).round(1)


def round_step(extent: float) -> float:
    decade = 10.0 ** np.floor(np.log10(extent / 5))
    return float(next(decade * size for size in (1, 2, 5, 10) if 5 * decade * size >= extent))


def _frame(x: Axis, y: Axis) -> list[Html]:
    parts = [label(x.title, sum(_ACROSS) / 2, _HEIGHT - 4)]
    parts += [label(format(at, x.style), x.place(at, *_ACROSS), _UP[0] + 16) for at in x.ticks]
    for tick in y.ticks:
        level = y.place(tick, *_UP)
        parts.append(element("path", d=f"M{_LEFT} {level}H{_ACROSS[1]}", class_="rule"))
        parts.append(label(format(tick, y.style), _LEFT - 6, level + 4, "end"))
    return parts


def series_colours(names: Iterable[str]) -> dict[str, str]:
    return {name: f"var(--series{number})" for number, name in enumerate(names)}


def dot_chart(caption: str, x: Axis, y: Axis, dots: Mapping[str, tuple[float, float]]) -> Html:
    """The first dot is the subject. Later ones are larger rings, so that none hides another."""
    parts, colours = _frame(x, y), series_colours(dots)
    for number, (name, (across, up)) in enumerate(dots.items()):
        dot = element(
            "circle",
            element("title", name),
            cx=x.place(across, *_ACROSS),
            cy=y.place(up, *_UP),
            r=4 + number,
            class_="line",
            style=f"color:{colours[name]}" + ("" if number else ";fill:currentColor"),
        )
        parts.append(dot)
    return figure(caption, colours, _WIDTH, _HEIGHT, parts)


def line_chart(
    caption: str, x: Axis, y: Axis, lines: Mapping[str, tuple[Values, Values]], dots: bool = False
) -> Html:
    """The first line is the subject: it lies on top, and gets the dots."""
    parts, colours = _frame(x, y), series_colours(lines)
    for number, (name, (xs, ys)) in reversed(list(enumerate(lines.items()))):
        known = ~np.isnan(ys)
        points = list(zip(x.place(xs[known], *_ACROSS), y.place(ys[known], *_UP), strict=True))
        path = " ".join(f"{left:g},{top:g}" for left, top in points)
        marks = [element("polyline", points=path, class_="line")]
        if dots and number == 0:
            marks += [element("circle", cx=left, cy=top, r=3.5) for left, top in points]
        parts.append(element("g", *marks, style=f"color:{colours[name]}", fill="currentColor"))
    return figure(caption, colours, _WIDTH, _HEIGHT, parts)


def calendar_chart(caption: str, span: Span, kinds: Values, colours: Mapping[str, str]) -> Html:
    """Days run across and hours down. A bin's kind indexes `colours`, or is -1 for no data."""
    width, height = 1000, 230
    across, down = (_LEFT, width - _RIGHT), (_TOP, height - _BOTTOM // 2)
    if (kinds < 0).any():
        kinds = np.where(kinds < 0, len(colours), kinds)
        colours = {**colours, "no data": "var(--missing)"}
    first_day = int(span.day.min())
    days = int(span.day.max()) + 1 - first_day
    cells = np.full((days, BINS_PER_DAY), -1)
    cells[span.day - first_day, span.slot] = kinds
    runs = []
    for kind, colour in enumerate(colours.values()):
        column, edge = np.nonzero(np.diff(cells == kind, prepend=False, append=False))
        strokes = zip(column[::2], edge[::2], edge[1::2], strict=True)
        path = "".join(f"M{left} {top}V{bottom}" for left, top, bottom in strokes)
        runs.append(element("path", d=path, style=f"stroke:{colour}"))
    plot = element(
        "g",
        *runs,
        transform=f"translate({_LEFT} {_TOP}) "
        f"scale({(across[1] - _LEFT) / days:g} {(down[1] - _TOP) / BINS_PER_DAY:g}) translate(.5)",
        shape_rendering="crispEdges",
    )
    dates, slots = Axis([-0.5, days - 0.5]), Axis([0, BINS_PER_DAY])
    labels = [
        label(f"{date_of(first_day + n):%a %d %b}", dates.place(n, *across), height - 3)
        for n in range(0, days - days // 30, 7 * (days // 63 + 1) if days > 21 else 3)
    ] + [
        label(f"{hour:02}:00", _LEFT - 6, slots.place(hour * BINS_PER_HOUR, *down) + 4, "end")
        for hour in range(0, 24, 6)
    ]
    return element("div", figure(caption, colours, width, height, [plot, *labels]), class_="wide")


def label(text: str, x: float, y: float, anchor: str = "middle") -> Html:
    return element("text", text, x=f"{x:g}", y=f"{y:g}", text_anchor=anchor)


def figure(
    caption: str, colours: Mapping[str, str], width: int, height: int, parts: Iterable[Html]
) -> Html:
    keys = (
        element("span", element("i", style=f"color:{colour}"), name, class_="key")
        for name, colour in colours.items()
    )
    chart = element("svg", *parts, viewBox=f"0 0 {width} {height}", role="img", aria_label=caption)
    legend = element("div", *(part for key in keys for part in (key, " ")))
    return element("figure", element("figcaption", caption), chart, legend)
