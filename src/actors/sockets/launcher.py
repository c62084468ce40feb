"""Runs every party in a process of its own, over TCP on loopback."""

import math
import os
import socket
import subprocess
import sys
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing.connection import Connection, Pipe, wait
from time import monotonic
from typing import Any

from actors.actor import GRACE
from actors.errors import PartyError, PeerLost
from actors.log import LOGGER
from actors.outcome import Outcome
from actors.party import Program
from actors.simulation import check_parties
from actors.sockets import shipping
from actors.sockets.deployment import Ending, conclude
from netsim import BadInput
from netsim.tcp.hosts import MAX_ROLES, Hosts


def run_tcp(
    parties: Mapping[str, Program], *, seed: int | None = None, preload: Collection[str] = ()
) -> Outcome:
    """`run` on real sockets. The results, bytes and rounds are the same, and the times are real.

    Each process is given its own party's function and nothing else of the caller's. None
    outlives the call. `preload` names modules to import once for all of them: these must hold
    no secret and no random state.
    """
    check_parties(parties)
    if len(parties) > MAX_ROLES:
        raise BadInput(f"{len(parties):,} parties are over the limit of {MAX_ROLES} on sockets")
    programs = shipping.pack_programs(parties)
    with _processes(parties, preload) as pipes:
        for name, pipe in pipes.items():
            with suppress(OSError):  # its death shows when its report is read
                pipe.send_bytes(programs.pop(name))
                pipe.send(seed)
        endings = _collect(pipes)
    return conclude({name: endings[name] for name in parties})


@contextmanager
def _processes(names: Collection[str], preload: Collection[str]) -> Iterator[dict[str, Connection]]:
    """A pipe to each party's process. The nursery starts them, and ends them on exit."""
    with ExitStack() as kept, ExitStack() as handed_over:

        def new_pipe() -> tuple[Connection, int]:
            near, far = Pipe()
            return kept.enter_context(near), handed_over.enter_context(far).fileno()

        pipes, roles, descriptors = {}, {}, {}
        for name in names:
            # It listens before any peer learns the port, so no other program can take that.
            listener = socket.create_server(("127.0.0.1", 0), backlog=MAX_ROLES)
            roles[name] = {"address": f"127.0.0.1:{listener.getsockname()[1]}"}
            pipes[name], far_end = new_pipe()
            descriptors[name] = far_end, handed_over.enter_context(listener).fileno()
        lifeline, far_end = new_pipe()
        nursery = subprocess.Popen(
            [sys.executable, "-P", "-m", "actors.sockets.nursery", str(far_end)],
            stdin=subprocess.DEVNULL,
            pass_fds=[far_end, *(fd for pair in descriptors.values() for fd in pair)],
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},  # a party computes on one thread
            start_new_session=True,  # Ctrl-C reaches the launcher alone
        )
        try:
            handed_over.close()
            level = LOGGER.getEffectiveLevel()
            lifeline.send(shipping.Plan(Hosts(roles), descriptors, list(preload), sys.path, level))
            yield pipes
        finally:
            kept.close()
            nursery.wait()


def _collect(pipes: Mapping[str, Connection]) -> dict[str, Ending]:
    """Each party's ending, or the first failure.

    A party that fails tells its peers nothing, so its error cannot be overtaken by theirs.
    After a death the survivors get a moment to notice it, as they would in a simulation.
    """
    pending: dict[Any, str] = {pipe: name for name, pipe in pipes.items()}
    endings: dict[str, Ending] = {}
    losses: list[Exception] = []
    deaths: list[Exception] = []
    deadline = math.inf
    while pending and monotonic() < deadline:
        for pipe in wait(list(pending), timeout=1):
            match _report(pipes[name := pending.pop(pipe)]):
                case Ending() as ending:
                    endings[name] = ending
                    continue
                case PeerLost() as loss:
                    losses.append(loss)
                case Exception() as error:
                    raise error
                case how:
                    deaths.append(PartyError(name, f"its process ended: {how}"))
                    LOGGER.warning("%s", deaths[-1])  # its peers cannot know how it died
            deadline = min(deadline, monotonic() + GRACE + 1)
    if losses or deaths:
        first, *others = losses + deaths
        for other in others:
            first.add_note(str(other))
        raise first
    return endings


def _report(pipe: Connection) -> Ending | Exception | str:
    """What a process has to say, or how it died."""
    try:
        return shipping.unpack(pipe.recv_bytes())
    except (EOFError, OSError):
        return "it vanished"
