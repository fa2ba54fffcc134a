"""Runs a topology at full load through swaps and faults, watches its memory, and checks its results.

For three quarters of the time one process takes it all, so that a leak would show. In the last
quarter the process is also killed and started again.
"""

import argparse
import json
import re
import signal
import sys
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from random import Random
from statistics import median
from tempfile import TemporaryDirectory

from .builds import Builds
from .counting import WORDS, Counting, check_counts
from .errors import RunError, UnavailableError

_POISONED, _COPIED = 100_003, 997
# A division by zero sends every _POISONED-th number to dead letters.
_WORD = f"n % {WORDS} + 0 / (n % {_POISONED})"
_COPY = f"""
[settings]
dead_letters = "dead.jsonl"

[bolts.some]
component = "std.filter"
inputs = ["numbers"]
config = {{ where = "n % {_COPIED} == 0" }}

[bolts.copy]
component = "std.write"
inputs = ["some"]
config = {{ path = "copy", format = "text" }}
"""
# No library is ever unloaded, so a few versions take turns.
_VERSIONS = 4
_SLACK_MB = 16


@dataclass(frozen=True)
class _Footprint:
    megabytes: float
    files: int
    threads: int

    @classmethod
    def of(cls, pid: int) -> "_Footprint":
        process = Path(f"/proc/{pid}")
        kilobytes = re.findall(r"RssAnon:\s+(\d+)", (process / "status").read_text())[0]
        files, threads = (len(list((process / name).iterdir())) for name in ("fd", "task"))
        return cls(int(kilobytes) / 1000, files, threads)


class _Events:
    """Each public method is something that happens to the run."""

    def __init__(self, counting: Counting, random: Random) -> None:
        self._counting, self._random, self._version = counting, random, 0
        self._text = counting.topology.read_text()

    def swap(self) -> None:
        self._version = (self._version + 1) % _VERSIONS
        self._counting.install(self._version)
        self._counting.ask("reload")

    def rebalance(self) -> None:
        threads = (f"{name}={self._random.randint(1, 6)}" for name in ("words", "count"))
        self._counting.ask("rebalance", *threads)

    def reopen_sink(self) -> None:
        formats = ('"text" }', '"tsv"  }')
        old, new = formats if formats[0] in self._text else reversed(formats)
        self._text = self._text.replace(old, new)
        self._counting.topology.write_text(self._text)
        self._counting.ask("reload")

    def half_a_library(self) -> None:
        library = self._counting.library
        self._counting.plugin.write_bytes(library[: self._random.randrange(len(library) // 2)])
        self._counting.ask("reload", status=1)
        self._counting.install(self._version)

    def failing_open(self) -> None:
        program = '[bolts.absent]\ncomponent = "std.shell_bolt"\ninputs = ["some"]\n'
        program += 'config = { command = ["./absent"], fields = ["n"], stateless = true }\n'
        self._counting.topology.write_text(self._text + program)
        self._counting.ask("reload", status=1)
        self._counting.topology.write_text(self._text)

    def pause(self) -> None:
        self._counting.ask("deactivate")
        self._counting.ask("activate")

    def look(self) -> None:
        self._counting.ask("status")
        self._counting.ask("tap", "words", "-n", "5")

    def freeze(self) -> None:
        self._counting.process.send_signal(signal.SIGSTOP)
        time.sleep(self._random.random())
        self._counting.process.send_signal(signal.SIGCONT)

    def crash(self) -> None:
        """Often in the middle of a reload."""
        self._counting.install(self._random.randrange(_VERSIONS))
        self._counting.process.send_signal(signal.SIGHUP)
        time.sleep(self._random.uniform(0, 0.1))
        self._counting.process.kill()
        self._counting.process.wait()
        self._counting.start()

    def restart(self) -> None:
        self._counting.ask("kill")
        self._counting.process.wait()
        self._counting.start()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("duration", type=_seconds, help="such as 90s, 20m or 8h")
    parser.add_argument("--host", type=Path, help="a binary to use in place of a release build")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    try:
        with TemporaryDirectory() as scratch:
            counting = Counting(Builds(options.host), Path(scratch), ["--set", f"WORD={_WORD}"])
            counting.topology.write_text(counting.topology.read_text() + _COPY)
            with counting:
                footprints = _soak(counting, options.duration, Random(options.seed))
                _check_results(counting)
        _check_growth(footprints)
    except (RunError, UnavailableError) as error:
        print(error, file=sys.stderr)
        return 1
    return 0


def _seconds(text: str) -> float:
    units = {"s": 1, "m": 60, "h": 3600}
    return float(text[:-1]) * units[text[-1]] if text[-1:] in units else float(text)


def _soak(counting: Counting, seconds: float, random: Random) -> list[_Footprint]:
    it = _Events(counting, random)
    mild = [it.swap, it.swap, it.rebalance, it.reopen_sink, it.half_a_library, it.failing_open]
    mild += [it.pause, it.look, it.freeze]
    harsh = [*mild, *[it.crash] * 4, it.restart]
    start, next_report = time.monotonic(), 0.0
    footprints, happened = list[_Footprint](), Counter[str]()
    while (elapsed := time.monotonic() - start) < seconds:
        is_first_process = elapsed < 0.75 * seconds
        event = random.choice(mild if is_first_process else harsh)
        event()
        happened[event.__name__] += 1
        time.sleep(random.random())
        now = _Footprint.of(counting.process.pid)
        footprints += [now] * is_first_process
        if elapsed >= next_report:
            next_report += seconds / 20
            usage = f"{now.megabytes:.1f} MB, {now.files} files, {now.threads} threads"
            print(f"{elapsed:6.0f} s: {usage}", flush=True)
    print(", ".join(f"{count} {name}" for name, count in sorted(happened.items())))
    return footprints


def _check_results(counting: Counting) -> None:
    counts = counting.stop()
    letters = (counting.directory / "dead.jsonl").read_text().splitlines()
    dead = sorted(json.loads(letter)["tuple"]["n"] for letter in letters)
    numbers = counts.total() + len(dead)
    if dead != list(range(0, numbers, _POISONED)):
        raise RunError("a dead letter is missing or repeated")
    check_counts(counts, numbers, dead)
    copied = (counting.directory / "copy").read_text().split()
    if sorted(map(int, copied)) != list(range(0, numbers, _COPIED)):
        raise RunError("a line of the copy is missing or repeated")
    print(f"{numbers:,} tuples: counts, {len(copied):,} lines and {len(dead):,} letters are exact")


def _check_growth(footprints: list[_Footprint]) -> None:
    """Compares the second quarter of the first process's life, when it is warm, with the last."""
    quarter = len(footprints) // 4
    if quarter == 0:
        raise RunError("too short a run to judge its memory")
    periods = footprints[quarter : 2 * quarter], footprints[-quarter:]
    for figure, slack in ("megabytes", _SLACK_MB), ("files", _VERSIONS), ("threads", 10):
        early, late = (median(getattr(it, figure) for it in period) for period in periods)
        print(f"{figure}: {early:.1f} early, {late:.1f} late")
        if late > 1.1 * early + slack:
            raise RunError(f"its {figure} keep growing")
