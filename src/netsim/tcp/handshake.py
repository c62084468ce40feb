"""Joins a host to all its peers, in whatever order they start.

Of each pair, the role whose name sorts last dials. Both ends say who they are and on what terms
they run. A host that has greeted every peer tells them so, and starts when all have said the
same. Until then a peer may leave and come back.
"""

import asyncio
import errno
import hmac
import logging
import os
import socket
import ssl
from collections.abc import Callable, Coroutine, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from netsim.errors import BadInput
from netsim.tcp import tls
from netsim.tcp.connection import Arrival, Connection, End
from netsim.tcp.control import Hello, Ready
from netsim.tcp.hosts import Address, Hosts
from netsim.transport import DIED

CONNECT_TIMEOUT = 60.0
"""Seconds for which a host waits for the others to start."""

_GREETING_TIMEOUT = 10.0
_LINGER = 5.0  # after a disagreement, so that peers who start a moment later hear of it too
_RETRY_FIRST, _RETRY_LAST = 0.02, 0.5
_LOGGER = logging.getLogger("roundwise")


@dataclass(frozen=True)
class Meeting:
    """How one host meets the others."""

    hosts: Hosts
    name: str
    terms: Mapping[str, str] = field(default_factory=dict)
    timeout: float | None = CONNECT_TIMEOUT
    configure: Callable[[socket.socket], None] | None = None
    listener: socket.socket | None = None
    """A socket that already listens at this role's address."""
    password: bytes = b""
    """Keeps a machine's other users out of plain TCP."""


class _Refused(ConnectionError):
    """One attempt at a connection failed, and the meeting goes on."""


