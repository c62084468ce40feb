"""Tests that what a coalition sees does not depend on the others' secrets.

Passing is evidence, not proof: `docs/audit.md` says what is tested and what is not.
"""

from actors.audit.claims import FALSE_ALARM_RATE, Claim, assert_private, audit
from actors.audit.verdicts import Finding, Verdict

__all__ = ["FALSE_ALARM_RATE", "Claim", "Finding", "Verdict", "assert_private", "audit"]
