"""The final step: from the leaves reached to the client's answer."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from actors import BadInput
from protocols.arrays.circuits import all_set
from protocols.arrays.rings import Ring
from protocols.arrays.shared import Shared, concatenate
from protocols.sharing.masking import mask_known
from protocols.sharing.trio import Trio
from protocols.tree.kernels import chosen_sums
from protocols.tree.layout import Layout
from protocols.tree.maps import CLIENT, PROVIDER, blind, deal, from_blinded, from_terms
from protocols.tree.model import winners
from protocols.tree.sizes import ALL_PAIRS_UP_TO, Sizes

_SCORES = Ring(64)
_SCORE_BITS = 61  # so that differences of scores keep their sign
_TIE = 2**13
"""Sums this close, 2⁻⁴⁸ of their bound, differ by the rounding of float64 alone: they are a tie."""
_DIGIT_BITS = 4


@dataclass(frozen=True)
class OneTree:
    """Each leaf holds its answer as a word, which its own bit picks. Nothing is rounded."""

    words: np.ndarray
    ring: Ring
    sizes: Sizes

    @classmethod
    async def share(cls, mpc: Trio, sizes: Sizes, layout: Layout | None) -> Self:
        bits, width = (
            ((sizes.classes - 1).bit_length(), 1) if sizes.wants_class else (64, sizes.width)
        )
        ring, words = Ring(bits, boolean=True), None
        if layout:
            scores = layout.values + layout.forest.bias
            classes = winners(scores, layout.forest.zero_is_positive)[:, None]
            words = classes.astype(ring.dtype) if sizes.wants_class else scores.view(np.uint64)
        held = await deal(mpc, words, (sizes.leaves, width), ring)
        return cls(held.astype(np.uint64), ring, sizes)

    async def answer(self, mpc: Trio, reached: np.ndarray) -> np.ndarray | None:
        (term,) = chosen_sums(self.words, reached, np.array([len(reached)]), True)
        words = await _open(mpc, from_terms(mpc, term.astype(self.ring.dtype), self.ring))
        if words is None:
            return None
        return words[0].astype(np.intp) if self.sizes.wants_class else words.view(np.float64).T


@dataclass(frozen=True)
class Ensemble:
    """Scores are added up in 64-bit fixed point. No tree's own score is ever opened.

    The bits of the leaves reached are m ^ λ, so as integers m − λ is zero but for a ±1 at one leaf
    of each tree. Its local product with the values is ± that leaf's value, and its sum is the
    sign. One secret product for each tree, and not for each leaf, then puts the sign right.
    """

    values: np.ndarray
    """With a last column of ones, which finds the sign."""
    bias: np.ndarray | None
    sizes: Sizes

    @classmethod
    async def share(cls, mpc: Trio, sizes: Sizes, layout: Layout | None) -> Self:
        values = bias = None
        if layout:
            forest = layout.forest
            exponent = score_exponent(layout) if sizes.wants_class else sizes.exponent
            values, bias = (_fixed(x, exponent) for x in (layout.values, forest.bias))
            if sizes.wants_class:
                # A handicap for each later class settles ties. A lone score is the second class.
                rank = np.arange(sizes.classes)[-sizes.scores :] * (_TIE + sizes.trees)
                bias += (rank if forest.zero_is_positive else -rank).astype(np.uint64)
        held = await deal(mpc, values, (sizes.leaves, sizes.width), _SCORES)
        return cls(np.column_stack([held, np.ones(sizes.leaves, np.uint64)]), bias, sizes)

    async def answer(self, mpc: Trio, reached: np.ndarray) -> np.ndarray | None:
        scores = await self._scores(mpc, reached)
        if self.sizes.wants_class:
            return await _winner(mpc, scores)
        words = await _open(mpc, scores - scores[:1] if self.sizes.relative else scores)
        if words is None:
            return None
        return np.ldexp(words.view(np.int64).T, self.sizes.exponent - _SCORE_BITS)

    async def _scores(self, mpc: Trio, reached: np.ndarray) -> Shared:
        sizes, rows = self.sizes, reached.shape[1]
        sums = chosen_sums(self.values, reached, np.cumsum(sizes.splits_by_tree + 1), False)
        sums = -sums if mpc.role == PROVIDER else sums
        signs = await mask_known(
            mpc, sums[:, -1:], mpc.placeholder((sizes.trees, 1, rows), _SCORES)
        )
        signed = await mpc.mask(from_terms(mpc, sums[:, :-1], _SCORES))
        by_tree = mpc.product(np.multiply, signs, signed)
        (term,) = by_tree.reshape(-1, sizes.scores, rows).sum(axis=0).parts
        return from_terms(mpc, term if self.bias is None else term + self.bias[:, None], _SCORES)


def score_exponent(layout: Layout) -> int:
    """Every score, and every part of one, is under 2**this."""
    bias = layout.forest.bias
    firsts = np.cumsum(layout.splits_by_tree + 1) - layout.splits_by_tree - 1
    largest = np.maximum.reduceat(np.abs(layout.values), firsts).reshape(-1, len(bias))
    with np.errstate(over="ignore"):
        bound = (largest.sum(axis=0) + np.abs(bias)).max()
    if not np.isfinite(bound):
        raise BadInput("the model's scores can add up to more than a float holds")
    return math.frexp(bound)[1]


def _fixed(values: np.ndarray, exponent: int) -> np.ndarray:
    return np.rint(np.ldexp(values, _SCORE_BITS - exponent)).astype(np.int64).view(np.uint64)


async def _winner(mpc: Trio, scores: Shared) -> np.ndarray | None:
    """The class with the highest score: the one that beats each of the others."""
    if len(scores) == 1:
        scores = concatenate([np.zeros(scores.shape, np.int64), scores])
    count = len(scores)
    if count > ALL_PAIRS_UP_TO:
        words = await _open(mpc, await mpc.argmax(scores, axis=0))
        return None if words is None else words.astype(np.intp)
    known = await blind(mpc, scores)
    earlier, later = np.triu_indices(count, 1)
    leads = from_blinded(mpc, known[earlier] - known[later], _SCORES)
    later_wins = await mpc.sign_bit(leads, _DIGIT_BITS)
    by_winner = np.argsort(np.concatenate([later, earlier])).reshape(count, count - 1)
    beats = concatenate([later_wins, ~later_wins])[by_winner.T]
    is_winner = await _open(mpc, (await all_set(mpc, beats))[0])
    return None if is_winner is None else is_winner.argmax(axis=0)


async def _open(mpc: Trio, x: Shared) -> np.ndarray | None:
    return await mpc.open(x, [mpc.names[CLIENT]])
