"""A user's model: its trees, what a client must be told to use them, and its own `predict`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from actors import BadInput
from protocols.tree.model import Forest, Tree

MAX_CODES = 2**20
"""For one categorical feature that is known by its codes alone."""


@dataclass(frozen=True, kw_only=True)
class Schema:
    """How to write queries and read answers. The provider sends it to the client."""

    features: int
    float_bits: int
    names: list[str] | None = None
    categories: list[tuple[int, list[Any]]] = field(default_factory=list)
    """Each categorical feature and its values. Two more slots follow: unknown, and missing."""
    missing: tuple[float, float] | None = None
    """The ends of a range of numbers that count as missing too, in numerical features."""
    absent_is_missing: bool = False
    """Whether what a sparse matrix leaves out is missing, or else zero."""
    takes_missing: bool = True
    takes_infinity: bool = True
    labels: list[Any] | None = None
    """None for a regression."""
    zero_is_positive: bool = False
    link: str | None = "identity"
    """What turns scores into values or probabilities; None if a classifier has only labels."""
    whole: bool = False
    """Whether predictions are integers."""


@dataclass(frozen=True, kw_only=True)
class Reference:
    """A plaintext evaluation of `Queries`."""

    name: str
    predict: Callable[[Any], np.ndarray]
    probabilities: Callable[[Any], np.ndarray]
    precision: float = 0
    """How far its rounding may move a result, as a share of the largest, if not in float64."""


@dataclass(frozen=True)
class Model:
    forest: Forest
    schema: Schema
    reference: Callable[[], Reference] | None
    """By the model's own library, if it has one and that is installed."""

    @classmethod
    def of(
        cls,
        trees: Sequence[Tree],
        bias: np.ndarray,
        schema: Schema,
        reference: Callable[[], Reference] | None = None,
    ) -> Self:
        if schema.names is not None and len(schema.names) != schema.features:
            raise BadInput(f"it has {schema.features} features, but {len(schema.names)} names")
        forest = Forest(
            trees=trees,
            features=schema.features,
            float_bits=schema.float_bits,
            bias=bias,
            slots={feature: len(values) + 2 for feature, values in schema.categories},
            zero_is_positive=schema.zero_is_positive,
            relative=schema.link == "softmax",
        )
        return cls(forest, schema, reference)


def set_bits(words: np.ndarray) -> np.ndarray:
    """The members of a set that is stored as 32-bit words."""
    return np.flatnonzero(np.unpackbits(words.astype("<u4").view(np.uint8), bitorder="little"))


def padded_codes(greatest: int) -> list[int]:
    """The codes from 0 up to a power of two, which hides the greatest in use."""
    if greatest >= MAX_CODES:
        raise BadInput(f"a category's code, {greatest:,}, is over the limit of {MAX_CODES - 1:,}")
    return list(range(1 << max(greatest, 1).bit_length()))
