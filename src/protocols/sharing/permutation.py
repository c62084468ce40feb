"""Secret permutations, as three factors: each is known to two parties, and unknown to the other."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from protocols.arrays.operation import operation
from protocols.arrays.rings import Ring
from protocols.arrays.shared import FIRST, OUTSIDER, SECOND, THIRD, Form, Shared
from protocols.kernels.permutations import check_order, invert, random_order
from protocols.sharing.openings import check_owner

if TYPE_CHECKING:
    from protocols.sharing.trio import Trio

# The factors in the order in which they are applied, each named by the role that lacks it.
_STEPS = (SECOND, FIRST, THIRD)


@dataclass(frozen=True)
class Permutation:
    """One party's two factors. They are independent and uniform, whatever the permutation."""

    size: int
    factors: dict[int, np.ndarray] = field(repr=False)

    def __len__(self) -> int:
        return self.size

    @cached_property
    def inverses(self) -> dict[int, np.ndarray]:
        return {absent: invert(factor) for absent, factor in self.factors.items()}


def random_permutation(mpc: "Trio", size: int) -> Permutation:
    factors = {
        _remaining(mpc.role, other): random_order(stream, size)
        for other, stream in mpc.streams.items()
    }
    return Permutation(size, factors)


@operation
async def input_permutation(mpc: "Trio", owner: str, order: Any, size: int) -> Permutation:
    """The two factors that the third knows come from seeds; the owner sends the pair the last."""
    check_owner(mpc, owner, order)
    order = None if order is None else check_order(order, size)
    factors = {
        _remaining(role, THIRD): random_order(stream, size)
        for role, stream in (await mpc.admit(owner)).items()
    }
    ring = Ring(max(size - 1, 1).bit_length())
    if order is not None:
        factors[THIRD] = invert(factors[SECOND][factors[FIRST]])[order]
        for name in mpc.names[:THIRD]:
            if name != owner:
                await mpc.me.send(name, ring.pack(factors[THIRD].astype(ring.dtype)))
    elif mpc.in_pair:
        factors[THIRD] = ring.unpack(await mpc.me.recv(owner), (size,)).astype(np.intp)
    held = set(_STEPS) - {mpc.role} if mpc.role != OUTSIDER else set()
    return Permutation(size, {absent: factors[absent] for absent in held})


@operation
async def rearrange(
    mpc: "Trio", permutation: Permutation, arrays: Sequence[Shared], inverse: bool = False
) -> list[Shared]:
    """For each factor, the party that lacks it gives up its term, and the other two permute theirs.

    It draws a fresh mask with one of them, and sends the masked term to the other, who is never
    the third. That is three elements in all, in two rounds; fewer if it starts with no term.
    """
    last_form = Form.TRIO if inverse else Form.PAIR
    if mpc.role == OUTSIDER:
        return [x.replace(form=last_form) for x in arrays]
    factors = permutation.inverses if inverse else permutation.factors
    steps = _STEPS[::-1] if inverse else _STEPS
    terms = [_first_term(mpc, x, steps[0]) for x in arrays]
    for absent in steps:
        giving = [i for i, x in enumerate(arrays) if absent != steps[0] or _has_term(x, absent)]
        if giving:
            like = [arrays[i] for i in giving]
            changed = await _give_up(mpc, absent, [terms[i] for i in giving], like)
            for i, term in zip(giving, changed, strict=True):
                terms[i] = term
        if mpc.role != absent:
            terms = [term.take(factors[absent], axis=0) for term in terms]
    holds = inverse or mpc.in_pair
    return [
        x.replace([term] if holds else [], form=last_form)
        for x, term in zip(arrays, terms, strict=True)
    ]


async def _give_up(
    mpc: "Trio", absent: int, terms: list[np.ndarray], like: list[Shared]
) -> list[np.ndarray]:
    """The terms, once those of `absent` have been moved to the other two."""
    keeper = FIRST if absent == THIRD else THIRD
    receiver = _remaining(absent, keeper)
    if mpc.role == receiver:
        moved = await mpc.receive(absent, like)
    else:
        moved = [mpc.draw(_remaining(mpc.role, receiver), x) for x in like]
    for x, term, words in zip(like, terms, moved, strict=True):
        (x.ring.subtract if mpc.role == absent else x.ring.add)(term, words, out=words)
    if mpc.role != absent:
        return moved
    await mpc.send(receiver, moved, like)
    return [x.ring.zeros(x.shape) for x in like]


def _has_term(x: Shared, role: int) -> bool:
    return x.form == Form.TRIO or (x.form == Form.PAIR and role != THIRD)


def _first_term(mpc: "Trio", x: Shared, absent: int) -> np.ndarray:
    """Any two parties hold all of a masked value, so it starts without a term at `absent`."""
    if x.form == Form.MASKED and absent == SECOND and mpc.role != FIRST:
        return mpc.components(x)[SECOND] if mpc.role == THIRD else x.ring.zeros(x.shape)
    return x.held_as(Form.TRIO)[0]


def _remaining(one: int, other: int) -> int:
    return FIRST + SECOND + THIRD - one - other
