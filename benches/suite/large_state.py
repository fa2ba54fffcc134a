"""Builds a large state, times small checkpoints on top of it, kills the run, and times recovery.

Run it with the number of keys, a file for the input, and then the host's command line.
"""

import os
import random
import re
import signal
import statistics
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

_CHANGED_KEYS = 1000
_ROUNDS = 21
_CHECKPOINT = re.compile(r"saved checkpoint \d+ with (\d+) changes in ([\d.]+) ms")


@contextmanager
def _running(command: Sequence[str]) -> Iterator[subprocess.Popen[str]]:
    environment = os.environ | {"RUST_LOG": "gale_host::state=debug"}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as host:
        try:
            yield host
        finally:
            host.kill()


def _append(path: Path, keys: Iterable[int]) -> None:
    with path.open("a") as file:
        file.writelines(f"key-{key}\n" for key in keys)


def _await_changes(host: subprocess.Popen[str], count: int) -> float:
    """Waits until this many changes are saved, and returns the milliseconds spent saving."""
    spent = 0.0
    for line in host.stderr or ():
        if saved := _CHECKPOINT.search(line):
            count -= int(saved[1])
            spent += float(saved[2])
            if count <= 0:
                return spent
        else:
            sys.stderr.write(line)
    sys.exit("the host ended early")


def main(keys: int, path: Path, command: Sequence[str]) -> int:
    _append(path, range(keys))
    chance, changed, costs = random.Random(1), min(keys, _CHANGED_KEYS), []
    start = time.perf_counter()
    with _running(command) as host:
        _await_changes(host, keys)
        seconds = time.perf_counter() - start
        for _ in range(_ROUNDS):
            _append(path, chance.sample(range(keys), changed))
            costs.append(_await_changes(host, changed))

    _append(path, [0])
    start = time.perf_counter()
    with _running(command) as host:
        _await_changes(host, 1)
        recovery = time.perf_counter() - start
        host.send_signal(signal.SIGTERM)
        sys.stderr.write(host.communicate()[1])
    cost = statistics.median(costs)
    print(f"sample seconds={seconds} checkpoint_ms={cost} recovery_s={recovery}", file=sys.stderr)
    return host.returncode


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:]))
