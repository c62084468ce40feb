"""What the experiments share: their axes, and the way from a sweep to a file in docs/figures."""

import logging
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

from actors import log_to_stderr
from netsim.units import format_bytes, format_seconds
from scenarios.reports.chart import Axis, Chart, Point, side_by_side
from scenarios.sweeps.results import Sweep

FOLDER = Path(__file__).parent.parent / "docs" / "figures"
BYTES, TIME = Axis("bytes", format_bytes), Axis("time", format_seconds)

log_to_stderr(logging.INFO)


def lines(
    sweep: Sweep, name: str, x: str, y: str, keep: Callable[[dict[str, Any]], bool] = bool
) -> dict[str, list[Point]]:
    """Column `y` against column `x`, with a line for each `name`, such as "{method} on {net}"."""
    if failures := sweep.failures():
        raise SystemExit("\n".join(failures))
    series = defaultdict(list)
    for row in filter(keep, sweep.table.rows(named=True)):
        series[name.format_map(row)].append((row[x], row[y]))
    return series


def on(net: str) -> Callable[[dict[str, Any]], bool]:
    return lambda row: row["net"] == net


def save(name: str, *charts: Chart) -> None:
    (FOLDER / f"{name}.svg").write_text(side_by_side(charts), encoding="utf-8")
    for chart in charts:
        print(chart.title)
        for label, points in chart.series.items():
            cells = (f"{chart.x.format(x)}: {chart.y.format(y)}" for x, y in points)
            print(f"  {label}  {'; '.join(cells)}")
