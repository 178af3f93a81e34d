"""The command line. Each command is a module, imported only when it is run."""

import io
import logging
import sys
from collections.abc import Sequence
from importlib import import_module

from udapart_jax.cli.arguments import parser
from udapart_jax.errors import InputError


def main(argv: Sequence[str] | None = None) -> int:
    arguments = parser().parse_args(argv)
    _set_up_streams()
    try:
        import_module(f"{__name__}.{arguments.command}").main(arguments)
    except (InputError, OSError) as error:
        print(f"udapart: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("\nudapart: interrupted", file=sys.stderr)
        return 130
    return 0


def _set_up_streams() -> None:
    log = logging.getLogger("udapart")
    log.handlers, log.propagate = [logging.StreamHandler()], False
    log.setLevel(logging.INFO)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
