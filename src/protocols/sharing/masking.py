"""Changes between the forms of a sharing, and the product of masked values."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from protocols.arrays.operation import operation
from protocols.arrays.rings import Ring
from protocols.arrays.shared import FIRST, SECOND, THIRD, Form, Linear, Shape, Shared

if TYPE_CHECKING:
    from protocols.sharing.trio import Trio


@operation
async def deal(mpc: "Trio", make: Callable[[], np.ndarray], shape: Shape, ring: Ring) -> Shared:
    """What the third computes by `make`, as two terms at the pair. One element is sent."""
    like = mpc.placeholder(shape, ring)
    terms = await _split(mpc, [make()] if mpc.role == THIRD else [], [like])
    return mpc.terms(lambda: terms[0], shape, ring)


@operation
async def settle(mpc: "Trio", x: Shared) -> Shared:
    """Two terms. The third, if it has one of its own, deals it to the pair."""
    if x.form != Form.TRIO:
        return x.replace(x.held_as(Form.PAIR), form=Form.PAIR)
    dealt = await mpc.deal(lambda: x.parts[0], x.shape, x.ring)
    terms = [x.ring.add(term, x.parts[0], out=term) for term in dealt.parts]
    return x.replace(terms, form=Form.PAIR)


@operation
async def mask_all(mpc: "Trio", *arrays: Shared) -> list[Shared]:
    """One round: two elements from two terms, and three from three.

    Each of the pair sends the other tᵢ − rᵢ, for an rᵢ that it draws with the third, and m is the
    sum of the two. The rest of x is λ = r₁ + r₂ + t₃. Without t₃, the rᵢ are λ's summands; with
    it, the third splits λ afresh.
    """
    pending = list({id(x): x for x in arrays if x.form != Form.MASKED}.values())
    if not pending:
        return list(arrays)
    shares: list[np.ndarray] = []
    wholes: list[np.ndarray] = []
    if mpc.in_pair:
        shares = [mpc.draw(THIRD, x) for x in pending]
        hidden = [x.ring.subtract(x.parts[0], r) for x, r in zip(pending, shares, strict=True)]
        await mpc.send(mpc.partner, hidden, pending)
        wholes = await mpc.receive(mpc.partner, pending)
        for x, whole, mine in zip(pending, wholes, hidden, strict=True):
            x.ring.add(whole, mine, out=whole)
    elif mpc.role == THIRD:
        shares = [mpc.draw(FIRST, x) for x in pending]
        wholes = [mpc.draw(SECOND, x) for x in pending]
        for x, whole, share in zip(pending, wholes, shares, strict=True):
            for summand in (share, *x.parts):
                x.ring.add(whole, summand, out=whole)
    if wholes and (fresh := [i for i, x in enumerate(pending) if x.form == Form.TRIO]):
        dealt = await _split(mpc, [wholes[i] for i in fresh], [pending[i] for i in fresh])
        for i, share in zip(fresh, dealt, strict=True):
            shares[i] = share
    masked = {
        id(x): x.replace([shares[i], wholes[i]] if wholes else [], form=Form.MASKED)
        for i, x in enumerate(pending)
    }
    return [masked.get(id(x), x) for x in arrays]


def product(mpc: "Trio", bilinear: Linear, x: Shared, y: Shared) -> Shared:
    """(m + λ)(n + μ) = mn + mμ + λn + λμ.

    The pair know m and n and have shares of λ and μ, so they share all but the last product,
    which the third knows. No term may be sent as it is: each tells of x and y.
    """
    if not x.form == y.form == Form.MASKED:
        raise ValueError("a product needs masked operands; see mpc.mask")
    if mpc.in_pair:
        (lam, m), (mu, n) = x.parts, y.parts
        term = np.asarray(bilinear(m, x.ring.add(mu, n) if mpc.role == FIRST else mu))
        x.ring.add(term, bilinear(lam, n), out=term)
    else:
        masks = (z.parts[1] if z.parts else z.ring.zeros(z.shape) for z in (x, y))
        term = np.asarray(bilinear(*masks))
    terms = [term] if x.parts else []
    return x.replace(terms, shape=term.shape, fraction=x.fraction + y.fraction, form=Form.TRIO)


async def _split(
    mpc: "Trio", secrets: Sequence[np.ndarray], like: Sequence[Shared]
) -> list[np.ndarray]:
    """Shares of the third's arrays: the first draws its own, and the second is sent the rest.

    The third gets the first's.
    """
    if mpc.role == THIRD:
        drawn = [mpc.draw(FIRST, x) for x in like]
        rest = [x.ring.subtract(s, r) for x, s, r in zip(like, secrets, drawn, strict=True)]
        await mpc.send(SECOND, rest, like)
        return drawn
    if mpc.role == SECOND:
        return await mpc.receive(THIRD, like)
    return [mpc.draw(THIRD, x) for x in like] if mpc.role == FIRST else []


async def mask_known(mpc: "Trio", known: np.ndarray | None, like: Shared) -> Shared:
    """The masked form of m + λ, given m at the pair and λ at the third. One element is sent."""
    if known is None:
        return like
    return like.replace([*await _split(mpc, [known], [like]), known])
