"""The answers in the clear, from the ids as spelled. It shares no code with the protocol."""

from collections import defaultdict
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import polars as pl

from scenarios.goram.graphs import EdgeList
from scenarios.goram.queries import Question


def expected_answers(
    graphs: Sequence[EdgeList], questions: Sequence[Question], numeric: bool
) -> list[Any]:
    """Only the out-edges of the vertices asked about leave the tables."""
    asked = pl.Series([name for question in questions for name in question.ids], dtype=pl.String)
    targets, times = defaultdict(list), defaultdict(list)
    for graph in graphs:
        rows = graph.sources.is_in(asked.implode()).arg_true()
        sources = graph.sources.gather(rows).to_list()
        for source, target in zip(sources, graph.targets.gather(rows), strict=True):
            targets[source].append(target)
        if graph.times is not None:
            for source, time in zip(sources, graph.times[rows.to_numpy()].tolist(), strict=True):
                times[source].append(tuple(time))
    neighbours = defaultdict(set, {source: set(ends) for source, ends in targets.items()})

    def answer(question: Question) -> Any:
        ids = question.ids
        match question.kind:
            case "edge":
                return ids[1] in neighbours[ids[0]]
            case "cycle":
                return all(ids[i] in neighbours[ids[i - 1]] for i in range(len(ids)))
            case "neighbors":
                return sorted(neighbours[ids[0]], key=lambda v: (Decimal(v) if numeric else 0, v))
            case "count":
                return len(neighbours[ids[0]])
            case "degree":
                return len(targets[ids[0]])
        assert question.period
        return sum(question.period[0] <= time <= question.period[1] for time in times[ids[0]])

    return [answer(question) for question in questions]
