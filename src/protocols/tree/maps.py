"""Linear maps that only the provider knows, applied to secrets that it never sees.

The provider is the engine's third party, so it knows every mask and no masked value. A secret x
is held in one of two ways, each as one plain array at a party:

- *terms*, which add up to x;
- *blinded*, x = m + λ, where the client and the helper know m and the provider λ. That is the
  engine's masked form without the shares of λ, which only a product of two secrets needs.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from protocols.arrays.rings import Ring
from protocols.arrays.shared import FIRST, SECOND, THIRD, Form, Shape, Shared
from protocols.kernels.matmul import matmul
from protocols.kernels.permutations import invert, random_order
from protocols.sharing.trio import Trio

CLIENT, HELPER, PROVIDER = FIRST, SECOND, THIRD


def from_terms(mpc: Trio, term: np.ndarray, ring: Ring) -> Shared:
    return Shared([term], term.shape, ring, 0, Form.TRIO, mpc.role)


def from_blinded(mpc: Trio, known: np.ndarray, ring: Ring) -> Shared:
    """For `sign_bit`, `zero_bit` and `lift`, which read no share of λ; not for `product`."""
    return Shared([ring.zeros(known.shape), known], known.shape, ring, 0, Form.MASKED, mpc.role)


async def blind(mpc: Trio, x: Shared) -> np.ndarray:
    """From terms: the pair mask theirs, and the provider's joins λ. Two elements, one round."""
    (term,) = x.held_as(Form.TRIO)
    known = (await mpc.mask(x.replace([term] if mpc.in_pair else [], form=Form.PAIR))).parts[1]
    return known if mpc.in_pair else x.ring.add(known, term, out=known)


async def hand_over(mpc: Trio, holder: int, term: Any, shape: Shape, ring: Ring) -> np.ndarray:
    """Blinded, from terms at one of the pair and at the provider. One element, one round."""
    like = mpc.placeholder(shape, ring)
    if mpc.role == PROVIDER:
        mask = mpc.draw(holder, like)
        return ring.add(term, mask, out=mask)
    if mpc.role != holder:
        return (await mpc.receive(holder, [like]))[0]
    mask = mpc.draw(PROVIDER, like)
    await mpc.send(mpc.partner, [ring.subtract(term, mask, out=mask)], [like])
    return mask


async def deal(mpc: Trio, secret: Any, shape: Shape, ring: Ring) -> np.ndarray:
    """The provider's array there, and a share of it at each of the pair.

    With A = A₁ + A₂ held so, Ax = A₁m + A₂m + Aλ: each party multiplies the two arrays it holds.
    """
    dealt = await mpc.deal(lambda: secret, shape, ring)
    return dealt.parts[0] if mpc.in_pair else secret


async def tell_client(mpc: Trio, x: Shared) -> np.ndarray | None:
    return await mpc.open(x, [mpc.names[CLIENT]])


@dataclass(frozen=True)
class Matrix:
    held: np.ndarray
    ring: Ring

    @classmethod
    async def share(cls, mpc: Trio, matrix: Any, shape: Shape, ring: Ring) -> Self:
        return cls(await deal(mpc, matrix, shape, ring), ring)

    def times(self, mpc: Trio, blinded: np.ndarray) -> Shared:
        return from_terms(mpc, matmul(self.held, blinded), self.ring)


@dataclass(frozen=True)
class Gather:
    """x[order], for an order without repeats, on terms at the provider and one of the pair.

    That one shuffles its term, masks it and passes it to the other, who picks the rows. The
    shuffle is uniform and the picker does not know it, so neither learns anything of the order.
    One element is sent for each row of x.
    """

    sender: int
    size: int
    ring: Ring
    shuffle: Any
    """At the sender and the provider."""
    picks: Any
    """At the receiver and the provider."""

    @classmethod
    async def share(
        cls, mpc: Trio, sender: int, order: Any, count: int, size: int, ring: Ring
    ) -> Self:
        """The provider's `order` takes `count` of `size` rows."""
        if mpc.role == sender:
            return cls(sender, size, ring, random_order(mpc.streams[PROVIDER], size), None)
        like = mpc.placeholder((count,), Ring(size.bit_length()))
        if mpc.in_pair:
            (picks,) = await mpc.receive(PROVIDER, [like])
            return cls(sender, size, ring, None, picks.astype(np.intp))
        shuffle = random_order(mpc.streams[sender], size)
        picks = invert(shuffle)[order]
        await mpc.send(CLIENT + HELPER - sender, [picks.astype(like.ring.dtype)], [like])
        return cls(sender, size, ring, shuffle, picks)

    async def apply(self, mpc: Trio, term: Any, rows: int) -> Any:
        """The new term. Whichever of the pair has none passes, or gets, None."""
        like = mpc.placeholder((self.size, rows), self.ring)
        if mpc.role == PROVIDER:
            picked = mpc.draw(self.sender, like).take(self.picks, axis=0)
            picked += term.take(self.shuffle[self.picks], axis=0)
            return picked
        if mpc.role != self.sender:
            return (await mpc.receive(self.sender, [like]))[0].take(self.picks, axis=0)
        shuffled = term.take(self.shuffle, axis=0)
        shuffled -= mpc.draw(PROVIDER, like)
        await mpc.send(mpc.partner, [shuffled], [like])
        return None
