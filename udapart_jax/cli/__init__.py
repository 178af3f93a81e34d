"""The command line. Each command is a module, imported only when it is run."""

import io
import logging
import os
import sys
import traceback
from argparse import Namespace
from collections.abc import Sequence
from contextlib import nullcontext, redirect_stdout
from importlib import import_module
from typing import NoReturn

from udapart_jax import stopping
from udapart_jax.api.places import brought_here, shown
from udapart_jax.cli.arguments import parser
from udapart_jax.errors import InputError, explained

ON_DEVICES = ("run", "predict", "evaluate", "match", "compare", "viewpoint")
ON_ONE_HOST = ("predict", "viewpoint")
IN_THE_API = ("run", "evaluate", "match", "render", "report")  # which sees to gs:// itself
INTERRUPTED, TERMINATED = 130, 143


def main(argv: Sequence[str] | None = None) -> int:
    arguments = parser().parse_args(argv)
    _set_up_streams()
    try:
        with stopping.at_once():
            _run(arguments)
    except KeyboardInterrupt as reason:
        print("\nudapart: stopped; the same command continues", file=sys.stderr)
        return TERMINATED if isinstance(reason, stopping.Terminated) else INTERRUPTED
    except Exception as error:
        if (message := explained(error)) is None:
            raise
        print(f"udapart: {shown(message)}", file=sys.stderr)
        return 2
    return 0


def script() -> NoReturn:
    """After a failure, waits neither for threads still at work nor for other processes."""
    try:
        status = main()
    except Exception:
        traceback.print_exc()
        status = 1
    if status in (INTERRUPTED, TERMINATED) or (status and os.environ.get("UDAPART_COORDINATOR")):
        sys.stdout.flush()
        os._exit(status)
    sys.exit(status)


def _run(arguments: Namespace) -> None:
    if arguments.command not in ON_DEVICES:
        _command(arguments, leads=True)
        return
    from udapart_jax import hosts, parallel

    parallel.set_up_process()
    if arguments.command in ON_ONE_HOST and os.environ.get("UDAPART_COORDINATOR"):
        raise InputError(f"{arguments.command} runs on one host: unset UDAPART_COORDINATOR")
    hosts.join()
    if not hosts.leads():
        logging.getLogger("udapart").setLevel(logging.WARNING)
    with nullcontext() if hosts.leads() else redirect_stdout(io.StringIO()):
        _command(arguments, hosts.leads())
    hosts.anyone(False)  # None may leave while the leader still writes.


def _command(arguments: Namespace, leads: bool) -> None:
    command = import_module(f"{__name__}.{arguments.command}").main
    if arguments.command in IN_THE_API:
        del arguments.command
        command(arguments)
        return
    with brought_here(arguments, leads):
        command(arguments)


def _set_up_streams() -> None:
    log = logging.getLogger("udapart")
    log.handlers, log.propagate = [logging.StreamHandler()], False
    log.setLevel(logging.INFO)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
