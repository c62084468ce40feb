"""Messages for parties that hold several roles at once."""

from collections import deque
from collections.abc import Iterable
from typing import Any

from actors import Party


class Post:
    """Like `Party`'s own sends and receives, but a message to oneself is kept, at no cost."""

    def __init__(self, me: Party) -> None:
        self._me = me
        self._kept: deque[Any] = deque()

    async def send(self, to: str, value: Any) -> None:
        if to == self._me.name:
            self._kept.append(value)
        else:
            await self._me.send(to, value)

    async def recv(self, sender: str) -> Any:
        return self._kept.popleft() if sender == self._me.name else await self._me.recv(sender)

    async def broadcast(self, receivers: Iterable[str], value: Any) -> None:
        for receiver in receivers:
            await self.send(receiver, value)

    async def collect(self, senders: Iterable[str]) -> list[Any]:
        return [await self.recv(sender) for sender in senders]
