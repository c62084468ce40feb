"""Parties on real sockets: one on its own machine, or all of them in processes on this one."""
