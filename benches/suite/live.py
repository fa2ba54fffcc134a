"""Measures what it costs to change a running topology, to watch one, and to query one."""

import argparse
import json
import os
import re
import subprocess
import sys
import time
import urllib.request
from collections.abc import Sequence
from contextlib import closing, suppress
from http.client import HTTPConnection
from pathlib import Path
from random import Random
from statistics import median, quantiles
from tempfile import TemporaryDirectory
from threading import Thread

from . import texts
from .builds import Builds
from .counting import Counting, check_counts
from .errors import RunError, UnavailableError
from .inputs import cached_file
from .paths import TOPOLOGIES

_LONGEST_PAUSE_MS = 100
_MOST_LOST = 0.05
_POLL_SECONDS = 0.1
_SLOWEST_MEDIAN_QUERY_MS = 1
_QUERIED_WORDS = 100_000
_QUERIES = 2000
# Long enough for every thread to park before the next query.
_QUERY_GAP_SECONDS = 0.005


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=["pauses", "page", "query"])
    parser.add_argument("--host", type=Path, help="a binary to use in place of a release build")
    parser.add_argument("--runs", type=int, default=9, help="of each kind, for `page`")
    parser.add_argument("--bibles", type=int, default=240, help="the size of the text for `page`")
    options = parser.parse_args()
    builds = Builds(options.host)
    try:
        with TemporaryDirectory() as scratch:
            if options.job == "pauses":
                is_met = _pauses(builds, Path(scratch))
            elif options.job == "query":
                is_met = _query(builds, Path(scratch))
            else:
                is_met = _page(builds, Path(scratch), options.runs, options.bibles)
    except (RunError, UnavailableError) as error:
        print(error, file=sys.stderr)
        return 1
    print("the target is met" if is_met else "the target is missed")
    return 0


def _pauses(builds: Builds, scratch: Path) -> bool:
    swaps, rebalances, random = list[int](), list[int](), Random(1)
    with Counting(builds, scratch) as counting:
        for version in range(1, 101):
            time.sleep(0.2)
            counting.install(version)
            swaps.append(counting.replan("reload"))
            if version % 5 == 0:
                time.sleep(0.2)
                threads = random.randint(1, 4) + 4 * (len(rebalances) % 2)
                rebalances.append(counting.replan("rebalance", f"count={threads}"))
        counts = counting.stop()
        numbers = int(re.findall(r"(\d+) emitted", counting.log())[-1])
    check_counts(counts, numbers)
    print(f"{numbers:,} tuples, each counted once")
    for name, pauses in ("swaps", swaps), ("rebalances", rebalances):
        print(f"{len(pauses)} {name}: median {median(pauses):.0f} ms, longest {max(pauses)} ms")
        print("  ", *pauses)
    return max(swaps + rebalances) < _LONGEST_PAUSE_MS


def _query(builds: Builds, scratch: Path) -> bool:
    command = [str(builds.host()), "run", str(TOPOLOGIES / "state-query.toml"), "--ui", "0"]
    command += ["--set", f"WORDS={_QUERIED_WORDS}", "--state-dir", str(scratch)]
    environment = os.environ | {"XDG_RUNTIME_DIR": str(scratch)}
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as process:
        try:
            found = (re.search(r"page is at http://([^/]+)", it) for it in process.stderr or ())
            address = next(filter(None, found), None)
            if address is None:
                raise RunError("the host did not start")
            with closing(HTTPConnection(address[1])) as connection:
                times = _time_queries(connection)
        finally:
            process.kill()
    print(f"{len(times)} queries of {_QUERIED_WORDS:,} keys, as a Python HTTP client sees them:")
    print(f"median {median(times):.3f} ms, 99th percentile {quantiles(times, n=100)[-1]:.3f} ms")
    return median(times) < _SLOWEST_MEDIAN_QUERY_MS


def _time_queries(connection: HTTPConnection) -> list[float]:
    """Gives each query's milliseconds, once every word is counted."""

    def is_counted(word: int) -> bool:
        connection.request("GET", f"/drpc/count/{word}")
        return bool(json.loads(connection.getresponse().read()) == [[str(word), 1]])

    while not all(is_counted(_QUERIED_WORDS - back) for back in range(1, 20)):
        time.sleep(_POLL_SECONDS)
    times, random = list[float](), Random(1)
    for word in random.sample(range(_QUERIED_WORDS), _QUERIES):
        time.sleep(_QUERY_GAP_SECONDS)
        start = time.perf_counter()
        if not is_counted(word):
            raise RunError(f"a wrong answer for {word}")
        times.append((time.perf_counter() - start) * 1e3)
    return times


def _page(builds: Builds, scratch: Path, runs: int, bibles: int) -> bool:
    text = cached_file(texts.bible, bibles * texts.BIBLE_LINES)
    command = [str(builds.host()), "run", str(TOPOLOGIES / "wordcount.toml")]
    command += ["--set", f"INPUT={text}", "--state-dir", str(scratch)]
    _, answer, _ = _count_words(command, scratch)
    times: dict[bool, list[float]] = {False: [], True: []}
    polls = 0
    for is_watched in [False, True] * runs:
        seconds, counts, answered = _count_words(command + ["--ui", "0"] * is_watched, scratch)
        if counts != answer or (is_watched and not answered):
            raise RunError("the counts differ" if counts != answer else "the page never answered")
        times[is_watched].append(seconds)
        polls += answered
    plain, watched = median(times[False]), median(times[True])
    print(f"alone {plain:.3f} s; with {polls / runs:.0f} polls of the page {watched:.3f} s")
    print(f"{1 - plain / watched:.1%} of its speed is lost")
    return 1 - plain / watched < _MOST_LOST


def _count_words(command: Sequence[str], scratch: Path) -> tuple[float, list[str], int]:
    """Gives the time, the counts, and how often the page's status was fetched meanwhile."""
    output, answers = scratch / "counts", list[bytes]()

    def poll(url: str) -> None:
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with suppress(OSError):
            while True:
                answers.append(opener.open(f"{url}api/status").read())
                time.sleep(_POLL_SECONDS)

    start = time.perf_counter()
    with (
        output.open("w") as out,
        subprocess.Popen(command, stdout=out, stderr=subprocess.PIPE, text=True) as process,
    ):
        for line in process.stderr or ():
            for url in re.findall(r"page is at (\S+);", line):
                Thread(target=poll, args=[url], daemon=True).start()
    seconds = time.perf_counter() - start
    if process.returncode != 0:
        raise RunError(f"exit status {process.returncode}")
    return seconds, sorted(output.read_text().splitlines()), len(answers)
