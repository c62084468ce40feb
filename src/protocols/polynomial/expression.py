"""Arithmetic expressions as trees, and their values in float64."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, reduce
from typing import Any, TypeAlias

import numpy as np

from actors import BadInput

Box: TypeAlias = Mapping[str, tuple[float, float]]
"""The least and the greatest value of each name."""

INCREASING: dict[str, Callable[[Any], Any]] = {
    "exp": np.exp,
    "log": lambda x: np.log(np.maximum(x, 0.0)),
    "tanh": np.tanh,
    "sinh": np.sinh,
    "atan": np.arctan,
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
}
UNARY = INCREASING | {"sin": np.sin, "cos": np.cos, "cosh": np.cosh, "abs": np.abs}
FOLDS: dict[str, Any] = {"product": np.multiply, "min": np.minimum, "max": np.maximum}


@dataclass(frozen=True)
class Node:
    op: str
    """"number", "name", "sum", "power", or a key of `UNARY` or `FOLDS`."""
    args: tuple["Node", ...] = ()
    data: Any = None
    """A number's value, a name, a sum's weights or a power's constant exponent."""
    text: str = field(default="", compare=False)
    """The source, for messages."""

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        return hash((self.op, self.args, self.data))

    @cached_property
    def names(self) -> frozenset[str]:
        if self.op == "name":
            return frozenset([self.data])
        return frozenset().union(*(arg.names for arg in self.args))

    @cached_property
    def mentions(self) -> int:
        """How many times a name occurs."""
        return 1 if self.op == "name" else sum(arg.mentions for arg in self.args)

    @cached_property
    def degree(self) -> float:
        """The total degree as a polynomial; infinite if it is not written as one."""
        degrees = [arg.degree for arg in self.args]
        match self.op:
            case "number" | "name":
                return self.mentions
            case "sum":
                return max(degrees)
            case "product":
                return sum(degrees)
            case "power" if self.data > 0 and self.data.is_integer():
                return degrees[0] * self.data
        return math.inf

    @cached_property
    def separable(self) -> bool:
        """Whether it is a sum of functions of one name each."""
        return len(self.names) <= 1 or (self.op == "sum" and all(a.separable for a in self.args))

    def summands(self) -> list[tuple[float, "Node"]]:
        return list(zip(self.data, self.args, strict=True))

    def walk(self) -> list["Node"]:
        """Its distinct subexpressions, each after its own arguments."""
        seen: dict[Node, None] = {}

        def visit(node: Node) -> None:
            if node not in seen:
                for arg in node.args:
                    visit(arg)
                seen[node] = None

        visit(self)
        return list(seen)


def number(value: float) -> Node:
    return Node("number", data=float(value))


def name(label: str) -> Node:
    return Node("name", data=label, text=label)


def apply(op: str, args: Iterable[Node], text: str, data: Any = None) -> Node:
    """An operation, or its value if its arguments are constants."""
    node = Node(op, tuple(args), data, text)
    if node.names:
        return node
    is_root_of_negative = op == "power" and node.args[0].data < 0 and not data.is_integer()
    value = evaluate(node, {})
    if is_root_of_negative or not np.isfinite(value):
        raise BadInput(f"{shorten(text)} is undefined, or too large for a float64")
    return number(value)


def weighted_sum(summands: Iterable[tuple[float, Node]], text: str) -> Node:
    weights, args = zip(*summands, strict=True)
    return args[0] if weights == (1,) else apply("sum", args, text, weights)


def power(base: Node, exponent: float, text: str) -> Node:
    return base if exponent == 1 else apply("power", [base], text, float(exponent))


def product(factors: Iterable[Node], text: str) -> Node:
    """Constants become a weight, and x·x becomes x², whose interval is tighter."""
    constants, varying = [], Counter[Node]()
    for factor in factors:
        if factor.names:
            varying[factor] += 1
        else:
            constants.append(factor)
    weight = apply("product", [number(1), *constants], text)
    powers = [power(base, count, text) for base, count in varying.items()]
    if not powers:
        return weight
    rest = apply("product", powers, text) if len(powers) > 1 else powers[0]
    return weighted_sum([(weight.data, rest)], text)


def evaluate(root: Node, values: Mapping[str, Any]) -> Any:
    """The value at these numbers, or arrays of numbers.

    Roots and logarithms take a negative argument as zero: `check_domain` has seen to it that
    only rounding can make one.
    """
    known: dict[Node, Any] = {}
    with np.errstate(all="ignore"):
        for node in root.walk():
            args = [known[arg] for arg in node.args]
            match node.op:
                case "number":
                    known[node] = np.float64(node.data)
                case "name":
                    known[node] = np.asarray(values[node.data], float)
                case "sum":
                    known[node] = sum(w * arg for w, arg in zip(node.data, args, strict=True))
                case "power":
                    base = args[0] if node.data.is_integer() else np.maximum(args[0], 0.0)
                    known[node] = base**node.data
                case op:
                    known[node] = UNARY[op](*args) if op in UNARY else reduce(FOLDS[op], args)
    return known[root]


def shorten(text: str) -> str:
    return text if len(text) <= 80 else f"{text[:50]} … {text[-25:]}"
