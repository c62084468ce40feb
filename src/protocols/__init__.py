"""Secret arrays, what is built on them, and the five systems."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from protocols.arrays.engine import Engine
    from protocols.arrays.plain import Overflow, plaintext
    from protocols.arrays.rings import Ring
    from protocols.arrays.shared import Shared, concatenate, stack
    from protocols.sharing.pacing import paced
    from protocols.sharing.schemes import additive, replicated

__all__ = [
    "Engine",
    "Overflow",
    "Ring",
    "Shared",
    "additive",
    "concatenate",
    "paced",
    "plaintext",
    "replicated",
    "stack",
]

_HOMES = {
    "arrays.engine": ("Engine",),
    "arrays.plain": ("Overflow", "plaintext"),
    "arrays.rings": ("Ring",),
    "arrays.shared": ("Shared", "concatenate", "stack"),
    "sharing.pacing": ("paced",),
    "sharing.schemes": ("additive", "replicated"),
}


def __getattr__(name: str) -> Any:
    """Secret arrays need numba, which systems that do without them should not wait for."""
    for home, names in _HOMES.items():
        if name in names:
            return resolve_name(f"protocols.{home}:{name}")
    raise AttributeError(f"module 'protocols' has no attribute {name!r}")
