"""The preparer's work in the clear: from a function and public ranges to a checked polynomial."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from actors import BadInput
from protocols.polynomial import expression as ex
from protocols.polynomial.algebra import FitError, Polynomial, Variables
from protocols.polynomial.approximation import Approximator, Unreachable
from protocols.polynomial.intervals import check_domain
from protocols.polynomial.least_squares import from_unit, probes, to_unit
from protocols.polynomial.parser import parse

RELATIVE_TOLERANCE = 1e-3
# Shares of the tolerance. What they leave is for errors between the samples.
FIT_SHARE, STEP_SHARE, ENCODING_SHARE = 0.6, 0.25, 0.05
MOST_FIT_SHARE = 0.8
"""A fit that cannot keep to its share may take this much, out of the step's."""

_SAMPLES = 500
_MAX_SAMPLED_VALUES = 4_000_000  # samples × subexpressions
_LIKELY_SAMPLES = 2_000
_RESOLUTION = 2.0**-47  # of a value; a finer tolerance would drown in float64's rounding


@dataclass(frozen=True)
class Range:
    """What a participant makes public about its number."""

    low: float
    high: float
    histogram: tuple[float, ...] = ()
    """The relative weights of equal bins from `low` to `high`."""

    def __post_init__(self) -> None:
        if not -math.inf < self.low <= self.high < math.inf:
            raise BadInput(f"{self.low:.15g} to {self.high:.15g} is not a finite, rising range")
        if self.histogram and not (min(self.histogram) >= 0 and 0 < sum(self.histogram) < math.inf):
            raise BadInput("a histogram's weights must be finite, not negative, and not all zero")

    def sample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        weights = np.array(self.histogram or [1.0])
        bins = rng.choice(len(weights), count, p=weights / weights.sum())
        return from_unit(2 * (bins + rng.random(count)) / len(weights) - 1, self.low, self.high)


@dataclass(frozen=True)
class Fit:
    variables: Variables
    polynomial: Polynomial
    error: float
    """The largest difference from the function."""
    tolerance: float

    @property
    def meets_tolerance(self) -> bool:
        return self.error <= MOST_FIT_SHARE * self.tolerance

    @property
    def step(self) -> float:
        """Of the published value."""
        overrun = max(self.error - FIT_SHARE * self.tolerance, 0) if self.meets_tolerance else 0
        return STEP_SHARE * self.tolerance - overrun

    @property
    def degree(self) -> int:
        return max(map(self.variables.degree, self.polynomial), default=0)


def read_function(function: str, ranges: Mapping[str, Range]) -> ex.Node:
    """The function, if it is defined all over the ranges. A range of no width is a constant."""
    symbols = {
        name: ex.name(name) if r.low / 2 < r.high / 2 else ex.number(r.low)
        for name, r in ranges.items()
    }
    root = parse(function, symbols)
    check_domain(root, {name: (r.low, r.high) for name, r in ranges.items()})
    return root


def fit(
    function: str,
    ranges: Mapping[str, Range],
    tolerance: float | None = None,
    degree: int | None = None,
) -> Fit:
    """A polynomial that leaves room, within the tolerance, for encoding and rounding.

    Raises `FitError` if there is none; but a `degree` with no `tolerance` is taken as it comes.
    """
    root = read_function(function, ranges)
    box = {name: (ranges[name].low, ranges[name].high) for name in sorted(root.names)}
    # The samples are no secret, and fixed ones give a job the same cost every time.
    rng = np.random.default_rng(0)

    def likely(names: frozenset[str]) -> dict[str, np.ndarray] | None:
        if not any(ranges[name].histogram for name in names):
            return None
        return {name: ranges[name].sample(_LIKELY_SAMPLES, rng) for name in sorted(names)}

    count = min(_SAMPLES, 16 + _MAX_SAMPLED_VALUES // len(root.walk()))
    samples = zip(box, probes(max(len(box), 1), count, rng), strict=False)
    points = {name: from_unit(u, *box[name]) for name, u in samples}
    values = ex.evaluate(root, points)
    if not np.isfinite(values).all():
        raise BadInput("the function is undefined, or too large for a float64, within the ranges")
    must_meet = degree is None or tolerance is not None
    tolerance = _tolerance(values, tolerance)

    approximator = Approximator(box, degree, likely, rng)
    with np.errstate(all="ignore"):
        try:
            polynomial, error = approximator.approximate(root, 0.95 * FIT_SHARE * tolerance)
        except Unreachable as failure:
            failure.tolerance = tolerance
            raise
        units = {name: to_unit(x, *box[name]) for name, x in points.items()}
        measured = np.abs(approximator.variables.evaluate(polynomial, units) - values).max()
    error = max(error, float(np.nan_to_num(measured, nan=np.inf, posinf=np.inf)))
    fitted = Fit(approximator.variables, polynomial, error, tolerance)
    if not math.isfinite(error) or (must_meet and not fitted.meets_tolerance):
        raise Unreachable(root, error, MOST_FIT_SHARE * tolerance, degree, tolerance)
    return fitted


def _tolerance(values: np.ndarray, given: float | None) -> float:
    size = float(np.abs(values).max())
    finest = max(_RESOLUTION * size, 1e-300)
    if given is None:
        spread = 2 * RELATIVE_TOLERANCE * float(values.max() / 2 - values.min() / 2)
        is_constant = spread <= RELATIVE_TOLERANCE * finest
        return max(1e-9 * (size or 1.0) if is_constant else spread, finest)
    if given < finest:
        raise FitError(
            f"the function reaches {size:.3g}, where the best error of float64 arithmetic is "
            f"about {finest:.3g}; a tolerance under that is out of reach"
        )
    return given
