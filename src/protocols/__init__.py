"""Secret arrays, what is built on them, and the five systems."""
