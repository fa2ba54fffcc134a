"""The two ways in which a measurement can be missing."""


class UnavailableError(Exception):
    """A program or an input cannot be had on this machine."""


class RunError(Exception):
    """A program failed, hung or gave a wrong answer."""
