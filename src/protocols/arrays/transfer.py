"""Numbers into and out of secret arrays."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from actors import BadInput
from protocols.arrays.encoding import decode, encode
from protocols.arrays.operation import operation
from protocols.arrays.rings import Ring
from protocols.arrays.shared import Shape, Shared

if TYPE_CHECKING:
    from protocols.arrays.engine import Engine


@operation
async def input(
    mpc: "Engine",
    owner: str,
    value: Any,
    shape: int | Sequence[int],
    *,
    fraction: int | None = None,
    bits: int = 64,
    boolean: bool = False,
    masked: bool = False,
) -> Shared:
    """Share the owner's value. Everyone else passes None, and the same public description.

    Numbers are fixed point; `fraction=0` makes them integers, and `boolean` unsigned words
    shared by XOR. `masked` shares a value straight into the form that products need.
    """
    shape, ring, fraction = _describe(mpc, shape, fraction, bits, boolean)
    words = None
    if value is not None:
        words = encode(value, ring, fraction).astype(ring.dtype)
        if words.shape != shape:
            raise BadInput(f"the input of {owner!r} has the shape {words.shape}, not {shape}")
    return (await mpc.share(owner, words, shape, ring, masked)).replace(fraction=fraction)


@operation
async def reveal(
    mpc: "Engine", x: Shared, to: str | Sequence[str] | None = None
) -> np.ndarray | None:
    """The value of x at the parties named, and None at the others.

    By default it goes to the computing parties, which a dealer is not one of.
    """
    if not isinstance(x, Shared):
        raise BadInput(f"reveal takes one secret array, not a {type(x).__name__}")
    recipients = mpc.audience if to is None else [to] if isinstance(to, str) else to
    words = await mpc.open(x, recipients)
    return None if words is None else decode(words, x.ring, x.fraction)


async def output(
    mpc: "Engine",
    shape: int | Sequence[int],
    *,
    fraction: int | None = None,
    bits: int = 64,
    boolean: bool = False,
) -> np.ndarray:
    """At a party outside the computation: receive what the others `reveal` to it."""
    expected = mpc.placeholder(*_describe(mpc, shape, fraction, bits, boolean))
    return np.asarray(await mpc.reveal(expected, mpc.me.name))


def _describe(
    mpc: "Engine", shape: Any, fraction: int | None, bits: int, boolean: bool
) -> tuple[Shape, Ring, int]:
    fraction = 0 if boolean else mpc.fraction if fraction is None else fraction
    if not (boolean or 0 <= fraction <= bits - 2):
        raise BadInput(f"{fraction} fractional bits do not fit {bits}; for integers, fraction=0")
    return np.broadcast_shapes(shape), Ring(bits, boolean), fraction
