"""A smooth function of N private numbers, by a fitted polynomial (after CN114048519A).

The parties elect a preparer, who fits the polynomial to public ranges; two alignment nodes, A
and B, who each hold one side of every term; and an aggregator, who combines the sides and
publishes. All are semi-honest. Any coalition may form that holds at most one of A, B and the
aggregator. Everyone may learn the ranges and histograms, and learns the polynomial's value to
about one output step; A and the aggregator each learn an interval one step wide that holds it.

`participate` is the whole run. `fit`, `encode` and `write_briefs` are its public half, and
`evaluate` is the private half, which can run again and again on the same briefs.
"""

from protocols.polynomial.algebra import FitError
from protocols.polynomial.briefing import METHODS, write_briefs
from protocols.polynomial.election import LEAST_PARTIES, Roles
from protocols.polynomial.encoding import encode
from protocols.polynomial.fitting import Range, fit
from protocols.polynomial.online import evaluate
from protocols.polynomial.protocol import Holding, Job, Refusal, participate

__all__ = [
    "LEAST_PARTIES",
    "METHODS",
    "FitError",
    "Holding",
    "Job",
    "Range",
    "Refusal",
    "Roles",
    "encode",
    "evaluate",
    "fit",
    "participate",
    "write_briefs",
]
