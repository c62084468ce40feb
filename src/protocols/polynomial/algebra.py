"""Sparse polynomials in the participants' numbers.

A *variable* lies in [-1, 1], and is a sum of *parts*: Chebyshev series in one participant's
number each. With one part, its owner can evaluate it alone. With several it is a *pool*. A term
is a product of Chebyshev polynomials of variables, so it lies in [-1, 1] too, and the size of
its coefficient is the most that it can add.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any, TypeAlias

import numpy as np
from numpy.polynomial.chebyshev import chebval

from actors import ProtocolError
from protocols.polynomial.least_squares import chebyshev_coefficients, chebyshev_nodes

MAX_TERMS = 50_000
MAX_PART_DEGREE = 8_192
_MAX_PRODUCTS = 1_000_000

Variable: TypeAlias = tuple[tuple[str, tuple[float, ...]], ...]
"""Each part's owner and coefficients."""
Term: TypeAlias = tuple[tuple[int, int], ...]
"""Pairs of a variable's number v and an order k ≥ 1, sorted: the product of the T_k(v)."""
Polynomial: TypeAlias = dict[Term, float]


class FitError(ProtocolError):
    """No polynomial within the limits is close enough to the function."""


def combine(summands: Iterable[tuple[float, Polynomial]]) -> Polynomial:
    total: Polynomial = defaultdict(float)
    for weight, polynomial in summands:
        for term, coefficient in polynomial.items():
            total[term] += weight * coefficient
        check_size(len(total))
    return {term: coefficient for term, coefficient in total.items() if coefficient}


def multiply(left: Polynomial, right: Polynomial) -> Polynomial:
    if (count := len(left) * len(right)) > _MAX_PRODUCTS:
        check_size(count)
    return combine(
        (a * b, _multiply_terms(first, second))
        for first, a in left.items()
        for second, b in right.items()
    )


def _multiply_terms(first: Term, second: Term) -> Polynomial:
    """T_j · T_k = (T_{j+k} + T_{|j-k|}) / 2, for each variable that is in both."""
    own = dict(first)
    choices = [own | dict(second)]
    for variable, k in second:
        if j := own.get(variable):
            check_size(2 * len(choices))
            choices = [c | {variable: order} for c in choices for order in (j + k, abs(j - k))]
    return {tuple(sorted(f for f in c.items() if f[1])): 1 / len(choices) for c in choices}


def check_size(terms: int) -> None:
    if terms > MAX_TERMS:
        raise FitError(f"the polynomial needs {terms:,} terms or more; the limit is {MAX_TERMS:,}")


def chebyshev(order: int, value: Any) -> Any:
    return value if order == 1 else chebval(value, [0] * order + [1])


class Variables(list[Variable]):
    """The variables that terms refer to, by number."""

    def __init__(self) -> None:
        self._numbers: dict[Variable, int] = {}

    def number(self, parts: Mapping[str, Iterable[float]]) -> int:
        variable = tuple(sorted((owner, tuple(series)) for owner, series in parts.items()))
        if variable not in self._numbers:
            self._numbers[variable] = len(self)
            self.append(variable)
        return self._numbers[variable]

    def owners(self, term: Term) -> set[str]:
        return {owner for variable, _ in term for owner, _ in self[variable]}

    def sole_owner(self, term: Term) -> str | None:
        """The participant who can evaluate this term alone, if there is one."""
        if any(len(self[variable]) > 1 for variable, _ in term):
            return None
        owners = self.owners(term)
        return owners.pop() if len(owners) == 1 else None

    def degree(self, term: Term) -> int:
        return sum(k * (max(len(series) for _, series in self[v]) - 1) for v, k in term)

    def parts(self, polynomial: Polynomial) -> dict[str, np.ndarray]:
        """A sum of functions of one number each, as a series for each owner."""
        parts: dict[str, np.ndarray] = {}
        shares: dict[str, Polynomial] = defaultdict(dict)

        def add(owner: str, series: np.ndarray) -> None:
            parts[owner] = np.polynomial.chebyshev.chebadd(parts.get(owner, [0]), series)

        for term, coefficient in polynomial.items():
            if len(term) == 1 and term[0][1] == 1:
                for member, series in self[term[0][0]]:
                    add(member, coefficient * np.array(series))
            elif term:
                shares[self.owners(term).pop()][term] = coefficient
        for owner, share in shares.items():
            if (degree := max(map(self.degree, share))) > MAX_PART_DEGREE:
                raise FitError(f"degree {degree:,} is over the limit of {MAX_PART_DEGREE:,}")
            values = self.evaluate(share, {owner: chebyshev_nodes(degree + 1)})
            add(owner, chebyshev_coefficients(values))
        if parts:
            add(min(parts), np.array([polynomial.get((), 0.0)]))
        return parts

    def gather(self, polynomial: Polynomial) -> Polynomial:
        """A sum of functions of one number each, as a multiple of one new variable.

        A pool leaves its constant outside. One owner's variable takes it in, so that a product
        of such variables is a single term.
        """
        parts = self.parts(polynomial)
        constant = 0.0
        if len(parts) > 1:
            for series in parts.values():
                constant, series[0] = constant + series[0], 0
        scale = float(sum(np.abs(series).sum() for series in parts.values()))
        if not scale:
            return polynomial
        variable = self.number({owner: (s / scale).tolist() for owner, s in parts.items()})
        return combine([(scale, {((variable, 1),): 1.0}), (float(constant), {(): 1.0})])

    def evaluate(self, polynomial: Polynomial, units: Mapping[str, Any]) -> Any:
        """The value, where each participant's number has been mapped to [-1, 1]."""

        @cache
        def factor(variable: int, order: int) -> Any:
            if order == 0:
                return 1.0
            if order == 1:
                return sum(chebval(units[owner], series) for owner, series in self[variable])
            half = order // 2  # T_{j+k} = 2 T_j T_k - T_{k-j}
            twice = 2 * factor(variable, half) * factor(variable, order - half)
            return twice - factor(variable, order % 2)

        total = 0.0
        for term, value in polynomial.items():
            if term:
                for pair in term:
                    value = value * factor(*pair)
                total = total + value
        return total + polynomial.get((), 0.0)
