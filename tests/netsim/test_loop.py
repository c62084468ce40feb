import asyncio

import pytest

from netsim import Network, Simulation, VirtualLoop


def finish(coroutine):
    """The coroutine's result, and the virtual time at its end."""
    loop = VirtualLoop()
    return loop.run_until_complete(coroutine), loop.time()


def test_a_year_of_sleep_passes_at_once_and_short_timers_still_count():
    async def sleeper():
        await asyncio.sleep(365 * 86_400)
        for _ in range(1000):
            await asyncio.sleep(1e-9)
        return asyncio.get_running_loop().time_ns()

    assert finish(sleeper())[0] == 365 * 86_400 * 10**9 + 1000


def test_gather_and_task_groups_overlap_their_waits():
    async def both():
        async with asyncio.TaskGroup() as group:
            group.create_task(asyncio.sleep(5))
            group.create_task(asyncio.sleep(7))
        return await asyncio.gather(asyncio.sleep(3, "slow"), asyncio.sleep(1, "quick"))

    assert finish(both()) == (["slow", "quick"], 10)


@pytest.mark.parametrize(("wait", "expected"), [(1, ("done", 1)), (3, ("late", 2))])
def test_timeouts(wait, expected):
    async def with_timeout():
        try:
            async with asyncio.timeout(2):
                return await asyncio.sleep(wait, "done")
        except TimeoutError:
            return "late"

    async def with_wait_for():
        try:
            return await asyncio.wait_for(asyncio.sleep(wait, "done"), 2)
        except TimeoutError:
            return "late"

    assert finish(with_timeout()) == finish(with_wait_for()) == expected


def test_timers_that_tie_fire_in_the_order_set():
    async def ties():
        fired = []
        for number in range(50):
            asyncio.get_running_loop().call_later(1, fired.append, number)
        await asyncio.sleep(2)
        return fired

    assert finish(ties())[0] == list(range(50))


def test_waiting_for_what_cannot_happen_fails_at_once():
    with pytest.raises(RuntimeError, match="deadlock"):
        finish(asyncio.Event().wait())


@pytest.mark.parametrize(
    "start", [lambda: asyncio.to_thread(int), lambda: asyncio.open_connection("127.0.0.1", 9)]
)
def test_threads_and_real_sockets_are_refused(start):
    with pytest.raises(RuntimeError, match="outside simulated time"):
        finish(start())


def test_hosts_compute_side_by_side_and_one_hosts_tasks_take_turns():
    cpu = [0]
    simulation = Simulation(Network(wire="ideal"), ["a", "b"], 0, lambda: cpu[0])

    async def work():
        cpu[0] += 1000

    async def main():
        a, b = simulation.hosts.values()
        await asyncio.gather(a.start(work()), a.start(work()), b.start(work()))
        return a.now(), b.now()

    assert simulation.loop.run_until_complete(main()) == (2000, 1000)
