"""The hooks through which an audit sees what parties see. Outside an audit they do nothing."""

from contextvars import ContextVar
from typing import Any, Protocol

import numpy as np


class Witness(Protocol):
    """Follows one party."""

    def sent(self, to: str, lane: str, value: Any) -> None: ...

    def drew(self, root_key: bytes, key: bytes, words: np.ndarray) -> None: ...

    def learned(self, value: Any) -> None: ...


WITNESS: ContextVar[Witness | None] = ContextVar("witness", default=None)


def learned(value: Any) -> None:
    """Declare a value that this party worked out from its view, such as the sum of some shares.

    It adds nothing to what the party knows, but an audit can then test it directly.
    """
    if witness := WITNESS.get():
        witness.learned(value)
