"""A sweep as the table that a paper prints, in Markdown and LaTeX."""

import html
import re
from collections.abc import Sequence
from typing import NamedTuple

from actors import Figures
from netsim.units import format_bytes, format_rate, format_seconds
from scenarios.sweeps.points import Point

PHASES = ("setup", "offline", "online")
_FIGURES = ("bytes", "rounds", "time")
_LATEX = {
    **{sign: f"\\{sign}" for sign in "&%$#_{}"},
    **{sign: f"{{{sign}}}" for sign in "[]*"},  # after \\ they would be its arguments
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "µ": r"$\mu$",
    "×": r"$\times$",
    "–": "--",
}


class PaperTable(NamedTuple):
    header: list[str]
    rows: list[list[str]]
    """One for each point."""
    labels: int
    """How many columns name the point. The rest come in threes, a phase at a time."""

    @classmethod
    def of(cls, points: Sequence[Point]) -> "PaperTable":
        """It has those of the usual phases that the protocol marks, and the total."""
        phases = [path for path in PHASES if any(path in point.phases for point in points)]
        # Overrides alone can make several networks of one name.
        named = len({repr(point.settings) for point in points}) <= len({p.net for p in points})
        labels = [*points[0].options, *(f"{role} compute" for role in points[0].scale), "network"]
        labels += [] if named else ["latency", "bandwidth"]
        rows = []
        for point in points:
            row = [*point.options.values(), *(f"×{by:g}" for by in point.scale.values()), point.net]
            if not named:
                network = point.network
                row += [format_seconds(network.latency_s), format_rate(network.bandwidth_bit_s)]
            row += [cell for path in phases for cell in _cells(point.phases.get(path))]
            row += ["failed"] * 3 if point.error else _cells(point.total)
            rows.append([" ".join(cell.split()) for cell in row])
        figures = [f"{path} {figure}" for path in [*phases, "total"] for figure in _FIGURES]
        return cls(labels + figures, rows, len(labels))

    def markdown(self) -> str:
        rule = [":--"] * self.labels + ["--:"] * (len(self.header) - self.labels)
        header, *rows = ([*map(_as_markdown, row)] for row in (self.header, *self.rows))
        return "".join(f"| {' | '.join(row)} |\n" for row in (header, rule, *rows))

    def latex(self) -> str:
        """A tabular for the booktabs package."""
        firsts = range(self.labels, len(self.header), 3)
        groups = [rf"\multicolumn{{3}}{{c}}{{{self.header[i].split()[0]}}}" for i in firsts]
        header = [*self.header[: self.labels], *_FIGURES * len(firsts)]
        lines = [
            rf"\begin{{tabular}}{{{'l' * self.labels}{'rrr' * len(firsts)}}}",
            r"\toprule",
            " & ".join([""] * self.labels + groups) + r" \\",
            " ".join(rf"\cmidrule(lr){{{i + 1}-{i + 3}}}" for i in firsts),
            _latex_row(header),
            r"\midrule",
            *map(_latex_row, self.rows),
            r"\bottomrule",
            r"\end{tabular}",
        ]
        return "\n".join(lines) + "\n"


def _cells(figures: Figures | None) -> list[str]:
    if figures is None:
        return ["–"] * 3
    return [format_bytes(figures.bytes), f"{figures.rounds:,}", format_seconds(figures.seconds)]


def _as_markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]|~$!:@]", r"\\\g<0>", html.escape(text, quote=False))


def _latex_row(cells: Sequence[str]) -> str:
    return " & ".join(cell.translate(str.maketrans(_LATEX)) for cell in cells) + r" \\"
