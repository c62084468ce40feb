"""The points of a sweep: networks, choices of options, and scales of compute."""

import math
from collections.abc import Iterable, Mapping
from itertools import product
from numbers import Number
from pathlib import Path
from typing import Any, NamedTuple

from actors.analysis.replaying import check_scale
from netsim import BadInput, Network

MAX_POINTS = 100_000
_LABELLED = (str, Number, Path, type(None))


class Site(NamedTuple):
    """A network, and the name of the preset or file that it is made from."""

    net: str
    network: Network


class Choice(NamedTuple):
    """A value for each varied option, and the text that stands for it."""

    values: dict[str, Any]
    labels: dict[str, str]


def sites(nets: Any, overrides: Mapping[str, Any]) -> list[Site]:
    """Each network with each combination of overrides. Any of them may be one value or several."""
    if isinstance(nets, Mapping):
        named = list(nets.items())
    else:
        named = [(str(net), net) for net in _listed(nets, "net")]
    axes = {name: _listed(given, name) for name, given in overrides.items() if given is not None}
    check_size(len(named), *map(len, axes.values()))
    found = []
    for name, net in named:
        network = net if isinstance(net, Network) else Network.load(net)
        for values in product(*axes.values()):
            found.append(Site(name, network.override(**dict(zip(axes, values, strict=True)))))
    return found


def choices(vary: Mapping[str, Any]) -> list[Choice]:
    """Every combination. An option's values are a list, or a dict from labels to values."""
    axes = {name: _labelled(name, values).items() for name, values in vary.items()}
    check_size(*map(len, axes.values()))
    return [
        Choice(
            {name: value for name, (_, value) in zip(axes, picked, strict=True)},
            {name: label for name, (label, _) in zip(axes, picked, strict=True)},
        )
        for picked in product(*axes.values())
    ]


def scales(factors: Mapping[str, Any]) -> list[dict[str, float]]:
    axes = {role: list(map(float, _listed(given, role))) for role, given in factors.items()}
    check_size(*map(len, axes.values()))
    combinations = [dict(zip(axes, picked, strict=True)) for picked in product(*axes.values())]
    for scale in combinations:
        check_scale(scale)
    return combinations


def check_size(*lengths: int) -> None:
    if (points := math.prod(lengths)) > MAX_POINTS:
        raise BadInput(f"a sweep of {points:,} points or more is over the limit of {MAX_POINTS:,}")


def _listed(given: Any, name: str) -> list[Any]:
    is_one = isinstance(given, str) or not isinstance(given, Iterable)
    if not (values := [given] if is_one else list(given)):
        raise BadInput(f"{name} has no values to sweep")
    return values


def _labelled(name: str, given: Any) -> dict[str, Any]:
    if isinstance(given, Mapping):
        return {str(label): given[label] for label in _listed(given, name)}
    return {
        str(value) if isinstance(value, _LABELLED) else f"#{position}": value
        for position, value in enumerate(_listed(given, name), 1)
    }
