"""The final step for several trees: their scores are added up, and no tree's own is opened."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from actors import BadInput
from protocols.arrays.circuits import all_set
from protocols.arrays.rings import Ring
from protocols.arrays.shared import Form, Shared, concatenate
from protocols.sharing.masking import mask_known
from protocols.sharing.trio import Trio
from protocols.tree.kernels import chosen_sums
from protocols.tree.layout import Layout
from protocols.tree.maps import PROVIDER, blind, deal, from_blinded, from_terms, tell_client
from protocols.tree.model import TIE
from protocols.tree.sizes import ALL_PAIRS_UP_TO, Sizes

_WORDS = Ring(64)
_SCORE_BITS = 61  # so that differences of scores keep their sign
_DIGIT_BITS = 4


@dataclass(frozen=True)
class Sums:
    """Adds up the words of the leaves reached.

    The bits of those leaves are m ^ λ, so as integers m − λ is zero but for a ±1 at one leaf of
    each tree. Its local product with the words is ± that leaf's, and its sum is the sign. One
    secret product for each tree, and not for each leaf, then puts the sign right.
    """

    sizes: Sizes
    words: np.ndarray
    """With a last column of ones, which finds the sign."""
    bias: Any
    """At the provider."""

    @classmethod
    async def share(cls, mpc: Trio, sizes: Sizes, words: Any, bias: Any) -> Self:
        held = await deal(mpc, words, (sizes.leaves, sizes.leaf_words), _WORDS)
        return cls(sizes, np.column_stack([held, np.ones(sizes.leaves, np.uint64)]), bias)

    async def of(self, mpc: Trio, reached: np.ndarray) -> Shared:
        """The shape is (words of all scores, rows)."""
        sizes, rows = self.sizes, reached.shape[1]
        sums = chosen_sums(self.words, reached, np.cumsum(sizes.splits_by_tree + 1), False)
        sums = -sums if mpc.role == PROVIDER else sums
        signs = await mask_known(mpc, sums[:, -1:], mpc.placeholder((sizes.trees, 1, rows), _WORDS))
        signed = await mpc.mask(from_terms(mpc, sums[:, :-1], _WORDS))
        by_tree = mpc.product(np.multiply, signs, signed)
        (term,) = by_tree.reshape(sizes.trees // sizes.groups, -1, rows).sum(axis=0).parts
        if mpc.role == PROVIDER:
            term += self.bias.reshape(-1, 1)
        return from_terms(mpc, term, _WORDS)


@dataclass(frozen=True)
class Winner:
    """The class with the highest sum. No sum is opened, so the provider picks a secret scale."""

    sums: Sums

    @classmethod
    async def share(cls, mpc: Trio, sizes: Sizes, layout: Layout | None) -> Self:
        words = bias = None
        if layout:
            forest, scale = layout.forest, _SCORE_BITS - math.frexp(layout.score_bound)[1]
            words, bias = (
                np.rint(np.ldexp(x, scale)).astype(np.int64).view(np.uint64)
                for x in (layout.values, forest.bias)
            )
            # A handicap for each later class settles ties. A lone score is the second class.
            step = int(math.ldexp(TIE * layout.score_bound, scale)) + sizes.trees
            rank = np.arange(sizes.classes)[-sizes.scores :] * step
            bias += (rank if forest.zero_is_positive else -rank).astype(np.uint64)
        return cls(await Sums.share(mpc, sizes, words, bias))

    async def answer(self, mpc: Trio, reached: np.ndarray) -> np.ndarray | None:
        scores = await self.sums.of(mpc, reached)
        if len(scores) == 1:
            scores = concatenate([np.zeros(scores.shape, np.int64), scores])
        count = len(scores)
        if count > ALL_PAIRS_UP_TO:
            words = await tell_client(mpc, await mpc.argmax(scores, axis=0))
            return None if words is None else words.astype(np.intp)
        known = await blind(mpc, scores)
        earlier, later = np.triu_indices(count, 1)
        leads = from_blinded(mpc, known[earlier] - known[later], _WORDS)
        later_wins = await mpc.sign_bit(leads, _DIGIT_BITS)
        by_winner = np.argsort(np.concatenate([later, earlier])).reshape(count, count - 1)
        beats = concatenate([later_wins, ~later_wins])[by_winner.T]
        is_winner = await tell_client(mpc, (await all_set(mpc, beats))[0])
        return None if is_winner is None else is_winner.argmax(axis=0)


@dataclass(frozen=True)
class Scores:
    """The first sum, and how far each other is from it."""

    sums: Sums
    relative: bool
    """Whether the provider hides the first. The helper does not know."""

    @classmethod
    async def share(cls, mpc: Trio, sizes: Sizes, layout: Layout | None, relative: bool) -> Self:
        words = bias = None
        if layout:
            words = sizes.limbs.split(layout.values).reshape(sizes.leaves, -1)
            bias = sizes.limbs.split(layout.forest.bias)
        return cls(await Sums.share(mpc, sizes, words, bias), relative)

    async def answer(self, mpc: Trio, reached: np.ndarray) -> np.ndarray | None:
        limbs, rows = self.sums.sizes.limbs, reached.shape[1]
        sums = (await self.sums.of(mpc, reached)).reshape(-1, limbs.count, rows)
        sums = concatenate([sums[:1], sums[1:] - sums[:1]]).transpose(1, 0, 2)
        (term,) = (await limbs.carry(mpc, sums)).held_as(Form.TRIO)
        if mpc.role == PROVIDER and self.relative:
            term[:, 0] = mpc.me.random().words((limbs.count, rows))
        words = await tell_client(mpc, from_terms(mpc, term, _WORDS))
        if words is None:
            return None
        if self.relative:
            words[:, 0] = 0
        words[:, 1:] += words[:, :1]
        return limbs.join(words).T


def check_range(layout: Layout, sizes: Sizes) -> None:
    """Refuses scores that would overflow, or values that rounding would swamp."""
    bound, limbs = layout.score_bound, sizes.limbs
    most = 2.0**limbs.top if sizes.opens_sums else math.inf
    least = math.ldexp(1e7 * sizes.trees, limbs.exponents[0])
    if sizes.trees > 1 and not bound < most:
        raise BadInput(f"the model's scores can add up to {bound:.1e}; the limit is {most:.1e}")
    if sizes.opens_sums and sizes.scores == 1 and 0 < bound < least:
        raise BadInput(
            f"the model's values are all under {bound:.1e}, and the limit is {least:.1e}; "
            "fit it in a smaller unit"
        )
