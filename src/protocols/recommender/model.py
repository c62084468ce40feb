"""SR-GNN (Wu et al. 2019), forwards and backwards, written once for ciphertexts and the twin.

Each layer returns its output and a function that takes the gradient back through it. Nodes are
rows, position by position: row `p * batch + b` is position p of sequence b.

Each product on the path from the clicks to the update costs a round trip. So products are
grouped to keep that path short: whatever does not depend on the incoming gradient is multiplied
first, in trips that are made anyway.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from protocols.bgv.circuit import Circuit
from protocols.bgv.tensors import Local, Sum, Tensor, concatenate, total
from protocols.recommender.clicks import WINDOW
from protocols.recommender.taylor import Activations

WIDTH = 16

# The client clips to these, so that the scales can be public.
WEIGHT_LIMIT = 2.0
STATE_LIMIT = 2.0
SESSION_LIMIT = 4.0
GRADIENT_LIMIT = 2.0

# The learning rate, and the longest step of one weight. Clipped steps keep such high rates stable
# on logs with few items, or with one item that takes most of the clicks.
EMBEDDING_STEP = 30.0, 0.4
LAYER_STEP = 1.0, 0.03

Gradients = dict[str, Sum]


@dataclass(frozen=True)
class Model:
    """All that the server knows of the job."""

    items: int
    batch: int
    activations: Activations

    @property
    def shapes(self) -> dict[str, tuple[int, int]]:
        """Of the weights. A row beyond a multiple of the width is a bias."""
        return {
            "embeddings": (self.items, WIDTH),
            "gates": (3 * WIDTH + 1, 2 * WIDTH),
            "candidate": (2 * WIDTH + 1, WIDTH),
            "recurrent": (WIDTH, WIDTH),
            "attention": (2 * WIDTH + 1, WIDTH),
            "query": (WIDTH, 1),
            "blend": (2 * WIDTH, WIDTH),
        }

    def batches(self, windows: int) -> int:
        return -(-windows // self.batch)

    def first_weights(self, random: np.random.Generator) -> dict[str, np.ndarray]:
        """A session starts out as its last item plus a share of each, and the layers as small."""
        weights = {name: random.uniform(-0.05, 0.05, shape) for name, shape in self.shapes.items()}
        weights["embeddings"] = random.uniform(-0.8, 0.8, self.shapes["embeddings"])
        weights["query"] += 1 / WIDTH
        weights["blend"] = 0.6 * np.vstack([np.eye(WIDTH), np.eye(WIDTH)])
        return weights

    def scoring(self) -> Circuit:
        """From the weights and a batch of graphs to every item's score."""
        return Circuit({"scores": _Network(self).scores}, lasting=self.shapes)

    def training(self, pace: float) -> Circuit:
        """One step of gradient descent, at `pace` times the full rates."""
        network = _Network(self)
        targets = Tensor((self.batch,), self.items, "targets")
        errors = Tensor(
            shape=network.scores.shape,
            bound=1.0,
            origin=Local(_loss_gradient, (network.scores, targets)),
            trips=network.scores.trips,
            row_sum=2.0,
            sparsity=math.sqrt(self.items),
        )
        outputs = {"scores": network.scores}
        as_input, gradients = network.gradients(errors)
        for name, gradient in gradients.items():
            rate, longest = EMBEDDING_STEP if name == "embeddings" else LAYER_STEP
            step = pace * (rate / self.batch * gradient).refresh(longest)
            if name == "embeddings":  # this part comes last, and clipping it would take a trip
                step += pace * rate / self.batch * as_input
            outputs[name] = (network.weights[name] - step).refresh(WEIGHT_LIMIT)
        return Circuit(outputs)


def log_softmax(scores: np.ndarray) -> np.ndarray:
    shifted = scores - scores.max(axis=1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))


