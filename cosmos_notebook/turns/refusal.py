"""The answer to a call that cannot be made."""


class Refusal(Exception):
    """The message says why, in words for the model."""
