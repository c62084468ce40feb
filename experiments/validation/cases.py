"""The protocols that are timed, and where their parties sit."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import scenarios.catalog
from actors import Party, Program

MB = 1_000_000


@dataclass(frozen=True)
class Case:
    parties: Callable[[], dict[str, Program]]
    sites: dict[str, str] = field(default_factory=dict)
    """Parties that share a site share its wire. The others have a site each."""
    idle_seconds: float = 0


async def ask(me: Party, sizes: list[int], pauses: list[float]) -> None:
    """Send each size in turn, after its pause, and wait for a short answer."""
    for size, pause in zip(sizes, pauses, strict=True):
        if pause:
            await asyncio.sleep(pause)
        await me.send("server", bytes(size))
        await me.recv("server")


async def answer(me: Party, count: int) -> None:
    for _ in range(count):
        sender, _ = await me.recv_any()
        await me.send(sender, True)


def requests(sizes: list[int], pauses: list[float] | None = None, clients: int = 1) -> Case:
    """The clients share a site, so that the server's one wire carries all that they send."""
    pauses = pauses or [0] * len(sizes)
    names = [f"client{number}" for number in range(clients)]
    parties = dict.fromkeys(names, partial(ask, sizes=sizes, pauses=pauses))
    server = partial(answer, count=clients * len(sizes))
    return Case(lambda: parties | {"server": server}, dict.fromkeys(names, "clients"), sum(pauses))


async def volleys(me: Party) -> None:
    """Five times, fifty tiny messages and one answer."""
    for _ in range(5):
        for number in range(50):
            await (me.send("server", number) if me.name == "client" else me.recv("client"))
        await (me.recv("server") if me.name == "client" else me.send("client", True))


def tree() -> dict[str, Program]:
    return scenarios.catalog.find("tree").create().parties()


CASES = {
    "ping-pong": requests([8] * 20),
    "bulk": requests([4 * MB]),
    # The window outlasts the first pause, halves once or twice in the second, and more in the last.
    "bursts": requests([MB // 4] * 4, [0, 0.1, 0.5, 1.5]),
    "fan-in": requests([MB], clients=3),
    "tree": Case(tree),
}
USUAL = list(CASES)
# A known miss, run on request: Linux counts its window in segments, however small they are.
CASES["volleys"] = Case(lambda: {"client": volleys, "server": volleys})
