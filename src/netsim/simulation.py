"""Hosts joined by simulated links, on one virtual-time loop."""

import asyncio
import math
from collections.abc import Callable, Collection, Coroutine
from contextvars import copy_context
from typing import Any

from netsim.links import Link, Queue
from netsim.loop import VirtualLoop
from netsim.network import Network
from netsim.processor import RUNS_ON, Processor
from netsim.transport import LENGTH_PREFIX, Frame


class Simulation:
    """The state of one run's network.

    `seed` fixes the jitter, link by link. `read_cpu` gives CPU nanoseconds; without it,
    computing takes no time.
    """

    def __init__(
        self,
        network: Network,
        names: Collection[str],
        seed: int,
        read_cpu: Callable[[], int] | None = None,
    ) -> None:
        network.check_hosts(names)
        self.network, self.seed = network, seed
        self.loop = VirtualLoop()  # type: ignore[abstract]
        self.hosts = {name: SimulatedHost(self, name, Processor(read_cpu)) for name in names}


class SimulatedHost:
    """A `Host` in a simulation."""

    def __init__(self, simulation: Simulation, name: str, processor: Processor) -> None:
        self.name = name
        self.lap = processor.lap
        self._simulation, self._loop, self._processor = simulation, simulation.loop, processor
        spec = simulation.network.host(name)
        self._up, self._down = _shared(spec.up_bit_s), _shared(spec.down_bit_s)
        self._routes: dict[str, tuple[Link, SimulatedHost]] = {}

    def start(self, coroutine: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        """Run a coroutine, and every task that it starts, on this host's processor."""
        context = copy_context()
        context.run(RUNS_ON.set, self._processor)
        return self._loop.create_task(coroutine, name=self.name, context=context)

    def listen(
        self, deliver: Callable[[str, Frame], None], lost: Callable[[str, str], None]
    ) -> None:
        self._deliver, self._lost = deliver, lost

    def now(self) -> int:
        return self._processor.clock

    def send(self, to: str, frame: Frame) -> None:
        link, peer = self._routes.get(to) or self._connect(to)
        head, tail = link.cross(self._processor.clock, len(frame) + LENGTH_PREFIX)
        if link.shares_downlink:
            self._loop.at(head, peer._descend, (self.name, frame, link, tail))
        else:
            self._loop.at(tail, peer._arrive, (self.name, frame))

    def _connect(self, to: str) -> tuple[Link, "SimulatedHost"]:
        simulation = self._simulation
        peer = simulation.hosts[to]
        seed = repr((simulation.seed, self.name, to))
        link = Link(simulation.network.link(self.name, to), self._up, peer._down, seed)
        self._routes[to] = link, peer
        return link, peer

    def _descend(self, event: Any) -> None:
        sender, frame, link, tail = event.value
        arrival = link.descend(self._loop.time_ns(), tail, len(frame) + LENGTH_PREFIX)
        self._loop.at(arrival, self._arrive, (sender, frame))

    def _arrive(self, event: Any) -> None:
        self._deliver(*event.value)


def _shared(bit_s: float) -> Queue | None:
    return None if math.isinf(bit_s) else Queue(bit_s)
