"""Sweeps: a run for each choice of options, priced on each network of a grid."""
