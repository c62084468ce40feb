"""Secret arrays, and the numerics that are written once for every engine."""
