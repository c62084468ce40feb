"""`goram`: private queries on a graph that several providers hold in pieces."""

from scenarios.goram.scenario import Goram

__all__ = ["Goram"]
