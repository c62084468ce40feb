"""`Shared`: one party's view of a secret array, and everything that is done to it locally."""

import math
from collections.abc import Callable, Iterator, Sequence
from enum import IntEnum
from typing import Any, NoReturn, TypeAlias

import numpy as np

from actors import BadInput
from protocols.arrays.encoding import DEFAULT_FRACTION, encode, is_whole
from protocols.arrays.rings import Ring
from protocols.kernels.matmul import matmul

Shape: TypeAlias = tuple[int, ...]
Linear: TypeAlias = Callable[..., Any]

FIRST, SECOND, THIRD, OUTSIDER = range(4)
"""Roles. The first and the second are "the pair"; the third is the dealer, where there is one."""


class Form(IntEnum):
    """How a value x is held. Each form turns into the later ones without a message."""

    MASKED = 0
    """x = m + λ₁ + λ₂, where the pair know m, the first and third λ₁, and the second and third
    λ₂: a replicated sharing. The parts are (λ₁, m), (λ₂, m) and (λ₁, λ₁ + λ₂)."""
    PAIR = 1
    """x = t₁ + t₂, a term at each of the pair: an additive sharing."""
    TRIO = 2
    """x = t₁ + t₂ + t₃, as a product leaves it."""


class Shared:
    """A secret array. Operators are local and free; whatever communicates is on the engine.

    It is immutable. A party that holds nothing of it has no `parts`, and follows its shape.
    """

    __slots__ = ("form", "fraction", "parts", "ring", "role", "shape")
    __array_ufunc__ = None  # so that `array + shared` comes here

    def __init__(
        self, parts: Sequence[Any], shape: Shape, ring: Ring, fraction: int, form: Form, role: int
    ) -> None:
        self.parts = tuple(map(np.asarray, parts))
        self.shape, self.ring, self.fraction = shape, ring, fraction
        self.form, self.role = form, role

    def __repr__(self) -> str:
        return f"Shared(shape={self.shape}, {self.ring}, fraction={self.fraction})"

    def __len__(self) -> int:
        if not self.shape:
            raise BadInput("a secret array of shape () has no rows")
        return self.shape[0]

    def __iter__(self) -> Iterator["Shared"]:
        return (self[i] for i in range(len(self)))

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def replace(
        self,
        parts: Sequence[Any] | None = None,
        *,
        shape: Shape | None = None,
        ring: Ring | None = None,
        fraction: int | None = None,
        form: Form | None = None,
    ) -> "Shared":
        """A copy with other fields. Only the description changes, so `fraction=f + 1` halves."""
        return type(self)(
            self.parts if parts is None else parts,
            self.shape if shape is None else shape,
            ring or self.ring,
            self.fraction if fraction is None else fraction,
            self.form if form is None else form,
            self.role,
        )

    def map(self, linear: Linear, *others: "Shared", **changes: Any) -> "Shared":
        """Apply a function that is linear over the ring to these arrays, part by part.

        `changes` describe the result. Giving its `shape` spares a party that holds nothing the
        work of finding it.
        """
        form, held = self.form, [self.parts]
        if others:
            form = max([form, *[other.form for other in others]])
            held = [x.held_as(form) for x in (self, *others)]
        parts = list(map(linear, *held))
        if parts:
            changes["shape"] = np.shape(parts[0])
        elif "shape" not in changes:
            changes["shape"] = np.shape(linear(*(x.ring.zeros(x.shape) for x in (self, *others))))
        return self.replace(parts, form=form, **changes)

    def held_as(self, form: Form) -> tuple[np.ndarray, ...]:
        """This party's parts in the same form or a later one."""
        if form == self.form or self.role == OUTSIDER:
            return self.parts
        if self.role == THIRD:
            return (self.ring.zeros(self.shape),) if form == Form.TRIO else ()
        if self.form == Form.MASKED and self.role == FIRST:
            return (np.asarray(self.ring.add(*self.parts)),)
        return self.parts[:1]

    def public(self, value: Any) -> "Shared":
        """A value that all parties know, in this array's ring and scale."""
        words = encode(value, self.ring, self.fraction).astype(self.ring.dtype)
        zeros = self.ring.zeros(words.shape)
        parts = {THIRD: (zeros, zeros), OUTSIDER: ()}.get(self.role, (zeros, words))
        return self.replace(parts, shape=words.shape, form=Form.MASKED)

    def __getitem__(self, index: Any) -> "Shared":
        return self.map(lambda part: part[index])

    def reshape(self, *shape: Any) -> "Shared":
        return self.map(lambda part: part.reshape(*shape))

    def transpose(self, *axes: Any) -> "Shared":
        return self.map(lambda part: part.transpose(*axes))

    T = property(transpose)

    def broadcast_to(self, shape: Shape) -> "Shared":
        return self.map(lambda part: np.broadcast_to(part, shape))

    def sum(self, axis: int | Shape | None = None, keepdims: bool = False) -> "Shared":
        """The sum in the ring; for boolean shares that is XOR."""
        add = self.ring.add
        return self._compute("sum", lambda p: add.reduce(p, axis, p.dtype, keepdims=keepdims))

    def cumsum(self, axis: int | None = None) -> "Shared":
        x, add = self.reshape(-1) if axis is None else self, self.ring.add
        return x._compute("cumsum", lambda p: add.accumulate(p, axis or 0, p.dtype), shape=x.shape)

    def narrow(self, bits: int | None) -> "Shared":
        """The same values in a ring of fewer bits, which they must fit. It is cheaper to use."""
        if bits is None or bits == self.ring.bits:
            return self
        if bits > self.ring.bits:
            raise BadInput(f"cannot narrow {self.ring} shares to {bits} bits; use mpc.truncate")
        ring = Ring(bits, self.ring.boolean)
        narrowed = self.map(lambda p: p.astype(ring.dtype, copy=False), ring=ring, shape=self.shape)
        return narrowed.verify("narrow", np.asarray, self)

    def refine(self, fraction: int) -> "Shared":
        """The same values with at least that many fractional bits, and so a smaller range."""
        if fraction <= self.fraction:
            return self
        return self.scale(np.int64(1) << fraction - self.fraction).replace(fraction=fraction)

    def scale(self, factor: np.ndarray | np.integer) -> "Shared":
        """The product with public elements of the ring; for boolean shares, the AND."""
        times, shape = self.ring.multiply, broadcast(self.shape, factor.shape)
        return self._compute("*", lambda p: times(p, factor.astype(p.dtype)), shape=shape)

    def __add__(self, other: Any) -> "Shared":
        return self._combine("+", self.ring.add, other)

    def __sub__(self, other: Any) -> "Shared":
        return self._combine("-", self.ring.subtract, other)

    def __rsub__(self, other: Any) -> "Shared":
        return align([other, self])[0] - self

    def __neg__(self) -> "Shared":
        return 0 - self

    def __mul__(self, factor: Any) -> "Shared":
        return self.scale(self._whole(factor, "multiply"))

    def __matmul__(self, right: Any) -> "Shared":
        matrix = self._whole(right, "matmul")
        return self._compute("@", lambda part: matmul(part, matrix.astype(part.dtype)))

    def __rmatmul__(self, left: Any) -> "Shared":
        matrix = self._whole(left, "matmul")
        return self._compute("@", lambda part: matmul(matrix.astype(part.dtype), part))

    __radd__, __rmul__ = __add__, __mul__

    def __xor__(self, other: Any) -> "Shared":
        if not self.ring.boolean:
            raise BadInput("^ and ~ are for boolean shares; see mpc.to_boolean")
        return self._combine("^", np.bitwise_xor, other)

    __rxor__ = __xor__

    def __invert__(self) -> "Shared":
        return self ^ np.uint64(2**self.ring.bits - 1)

    def _needs_messages(self, *_: Any) -> NoReturn:
        raise BadInput(
            "a secret array cannot be compared, tested or read locally; "
            "await mpc.less, mpc.equal, mpc.select or mpc.reveal"
        )

    def __truediv__(self, _: Any) -> NoReturn:
        raise BadInput("division is not local; await mpc.multiply by 1 / y or by mpc.reciprocal(y)")

    __rtruediv__ = __truediv__

    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        raise BadInput(
            "numpy cannot read a secret array or index by one; use its own methods, "
            "protocols.stack and protocols.concatenate, or await mpc.reveal"
        )

    __bool__ = __lt__ = __le__ = __gt__ = __ge__ = __eq__ = __ne__ = _needs_messages

    def verify(self, operation: str, exact: Linear, *operands: "Shared") -> "Shared":
        """This array. The plaintext engine's first checks that `exact(*operands)` did not wrap."""
        return self

    def _compute(self, operation: str, linear: Linear, *others: "Shared", **changes: Any) -> Any:
        return self.map(linear, *others, **changes).verify(operation, linear, self, *others)

    def _combine(self, symbol: str, ufunc: np.ufunc, other: Any) -> "Shared":
        if self.ring.boolean and symbol != "^":
            raise BadInput(f"{symbol} on boolean shares is ambiguous; use ^, or mpc.to_arithmetic")
        x, y = align([self, other])
        return x._compute(symbol, ufunc, y, shape=broadcast(x.shape, y.shape))

    def _whole(self, factor: Any, operation: str) -> np.ndarray:
        if isinstance(factor, Shared) or self.ring.boolean or not is_whole(factor):
            raise BadInput(
                "only the product of arithmetic shares and public whole numbers is local; "
                f"use await mpc.{operation}(x, y)"
            )
        return encode(factor, Ring(), 0)


