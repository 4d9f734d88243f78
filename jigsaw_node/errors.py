"""The errors that users are meant to read."""


class InputError(ValueError):
    """Bad input or usage. The message is one line that names the cause."""


class ShapeChangedError(InputError):
    """A frame does not have the size or the channels that the map was learned for."""
