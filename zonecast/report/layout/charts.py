"""Charts by day or by month. What is unknown is left as a shaded gap, and never drawn across."""

from collections.abc import Mapping, Sequence

import numpy as np

from zonecast.bins import Flags
from zonecast.html.charts import Axis, figure, label, round_step, series_colours
from zonecast.html.page import Html, element
from zonecast.report.days import runs
from zonecast.report.totals import Numbers

_LEFT, _RIGHT, _TOP, _BOTTOM = 58, 8, 8, 22
_LABEL_WIDTH = 85
_GAP, _MARK = "var(--missing)", "var(--marked)"


class _Plot:
    """A frame with a column for each name, and a vertical axis that holds two values."""

    def __init__(self, names: Sequence[str], ends: tuple[float, float], size: tuple[int, int]):
        self.size = width, height = size
        step = round_step(max(ends[1] - ends[0], 1) * (1.5 if height < 160 else 1))
        least = int(np.floor(ends[0] / step))
        self._axis = Axis(
            [step * n for n in range(least, max(int(np.ceil(ends[1] / step)), least + 1) + 1)]
        )
        self.column = (width - _LEFT - _RIGHT) / len(names)
        every = int(np.ceil(_LABEL_WIDTH / self.column))
        self.frame = [
            label(names[at], self.x(at + 0.5), height - 5)
            for at in range(0, len(names), every)
            if self.x(at + 0.5) < width - _LABEL_WIDTH / 3
        ]
        for tick in self._axis.ticks:
            rule = element("path", d=f"M{_LEFT} {self.y(tick)}H{width - _RIGHT}", class_="rule")
            text = f"{tick:,.10g}".replace("-", "−")
            self.frame += [rule, label(text, _LEFT - 6, self.y(tick) + 4, "end")]

    def x(self, position: float) -> float:
        return round(_LEFT + position * self.column, 1)

    def y(self, value: float) -> float:
        return float(self._axis.place(value, self.size[1] - _BOTTOM, _TOP))

    def shaded(self, flags: Flags, colour: str) -> Html:
        foot = self.size[1] - _BOTTOM
        path = "".join(
            f"M{self.x(a)} {_TOP}H{self.x(b)}V{foot}H{self.x(a)}z" for a, b in runs(flags)
        )
        return element("path", d=path, style=f"fill:{colour}")

    def drawn(
        self,
        caption: str,
        keys: Mapping[str, str],
        bands: Mapping[str, tuple[Flags, str]],
        marks: list[Html],
    ) -> Html:
        shown = {name: band for name, band in bands.items() if band[0].any()}
        keys = {**keys, **{name: colour for name, (_, colour) in shown.items()}}
        parts = [*(self.shaded(*band) for band in shown.values()), *self.frame, *marks]
        return figure(caption, keys, *self.size, parts)


def day_lines(
    caption: str, names: Sequence[str], series: Mapping[str, Numbers], marked: Flags
) -> Html:
    """The first series is the subject. The `marked` days are shaded."""
    values = np.array(list(series.values()))
    plot = _Plot(names, (np.nanmin(values), np.nanmax(values)), (440, 130))
    colours, lines = series_colours(series), []
    for name, line in reversed(list(series.items())):
        path = "".join(
            "M"
            + " ".join(f"{plot.x(at + 0.5):g},{plot.y(line[at]):g}" for at in range(*run))
            + "h0"
            for run in runs(~np.isnan(line))
        )
        lines.append(element("path", d=path, class_="line", style=f"color:{colours[name]}"))
    bands = {"days found": (marked, _MARK), "no data": (np.isnan(values[0]), _GAP)}
    return plot.drawn(caption, colours, bands, lines)


def bars(caption: str, names: Sequence[str], series: Mapping[str, Numbers]) -> Html:
    """Each series is stacked on the one before."""
    values = np.array(list(series.values()))
    edges = np.cumsum(np.vstack([np.zeros(len(names)), values]), axis=0)
    plot = _Plot(names, (np.nanmin(edges), np.nanmax(edges)), (760, 170))
    colours, marks = series_colours(series), []
    for colour, feet, heads in zip(colours.values(), edges, edges[1:], strict=False):
        path = "".join(
            f"M{plot.x(at + 0.12)} {plot.y(feet[at])}V{plot.y(heads[at])}"
            f"H{plot.x(at + 0.88)}V{plot.y(feet[at])}z"
            for at in np.flatnonzero(~np.isnan(heads)).tolist()
        )
        marks.append(element("path", d=path, style=f"fill:{colour}"))
    return plot.drawn(caption, colours, {"no data": (np.isnan(values[0]), _GAP)}, marks)
