"""Time against latency and bandwidth, and where one variant overtakes another."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from actors import Diverged, Replayer
from netsim import Network
from netsim.units import SECOND, format_rate, format_seconds
from scenarios.reports.chart import Axis, Chart, Mark, Point

TIME = Axis("time", format_seconds)
_TIE = 0.02
_STEPS = 400_000
"""How many events all the curves of a report may replay; they have fewer points to stay within."""


class Dimension(NamedTuple):
    """A figure of the network. Time is nearly linear in the `power` of its axis."""

    name: str
    axis: Axis
    decades: tuple[int, int]
    read: Callable[[Network], float]
    write: Callable[[Network, float], Network]


LATENCY = Dimension(
    "latency",
    Axis("latency, one way", format_seconds, power=1),
    (-5, -1),
    lambda network: network.latency_s,
    lambda network, seconds: network.override(latency=f"{round(seconds * SECOND)}ns"),
)
BANDWIDTH = Dimension(
    "bandwidth",
    Axis("bandwidth", format_rate, power=-1),
    (6, 10),
    lambda network: network.bandwidth_bit_s,
    lambda network, bit_s: network.override(bandwidth=f"{bit_s}bit/s"),
)


class Curve(NamedTuple):
    chart: Chart
    caption: str


def affordable_points(events: int) -> int:
    """For each of a report's two kinds of curve, if a point of all of them is so many events."""
    return next((count for count in (13, 9, 5) if 2 * count * events <= _STEPS), 3)


def replayed_points(
    replayer: Replayer,
    network: Network,
    dimension: Dimension,
    count: int,
    scale: Mapping[str, float] | None = None,
) -> list[Point]:
    """Over the usual range and at the network's own figure, but for those that need a rerun."""
    values, own = np.logspace(*dimension.decades, count).tolist(), dimension.read(network)
    points = []
    for value in {own, *(x for x in values if not 0.8 * x < own < 1.25 * x)} - {0, np.inf}:
        with suppress(Diverged):
            points.append((value, replayer.seconds(dimension.write(network, value), scale)))
    return points


def curve(
    dimension: Dimension,
    title: str,
    series: Mapping[str, Sequence[Point]],
    rivals: bool = False,
    here: Mark | None = None,
) -> Curve | None:
    """If the series are `rivals`, this marks and words where the fastest changes."""
    chart = Chart(title, dimension.axis, TIME, dict(series))
    if not any(len(points) > 1 for points in chart.series.values()):
        return None
    leaders = fastest(dimension, chart.series) if rivals and len(chart.series) > 1 else []
    changes = [(dimension.axis.format(float(f"{x:.2g}")), x, name) for x, name in leaders[1:]]
    chart.marks = [Mark(x, f"crossover at {text}") for text, x, _ in changes]
    chart.marks += [here] if here else []
    if not leaders:
        return Curve(chart, "")
    if not changes:
        return Curve(chart, f"No crossover: {leaders[0][1]} is fastest, or ties, throughout.")
    later = ", ".join(f"{name} above about {text}" for text, _, name in changes)
    return Curve(chart, f"Crossover: {leaders[0][1]} is fastest at low {dimension.name}, {later}.")


def fastest(dimension: Dimension, series: Mapping[str, Sequence[Point]]) -> list[tuple[float, str]]:
    """Each value from which on another series is the fastest, over the values that all have.

    One takes the lead only if it gets clearly ahead: measured compute is never quite the same.
    """
    times = {name: dict(points) for name, points in series.items()}
    values = sorted(set.intersection(*map(set, times.values())))
    power = dimension.axis.power
    leaders: list[tuple[float, str]] = []
    for position, x in enumerate(values):
        now = {name: own[x] for name, own in times.items()}
        best = min(now, key=now.__getitem__)
        held = now[leaders[-1][1]] if leaders else max(now.values())
        if now[best] * (1 + _TIE) >= held:
            continue
        if leaders:
            old, new = times[leaders[-1][1]], times[best]
            pairs = pairwise(values[: position + 1])
            low, high = max(pair for pair in pairs if new[pair[0]] >= old[pair[0]])
            lead, lag = new[low] - old[low], old[high] - new[high]
            near, far = low**power, high**power
            x = (near + (far - near) * lead / (lead + lag)) ** power
        leaders.append((x, best))
    return leaders
