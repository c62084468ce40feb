"""Moves bytes between named hosts."""

from netsim.errors import BadInput
from netsim.loop import VirtualLoop
from netsim.network import PRESETS, Network
from netsim.simulation import Simulation
from netsim.transport import Frame, Host

__all__ = ["PRESETS", "BadInput", "Frame", "Host", "Network", "Simulation", "VirtualLoop"]
