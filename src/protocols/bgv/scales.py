"""Sums of real tensors as sums of integers that cannot wrap, from public bounds alone."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from protocols.bgv.parameters import LARGEST
from protocols.bgv.tensors import Shape, Sum, Tensor, Term


class Operand(NamedTuple):
    """The integers nearest to `scale` times a tensor."""

    tensor: Tensor
    scale: float


class IntegerTerm(NamedTuple):
    negative: bool
    operands: tuple[Operand, ...]
    is_matmul: bool


@dataclass(frozen=True, eq=False)
class IntegerSum:
    """What a back end computes, exactly. Divided by `scale`, it is the real sum."""

    shape: Shape
    terms: tuple[IntegerTerm, ...]
    constant: int
    scale: float


def quantise(real: Sum) -> IntegerSum:
    """The finest scale at which the worst case, rounding included, is within `LARGEST`."""
    scale = LARGEST / real.bound
    while True:
        scale *= 0.95
        scales = [_split(term, scale * abs(term.weight)) for term in real.terms]
        constant = round(real.constant * scale)
        reach = sum(t.reach(s, rounding=0.5) for t, s in zip(real.terms, scales, strict=True))
        if reach + abs(constant) <= LARGEST:
            break
    terms = tuple(
        IntegerTerm(term.weight < 0, tuple(map(Operand, term.factors, own)), term.is_matmul)
        for term, own in zip(real.terms, scales, strict=True)
    )
    return IntegerSum(real.shape, terms, constant, scale)


def _split(term: Term, scale: float) -> tuple[float, ...]:
    """Scales for the factors that multiply to `scale`, and leave them equally precise."""
    if len(term.factors) == 1:
        return (scale,)
    left, right = term.factors
    if left.whole:
        return 1.0, scale
    even = math.sqrt(scale * right.bound * left.sparsity / (left.bound * right.sparsity))
    if left is right:
        return even, even
    # At a round scale, sums with the same left factor often share its ciphertexts.
    rounded = 2.0 ** round(math.log2(even))
    return rounded, scale / rounded
