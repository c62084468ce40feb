"""Line charts on logarithmic axes, as SVG.

A plotting library would add megabytes to each report, or a second to each run that writes one.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from scenarios.reports.rendering import render

WIDTH, LEFT, RIGHT, TOP, BOTTOM = 540, 70, 505, 34, 264
_BENDS = 8

Point = tuple[float, float]


class Axis(NamedTuple):
    title: str
    format: Callable[[float], str] = "{:,g}".format
    power: int = 0
    """If not 0, lines are linear in this power of x between points; else they look straight."""


class Mark(NamedTuple):
    """A vertical line with a label."""

    x: float
    label: str


@dataclass
class Chart:
    title: str
    x: Axis
    y: Axis
    series: dict[str, Sequence[Point]]
    """Points that a logarithmic axis has no place for are left out."""
    marks: list[Mark] = field(default_factory=list)
    paired: bool = False
    """Whether the series come in twos of one colour, the second dashed."""

    def __post_init__(self) -> None:
        drawable = {
            name: sorted(
                point
                for point in dict(points).items()
                if all(0 < value < math.inf for value in point)
            )
            for name, points in self.series.items()
        }
        self.series = {name: points for name, points in drawable.items() if points}

    @property
    def height(self) -> int:
        return BOTTOM + 52 + 18 * self._legend()[-1][1]

    def svg(self) -> str:
        xs, ys = zip(*(point for points in self.series.values() for point in points), strict=True)
        return render(
            "chart.svg",
            chart=self,
            x=_Scale(xs, LEFT, RIGHT, margin=0),
            y=_Scale(ys, BOTTOM, TOP, margin=0.06),
            legend=self._legend(),
            box={"width": WIDTH, "left": LEFT, "right": RIGHT, "top": TOP, "bottom": BOTTOM},
        )

    def line(self, points: Sequence[Point]) -> list[Point]:
        if not (power := self.x.power):
            return list(points)
        line = list(points[:1])
        for (x1, y1), (x2, y2) in pairwise(points):
            for x in (x1 * (x2 / x1) ** (step / _BENDS) for step in range(1, _BENDS + 1)):
                line.append((x, y1 + (y2 - y1) * (x**power - x1**power) / (x2**power - x1**power)))
        return line

    def _legend(self) -> list[tuple[int, int]]:
        """Each name's left edge and its line, from 1. A lone series without a name has none."""
        places, left, line = [], LEFT, 1
        for name in self.series:
            width = 34 + round(6.5 * len(name))
            if left > LEFT and left + width > WIDTH:
                left, line = LEFT, line + 1
            places.append((left, line if name else 0))
            left += width
        return places


def side_by_side(charts: Sequence[Chart]) -> str:
    """One SVG file."""
    height = max(chart.height for chart in charts)
    return render("figure.svg", charts=charts, width=WIDTH, height=height)


class _Scale:
    def __init__(self, values: Sequence[float], start: int, end: int, margin: float) -> None:
        low, high = math.log10(min(values)), math.log10(max(values))
        # At least a factor of four, so that a flat line looks flat.
        pad = max(margin * (high - low), (0.6 - (high - low)) / 2)
        self._low, self._high, self._start, self._end = low - pad, high + pad, start, end

    def __call__(self, value: float) -> float:
        share = (math.log10(value) - self._low) / (self._high - self._low)
        return round(self._start + share * (self._end - self._start), 1)

    def covers(self, value: float) -> bool:
        return value > 0 and self._low - 1e-9 <= math.log10(value) <= self._high + 1e-9

    def ticks(self, most: int) -> list[float]:
        decades = range(math.floor(self._low), math.ceil(self._high) + 1)
        for digits in ((1, 1.5, 2, 3, 5, 7), (1, 2, 5), (1, 3), (1,)):
            ticks = [float(f"{digit}e{decade}") for decade in decades for digit in digits]
            if len(ticks := list(filter(self.covers, ticks))) <= most:
                break
        return ticks[:: math.ceil(len(ticks) / most)]
