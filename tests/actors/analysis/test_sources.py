import asyncio
import functools

import numpy as np

import protocols
from actors import cost_by_source, run, run_tcp
from actors.analysis.sources import Traffic


def logged(function):
    @functools.wraps(function)
    async def wrapper(*args, **kwargs):
        return await function(*args, **kwargs)

    return wrapper


@logged
async def swap(me, size):
    peer = "a" if me.name == "b" else "b"
    await asyncio.gather(me.send(peer, bytes(size)), me.recv(peer))


async def layer(me):
    await me.parallel({side: lambda lane: swap(lane, 100) for side in "xy"})


async def train(me):
    [await layer(me) for _ in range(3)]
    await swap(me, 1)


def test_paths_cross_lanes_and_gathers_and_leave_out_wrappers():
    paths, operations = cost_by_source(run({"a": train, "b": train}).cost)
    assert list(paths.items()) == [
        ("train", Traffic(1202, 14, 4)),
        ("train/layer", Traffic(1200, 12, 3)),
        ("train/layer/swap", Traffic(1200, 12, 3)),
        ("train/swap", Traffic(2, 2, 1)),
    ]
    assert operations["swap"] == Traffic(1202, 14, 4)


def test_operations_on_secret_arrays_need_no_marking():
    async def score(me):
        mpc = await protocols.replicated(me, ["a", "b", "c"])
        x = await mpc.input("a", np.ones(64) if me.name == "a" else None, (64,))
        with me.phase("marked"):
            less = await mpc.less(x, -x)
        await mpc.reveal(less)

    cost = run(dict.fromkeys("abc", score)).cost
    paths, marked = cost_by_source(cost).paths, cost.phases["marked"]
    assert paths["score/less"] == Traffic(marked.bytes, marked.messages, marked.rounds)
    assert paths["score"] == Traffic(cost.bytes, cost.messages, cost.rounds)
    assert not any("guarded" in path for path in paths)


def test_real_sockets_record_the_same_paths():
    async def greet(lane):
        await lane.send("b", b"hello")

    async def a(me):
        await me.parallel({"x": greet})

    async def b(me):
        await me.parallel({"x": lambda lane: lane.recv("a")})

    assert cost_by_source(run_tcp({"a": a, "b": b}).cost).paths["a/greet"] == Traffic(5, 1, 1)
