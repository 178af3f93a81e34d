"""The wall time and peak memory of any command, its worker processes included.

python benchmarks/command.py udapart run --photos DIR --out runs/car
"""

import sys
import time
from contextlib import suppress

import psutil


def main(command: list[str]) -> int:
    start, peak, process = time.monotonic(), 0, psutil.Popen(command)
    while process.poll() is None:
        with suppress(psutil.Error):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))
        time.sleep(0.1)
    print(f"{time.monotonic() - start:.1f} s, {peak / 1e9:.2f} GB resident", file=sys.stderr)
    return process.returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
