"""What an audit reports."""

from collections import Counter
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Finding:
    """Something in a coalition's view that tells two secrets apart."""

    coalition: tuple[str, ...]
    test: str
    difference: str
    evidence: tuple[str, ...]
    """The messages and random words involved, each with the line that sent or drew it."""

    def __str__(self) -> str:
        head = (
            f"{{{', '.join(self.coalition)}}} can tell by the {self.test} test: {self.difference}"
        )
        return "\n    ".join([head, *self.evidence])


@dataclass
class Verdict:
    """The outcome for one claim, and how much was tried."""

    claim: str
    coalitions: list[tuple[str, ...]]
    runs: int = 0
    tests: Counter[str] = field(default_factory=Counter)
    findings: list[Finding] = field(default_factory=list)

    @property
    def passed(self) -> bool:
        return not self.findings

    def __str__(self) -> str:
        head = f"{self.claim}: {'no leak found' if self.passed else 'LEAKS'} in {self.runs:,} runs"
        return "\n  ".join([head, *map(str, self.findings)])
