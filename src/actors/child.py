"""One party's process under the launcher: `python -m actors.child NAME PIPE LISTENER`."""

import math
import os
import signal
import socket
import sys
import threading
from multiprocessing.connection import Connection
from typing import Any, NoReturn

from actors import shipping
from actors.deployment import joined
from actors.errors import PartyError, ProtocolError
from actors.log import log_to_stderr
from netsim.tcp.handshake import Meeting


def main(name: str, pipe: Connection, listener: socket.socket) -> None:
    def report(outcome: Any) -> NoReturn:
        """The sockets stay open until the launcher kills this process, so no peer misses it."""
        sys.stdout.flush()
        pipe.send_bytes(shipping.pack_report(name, outcome))
        watchdog.join()
        raise SystemExit

    try:
        job: shipping.Job = pipe.recv()
    except (EOFError, OSError):
        return  # the launcher has gone
    watchdog = threading.Thread(target=_die_with_launcher, args=[pipe], daemon=True)
    watchdog.start()
    sys.path[:] = job.import_path
    sys.stdout.reconfigure(line_buffering=True, write_through=False)  # type: ignore[union-attr]
    log_to_stderr(job.log_level)
    meeting = Meeting(job.hosts, name, timeout=None, listener=listener, password=job.password)
    try:
        program = shipping.unpack(job.program)
        # The launcher watches the processes, and loopback has no link to go silent.
        with joined(meeting, math.inf, job.seed) as play:
            try:
                report(play(program))
            except ProtocolError as error:
                report(error)
    except Exception as error:
        failure = PartyError(name, f"{type(error).__name__}: {error}")
        failure.__cause__ = error
        report(failure)


def _die_with_launcher(pipe: Connection) -> None:
    """The launcher says nothing more, so the pipe stirs only when it has gone."""
    pipe.poll(None)
    os.killpg(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    name, *fds = sys.argv[1:]
    for fd in fds:
        os.set_inheritable(int(fd), False)
    main(name, Connection(int(fds[0])), socket.socket(fileno=int(fds[1])))
