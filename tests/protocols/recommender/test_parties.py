"""All that the server sees."""

from functools import partial

import numpy as np
import pytest

import actors
from actors.streams import KEY_BYTES
from protocols.bgv.wire import FRESH_BYTES, read_fresh
from protocols.recommender import parties
from protocols.recommender.clicks import NO_CLICK, Examples
from protocols.recommender.model import Model
from protocols.recommender.taylor import Activations

pytest.importorskip("seal")


def servers_view(window):
    model, seen = Model(5, 2, Activations.within(1e-3)), []
    shop = parties.Shop(
        Examples(np.array([window]), np.array([window[-1]])), np.array([window] * 3)
    )

    async def server(me):
        async def record(sender, recv=me.recv):
            seen.append(await recv(sender))
            return seen[-1]

        me.recv = record
        await parties.server(me, model.activations)

    client = partial(parties.client, model=model, steps=1, shop=shop)
    actors.run({"client": client, "server": server}, compute="none")
    return seen


@pytest.fixture(scope="module")
def views():
    return [servers_view([NO_CLICK, NO_CLICK, NO_CLICK, 0]), servers_view([1, 4, 1, 3])]


def test_sizes_show_neither_items_nor_lengths(views):
    def outline(sizes, keys, *requests):
        return sizes, {name: len(key) for name, key in keys.items()}, [r.shape for r in requests]

    assert outline(*views[0]) == outline(*views[1])
    assert views[0][0] == (5, 2, 1, 2)


def test_all_else_is_ciphertexts_and_each_is_fresh(views):
    rows = np.vstack([request for view in views for request in view[2:]])
    assert (rows.dtype, rows.shape[1]) == (np.uint8, FRESH_BYTES)
    assert len({row[:KEY_BYTES].tobytes() for row in rows}) == len(rows)
    means = np.array([read_fresh(row)[0].mean() for row in rows]) / 2**40
    assert means == pytest.approx(0.5, abs=0.03)  # over nine standard deviations
