"""Where each message of a simulated run spent its time on the way."""

from typing import NamedTuple

import numpy as np

from actors.analysis.ledger import Ledger
from actors.costs import group
from netsim import Network
from netsim.links import Links
from netsim.specs import HostSpec
from netsim.units import SECOND
from netsim.window import with_headers


class Transit(NamedTuple):
    """Nanoseconds, for each of a ledger's messages."""

    arrival: np.ndarray
    transmission: np.ndarray
    """For its own bytes, at the slowest rate on its way."""
    latency: np.ndarray
    """The link's delay and jitter, and on the tcp wire all waits for acknowledgements."""


def transit(ledger: Ledger, network: Network, jitter_seed: int) -> Transit:
    """Passes the recorded sends through the link model again: a trace holds no arrivals."""
    sends, (routes, ends) = ledger.messages[0], ledger.links
    sent, sizes = ledger.column("time")[sends], ledger.column("wire_bytes")[sends].astype(np.int64)
    links = Links(network, jitter_seed)
    wires = [links.connect(*pair) for pair in ends]
    heads, tails, free, left = (np.empty(len(sends), np.int64) for _ in range(4))
    head_at, tail_at, free_at, left_at = heads.data, tails.data, free.data, left.data
    order = np.argsort(sent, kind="stable")  # a link feels the traffic that comes the other way
    for i, route, now, size in zip(
        order.data, *(x[order].data for x in (routes, sent, sizes)), strict=True
    ):
        wire = wires[route]
        free_at[i] = wire.left_at
        head_at[i], tail_at[i] = wire.cross(now, size)
        left_at[i] = wire.left_at
    arrival = tails.copy()
    shared = np.flatnonzero(np.array([wire.shares_downlink for wire in wires], bool)[routes])
    for i in shared[np.argsort(heads[shared], kind="stable")].tolist():
        arrival[i] = wires[routes[i]].descend(head_at[i], tail_at[i], int(sizes[i]))

    rates = np.array([_slowest_rate(network, *pair) for pair in ends])[routes]
    framed = np.asarray(with_headers(sizes)) if network.wire == "tcp" else sizes
    transmission = np.ceil(framed * (8 * SECOND / rates)).astype(np.int64)
    latency = tails - left
    if network.wire == "tcp":
        # A free link stalls for its window or for a shared uplink. The window's part is what
        # is left of the stall after the time in which the uplink carried others' bytes.
        begin = np.maximum(sent, free)
        stall = (
            left - begin - transmission - _others_on_uplink(ledger, network, begin, left, framed)
        )
        stall = np.maximum(stall, 0)
        latency += stall + _stalls_ahead(routes, sent, begin, left, stall)
    return Transit(arrival, transmission, latency)


def _stalls_ahead(
    routes: np.ndarray, sent: np.ndarray, begin: np.ndarray, left: np.ndarray, stall: np.ndarray
) -> np.ndarray:
    """How much of each message's queueing the messages ahead of it spent stalled.

    More bandwidth would not shorten that. A stall is taken as spread evenly over its message.
    """
    ahead = np.zeros(len(sent), np.int64)
    stalling = np.flatnonzero(np.isin(routes, routes[stall > 0]))
    for own in (stalling[rows] for rows in group(routes[stalling]).values()):
        after = np.cumsum(stall[own])
        before = after - stall[own]
        knots = np.stack([[begin[own], left[own]], [before, after]]).reshape(2, -1, order="F")
        ahead[own] = before - np.interp(sent[own], knots[0], knots[1])
    return np.clip(ahead, 0, begin - sent)


def _slowest_rate(network: Network, sender: str, receiver: str) -> float:
    near, far = (network.hosts.get(name, HostSpec()) for name in (sender, receiver))
    return min(near.up_bit_s, network.link(sender, receiver).bandwidth_bit_s, far.down_bit_s)


def _others_on_uplink(
    ledger: Ledger, network: Network, begin: np.ndarray, left: np.ndarray, framed: np.ndarray
) -> np.ndarray:
    """The uplink's time for the sender's other messages that left while each one was leaving."""
    senders, others = ledger.party[ledger.messages[0]], np.zeros(len(left), np.int64)
    for number, name in enumerate(ledger.names):
        if (host := network.hosts.get(name)) and np.isfinite(host.up_bit_s):
            own = np.arange(*np.searchsorted(senders, [number, number + 1]))
            own = own[np.argsort(left[own], kind="stable")]
            busy = np.append(0, np.cumsum(framed[own] * (8 * SECOND / host.up_bit_s)))
            since = np.searchsorted(left[own], begin[own], side="right")
            others[own] = np.maximum(np.ceil(busy[:-1] - busy[since]), 0)
    return others
