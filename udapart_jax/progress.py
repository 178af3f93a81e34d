"""Progress bars and log lines, both on standard error."""

import logging
import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm

log = logging.getLogger("udapart")


def progress(
    items: Iterable[Any] | None, title: str | None, total: int | None = None, initial: int = 0
) -> tqdm:
    """A bar with the time left. In a log file it is redrawn seldom, to keep the file short."""
    interval = 0.2 if sys.stderr.isatty() else 20
    return tqdm(
        items,
        desc=title,
        total=total,
        initial=initial,
        mininterval=interval,
        maxinterval=interval,
        smoothing=0.05,
        delay=1,
        disable=title is None or log.level > logging.INFO,
        bar_format="{desc}: {n_fmt}/{total_fmt} |{bar:20}| {elapsed}, {remaining} left{postfix}",
    )
