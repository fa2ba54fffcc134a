"""What was measured, and its JSON form."""

import json
import statistics
from dataclasses import asdict, dataclass, field
from pathlib import Path

from .process import Sample


@dataclass
class Entry:
    """One contender's runs of one job. With a `problem`, it has no samples."""

    job: str
    contender: str
    count: int
    date: str
    checked: bool
    samples: list[Sample] = field(default_factory=list)
    problem: str | None = None
    failed: bool = False
    """Whether the problem is the program's fault, rather than its absence."""

    def values(self, metric: str) -> list[float]:
        return [sample[metric] for sample in self.samples if metric in sample]

    def median(self, metric: str) -> float | None:
        values = self.values(metric)
        return statistics.median(values) if values else None


@dataclass
class Results:
    machine: dict[str, str]
    scale: float
    entries: list[Entry] = field(default_factory=list)

    def median(self, job: str, contender: str, metric: str) -> float | None:
        entries = (entry for entry in self.of_job(job) if entry.contender == contender)
        return next((entry.median(metric) for entry in entries), None)

    def of_job(self, job: str) -> list[Entry]:
        return [entry for entry in self.entries if entry.job == job]

    def update(self, entries: list[Entry]) -> None:
        """Adds `entries`, in place of any earlier runs by the same contenders."""
        merged = {(entry.job, entry.contender): entry for entry in self.entries + entries}
        self.entries = list(merged.values())

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(asdict(self), indent=1) + "\n")

    @staticmethod
    def load(path: Path) -> "Results":
        stored = json.loads(path.read_text())
        entries = [Entry(**entry) for entry in stored["entries"]]
        return Results(stored["machine"], stored["scale"], entries)
