"""Everything that one party holds, on any transport: its lanes, mail, entropy and journal."""

import asyncio
import inspect
import logging
from collections import defaultdict
from collections.abc import Collection
from typing import Any

from actors import codec
from actors.errors import MalformedFrame, PartyError, PeerLost, unknown_party
from actors.log import LOGGER
from actors.mailbox import Mailbox
from actors.party import LANE, Party, Program
from actors.streams import Stream
from actors.trace import END, Recorder
from netsim import BadInput, Frame, Host
from netsim.transport import MALFORMED

GRACE = 2.0
"""Seconds for which a party that has lost a peer may go on with the mail that it has."""


class Actor:
    """Runs one program on one host. `names` are all the parties in the run."""

    loop: asyncio.AbstractEventLoop

    def __init__(self, host: Host, names: Collection[str], seed: int | None) -> None:
        self.name, self.host, self.names = host.name, host, names
        self.entropy = Stream.fresh(seed, host.name)
        self.recorder = Recorder()
        self.mailboxes: dict[str, Mailbox] = defaultdict(Mailbox)
        self.verbose = LOGGER.isEnabledFor(logging.DEBUG)
        self.task: asyncio.Task[Any] | None = None
        self.finished = False
        self.loss: PeerLost | None = None
        self._lanes: dict[str, Party] = {}
        host.listen(self._deliver, self._lose)

    async def play(self, program: Program) -> Any:
        """The program's result. Its exception becomes a `PartyError`, unless it is the loss."""
        self.loop, self.task = asyncio.get_running_loop(), asyncio.current_task()
        LANE.set(me := self.lane(""))
        try:
            running = program(me)
            if not inspect.isawaitable(running):
                raise BadInput("a party must be an async function of one argument")
            result = await running
        except asyncio.CancelledError as error:
            if self.loss:
                raise self.loss from None
            if self.task and self.task.cancelling():
                raise
            raise PartyError(self.name, "it awaited a task that was cancelled") from error
        except (Exception, SystemExit) as error:
            while isinstance(error, ExceptionGroup) and len(set(error.exceptions)) == 1:
                error = error.exceptions[0]
            if error is self.loss:
                raise error from None
            raise PartyError(self.name, f"{type(error).__name__}: {error}") from error
        me._mark(END)
        self.finished = True
        return result

    def lane(self, path: str) -> Party:
        """The one `Party` for a path, so that a lane entered again continues where it was."""
        if path not in self._lanes:
            self._lanes[path] = Party(self, path)
        return self._lanes[path]

    def peer_number(self, name: str) -> int:
        """A peer's number in the journal. Refuses a name that is no peer's."""
        if isinstance(name, str):
            if (number := self.recorder.peers.get(name)) is not None:
                return number
            if name == self.name:
                raise BadInput(f"{name!r} cannot exchange messages with itself")
            if name in self.names:
                return self.recorder.peers[name]
        raise unknown_party(name, self.names)

    def unread(self) -> list[str]:
        """A line for each sender and lane with mail that was never received."""
        return [
            f"{self.name!r} never received {count} message{'s' * (count > 1)} "
            f"from {sender!r} on {describe_lane(lane)}"
            for lane, mailbox in self.mailboxes.items()
            for sender, count in mailbox.unread().items()
        ]

    def _deliver(self, sender: str, frame: Frame) -> None:
        try:
            head = codec.read_head(sender, frame)
        except MalformedFrame:
            self._lose(sender, MALFORMED)
        else:
            self.mailboxes[head.lane].put(sender, head, frame)

    def _lose(self, peer: str, reason: str) -> None:
        """From now on a receive that has to wait raises the loss, whoever it waits for."""
        if self.loss or self.finished:
            return
        self.loss = PeerLost(self.name, peer, reason)
        for mailbox in self.mailboxes.values():
            mailbox.fail(self.loss)
        if self.task:  # it may be on a timer, and never receive again
            self.loop.call_later(GRACE, self.task.cancel)


def describe_lane(path: str) -> str:
    return f"lane {path[1:]!r}" if path else "the root lane"
