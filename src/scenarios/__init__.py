"""Reads users' files, wires parties together, checks results and prints them."""

from typing import TYPE_CHECKING, Any

from scenarios.catalog import find

if TYPE_CHECKING:
    from netsim import Network
    from scenarios.scenario import Run

__all__ = ["find", "run"]


def run(
    scenario: str,
    network: "Network | str | None" = None,
    *,
    compute: str | None = None,
    seed: int | None = None,
    transport: str = "sim",
    **options: Any,
) -> "Run":
    """Run and check a named scenario, as `python -m scenarios run` does.

    `options` are its command-line options. Where that takes a file, this also takes the data
    itself: `scenarios.run("tree", "wan", model=fitted, data=rows)`.
    """
    job = find(scenario).create(**options)
    return job.run(network, compute=compute, seed=seed, transport=transport)