class Handshake:
    def __init__(self, meeting: Meeting) -> None:
        self._meeting, self._name = meeting, meeting.name
        hosts = meeting.hosts
        self._listen_at = hosts.role(self._name).listen
        self._peers = [name for name in hosts.roles if name != self._name]
        self._terms = {**meeting.terms, "roles": ", ".join(sorted(hosts.roles))}
        self._server_tls = tls.context(hosts, self._name, server_side=True)
        self._client_tls = tls.context(hosts, self._name, server_side=False)
        self._greeted: dict[str, Connection] = {}
        self._met: set[str] = set()
        self._ready: set[str] = set()
        self._told: set[Connection] = set()
        self._disagreements: dict[str, str] = {}
        self._troubles: dict[str, str] = {}
        self._warned: set[str] = set()
        self._tasks: set[asyncio.Task[None]] = set()
        self._over = asyncio.Event()

    async def connect(self) -> dict[str, Connection]:
        """A connection to each peer. Raises `TimeoutError`, or `BadInput` if terms differ."""
        with self._meeting.listener or self._listen() as listener:
            listener.setblocking(False)
            self._start(self._answer_all(listener))
            for peer in self._peers:
                if peer < self._name:
                    self._start(self._dial(peer))
            self._advance()
            complete = False
            try:
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._over.wait(), self._meeting.timeout)
                if self._disagreements:
                    raise BadInput(next(iter(self._disagreements.values())))
                if not self._over.is_set():
                    raise TimeoutError(self._describe_absence())
                complete = True
                return self._greeted
            finally:
                for task in (tasks := list(self._tasks)):
                    task.cancel()
                await asyncio.gather(*tasks, return_exceptions=True)
                if not complete:
                    for connection in self._greeted.values():
                        connection.sock.close()

    def _listen(self) -> socket.socket:
        try:
            family, *_, where = socket.getaddrinfo(*self._listen_at, type=socket.SOCK_STREAM)[0]
            listener = socket.create_server(where, family=family, backlog=socket.SOMAXCONN)
        except (OSError, UnicodeError) as error:
            cause = f"{error}; behind NAT, give the role a `listen` address of this machine's"
            if getattr(error, "errno", None) == errno.EADDRINUSE:
                cause = "the port is in use; is this role running already?"
            raise BadInput(
                f"role {self._name!r} cannot listen on {self._listen_at}: {cause}"
            ) from None
        return self._prepare(listener)

    def _prepare(self, sock: socket.socket) -> socket.socket:
        sock.setblocking(False)
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if self._meeting.configure:
            self._meeting.configure(sock)
        return sock

    def _start(self, job: Coroutine[Any, Any, None]) -> None:
        self._tasks.add(task := asyncio.create_task(job))
        task.add_done_callback(self._tasks.discard)

    async def _answer_all(self, listener: socket.socket) -> None:
        while True:
            await _until_ready(listener)
            try:
                self._start(self._answer(*listener.accept()))
            except OSError:  # the caller has hung up, or callers hold every descriptor
                await asyncio.sleep(_RETRY_FIRST)

    async def _answer(self, sock: socket.socket, origin: tuple[str, int]) -> None:
        try:
            await self._meet(self._prepare(sock), None)
        except OSError as error:
            self._warn(f"turned away {origin[0]}: {_explain(error)}")

    def _warn(self, text: str) -> None:
        """Once, since a caller that fails tries again and again."""
        if text not in self._warned:
            self._warned.add(text)
            _LOGGER.warning("%s", text)

    async def _dial(self, peer: str) -> None:
        address, pause = self._meeting.hosts.roles[peer].address, _RETRY_FIRST
        while True:
            try:
                await self._meet(await self._reach(address), peer)
                if peer in self._ready or peer in self._disagreements:
                    return
            except (OSError, UnicodeError) as error:
                trouble = f"{address}: {_explain(error)}"
                if isinstance(error, ConnectionRefusedError):  # it may not have started yet
                    self._troubles.setdefault(peer, trouble)
                else:
                    self._troubles[peer] = trouble
                    self._warn(f"still trying {peer!r} at {trouble}")
            await asyncio.sleep(pause)
            pause = min(2 * pause, _RETRY_LAST)

    async def _reach(self, address: Address) -> socket.socket:
        loop = asyncio.get_running_loop()
        failure = OSError("it has no address")
        for family, *_, where in await loop.getaddrinfo(*address, type=socket.SOCK_STREAM):
            sock = self._prepare(socket.socket(family))
            try:
                async with asyncio.timeout(_GREETING_TIMEOUT):
                    await loop.sock_connect(sock, where)
                return sock
            except BaseException as error:
                sock.close()
                if not isinstance(error, OSError):
                    raise
                failure = error
        raise failure

    async def _meet(self, sock: socket.socket, dialled: str | None) -> None:
        """Take one socket through its greeting, and then wait until its peer is ready."""
        connection = None
        try:
            async with asyncio.timeout(self._meeting.timeout and _GREETING_TIMEOUT):
                if context := self._client_tls if dialled else self._server_tls:
                    sock = context.wrap_socket(sock, not dialled, do_handshake_on_connect=False)
                    await _secure(sock)
                terms = await self._greet(connection := Connection(sock), dialled)
            self._met.add(peer := connection.peer)
            if terms != self._terms:
                self._disagree(peer, terms)
                return
            self._greeted[peer] = connection
            self._advance()
            if isinstance(await _next(connection), Ready):
                self._ready.add(peer)
                self._advance()
            else:
                del self._greeted[peer]
                self._troubles[peer] = "it came and left"
        finally:
            if not connection or self._greeted.get(connection.peer) is not connection:
                sock.close()

    async def _greet(self, connection: Connection, dialled: str | None) -> dict[str, str]:
        """The peer's terms. Nothing is said to a peer before its certificate is checked."""
        sock, password = connection.sock, self._meeting.password
        certified = tls.certified_role(sock) if isinstance(sock, ssl.SSLSocket) else None
        mine = Hello(self._name, self._terms, os.urandom(16), password)
        if dialled:
            if self._client_tls and certified != dialled:
                raise _Refused(f"the certificate there is for {certified!r}")
            connection.tell(mine)
        theirs = await _next(connection)
        if isinstance(theirs, End):
            raise _Refused("it hung up" if theirs.reason == DIED else theirs.reason)
        if not isinstance(theirs, Hello) or not hmac.compare_digest(theirs.password, password):
            raise _Refused("it is not of this run")
        peer = theirs.role
        if self._client_tls and certified != peer:
            raise _Refused(f"it claims the role {peer!r:.80} with a certificate for {certified!r}")
        expected = peer == dialled if dialled else peer in self._peers and peer > self._name
        if not expected or peer in self._greeted:
            raise _Refused(f"the role {peer!r:.80} is not expected")
        if not dialled:
            connection.tell(mine)
        connection.trust(peer, b"".join(sorted([mine.nonce, theirs.nonce[:16]])))
        return theirs.terms

    def _disagree(self, peer: str, terms: dict[str, str]) -> None:
        differences = "; ".join(
            f"{_shown(term)} is {_shown(self._terms.get(term))} here "
            f"and {_shown(terms.get(term))} there"
            for term in self._terms | terms
            if self._terms.get(term) != terms.get(term)
        )
        self._disagreements[peer] = f"{self._name!r} and {peer!r} differ: {differences}"
        asyncio.get_running_loop().call_later(_LINGER, self._over.set)
        self._advance()

    def _advance(self) -> None:
        if self._disagreements:
            if len(self._met) == len(self._peers):
                self._over.set()
        elif len(self._greeted) == len(self._peers):
            for connection in set(self._greeted.values()) - self._told:
                connection.tell(Ready())
                self._told.add(connection)
            if len(self._ready) == len(self._peers):
                self._over.set()

    def _describe_absence(self) -> str:
        absent = [
            repr(peer) + (f" ({self._troubles[peer]})" if peer in self._troubles else "")
            for peer in self._peers
            if peer not in self._greeted
        ]
        waited = f"{self._name!r} waited {self._meeting.timeout:g} s"
        if absent:
            return f"{waited}; absent: {', '.join(absent)}"
        late = ", ".join(repr(peer) for peer in self._peers if peer not in self._ready)
        return f"{waited}; not connected to all the others: {late}"


async def _until_ready(sock: socket.socket, *, to_write: bool = False) -> None:
    loop, ready, fd = asyncio.get_running_loop(), asyncio.Event(), sock.fileno()
    (loop.add_writer if to_write else loop.add_reader)(fd, ready.set)
    try:
        await ready.wait()
    finally:
        (loop.remove_writer if to_write else loop.remove_reader)(fd)


async def _secure(sock: ssl.SSLSocket) -> None:
    while True:
        try:
            return sock.do_handshake()
        except (ssl.SSLWantReadError, ssl.SSLWantWriteError) as wanted:
            await _until_ready(sock, to_write=isinstance(wanted, ssl.SSLWantWriteError))


async def _next(connection: Connection) -> Arrival:
    while connection.backlog:
        await _until_ready(connection.sock, to_write=True)
        connection.write()
    while not connection.arrivals:
        await _until_ready(connection.sock)
        connection.read()
    return connection.arrivals.popleft()


def _explain(error: Exception) -> str:
    if isinstance(error, ssl.SSLError):
        return f"TLS failed: {getattr(error, 'verify_message', None) or error.reason}"
    if isinstance(error, ConnectionRefusedError):
        return "nothing listens there"
    return str(error) or "it did not answer"


def _shown(term: str | None) -> str:
    """A peer's text, fit for a terminal."""
    if term is None:
        return "not given"
    return term[:200] if term.isprintable() else repr(term[:200])
