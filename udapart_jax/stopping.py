"""SIGTERM, which is how a VM or a scheduler says that time is nearly up."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NoReturn


class Terminated(KeyboardInterrupt):
    pass


@contextmanager
def at_once() -> Iterator[None]:
    """For work that saves as it goes: SIGTERM raises `Terminated`."""

    def stop() -> NoReturn:
        raise Terminated

    with _on_sigterm(stop):
        yield


@contextmanager
def when_ready() -> Iterator[threading.Event]:
    """For work that must save first: SIGTERM only sets the event."""
    asked = threading.Event()
    with _on_sigterm(asked.set):
        yield asked


@contextmanager
def _on_sigterm(action: Callable[[], None]) -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():  # it alone gets signals
        yield
        return
    before = signal.signal(signal.SIGTERM, lambda *_: action())
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)
