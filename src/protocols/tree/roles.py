"""A client gets a provider's predictions for its rows, with a helper that owns nothing.

All three are semi-honest, and no two may collude: the helper and either of the others would
together learn the input of the third.

- All learn the `Sizes` and the number of rows.
- The client also learns what it needs to ask and to read: the `Interface`, and the provider's
  description of its features and labels. Then it learns each row's answer: the winning class or
  the scores, but no tree's part in them.
- The provider receives nothing else at all. It only deals masks and their corrections.
- The helper receives uniform words and uniform orders, and nothing else.
"""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from actors import BadInput, Party
from protocols.sharing.pacing import paced
from protocols.sharing.schemes import replicated
from protocols.sharing.trio import Trio
from protocols.tree.ensembles import Scores, Winner, check_range
from protocols.tree.layout import Layout
from protocols.tree.leaves import OneTree
from protocols.tree.maps import CLIENT
from protocols.tree.paths import Paths
from protocols.tree.sizes import COMPRESS_ABOVE, Sizes
from protocols.tree.splits import Splits

ROLES = ("client", "helper", "provider")
"""In the order of the engine's roles."""


@dataclass(frozen=True)
class Interface:
    """The fields of a `Forest` that the client needs, and the helper does not."""

    slots: Mapping[int, int] = field(default_factory=dict)
    relative: bool = False


def public_sizes(
    layout: Layout, *, wants_class: bool, compress_above: int = COMPRESS_ABOVE
) -> Sizes:
    """What the provider will announce. A model past a limit is refused here."""
    forest = layout.forest
    slots = sum(forest.slots.values())
    sizes = Sizes(
        features=forest.features,
        float_bits=forest.float_bits,
        slots=slots and 1 << (slots - 1).bit_length(),
        splits_by_tree=layout.splits_by_tree,
        groups=forest.groups,
        width=layout.values.shape[1],
        wants_class=wants_class,
        compress_above=compress_above,
    )
    sizes.check()
    check_range(layout, sizes)
    return sizes


async def provider(me: Party, layout: Layout, sizes: Sizes, description: Any = None) -> None:
    """`description` goes to the client as it is."""
    interface = Interface(layout.forest.slots, layout.forest.relative and sizes.opens_sums)
    with me.phase("setup"):
        mpc = await replicated(me, ROLES)
        for other in ("client", "helper"):
            await me.send(other, asdict(sizes))
        await me.send("client", [list(interface.slots.items()), interface.relative, description])
        count = await me.recv("client")
    await _evaluate(mpc, sizes, interface, count, layout=layout)


async def helper(me: Party) -> None:
    with me.phase("setup"):
        mpc = await replicated(me, ROLES)
        sizes = await _receive_sizes(me)
        count = await me.recv("client")
    await _evaluate(mpc, sizes, Interface(), count)


async def client(me: Party, rows: np.ndarray | Callable[[Any], np.ndarray]) -> tuple[Any, Any]:
    """The provider's description, and each row's class or scores.

    Where reading the rows needs the description, `rows` is a function of it.
    """
    with me.phase("setup"):
        mpc = await replicated(me, ROLES)
        sizes = await _receive_sizes(me)
        slots, relative, description = await me.recv("provider")
        interface = Interface(dict(slots), relative)
        rows = rows(description) if callable(rows) else rows
        _check_rows(rows, sizes.features, interface.slots)
        for other in ("provider", "helper"):
            await me.send(other, len(rows))
    answers = await _evaluate(mpc, sizes, interface, len(rows), rows=rows)
    return description, np.concatenate(answers)


async def _evaluate(
    mpc: Trio,
    sizes: Sizes,
    interface: Interface,
    count: int,
    *,
    rows: np.ndarray | None = None,
    layout: Layout | None = None,
) -> list[Any]:
    """What all three run: share the model once, then answer the rows chunk by chunk."""
    me = mpc.me
    with me.phase("setup"):
        splits = await Splits.share(mpc, sizes, layout, interface.slots)
        paths = await Paths.share(mpc, sizes, layout)
        leaves: OneTree | Winner | Scores
        if sizes.opens_sums:
            leaves = await Scores.share(mpc, sizes, layout, interface.relative)
        else:
            leaves = await (OneTree if sizes.trees == 1 else Winner).share(mpc, sizes, layout)
    answers = []
    with me.phase("online"):
        async for start in paced(mpc, "chunks", range(0, count, sizes.chunk_rows)):
            end = min(start + sizes.chunk_rows, count)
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
    sizes = Sizes(**await me.recv("provider"))
    sizes.check()
    return sizes


def _check_rows(rows: np.ndarray, features: int, slots: Mapping[int, int]) -> None:
    if rows.shape[1:] != (features,) or not len(rows):
        raise BadInput(f"the model needs rows of {features} features, not {rows.shape}")
    for feature, count in slots.items():
        if not np.isin(rows[:, feature], np.arange(count)).all():
            raise BadInput(f"feature {feature} must be a category's number, from 0 to {count - 1}")
