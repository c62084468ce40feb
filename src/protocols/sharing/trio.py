"""What the replicated and the additive engine have in common, which is nearly everything.

Opening x − λ to two servers, for a mask λ that a dealer shared between them, leaves each of the
three with two of the three summands of x: a Beaver-masked value is a replicated sharing. So one
set of protocols serves both schemes. In all of them the third party only sends, and what it sends
does not depend on any input but its own.

Security is semi-honest, against any one of the three. Each message is hidden by fresh words from
a stream that its receiver does not hold. Any two parties together learn everything.
"""

import copy
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np

from actors import Party, Stream
from protocols.arrays.engine import Engine
from protocols.arrays.rings import Ring
from protocols.arrays.shared import FIRST, OUTSIDER, SECOND, THIRD, Form, Shape, Shared
from protocols.sharing import carries, conversion, masking, openings, permutation, truncation


class Trio(Engine):
    """`names` are in the order of the roles. `streams` are held in common with each other role."""

    masks_inputs: bool

    def __init__(
        self, me: Party, fraction: int, names: Sequence[str], streams: Mapping[int, Stream]
    ) -> None:
        super().__init__(me, fraction)
        self.names = tuple(names)
        self.role = self.role_of(me.name)
        self._roots = streams
        self._lanes: dict[Party, Any] = {me: self}
        self._bind(me)

    share = openings.share
    open = openings.open
    admit = openings.admit
    deal = masking.deal
    mask_all = masking.mask_all
    settle = masking.settle
    product = masking.product
    shift_right = truncation.shift_right
    sign_bit = carries.sign_bit
    zero_bit = carries.zero_bit
    bit_planes = carries.bit_planes
    lift = conversion.lift
    inject = conversion.inject
    random_permutation = permutation.random_permutation
    input_permutation = permutation.input_permutation
    rearrange = permutation.rearrange

    def on(self, lane: Party) -> Self:
        if lane not in self._lanes:
            self._lanes[lane] = copy.copy(self)
            self._lanes[lane]._bind(lane)
        return self._lanes[lane]

    def _bind(self, lane: Party) -> None:
        self.me = lane
        self.streams = {role: root.child(f"mpc{lane.lane}") for role, root in self._roots.items()}
        self.owner_streams: dict[str, dict[int, Stream]] = {}

    def role_of(self, name: str) -> int:
        return self.names.index(name) if name in self.names else OUTSIDER

    @property
    def in_pair(self) -> bool:
        return self.role in (FIRST, SECOND)

    @property
    def partner(self) -> int:
        """The other of the pair."""
        return FIRST + SECOND - self.role

    def placeholder(self, shape: Shape, ring: Ring, fraction: int = 0) -> Shared:
        parts = [] if self.role == OUTSIDER else [ring.zeros(shape)] * 2
        return Shared(parts, shape, ring, fraction, Form.MASKED, self.role)

    def terms(self, make: Callable[[], np.ndarray], shape: Shape, ring: Ring) -> Shared:
        """The array whose two terms the pair compute by `make`."""
        return Shared([make()] if self.in_pair else [], shape, ring, 0, Form.PAIR, self.role)

    def draw(self, other: int, x: Shared) -> np.ndarray:
        """Fresh words in the shape and ring of x, which the other role draws too."""
        return x.ring.random(self.streams[other], x.shape)

    async def send(self, to: int, words: Sequence[np.ndarray], like: Sequence[Shared]) -> None:
        """One message, with each array packed to the width of its counterpart in `like`."""
        packed = [x.ring.pack(part) for part, x in zip(words, like, strict=True)]
        await self.me.send(self.names[to], packed)

    async def receive(self, sender: int, like: Sequence[Shared]) -> list[np.ndarray]:
        packed = await self.me.recv(self.names[sender])
        return [x.ring.unpack(part, x.shape) for part, x in zip(packed, like, strict=True)]

    def components(self, x: Shared) -> dict[int, np.ndarray]:
        """This party's two summands of masked x, each under the role that also holds it."""
        share, whole = x.parts
        if self.role == THIRD:
            return {FIRST: share, SECOND: x.ring.subtract(whole, share)}
        return {THIRD: share, self.partner: whole}
