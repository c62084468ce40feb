"""Who sends how much to whom, with the quieter parties of a large run taken together."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from actors import Cost

MOST_PARTIES = 12


class Matrix(NamedTuple):
    names: list[str]
    position: dict[str, int]
    """Of every party, among the names."""
    bytes: list[list[int]]
    messages: list[list[int]]


def traffic_matrix(cost: Cost) -> Matrix:
    volume = Counter(dict.fromkeys(cost.trace, 0))
    for link in cost.links:
        volume.update({link.sender: link.bytes, link.receiver: link.bytes})
    names = list(volume)
    if len(names) > MOST_PARTIES:
        busiest = dict(volume.most_common(MOST_PARTIES - 1))
        names = [*filter(busiest.__contains__, names), f"{len(names) - len(busiest):,} others"]
    position = dict.fromkeys(volume, len(names) - 1) | {n: i for i, n in enumerate(names[:-1])}
    cells = np.zeros((2, len(names), len(names)), np.int64)
    for link in cost.links:
        cells[:, position[link.sender], position[link.receiver]] += link.bytes, link.messages
    return Matrix(names, position, *cells.tolist())
