"""The one error that a command shows to the operator."""


class BobbinError(Exception):
    """The message names the cause and the next step, and holds no secret."""
