"""Holds results against the targets."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from .model import Job, Target
from .results import Results


@dataclass(frozen=True)
class Verdict:
    job: Job
    target: Target
    value: float | None
    """None unless the subject and all its baselines were measured."""

    @property
    def met(self) -> bool:
        if self.value is None:
            return False
        bound = self.target.bound
        return self.value >= bound if self.target.more_is_better else self.value <= bound

    @property
    def comparison(self) -> str:
        subject, baselines = self.target.subject, self.target.baselines
        if len(baselines) > 1:
            return f"{subject} / best of {len(baselines)}"
        return " / ".join([subject, *baselines])


def judge(jobs: Sequence[Job], results: Results) -> Iterator[Verdict]:
    for job in jobs:
        if results.of_job(job.name):
            for target in job.targets:
                yield Verdict(job, target, _value(job, target, results))


def _value(job: Job, target: Target, results: Results) -> float | None:
    names = [target.subject, *target.baselines]
    medians = [results.median(job.name, name, target.metric) for name in names]
    measured = [median for median in medians if median is not None]
    if len(measured) < len(names):
        return None
    subject, *baselines = measured
    best = max if target.more_is_better else min
    return subject / best(baselines, default=1)
