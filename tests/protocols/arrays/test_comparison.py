import numpy as np
import pytest
from numpy.testing import assert_array_equal


def pairs(rng, low, high):
    """Every pair of some random values, their neighbours and the extremes."""
    some = rng.integers(low, high, 6, endpoint=True).tolist()
    values = {min(max(v + step, low), high) for v in [low, high, 0, *some] for step in (-1, 0, 1)}
    column = np.array(sorted(values), np.int64 if low < 0 else np.uint64)
    return column[:, None], column


async def compare(mpc, x, y):
    return [await op(x, y, boolean=bit) for op in (mpc.less, mpc.equal) for bit in (False, True)]


@pytest.mark.parametrize("bits", [3, 4, 5, 8, 17, 33, 63, 64])
async def test_numbers_compare_over_their_whole_range(compute, rng, bits):
    x, y = pairs(rng, 1 - 2 ** (bits - 2), 2 ** (bits - 2) - 1)
    results = await compute(compare, x, y, fraction=0, bits=bits)
    assert_array_equal(results, [x < y, x < y, x == y, x == y])
    assert [result.dtype.kind for result in results] == list("ibib")


@pytest.mark.parametrize("bits", [1, 2, 7, 32, 64])
async def test_boolean_words_compare_as_unsigned(compute, rng, bits):
    x, y = pairs(rng, 0, 2 ** min(bits, 63) - 1)
    if bits == 64:
        x, y = x << np.uint64(1), y << np.uint64(1)
    results = await compute(compare, x, y, boolean=True, bits=bits)
    assert_array_equal(results, [x < y, x < y, x == y, x == y])


@pytest.mark.parametrize("shape", [(), (0,), (1,), (7,), (9,), (2, 3, 5)])
async def test_any_shape_compares_with_a_constant_in_few_bits(compute, rng, shape):
    x = rng.integers(-8, 8, shape) / 4

    async def narrow(mpc, a):
        return [
            await mpc.less(a, 0.25, bits=21),
            await mpc.equal(0.25, a),
            await mpc.relu(a, bits=21),
        ]

    assert_array_equal(await compute(narrow, x), [x < 0.25, x == 0.25, np.maximum(x, 0)])


@pytest.mark.parametrize("boolean", [False, True])
async def test_a_comparison_selects_and_multiplies(compute, rng, boolean):
    x, y = rng.integers(-(2**40), 2**40, (2, 30, 1)) / 4

    async def choose(mpc, a, b):
        smaller = await mpc.less(a, b, boolean=boolean)
        return [
            await mpc.select(smaller, a, b),
            await mpc.select(smaller, [1.5, 2], b),
            await mpc.select(smaller, 3, -7),
            await mpc.multiply(a, smaller),
            await mpc.multiply(smaller, 0.5),
        ]

    less = x < y
    expected = [
        np.minimum(x, y),
        np.where(less, [1.5, 2], y),
        np.where(less, 3, -7),
        x * less,
        less / 2,
    ]
    for result, wanted in zip(await compute(choose, x, y), expected, strict=True):
        assert_array_equal(result, wanted, strict=True)


async def test_a_public_or_fixed_point_condition_selects_over_the_whole_range(compute):
    async def choose(mpc, condition, x):
        return [await mpc.select(c, x, -x) for c in (condition, np.array([True, False]))]

    assert_array_equal(await compute(choose, [1, 0], [1e12, 1e12]), [[1e12, -1e12]] * 2)


async def test_max_over_several_axes(compute, rng):
    x = rng.integers(-99, 99, (2, 3, 4))
    result = await compute(lambda mpc, a: mpc.max(a, (-1, 0), keepdims=True), x)
    assert_array_equal(result, x.max((-1, 0), keepdims=True))


async def test_boolean_words_are_selected(compute, rng):
    x, y = rng.integers(0, 2**20, (2, 30))

    async def minimum(mpc, a, b):
        return await mpc.select(await mpc.less(a, b), a, b)

    assert_array_equal(await compute(minimum, x, y, boolean=True, bits=20), np.minimum(x, y))


@pytest.mark.parametrize("axis", [None, 0, 1, -1])
async def test_max_and_argmax_take_the_first_of_equals(compute, rng, axis):
    x = rng.integers(-3, 3, (1, 11, 6)) / 2

    async def best(mpc, a):
        return [await mpc.max(a, axis, keepdims=True), await mpc.argmax(a, axis)]

    largest, position = await compute(best, x)
    assert_array_equal(largest, x.max(axis, keepdims=True), strict=True)
    assert_array_equal(position, x.argmax(axis))
