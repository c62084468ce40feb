import math
from collections import Counter

import pytest

from actors import Stream
from protocols.polynomial.field import Field, prime_above, uniform


@pytest.mark.parametrize(
    ("bits", "prime"),
    [(3, 65_521), (31, 2**32 - 5), (63, 2**64 - 59), (120, 2**128 - 159), (1279, 2**2203 - 1)],
    ids=lambda value: value.bit_length(),
)
def test_primes_are_the_known_ones(bits, prime):
    assert prime_above(bits) == prime


def test_draws_are_uniform_where_a_remainder_would_not_be():
    counts = Counter(uniform(Stream.fresh(0, ""), 192, 38_400))
    assert sorted(counts) == list(range(192))
    assert 140 < min(counts.values()) <= max(counts.values()) < 260


def test_factors_multiply_back_through_the_wire():
    field, values = Field(prime_above(70)), [1, -1, 2**60, -12345]
    factors = field.factorise(values, 5, Stream.fresh(0, ""))
    received = [field.unpack(field.pack(each)) for each in factors]
    assert [field.signed(math.prod(column)) for column in zip(*received, strict=True)] == values
