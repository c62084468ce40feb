"""Three colleagues learn their average salary, and nothing else about each other's.

Run it with: python -m scenarios run examples/average_salary.py --net wan

Each pair draws a mask from a stream that only they hold; one adds it and the other subtracts
it. A masked salary is uniform to whoever lacks one of its masks, yet the masks cancel in the sum.
"""

from functools import partial

from actors import Party, Program, run
from actors.audit import Claim

SALARIES = {"alice": 61_000, "bob": 48_500, "carol": 75_500}


async def colleague(me: Party, salary: int) -> float:
    others = [name for name in me.parties if name != me.name]
    masked = salary
    with me.phase("setup"):
        for other in others:
            mask = int((await me.shared_random(other)).words())
            masked += mask if me.name < other else -mask
    with me.phase("online"):
        for other in others:
            await me.send(other, masked % 2**64)
        total = masked + sum([await me.recv(other) for other in others])
    return total % 2**64 / len(me.parties)


def parties(salaries: dict[str, int] = SALARIES) -> dict[str, Program]:
    return {name: partial(colleague, salary=salary) for name, salary in salaries.items()}


# For `audit`: Carol cannot tell how the other two divide their sum.
claims = [
    Claim("salaries", parties, (SALARIES, SALARIES | {"alice": 1, "bob": 109_499}), ["carol"])
]

if __name__ == "__main__":
    outcome = run(parties(), "wan")
    print(outcome.results, outcome.cost, sep="\n")
