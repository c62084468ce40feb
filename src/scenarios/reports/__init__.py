"""Runs and sweeps as a page, a Perfetto trace and data frames."""
