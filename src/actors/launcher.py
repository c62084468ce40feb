"""Runs every party in a process of its own, over TCP on loopback."""

import os
import signal
import socket
import subprocess
import sys
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from multiprocessing.connection import Pipe, wait
from time import monotonic

from actors import shipping
from actors.actor import GRACE
from actors.deployment import Ending, conclude
from actors.errors import PartyError, PeerLost
from actors.log import LOGGER
from actors.outcome import Outcome
from actors.party import Program
from actors.simulation import check_parties
from netsim import BadInput
from netsim.tcp.hosts import MAX_ROLES, Hosts
from netsim.transport import SILENCE_LIMIT

_LOOK_EVERY = 0.5


def run_tcp(parties: Mapping[str, Program], *, seed: int | None = None) -> Outcome:
    """`run` on real sockets. The results, bytes and rounds are the same, and the times are real.

    Each process is a new interpreter that is given its own party's function and no other. No
    process outlives the call.
    """
    check_parties(parties)
    if len(parties) > MAX_ROLES:
        raise BadInput(f"{len(parties):,} parties are over the limit of {MAX_ROLES} on sockets")
    programs = shipping.pack_programs(parties)
    with ExitStack() as stack:
        children = []
        for name in parties:
            children.append(child := _Child(name))
            stack.callback(child.reap)
        for child in children:  # all die before any is waited for, so none reports the others
            stack.callback(child.kill)
        hosts = Hosts({child.name: {"address": child.address} for child in children})
        password, level = os.urandom(16), LOGGER.getEffectiveLevel()
        for child in children:
            child.assign(
                shipping.Job(hosts, password, seed, level, sys.path, programs.pop(child.name))
            )
        endings = _collect(children)
    return conclude({name: endings[name] for name in parties})


class _Child:
    def __init__(self, name: str) -> None:
        self.name = name
        self.pipe, far_end = Pipe()
        self._stopped_at: float | None = None
        # The socket listens before any peer learns its port, so no other program can take it.
        with far_end, socket.create_server(("127.0.0.1", 0), backlog=MAX_ROLES) as listener:
            self.address = f"127.0.0.1:{listener.getsockname()[1]}"
            fds = far_end.fileno(), listener.fileno()
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "actors.child", name, *map(str, fds)],
                stdin=subprocess.DEVNULL,
                pass_fds=fds,
                env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},  # a party computes on one thread
                start_new_session=True,  # Ctrl-C reaches the launcher alone
            )

    def assign(self, job: shipping.Job) -> None:
        with suppress(OSError):  # its death shows when its report is read
            self.pipe.send(job)

    def report(self) -> Ending | Exception | None:
        """What it has to say, or None if it died."""
        try:
            return shipping.unpack(self.pipe.recv_bytes())
        except (EOFError, OSError):
            return None

    def is_frozen(self) -> bool:
        """Whether a signal has kept it stopped for too long.

        This takes the place of heartbeats, which a long hold on the GIL would stop as well.
        """
        flags = os.WSTOPPED | os.WEXITED | os.WNOHANG | os.WNOWAIT
        state = hasattr(os, "waitid") and os.waitid(os.P_PID, self._process.pid, flags)
        stopped = state and state.si_code == os.CLD_STOPPED
        self._stopped_at = (self._stopped_at or monotonic()) if stopped else None
        return self._stopped_at is not None and monotonic() - self._stopped_at > SILENCE_LIMIT

    def kill(self) -> None:
        """Kill it, and whatever it has started."""
        if self._process.returncode is None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)

    def reap(self) -> str:
        """Returns how it ended."""
        self.kill()
        self.pipe.close()
        status = self._process.wait()
        return signal.strsignal(-status) or "" if status < 0 else f"exit status {status}"


def _collect(children: list[_Child]) -> dict[str, Ending]:
    """Each party's ending, or the first failure.

    A party that fails tells its peers nothing, so its error cannot be overtaken by theirs.
    After a death the survivors get a moment to notice it, as they would in a simulation.
    """
    pending = {child.pipe: child for child in children}
    endings: dict[str, Ending] = {}
    losses: list[PeerLost] = []
    death: PartyError | None = None
    deadline = float("inf")
    while pending and monotonic() < deadline:
        for pipe in wait(list(pending), _LOOK_EVERY):
            child = pending.pop(pipe)  # type: ignore[call-overload]
            match child.report():
                case Ending() as ending:
                    endings[child.name] = ending
                    continue
                case PeerLost() as loss:
                    losses.append(loss)
                case Exception() as error:
                    raise error
                case None:
                    death = death or PartyError(child.name, f"its process ended ({child.reap()})")
            deadline = min(deadline, monotonic() + GRACE + 1)
        for child in pending.values():
            if child.is_frozen():
                child.kill()
    if losses:
        for other in filter(None, [*losses[1:], death]):
            losses[0].add_note(str(other))
        raise losses[0]
    if death:
        raise death
    return endings
