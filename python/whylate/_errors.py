"""What the package raises, and what it warns with."""


class Error(Exception):
    """An input or a request cannot be used. The message names the file, cause and remedy."""

    __module__ = "whylate"


class InputWarning(UserWarning):
    """Damage, loss or doubt that reading went past."""

    __module__ = "whylate"
