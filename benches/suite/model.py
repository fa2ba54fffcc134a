"""The terms in which `jobs` describes the benchmark."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from .answers import Answer
from .inputs import Lines
from .programs import Program
from .servers import Server

Metric = Literal[
    "rate", "peak_mb", "first_output_ms", "p50_us", "p99_us", "checkpoint_ms", "recovery_s"
]


@dataclass(frozen=True)
class Contender:
    name: str
    program: Program
    variables: Mapping[str, str] = field(default_factory=dict)
    share: float = 1
    """The size of its input, as a multiple of the job's."""
    silent: bool = False
    """Whether it prints no answer, which leaves only its exit status to check."""


@dataclass(frozen=True)
class Target:
    """A bound on `subject`'s median, as a multiple of the best median among `baselines`.

    With no baselines, the bound is on the median itself. It is a floor for a rate, and a ceiling
    for every other metric.
    """

    subject: str
    baselines: Sequence[str]
    bound: float
    metric: Metric = "rate"

    @property
    def more_is_better(self) -> bool:
        return self.metric == "rate"


@dataclass(frozen=True)
class Job:
    name: str
    summary: str
    count: int
    """Tuples from the source, at scale 1."""
    answer: Answer
    contenders: Sequence[Contender]
    targets: Sequence[Target] = ()
    lines: Lines | None = None
    table: Lines | None = None
    time_first_output: bool = False
    server: Server | None = None
