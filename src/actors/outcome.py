"""What a run returns."""

from dataclasses import dataclass
from typing import Any

from actors.costs import Cost
from actors.trace import Trace


@dataclass(frozen=True)
class Outcome:
    results: dict[str, Any]
    """Each party's return value."""
    cost: Cost

    @property
    def trace(self) -> Trace:
        return self.cost.trace