def _loss_gradient(scores: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Of the cross-entropy. This and the loss are the only arithmetic that the client does."""
    gradient = np.exp(log_softmax(scores))
    gradient[np.arange(len(targets)), targets] -= 1
    return gradient


class _Network:
    def __init__(self, model: Model) -> None:
        self.batch, nodes = model.batch, WINDOW * model.batch
        self.sigmoid, self.tanh = model.activations.sigmoid, model.activations.tanh
        self.weights = {n: Tensor(shape, WEIGHT_LIMIT, n) for n, shape in model.shapes.items()}
        self.clicks = Tensor((nodes, model.items), 1.0, "clicks", whole=True, row_sum=1.0)
        # Biases are multiplied by this, so that an empty position stays zero throughout.
        self.present = Tensor((nodes, 1), 1.0, "present")
        # [neighbour, node, sequence, in or out]
        self.adjacency = Tensor((WINDOW, WINDOW, self.batch, 2), 1.0, "adjacency")

        embeddings = self.weights["embeddings"]
        embedded = (self.clicks @ embeddings).refresh()
        messages, self._back_to_neighbours = self._pass_messages(embedded)
        states, self._back_through_gates = self._gate(messages, embedded)
        self.sessions, self._back_through_attention = self._read_out(states)
        self.scores = (self.sessions @ embeddings.T).refresh()

    def gradients(self, errors: Tensor) -> tuple[Sum, Gradients]:
        """Of the loss summed over the batch, given its gradient at the scores.

        The embeddings are used twice. The gradient through their look-up comes first, apart.
        """
        d_sessions = (errors @ self.weights["embeddings"]).refresh(GRADIENT_LIMIT)
        d_states, of_attention = self._back_through_attention(d_sessions)
        d_messages, d_own, of_gates = self._back_through_gates(d_states)
        d_embedded = (d_own + self._back_to_neighbours(d_messages)).refresh(GRADIENT_LIMIT)
        as_input = self.clicks.T @ d_embedded.reshape(-1, WIDTH)
        return as_input, {"embeddings": errors.T @ self.sessions} | of_gates | of_attention

    def _by_position(self, nodes: Tensor) -> Tensor:
        return nodes.reshape(WINDOW, self.batch, -1)

    def _pass_messages(self, embedded: Tensor) -> tuple[Tensor, Callable[[Tensor], Sum]]:
        """The mean of each node's in-neighbours, beside that of its out-neighbours."""
        edges, states = self.adjacency[..., None], self._by_position(embedded)[:, :, None]
        means = total([edges[j] * states[j] for j in range(WINDOW)]).refresh(embedded.bound)

        def back(d_messages: Tensor) -> Sum:
            d_means = d_messages.reshape(*means.shape)
            sides = [(i, side) for i in range(WINDOW) for side in range(2)]
            return total([edges[:, i, :, side] * d_means[i, :, side] for i, side in sides])

        return means.reshape(-1, 2 * WIDTH), back

    def _gate(self, messages: Tensor, old: Tensor) -> tuple[Tensor, Callable]:
        """new = old + update·(tanh(incoming + reset·recalled) − old), as in a GRU."""
        w, sigmoid, tanh = self.weights, self.sigmoid, self.tanh
        gate_inputs = concatenate([messages, old, self.present])
        candidate_inputs = concatenate([messages, self.present])
        gates = (gate_inputs @ w["gates"]).refresh(sigmoid.radius)
        to_reset, to_update = gates[:, :WIDTH], gates[:, WIDTH:]
        incoming = (candidate_inputs @ w["candidate"]).refresh(STATE_LIMIT)
        recalled = (old @ w["recurrent"]).refresh(STATE_LIMIT)
        to_candidate = (incoming + sigmoid.times(to_reset, recalled)).refresh(tanh.radius)
        update = sigmoid.of(to_update)
        new = (old - update * old + tanh.times(to_candidate, update)).refresh(STATE_LIMIT)

        def back(d_new: Tensor) -> tuple[Tensor, Sum, Gradients]:
            def chain(factor: Sum) -> Tensor:
                return (d_new * factor.refresh()).refresh(GRADIENT_LIMIT)

            per_candidate = (update * tanh.slope(to_candidate)).refresh()
            per_update = sigmoid.slope(to_update)
            per_reset = (recalled * sigmoid.slope(to_reset)).refresh()
            d_incoming = (d_new * per_candidate).refresh(GRADIENT_LIMIT)
            d_recalled = chain(sigmoid.times(to_reset, per_candidate))
            d_reset = chain(per_candidate * per_reset)
            d_update = chain(tanh.times(to_candidate, per_update) - old * per_update)
            d_gates = concatenate([d_reset, d_update])
            d_messages = d_gates @ w["gates"][: 2 * WIDTH].T + d_incoming @ w["candidate"][:-1].T
            d_old = d_gates @ w["gates"][2 * WIDTH : -1].T + d_recalled @ w["recurrent"].T
            kept = (d_new - d_new * update).refresh(GRADIENT_LIMIT)
            d_own = self._by_position((d_old + kept).refresh(GRADIENT_LIMIT)).as_sum()
            return (
                d_messages.refresh(GRADIENT_LIMIT),
                d_own,
                {
                    "gates": gate_inputs.T @ d_gates,
                    "candidate": candidate_inputs.T @ d_incoming,
                    "recurrent": old.T @ d_recalled,
                },
            )

        return new, back

    def _read_out(self, nodes: Tensor) -> tuple[Tensor, Callable]:
        """session = [last, Σ share·state] @ blend, with a node's share given by attention."""
        w, sigmoid, positions = self.weights, self.sigmoid, range(WINDOW)
        states = self._by_position(nodes)
        last = states[-1]
        pairs = concatenate([nodes, last.broadcast(states.shape).reshape(-1, WIDTH), self.present])
        to_keys = (pairs @ w["attention"]).refresh(sigmoid.radius)
        keys = sigmoid.of(to_keys)
        shares = self._by_position((keys @ w["query"]).refresh(STATE_LIMIT))
        # Blending each state first leaves one product to do once the shares are known.
        local = (last @ w["blend"][:WIDTH]).refresh(SESSION_LIMIT)
        blended = self._by_position((nodes @ w["blend"][WIDTH:]).refresh(SESSION_LIMIT))
        sessions = local + total([shares[p] * blended[p] for p in positions])

        def back(d_sessions: Tensor) -> tuple[Tensor, Gradients]:
            per_key = (sigmoid.slope(to_keys) * w["query"].T).refresh()
            per_pair = self._by_position((per_key @ w["attention"][:-1].T).refresh(STATE_LIMIT))
            per_state, per_last = per_pair[..., :WIDTH], per_pair[..., WIDTH:]
            d_shares = total(
                [blended[..., k, None] * d_sessions[:, k, None] for k in range(WIDTH)]
            ).refresh(GRADIENT_LIMIT)
            d_both = (d_sessions @ w["blend"].T).refresh(GRADIENT_LIMIT)
            d_local, d_pooled = d_both[:, :WIDTH], d_both[:, WIDTH:]

            def d_state(at: slice | int) -> Sum:
                return shares[at] * d_pooled + d_shares[at] * per_state[at]

            d_earlier = d_state(slice(-1)).refresh(GRADIENT_LIMIT).reshape(-1, WIDTH)
            d_last = d_state(-1) + d_local + total([d_shares[p] * per_last[p] for p in positions])
            d_keys = (d_shares.reshape(-1, 1) * per_key).refresh(GRADIENT_LIMIT)
            pooled = total([shares[p] * states[p] for p in positions]).refresh(SESSION_LIMIT)
            return concatenate([d_earlier, d_last.refresh(GRADIENT_LIMIT)], axis=0), {
                "attention": pairs.T @ d_keys,
                "query": keys.T @ d_shares.reshape(-1, 1),
                "blend": concatenate([last, pooled]).T @ d_sessions,
            }

        return sessions.refresh(SESSION_LIMIT), back
