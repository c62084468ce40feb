"""A phase's rounds: the most messages of that phase on any one chain."""

from itertools import accumulate

from actors.trace import FORK, JOIN, RECV_ANY, SEND, Numbering, Trace, causal_order

_FIELD = 33  # a 32-bit count and a guard bit


def lineage(path: str) -> list[str]:
    """A phase's ancestors and itself: "a/b" gives "a" and "a/b"."""
    return list(accumulate(path.split("/"), lambda parent, name: f"{parent}/{name}"))


def rounds_by_phase(trace: Trace) -> dict[str, int]:
    """Walks the trace once, carrying along each lane and message a count for every phase.

    The counts are fields of one integer, so that a step over all phases is a few operations.
    """
    position = Numbering({"": 0})  # field 0 counts every message
    steps = {
        name: [sum(1 << _FIELD * position[up] for up in ["", *lineage(path)]) for path in j.phases]
        for name, j in trace.items()
    }
    guards = sum(1 << _FIELD * (field + 1) - 1 for field in position.values())

    def larger(a: int, b: int) -> int:
        """The maximum, field by field: a guard survives the subtraction where a ≥ b."""
        kept = ((a | guards) - b) & guards
        return b ^ (a ^ b) & (kept - (kept >> _FIELD - 1))

    counts = {name: [0] * len(journal.lanes) for name, journal in trace.items()}
    longest = 0
    for name, (kind, lane, phase, other, depth), channel in causal_order(trace):
        lanes = counts[name]
        if kind == SEND and channel is not None:
            channel.append(sent := lanes[lane] + steps[name][phase])
            longest = larger(longest, sent)
        elif channel is not None:
            lanes[lane] = larger(lanes[lane], channel.popleft())
        elif kind <= RECV_ANY:
            # The sender is outside the trace: take the unseen messages to be of this phase.
            unseen = max(depth - lanes[lane] % (1 << _FIELD), 0)
            lanes[lane] += unseen * steps[name][phase]
            longest = larger(longest, lanes[lane])
        elif kind in (FORK, JOIN):
            lanes[lane] = larger(lanes[lane], lanes[other])
    return {
        path: (longest >> _FIELD * field) % (1 << _FIELD)
        for path, field in position.items()
        if path
    }
