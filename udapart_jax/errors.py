"""The errors that are shown to users without a traceback."""

import errno
import os


class InputError(Exception):
    """A mistake in a user's files or settings. The message is one line: the file, the cause."""


def explained(error: BaseException) -> str | None:
    """One line for the user, unless the error is a fault of the program."""
    # Orbax, TFDS and safetensors each wrap a failed write in an error of their own.
    for cause in map(os.strerror, (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)):
        if cause in str(error) and not isinstance(error, InputError):
            return (
                f"cannot write ({cause}): free some space for --out and for UDAPART_CACHE, then "
                "repeat the command; the last checkpoint and all finished work are intact"
            )
    return str(error) if isinstance(error, InputError | OSError) else None
