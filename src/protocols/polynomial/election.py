"""Two groups, and a vote for the four roles."""

import hashlib
from collections import Counter
from typing import NamedTuple

import numpy as np

from actors import BadInput, Party
from protocols.polynomial.post import Post

LEAST_PARTIES = 4


class Roles(NamedTuple):
    a: str
    """The alignment node of the first group."""
    b: str
    """The alignment node of the second group."""
    aggregator: str
    preparer: str


async def elect(me: Party) -> Roles:
    """Two rounds: a ballot from each party to the first by name, who announces the count.

    Alternate names form the two groups. Each party votes by a hash of its name, so the same parties
    always elect the same four, and can judge beforehand whether those might collude.
    """
    post, names = Post(me), sorted(me.parties)
    if len(names) < LEAST_PARTIES:
        raise BadInput(f"the {LEAST_PARTIES} roles need as many parties, not {len(names)}")
    everyone = range(len(names))
    candidates = [everyone[0::2], everyone[1::2], everyone, everyone]
    lots = np.frombuffer(hashlib.shake_128(me.name.encode()).digest(16), "<u4")
    ballot = [eligible[lot % len(eligible)] for eligible, lot in zip(candidates, lots, strict=True)]
    index_type = np.min_scalar_type(len(names))
    await post.send(names[0], np.array(ballot, index_type))
    if me.name == names[0]:
        ballots = np.array(await post.collect(names))
        winners: list[int] = []
        for eligible, column in zip(candidates, ballots.T.tolist(), strict=True):
            votes = Counter(column)
            winners.append(max((c for c in eligible if c not in winners), key=votes.__getitem__))
        await post.broadcast(names, np.array(winners, index_type))
    return Roles(*(names[winner] for winner in await post.recv(names[0])))


def group_of(member: str, names: list[str]) -> list[str]:
    """Those in the same group as `member`, given all the names in order."""
    return names[names.index(member) % 2 :: 2]
