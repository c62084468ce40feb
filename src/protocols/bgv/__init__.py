"""Fixed-point arithmetic on BGV ciphertexts, refreshed by the holder of the key.

A model is written in `tensors`, and `circuit` schedules it into round trips. It then runs on
either of two back ends, which agree bit for bit: `encrypted` and `twin`. Only `scheme` needs SEAL.
"""
