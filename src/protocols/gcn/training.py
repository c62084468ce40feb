"""The network on secret arrays: forward, backward and update, over any way to aggregate."""

from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from protocols.arrays.engine import Engine
from protocols.arrays.operation import operation
from protocols.arrays.products import rescale, times
from protocols.arrays.shared import Linear, Shared, concatenate
from protocols.gcn import recipe
from protocols.gcn.recipe import FRACTION, HIDDEN, STATE_FRACTION
from protocols.kernels.matmul import matmul
from protocols.kernels.transposed import transposed_matmul
from protocols.sharing.pacing import paced


class Aggregator(Protocol):
    async def aggregate(self, mpc: Engine, x: Shared, rows: int) -> Shared:
        """Â[:rows, :len(x)] @ x, with FRACTION more fractional bits than x."""


@dataclass(frozen=True)
class SecretGraph:
    """The training nodes come first."""

    inputs: Shared
    """The first layer's, aggregated already. They are masked once, for all epochs."""
    targets: Shared
    whole: Aggregator
    training: Aggregator
    """For the training nodes' rows of Â, and their columns."""

    @property
    def aggregates_scores(self) -> bool:
        """Â H W₂ in the order that aggregates fewer columns."""
        return self.targets.shape[1] < HIDDEN


class Pass(NamedTuple):
    """A forward pass, with what the backward pass needs of it."""

    scores: Shared
    active: Shared
    """The bits at which ReLU passed its argument."""
    operand: Shared
    """What the second layer's weights were multiplied by."""


async def train(
    mpc: Engine, graph: SecretGraph, weights: Sequence[Shared], epochs: int
) -> AsyncIterator[Sequence[Shared]]:
    """The masked weights after each epoch of `recipe`. Nothing is opened, not even the loss."""
    before = weights
    async for _ in paced(mpc, "epochs", range(epochs)):
        before, weights = weights, await _epoch(mpc, graph, weights, before)
        yield weights


async def forward(
    mpc: Engine, graph: SecretGraph, weights: Sequence[Shared], aggregator: Aggregator, rows: int
) -> Pass:
    """The scores of the first `rows` nodes."""
    first, second = weights
    linear = await product(mpc, matmul, graph.inputs, first)
    linear = await _narrowed(mpc, linear, STATE_FRACTION, recipe.STATE_BITS)
    active = await mpc.mask(await mpc.sign_bit(-linear))
    operand = await _where(mpc, active, linear)
    if not graph.aggregates_scores:
        operand = await _pooled(mpc, aggregator, operand, rows)
    operand = await mpc.mask(operand)
    scores = await times(mpc, operand, second, STATE_FRACTION, matmul)
    if graph.aggregates_scores:
        scores = await _pooled(mpc, aggregator, scores, rows)
    return Pass(scores, active, operand)


async def backward(
    mpc: Engine, graph: SecretGraph, second: Shared, ahead: Pass, error: Shared
) -> list[Shared]:
    """Both layers' gradients, not yet truncated, given `error`, the gradient of the scores."""
    nodes = len(graph.inputs)
    if graph.aggregates_scores:
        error = await _pooled(mpc, graph.training, error, nodes)
    error = await mpc.mask(error)
    blame = await product(mpc, matmul, error, second.T)
    if not graph.aggregates_scores:
        blame = await graph.training.aggregate(
            mpc, await rescale(mpc, blame, error.fraction), nodes
        )
    blame = await _narrowed(mpc, blame, error.fraction, recipe.BLAME_BITS)
    blame = await _where(mpc, ahead.active, blame)
    return [
        await product(mpc, transposed_matmul, graph.inputs, blame),
        await product(mpc, transposed_matmul, ahead.operand, error),
    ]


@operation
async def product(mpc: Engine, bilinear: Linear, x: Shared, y: Shared) -> Shared:
    """The exact product. As an operation, it books a dealer's share of the work as offline."""
    return mpc.product(bilinear, *await mpc.mask_all(x, y))


async def _epoch(
    mpc: Engine, graph: SecretGraph, weights: Sequence[Shared], before: Sequence[Shared]
) -> list[Shared]:
    training, classes = graph.targets.shape
    # The mean's division is mostly a change of scale, so large training sets lose no precision.
    places = min(training.bit_length() - 1, 16)

    async def predict(mpc: Engine) -> tuple[Pass, Shared]:
        ahead = await forward(mpc, graph, weights, graph.training, training)
        gap_bits = recipe.SCORE_BITS + STATE_FRACTION + 2
        return ahead, await mpc.softmax(ahead.scores, bits=gap_bits)

    lanes: dict[str, tuple] = await mpc.me.parallel(
        {
            "forward": lambda lane: predict(mpc.on(lane)),
            "rate": lambda lane: _rates(mpc.on(lane), weights, classes, 2**places / training),
        }
    )
    (ahead, chances), (rate, momentum) = lanes["forward"], lanes["rate"]
    error = await times(mpc, chances - graph.targets, rate, STATE_FRACTION + 1)
    error = error.replace(fraction=error.fraction + places)
    steps = await backward(mpc, graph, weights[1], ahead, error)

    now, previous, step = (_flat(arrays) for arrays in (weights, before, steps))
    kept = (now * round(2**FRACTION * (1 - recipe.DECAY))).replace(fraction=2 * FRACTION)
    moved = kept + await product(mpc, np.multiply, now - previous, momentum) - step
    updated = await mpc.mask(await rescale(mpc, moved, FRACTION))
    first, second = updated[: weights[0].size], updated[weights[0].size :]
    return [first.reshape(weights[0].shape), second.reshape(weights[1].shape)]


async def _rates(
    mpc: Engine, weights: Sequence[Shared], classes: int, factor: float
) -> tuple[Shared, Shared]:
    """The learning rate times `factor`, and the momentum; or two zeros, past the brake."""
    initial, halved_at = recipe.Rate.of(classes)
    column = _flat(weights)[:, None]
    norm = await mpc.mask(await times(mpc, column.T, column, FRACTION, matmul))
    inverse = await mpc.reciprocal(norm + halved_at, fraction=30)
    rate = await times(mpc, inverse, initial * halved_at * factor, FRACTION)
    moving = await mpc.sign_bit(norm - recipe.BRAKE**2)
    both = concatenate([rate, rate.public([[recipe.MOMENTUM]])])
    rate, momentum = await mpc.mask(await mpc.inject(moving, both))
    return rate, momentum


async def _narrowed(mpc: Engine, x: Shared, fraction: int, whole_bits: int) -> Shared:
    """x truncated and masked in a ring that just holds it, where there is no wrap to correct.

    That one opening then serves both ReLU's comparison and its product.
    """
    return await mpc.mask(await rescale(mpc, x, fraction, whole_bits + fraction + 2))


async def _where(mpc: Engine, bits: Shared, narrow: Shared) -> Shared:
    """`narrow` where the bits are set and else zero, in the full ring again."""
    return await rescale(mpc, await mpc.inject(bits, narrow), narrow.fraction, 64)


async def _pooled(mpc: Engine, aggregator: Aggregator, x: Shared, rows: int) -> Shared:
    return await rescale(mpc, await aggregator.aggregate(mpc, x, rows), x.fraction)


def _flat(arrays: Sequence[Shared]) -> Shared:
    return concatenate([x.reshape(-1) for x in arrays])
