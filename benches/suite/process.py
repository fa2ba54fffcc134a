"""Runs one command, and measures its time and memory."""

import os
import re
import signal
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Timer

from . import tools
from .errors import RunError

_TIME_LIMIT_SECONDS = 300
_SAMPLE_LINE = re.compile(r"\bsample((?: \w+=\S+)+)$", re.MULTILINE)

Sample = dict[str, float]
Command = Sequence[str | Path]


@dataclass(frozen=True)
class Finished:
    output: Path
    samples: list[Sample]


def measure(command: Command, scratch: Path, *, time_first_output: bool = False) -> Finished:
    """Runs `command` in `scratch`, and gives one sample of the whole process.

    A program that times itself instead prints lines of `sample NAME=NUMBER ...` on standard
    error. Each is then a sample, and its figures replace those taken from outside.
    """
    output, log, memory = scratch / "stdout", scratch / "stderr", scratch / "memory"
    # A child's peak memory starts at its parent's, so a small parent has to stand in between.
    wrapped = [tools.find("time"), "--format=%M", f"--output={memory}", *command]
    sample: Sample = {}
    with output.open("wb") as stdout, log.open("wb") as stderr:
        start = time.perf_counter()
        process = subprocess.Popen(
            wrapped,
            cwd=scratch,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE if time_first_output else stdout,
            stderr=stderr,
            process_group=0,
        )
        with process, _watched(process):
            if process.stdout is not None:
                stdout.write(process.stdout.read(1))
                sample["first_output_ms"] = (time.perf_counter() - start) * 1000
                stdout.write(process.stdout.read())
            status = process.wait()
            sample["seconds"] = time.perf_counter() - start

    messages = log.read_text(errors="replace")
    if sample["seconds"] >= _TIME_LIMIT_SECONDS:
        raise RunError(f"still running after {_TIME_LIMIT_SECONDS} s\n{tools.tail(messages)}")
    if status != 0:
        raise RunError(f"exit status {status}\n{tools.tail(messages)}")
    sample["peak_mb"] = int(memory.read_text()) * 1024 / 1e6
    return Finished(output, [sample | own for own in _own_samples(messages)] or [sample])


def _own_samples(messages: str) -> Iterator[Sample]:
    for line in _SAMPLE_LINE.findall(messages):
        figures = (figure.split("=", 1) for figure in line.split())
        yield {name: float(value) for name, value in figures}


@contextmanager
def _watched(process: subprocess.Popen[bytes]) -> Iterator[None]:
    """Kills the process's group at the time limit, or if the suite is interrupted."""

    def kill() -> None:
        if process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)

    # A timeout on `wait` would poll, and so round short runs up by as much as 50 ms.
    timer = Timer(_TIME_LIMIT_SECONDS, kill)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        kill()
