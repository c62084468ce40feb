"""Prime fields of any size, on Python's integers."""

import math
from collections.abc import Iterable
from functools import cache

import numpy as np

from actors import Stream

# Past this size a search takes seconds, so the next Mersenne prime serves.
_MAX_SEARCHED_BITS = 1_024
_MERSENNE_EXPONENTS = (1_279, 2_203, 3_217, 4_423, 9_689)
MAX_FIELD_BITS = _MERSENNE_EXPONENTS[-1]

_WITNESSES = (2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37)
_SMALL_FACTORS = math.factorial(1_000)


@cache
def prime_above(bits: int) -> int:
    """A prime over 2**bits, which fills its last byte."""
    if bits >= _MAX_SEARCHED_BITS:
        return 2 ** next(n for n in _MERSENNE_EXPONENTS if n > bits) - 1
    candidate = 256 ** max(bits // 8 + 1, 2) - 1
    while math.gcd(candidate, _SMALL_FACTORS) > 1 or not _passes_miller_rabin(candidate):
        candidate -= 2
    return candidate


def _passes_miller_rabin(n: int) -> bool:
    twos = ((n - 1) & (1 - n)).bit_length() - 1
    for witness in _WITNESSES:
        x = pow(witness, (n - 1) >> twos, n)
        if x != 1 and all(pow(x, 1 << i, n) != n - 1 for i in range(twos)):
            return False
    return True


def uniform(stream: Stream, bound: int, count: int) -> list[int]:
    """Integers exactly uniform below `bound`, by rejection."""
    bits = (bound - 1).bit_length()
    width, mask = bits // 8 + 1, (1 << bits) - 1
    values: list[int] = []
    while missing := count - len(values):
        drawn = _split(stream.words(missing * width, np.uint8).tobytes(), width)
        values += [value & mask for value in drawn if value & mask < bound]
    return values


def _split(raw: bytes, width: int) -> list[int]:
    return [int.from_bytes(raw[i : i + width], "little") for i in range(0, len(raw), width)]


class Field:
    def __init__(self, prime: int) -> None:
        self.prime = prime
        self.width = (prime.bit_length() + 7) // 8
        """Bytes of an element."""

    def pack(self, values: Iterable[int]) -> bytes:
        return b"".join((value % self.prime).to_bytes(self.width, "little") for value in values)

    def unpack(self, raw: bytes) -> list[int]:
        return _split(raw, self.width)

    def signed(self, value: int) -> int:
        """The representative nearest to zero."""
        return (value + self.prime // 2) % self.prime - self.prime // 2

    def multiply(self, left: Iterable[int], right: Iterable[int]) -> list[int]:
        return [a * b % self.prime for a, b in zip(left, right, strict=True)]

    def factorise(self, values: list[int], count: int, stream: Stream) -> list[list[int]]:
        """`count` lists whose product is `values`. If none is zero, all but any one are uniform."""
        factors, product = [], [1] * len(values)
        for _ in range(count - 1):
            factors.append([1 + x for x in uniform(stream, self.prime - 1, len(values))])
            product = self.multiply(product, factors[-1])
        return [*factors, self.multiply(values, (pow(x, -1, self.prime) for x in product))]
