"""The final step for one tree: from the leaf reached to the client's answer."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from protocols.arrays.rings import Ring
from protocols.sharing.trio import Trio
from protocols.tree.kernels import chosen_sums
from protocols.tree.layout import Layout
from protocols.tree.maps import deal, from_terms, tell_client
from protocols.tree.model import winners
from protocols.tree.sizes import Sizes


@dataclass(frozen=True)
class OneTree:
    """Each leaf holds its answer as a word, which its own bit picks. Nothing is rounded."""

    words: np.ndarray
    ring: Ring
    sizes: Sizes

    @classmethod
    async def share(cls, mpc: Trio, sizes: Sizes, layout: Layout | None) -> Self:
        bits = (sizes.classes - 1).bit_length() if sizes.wants_class else 64
        ring, words = Ring(bits, boolean=True), None
        if layout:
            scores = layout.values + layout.forest.bias
            classes = winners(scores, layout.forest.zero_is_positive)[:, None]
            words = classes.astype(ring.dtype) if sizes.wants_class else scores.view(np.uint64)
        held = await deal(mpc, words, (sizes.leaves, sizes.leaf_words), ring)
        return cls(held.astype(np.uint64), ring, sizes)

    async def answer(self, mpc: Trio, reached: np.ndarray) -> np.ndarray | None:
        (term,) = chosen_sums(self.words, reached, np.array([len(reached)]), True)
        words = await tell_client(mpc, from_terms(mpc, term.astype(self.ring.dtype), self.ring))
        if words is None:
            return None
        return words[0].astype(np.intp) if self.sizes.wants_class else words.view(np.float64).T
