"""Inputs, written once and cached."""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import islice
from pathlib import Path

from .paths import WORK

Lines = Callable[[], Iterator[str]]


@dataclass(frozen=True)
class Input:
    """What one run is given. Without a file, its source makes `count` tuples itself."""

    count: int
    file: Path | None = None
    table: Path | None = None

    def variables(self) -> dict[str, str]:
        values = {"COUNT": self.count, "INPUT": self.file, "TABLE": self.table}
        return {name: str(value) for name, value in values.items() if value is not None}

    def lines(self) -> Iterator[str]:
        assert self.file is not None
        with self.file.open(encoding="utf-8", newline="\n") as file:
            yield from file


@cache
def cached_file(lines: Lines, count: int | None = None) -> Path:
    """A file of the first `count` lines, so that a smaller input is a prefix of a larger one."""
    # Naming the file after its first lines retires it when its generator changes.
    name = f"{lines.__name__}-{count or 'all'}-{fingerprint(*islice(lines(), 1000))}"
    path = WORK / "inputs" / name
    if not path.exists():
        write_atomically(path, islice(lines(), count))
    return path


def fingerprint(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:8]


def write_atomically(path: Path, lines: Iterable[str]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(".partial")
    with partial.open("w", encoding="utf-8") as file:
        file.writelines(f"{line}\n" for line in lines)
        # Otherwise the kernel would write the file back in the middle of a timed run.
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)