def broadcast(one: Shape, other: Shape) -> Shape:
    """numpy's function takes longer than the sum of two small arrays."""
    return one if one == other or not other else np.broadcast_shapes(one, other)


def align(arrays: Sequence[Any]) -> list[Shared]:
    """Secret arrays and public values, all as secret arrays of one ring and scale.

    Secret integers become fixed point if a public value is not whole.
    """
    secrets = [x for x in arrays if isinstance(x, Shared)]
    if not secrets:
        raise BadInput("at least one operand must be a secret array")
    finest = max(secrets, key=lambda x: x.fraction)
    for x in secrets:
        if x.ring != finest.ring:
            raise BadInput(f"cannot combine {x.ring} shares with {finest.ring} shares")
    may_refine = not finest.fraction and finest.ring == Ring()
    if may_refine and not all(isinstance(x, Shared) or is_whole(x) for x in arrays):
        finest = finest.replace(fraction=DEFAULT_FRACTION)  # only its description is used
    return [
        x.refine(finest.fraction) if isinstance(x, Shared) else finest.public(x) for x in arrays
    ]


def concatenate(arrays: Sequence[Any], axis: int = 0) -> Shared:
    first, *rest = align(arrays)
    return first.map(lambda *parts: np.concatenate(parts, axis), *rest)


def stack(arrays: Sequence[Any], axis: int = 0) -> Shared:
    first, *rest = align(arrays)
    return first.map(lambda *parts: np.stack(parts, axis), *rest)
