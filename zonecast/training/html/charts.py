"""Charts as inline SVG: light enough to draw for hundreds of zones, with no extra installed."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zonecast.inference.calendar import Span, date_of
from zonecast.timebase import BINS_PER_DAY, BINS_PER_HOUR
from zonecast.training.html.page import Html, element

Values = NDArray[Any]

_LEFT, _RIGHT, _TOP, _BOTTOM = 46, 22, 8, 38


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
        decade = 10 ** np.floor(np.log10(most / 5))
        step = next(decade * size for size in (1, 2, 5, 10) if 5 * decade * size >= most)
        return cls([step * n for n in range(int(np.ceil(most / step)) + 1)])

    def place(self, values: Any, start: float, end: float) -> Any:
        return np.interp(values, (self.ticks[0], self.ticks[-1]), (start, end)).round(1)


def line_chart(
    caption: str, x: Axis, y: Axis, lines: Mapping[str, tuple[Values, Values]], dots: bool = False
) -> Html:
    """The first line is the subject: it lies on top, and gets the dots."""
    width, height = 440, 240
    across, up = (_LEFT, width - _RIGHT), (height - _BOTTOM, _TOP)
    parts = [_label(x.title, sum(across) / 2, height - 4)]
    parts += [_label(format(tick, x.style), x.place(tick, *across), up[0] + 16) for tick in x.ticks]
    for tick in y.ticks:
        level = y.place(tick, *up)
        parts.append(element("path", d=f"M{_LEFT} {level}H{across[1]}", class_="rule"))
        parts.append(_label(format(tick, y.style), _LEFT - 6, level + 4, "end"))
    colours = {name: f"var(--series{number})" for number, name in enumerate(lines)}
    for number, (name, (xs, ys)) in reversed(list(enumerate(lines.items()))):
        known = ~np.isnan(ys)
        points = list(zip(x.place(xs[known], *across), y.place(ys[known], *up), strict=True))
        path = " ".join(f"{left:g},{top:g}" for left, top in points)
        marks = [element("polyline", points=path, class_="line")]
        if dots and number == 0:
            marks += [element("circle", cx=left, cy=top, r=3.5) for left, top in points]
        parts.append(element("g", *marks, style=f"color:{colours[name]}", fill="currentColor"))
    return _figure(caption, colours, width, height, parts)


def calendar_chart(caption: str, span: Span, kinds: Values, colours: Mapping[str, str]) -> Html:
    """Days run across and hours down. A bin's kind is an index into `colours`, or -1 for none.

    Days with nothing in them are left out.
    """
    width, height = 1000, 230
    across, down = (_LEFT, width - _RIGHT), (_TOP, height - _BOTTOM // 2)
    known = kinds >= 0
    shown, day = np.unique(span.day[known], return_inverse=True)
    days = len(shown)
    cells = np.full((days, BINS_PER_DAY), -1)
    cells[day, span.slot[known]] = kinds[known]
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
        _label(f"{date_of(int(shown[n])):%a %d %b}", dates.place(n, *across), height - 3)
        for n in range(0, days - days // 30, 7 * (days // 63 + 1) if days > 21 else 3)
    ] + [
        _label(f"{hour:02}:00", _LEFT - 6, slots.place(hour * BINS_PER_HOUR, *down) + 4, "end")
        for hour in range(0, 24, 6)
    ]
    return element("div", _figure(caption, colours, width, height, [plot, *labels]), class_="wide")


def _label(text: str, x: float, y: float, anchor: str = "middle") -> Html:
    return element("text", text, x=f"{x:g}", y=f"{y:g}", text_anchor=anchor)


def _figure(
    caption: str, colours: Mapping[str, str], width: int, height: int, parts: Iterable[Html]
) -> Html:
    keys = (
        element("span", element("i", style=f"color:{colour}"), name, class_="key")
        for name, colour in colours.items()
    )
    chart = element("svg", *parts, viewBox=f"0 0 {width} {height}", role="img", aria_label=caption)
    legend = element("div", *(part for key in keys for part in (key, " ")))
    return element("figure", element("figcaption", caption), chart, legend)
