"""The one error that is shown to users without a traceback."""


class InputError(Exception):
    """A mistake in a user's files or settings. The message is one line: the file, the cause."""
