"""The two secret engines, and how parties set one up."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from actors import BadInput, Party, Stream
from actors.errors import unknown_party
from protocols.arrays.engine import DEFAULT_FRACTION
from protocols.arrays.shared import THIRD, Form, Shared
from protocols.sharing.trio import Trio


class Replicated(Trio):
    """Three parties, each with two of three summands. Inputs and results are kept that way."""

    masks_inputs = True

    @property
    def audience(self) -> Sequence[str]:
        return self.names

    async def finish(self, *arrays: Shared) -> list[Shared]:
        return await self.mask_all(*arrays)


class Additive(Trio):
    """Two servers with a term each, who mask values only when a product needs it.

    The dealer expands the masks from seeds, sends corrections, and sees no opened value.
    """

    masks_inputs = False

    @property
    def audience(self) -> Sequence[str]:
        return self.names[:THIRD]

    def scope(self, operation: str) -> AbstractContextManager[Any]:
        """All that the dealer does could be done in advance, but for inputs of its own."""
        is_dealing = self.role == THIRD and operation not in ("input", "share")
        return self.me.phase("/offline") if is_dealing else nullcontext()

    async def finish(self, *arrays: Shared) -> list[Shared]:
        return [await self.settle(x) if x.form == Form.TRIO else x for x in arrays]


async def replicated(
    me: Party, parties: Sequence[str], *, fraction: int = DEFAULT_FRACTION
) -> Replicated:
    """Secret arrays among three parties, of whom no two may collude.

    All three run the same code. Any other party may call this too, to give inputs and get outputs.
    """
    return Replicated(me, fraction, parties, await _agree_on_keys(me, parties))


async def additive(
    me: Party, servers: Sequence[str], dealer: str, *, fraction: int = DEFAULT_FRACTION
) -> Additive:
    """Secret arrays between two servers with a dealer, of whom no two may collude.

    All three run the same code. Any other party may call this too, to give inputs and get outputs.
    """
    names = [*servers, dealer]
    return Additive(me, fraction, names, await _agree_on_keys(me, names))


SCHEMES = ("replicated", "additive")


async def start(
    scheme: str, me: Party, names: Sequence[str], *, fraction: int = DEFAULT_FRACTION
) -> Trio:
    """Either engine by name. The last of the three names is the dealer, if there is one."""
    if scheme == "additive":
        return await additive(me, names[:-1], names[-1], fraction=fraction)
    return await replicated(me, names, fraction=fraction)


async def _agree_on_keys(me: Party, names: Sequence[str]) -> dict[int, Stream]:
    if len(names) != 3 or len(set(names)) != 3:
        raise BadInput(f"secret arrays need three different parties in all, not {list(names)}")
    if unknown := set(names) - set(me.parties):
        raise unknown_party(unknown.pop(), me.parties)
    peers = sorted(set(names) - {me.name}) if me.name in names else []
    with me.phase("/setup"):
        return {names.index(peer): await me.shared_random(peer) for peer in peers}
