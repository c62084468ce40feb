"""A client gets a provider's predictions for its rows, with a helper that owns nothing.

All three are semi-honest, and no two may collude: the helper and either of the others would
together learn the input of the third.

- All learn the `Sizes` and the number of rows.
- The client also learns the provider's description of its features and labels, and each row's
  answer: the winning class or the scores, but no tree's part in them.
- The provider receives nothing else at all. It only deals masks and their corrections.
- The helper receives uniform words and uniform orders, and nothing else.
"""

from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import numpy as np

from actors import BadInput, Party
from protocols.sharing.schemes import replicated
from protocols.sharing.trio import Trio
from protocols.tree.layout import Layout
from protocols.tree.leaves import Ensemble, OneTree, score_exponent
from protocols.tree.maps import CLIENT, PROVIDER
from protocols.tree.paths import Paths
from protocols.tree.sizes import COMPRESS_ABOVE, Sizes
from protocols.tree.splits import Splits

ROLES = ("client", "helper", "provider")
"""In the order of the engine's roles."""

_EXPONENT_STEP = 8
"""The client needs the scale of the scores. Steps of 2⁸ blur it, and leave 53 bits of them."""


def public_sizes(
    layout: Layout,
    *,
    wants_class: bool,
    relative: bool = False,
    compress_above: int = COMPRESS_ABOVE,
) -> Sizes:
    """What the provider will announce. A model past a limit is refused here."""
    forest = layout.forest
    exponent = score_exponent(layout) if len(forest.trees) > 1 else 0
    coarse = exponent + (_EXPONENT_STEP // 2 - exponent) % _EXPONENT_STEP
    sizes = Sizes(
        features=forest.features,
        float_bits=forest.float_bits,
        slots=dict(forest.slots),
        splits_by_tree=layout.splits_by_tree,
        groups=forest.groups,
        width=layout.values.shape[1],
        wants_class=wants_class,
        relative=relative,
        exponent=0 if wants_class else coarse,
        compress_above=compress_above,
    )
    sizes.check()
    return sizes


async def provider(me: Party, layout: Layout, sizes: Sizes, description: Any = None) -> None:
    """`description` goes to the client as it is."""
    with me.phase("setup"):
        mpc = await replicated(me, ROLES)
        announcement = asdict(sizes) | {"slots": list(sizes.slots.items())}
        await me.send("helper", announcement)
        await me.send("client", announcement)
        await me.send("client", description)
        count = await me.recv("client")
    await _evaluate(mpc, sizes, count, layout=layout)


async def helper(me: Party) -> None:
    with me.phase("setup"):
        mpc = await replicated(me, ROLES)
        sizes = await _receive_sizes(me)
        count = await me.recv("client")
    await _evaluate(mpc, sizes, count)


async def client(me: Party, rows: np.ndarray | Callable[[Any], np.ndarray]) -> tuple[Any, Any]:
    """The provider's description, and each row's class or scores.

    Where reading the rows needs the description, `rows` is a function of it.
    """
    with me.phase("setup"):
        mpc = await replicated(me, ROLES)
        sizes = await _receive_sizes(me)
        description = await me.recv("provider")
        rows = rows(description) if callable(rows) else rows
        _check_rows(rows, sizes)
        for other in ("provider", "helper"):
            await me.send(other, len(rows))
    return description, np.concatenate(await _evaluate(mpc, sizes, len(rows), rows=rows))


async def _evaluate(
    mpc: Trio,
    sizes: Sizes,
    count: int,
    *,
    rows: np.ndarray | None = None,
    layout: Layout | None = None,
) -> list[Any]:
    """What all three run: share the model once, then answer the rows chunk by chunk."""
    me = mpc.me
    with me.phase("setup"):
        splits = await Splits.share(mpc, sizes, layout)
        paths = await Paths.share(mpc, sizes, layout)
        final = OneTree if sizes.trees == 1 else Ensemble
        leaves = await final.share(mpc, sizes, layout)
    answers = []
    with me.phase("online"):
        for start in range(0, count, sizes.chunk_rows):
            end = min(start + sizes.chunk_rows, count)
            # The provider waits for nothing else. Unpaced, all that it deals would pile up.
            if mpc.role == CLIENT and end < count:
                await me.send("provider", None)
            elif mpc.role == PROVIDER and start:
                await me.recv("client")
            with me.phase("splits"):
                chunk = None if rows is None else rows[start:end]
                right = await splits.go_right(mpc, chunk, end - start)
            with me.phase("paths"):
                reached = await paths.reached(mpc, right)
            with me.phase("answer"):
                answers.append(await leaves.answer(mpc, reached))
            if mpc.role == CLIENT and count > sizes.chunk_rows:
                me.log.info("rows", done=end, total=count)
    return answers


async def _receive_sizes(me: Party) -> Sizes:
    announcement = await me.recv("provider")
    sizes = Sizes(**announcement | {"slots": dict(announcement["slots"])})
    sizes.check()
    return sizes


def _check_rows(rows: np.ndarray, sizes: Sizes) -> None:
    if rows.shape[1:] != (sizes.features,) or not len(rows):
        raise BadInput(f"the model needs rows of {sizes.features} features, not {rows.shape}")
    for feature, slots in sizes.slots.items():
        if not np.isin(rows[:, feature], np.arange(slots)).all():
            raise BadInput(f"feature {feature} must be a category's number, from 0 to {slots - 1}")
