"""Runs a job's contenders in turn, and checks every answer."""

import sys
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from . import process
from .builds import Builds
from .errors import RunError, UnavailableError
from .inputs import Input, cached_file
from .model import Contender, Job
from .paths import WORK
from .programs import Launch
from .results import Entry

_WARM_UP_SECONDS = 3


@dataclass(frozen=True)
class Runner:
    builds: Builds
    runs: int
    scale: float

    def run(self, job: Job, contenders: Sequence[Contender]) -> list[Entry]:
        """Takes turns, so that a drift in the machine's speed falls on all alike."""
        entries = [self._new_entry(job, contender) for contender in contenders]
        for turn in range(self.runs):
            for contender, entry in zip(contenders, entries, strict=True):
                has_turn = turn == self.runs // 2 or not contender.program.warms_up
                if has_turn and entry.problem is None:
                    self._take_turn(job, contender, entry)
        return entries

    def _new_entry(self, job: Job, contender: Contender) -> Entry:
        count = max(1, round(job.count * contender.share * self.scale))
        date = datetime.now(UTC).strftime("%Y-%m-%d %H:%M")
        return Entry(job.name, contender.name, count, date, checked=not contender.silent)

    def _take_turn(self, job: Job, contender: Contender, entry: Entry) -> None:
        try:
            samples = self._measure(job, contender, _input(job, entry.count))
        except (RunError, UnavailableError) as error:
            entry.samples.clear()
            entry.problem, entry.failed = str(error), isinstance(error, RunError)
            outcome = entry.problem
        else:
            entry.samples += [each | {"rate": entry.count / each["seconds"]} for each in samples]
            outcome = ", ".join(f"{each['seconds']:.3f} s" for each in samples)
        print(f"{job.name:<16} {contender.name:<18} {outcome}", file=sys.stderr)

    def _measure(self, job: Job, contender: Contender, given: Input) -> list[process.Sample]:
        with (
            TemporaryDirectory(prefix="scratch-", dir=WORK) as directory,
            job.server.place(given) if job.server else nullcontext({}) as place,
        ):
            launch = Launch(
                self.builds,
                variables={**given.variables(), **contender.variables, **place},
                scratch=Path(directory),
                runs=self.runs,
                warm_up_seconds=_WARM_UP_SECONDS * min(1, self.scale),
            )
            command = contender.program.command(launch)
            if given.file:
                _load_into_page_cache(given.file)
            finished = process.measure(
                command, launch.scratch, time_first_output=job.time_first_output
            )
            if not contender.silent:
                job.answer.check(given, finished.output)
            return finished.samples


def _input(job: Job, count: int) -> Input:
    file = cached_file(job.lines, count) if job.lines else None
    return Input(count, file, cached_file(job.table) if job.table else None)


def _load_into_page_cache(path: Path) -> None:
    buffer = bytearray(1 << 20)
    with path.open("rb") as file:
        while file.readinto(buffer):
            pass
