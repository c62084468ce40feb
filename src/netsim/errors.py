"""Errors that every layer shares."""


class BadInput(ValueError):
    """A file, option or value that the user can correct. The message names the cause."""
