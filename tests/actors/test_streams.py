import numpy as np
import pytest
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from scipy import stats

from actors import Stream

KEY = bytes(range(16))


def test_a_stream_is_aes_of_a_counter_however_it_is_drawn():
    stream = Stream(KEY)
    drawn = b"".join(stream.words(size, np.uint8).tobytes() for size in (3, 200_000, 0, 13))
    blocks = b"".join(i.to_bytes(16, "big") for i in range(len(drawn) // 16))
    aes = Cipher(algorithms.AES(stream._derive("", b"cipher")), modes.ECB()).encryptor()
    assert drawn == aes.update(blocks)


def test_children_are_independent_and_continue():
    stream = Stream(KEY)
    draws = [s.words(4) for s in (stream, stream.child(""), stream.child("x"), stream.child("x"))]
    assert len(np.unique(draws)) == 16
    assert np.array_equal(Stream(KEY).child("x").words(8), np.concatenate(draws[2:]))


@pytest.mark.parametrize("bound", [2, 5, 3 * 2**61])
def test_integers_are_uniform(bound):
    values = Stream(KEY).integers(bound, (100, 100))
    assert 0 <= values.min() <= values.max() < bound
    bins = np.bincount(values.ravel() // max(bound // 6, 1))
    assert stats.chisquare(bins).pvalue > 1e-3
