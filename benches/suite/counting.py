"""A running `live-counting` topology, in a directory of its own, and what can be done to it."""

import os
import re
import subprocess
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from types import TracebackType
from typing import Self

from . import tools
from .builds import Builds
from .errors import RunError
from .paths import TOPOLOGIES

WORDS = 1000


class Counting:
    def __init__(self, builds: Builds, directory: Path, options: Sequence[str] = ()) -> None:
        self.directory = directory
        self.topology = directory / "topology.toml"
        self.plugin = directory / "plugins" / "libpersistent.so"
        self.library = (builds.plugin_directory("persistent") / self.plugin.name).read_bytes()
        self._host = builds.host().resolve()
        self._options = options
        own = {name: str(directory) for name in ("XDG_STATE_HOME", "XDG_RUNTIME_DIR")}
        self._environment = os.environ | own
        self.topology.write_text((TOPOLOGIES / "live-counting.toml").read_text())
        self.plugin.parent.mkdir()
        self.install(0)

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(
        self, kind: type[BaseException] | None, _: object, __: TracebackType | None
    ) -> None:
        self.process.kill()
        self.process.wait()

    def start(self) -> None:
        with (self.directory / "out").open("w") as out, (self.directory / "log").open("a") as log:
            self.process = subprocess.Popen(
                [self._host, "run", self.topology, *self._options],
                cwd=self.directory,
                env=self._environment,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=log,
            )
        while " active " not in self._call("list").stdout:
            if self.process.poll() is not None:
                raise RunError(f"the host did not start\n{tools.tail(self.log())}")
            time.sleep(0.02)

    def log(self) -> str:
        return (self.directory / "log").read_text()

    def install(self, version: int) -> None:
        """Bytes after a library's end change its hash, so it is loaded as new code."""
        self.plugin.write_bytes(self.library + version.to_bytes(8))

    def ask(self, command: str, *arguments: str, status: int = 0) -> str:
        done = self._call(command, "counting", *arguments)
        if done.returncode != status:
            said = done.stdout + done.stderr + tools.tail(self.log())
            raise RunError(f"`{command}` exited with {done.returncode}\n{said}")
        return done.stdout

    def replan(self, command: str, *arguments: str) -> int:
        """Reloads or rebalances, and gives the milliseconds for which the spout was paused."""
        return int(re.findall(r"paused for (\d+) ms", self.ask(command, *arguments))[0])

    def stop(self) -> Counter[int]:
        self.ask("kill")
        counts: Counter[int] = Counter()
        for line in (self.directory / "out").read_text().splitlines():
            word, count = map(int, line.split())
            counts[word] += count
        return counts

    def _call(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        command = [str(self._host), *arguments]
        return subprocess.run(
            command, env=self._environment, capture_output=True, text=True, check=False, timeout=120
        )


def check_counts(counts: Counter[int], numbers: int, rejected: Iterable[int] = ()) -> None:
    right = Counter({word: len(range(word, numbers, WORDS)) for word in range(WORDS)})
    right -= Counter(number % WORDS for number in rejected)
    if counts != right:
        lost, extra = (right - counts).total(), (counts - right).total()
        raise RunError(f"wrong counts for {numbers:,} numbers: {lost:,} lost, {extra:,} extra")
