"""A user's model: its trees, what a client must be told to use them, and its own `predict`."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from protocols.tree.model import Forest


@dataclass(frozen=True, kw_only=True)
class Schema:
    """How to write queries and read answers. The provider sends it to the client."""

    features: int
    float_bits: int
    names: list[str] | None = None
    categories: list[tuple[int, list[Any]]] = field(default_factory=list)
    """Each categorical feature and its values. Two more slots follow: unknown, and missing."""
    missing: tuple[float, float] | None = None
    """The ends of a range of values that count as missing too."""
    takes_missing: bool = True
    takes_infinity: bool = True
    labels: list[Any] | None = None
    """None for a regression."""
    link: str = "identity"
    """What turns scores into predictions or probabilities; see `answers`."""
    whole: bool = False
    """Whether predictions are integers."""

    def slots(self) -> dict[int, int]:
        return {feature: len(values) + 2 for feature, values in self.categories}


@dataclass(frozen=True, kw_only=True)
class Reference:
    """A plaintext evaluation, which takes the columns of a `Queries`."""

    name: str
    predict: Callable[[Any], np.ndarray]
    probabilities: Callable[[Any], np.ndarray] | None = None
    precision: float = 1e-13
    """Two probabilities this close differ only by its rounding."""


@dataclass(frozen=True)
class Model:
    forest: Forest
    schema: Schema
    reference: Callable[[], Reference | None] = lambda: None
    """By the model's own library, if it has one and that is installed."""


def slot_sides(count: int, chosen: Any, *, side: bool, unknown: bool, missing: bool) -> np.ndarray:
    """Whether each slot of a feature goes left, given that the `chosen` categories go to `side`."""
    listed = np.isin(np.arange(count), chosen)
    return np.append(listed if side else ~listed, [unknown, missing]).astype(bool)


def padded(codes: int) -> list[int]:
    """Codes from 0 up to a power of two, which hides how many are in use."""
    return list(range(1 << max(codes - 1, 0).bit_length()))
