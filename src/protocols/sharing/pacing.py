"""Keeps the third party from running far ahead of the other two."""

from collections.abc import AsyncIterator, Sequence
from typing import TypeVar

from protocols.arrays.engine import Engine
from protocols.arrays.shared import SECOND, THIRD
from protocols.sharing.trio import Trio

T = TypeVar("T")


async def paced(mpc: Engine, name: str, steps: Sequence[T]) -> AsyncIterator[T]:
    """The steps, of which the third party begins each once the second has begun the one before.

    It needs nothing from the others, so it would else fill their memory with its messages for
    every later step. The signals are empty, and have the lane `name` to themselves.
    """
    for done, step in enumerate(steps):
        if isinstance(mpc, Trio):
            if mpc.role == SECOND and done + 1 < len(steps):
                await mpc.me.parallel({name: lambda lane: lane.send(mpc.names[THIRD], None)})
            elif mpc.role == THIRD and done:
                await mpc.me.parallel({name: lambda lane: lane.recv(mpc.names[SECOND])})
        yield step
