"""Latency and throughput on real sockets, beside plain asyncio streams.

Each case runs between two processes on loopback, in plain TCP and under mutual TLS. The figures
are medians of five runs. asyncio carries ready-made bytes; roundwise also encodes, copies and
records each message.
"""

import asyncio
import multiprocessing
import statistics
import tempfile
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from actors import Hosts, Party, run_party
from netsim.tcp import tls
from netsim.tcp.certificates import issue
from netsim.tcp.testing import free_address

RUNS = 5
CASES = {"8 B": (8, 5000), "1 MB": (10**6, 200), "64 MB": (64 * 10**6, 2)}
"""The size of a message, and how often it goes there and back."""

Step = Callable[[], Awaitable[Any]]


async def one_way_seconds(first: Step, second: Step, trips: int) -> float:
    times = []
    for _ in range(RUNS):
        start = time.perf_counter()
        for _ in range(trips):
            await first()
            await second()
        times.append((time.perf_counter() - start) / (2 * trips))
    return statistics.median(times)


def with_roundwise(hosts: Hosts, size: int, trips: int, name: str) -> float:
    async def bounce(me: Party) -> float:
        peer = "b" if name == "a" else "a"
        steps = [partial(me.send, peer, np.ones(size, np.uint8)), partial(me.recv, peer)]
        return await one_way_seconds(*steps[:: 1 if name == "a" else -1], trips)

    return run_party(bounce, name, hosts).results[name]


def with_asyncio(hosts: Hosts, size: int, trips: int, name: str) -> float:
    address, context = hosts.roles["a"].address, tls.context(hosts, name, server_side=name == "a")

    async def connect() -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        if name == "a":
            calls: asyncio.Queue[Any] = asyncio.Queue()
            await asyncio.start_server(lambda *ends: calls.put_nowait(ends), *address, ssl=context)
            return await calls.get()
        while True:
            with suppress(ConnectionRefusedError):
                return await asyncio.open_connection(*address, ssl=context)

    async def bounce() -> float:
        (reader, writer), message = await connect(), b"\1" * size

        async def send() -> None:
            writer.write(message)
            await writer.drain()

        steps = [send, partial(reader.readexactly, size)]
        seconds = await one_way_seconds(*steps[:: 1 if name == "a" else -1], trips)
        writer.close()
        with suppress(OSError):
            await writer.wait_closed()
        return seconds

    return asyncio.run(bounce())


def make_hosts(folder: Path | None) -> Hosts:
    roles = {name: {"address": free_address()} for name in "ab"}
    if folder is None:
        return Hosts(roles)
    for name, role in roles.items():
        role.update(cert=f"{name}.pem", key=f"{name}.key")
    issue(hosts := Hosts(roles, "ca.pem", folder))
    return hosts


if __name__ == "__main__":
    bytearray(2**24)  # as in messages.py: it spares asyncio a new mapping for each read
    print(f"{'one way':14}{'roundwise':>25}{'asyncio':>25}{'time ratio':>12}")
    with tempfile.TemporaryDirectory() as folder, multiprocessing.Pool(2) as pool:
        for link, hosts in {"plain": make_hosts(None), "TLS": make_hosts(Path(folder))}.items():
            for case, (size, trips) in CASES.items():
                ours, theirs = (
                    pool.map(partial(way, hosts, size, trips), "ab", chunksize=1)[0]
                    for way in (with_roundwise, with_asyncio)
                )
                cells = (f"{t * 1e6:11,.1f} µs{size / t / 1e6:6,.0f} MB/s" for t in (ours, theirs))
                print(f"{link:6}{case:8}{''.join(cells)}{ours / theirs:12.2f}")
