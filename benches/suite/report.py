"""The results as Markdown."""

import textwrap
from collections.abc import Iterable, Sequence

from .model import Job, Metric
from .results import Entry, Results
from .verdicts import Verdict, judge

_HEADINGS: dict[Metric, str] = {
    "rate": "Tuples a second",
    "peak_mb": "Peak MB",
    "first_output_ms": "First tuple, ms",
    "p50_us": "p50, µs",
    "p99_us": "p99, µs",
    "checkpoint_ms": "Checkpoint, ms",
    "recovery_s": "Recovery, s",
}


def markdown(jobs: Sequence[Job], results: Results) -> str:
    sections = [
        "# Benchmark results",
        (
            f"Medians, at input scale {results.scale:g}. Tuples are counted at the source. "
            "A slow peer gets a smaller input, so speeds are compared as rates."
        ),
        summary(jobs, results),
        *(_job(job, results.of_job(job.name)) for job in jobs if results.of_job(job.name)),
        "## Machine",
        _table(["Part", "Version"], results.machine.items()),
    ]
    return "\n\n".join(sections) + "\n"


def summary(jobs: Sequence[Job], results: Results) -> str:
    """The targets, and whatever kept any of them from being measured."""
    headings = ["Job", "Comparison", "Metric", "Measured", "Target", "Verdict"]
    sections = ["## Targets", _table(headings, map(_verdict_row, judge(jobs, results)))]
    for title, failed in [("Failed", True), ("Could not be had", False)]:
        entries = [each for each in results.entries if each.problem and each.failed == failed]
        if entries:
            sections += [f"## {title}", *_problems(entries)]
    return "\n\n".join(sections)


def _verdict_row(verdict: Verdict) -> list[str]:
    target = verdict.target
    times = "x" if target.baselines else ""
    if verdict.value is None:
        measured, outcome = "", "not measured"
    else:
        measured, outcome = _figure(verdict.value) + times, "met" if verdict.met else "**missed**"
    bound = f"{'at least' if target.more_is_better else 'at most'} {target.bound:.3g}{times}"
    metric = _HEADINGS[target.metric]
    return [verdict.job.name, verdict.comparison, metric, measured, bound, outcome]


def _problems(entries: Sequence[Entry]) -> Iterable[str]:
    for problem in dict.fromkeys(entry.problem or "" for entry in entries):
        names = (f"{each.contender} in {each.job}" for each in entries if each.problem == problem)
        yield f"{', '.join(names)}:\n\n{textwrap.indent(problem, '    ')}"


def _job(job: Job, entries: Sequence[Entry]) -> str:
    metrics = [metric for metric in _HEADINGS if any(each.values(metric) for each in entries)]
    headings = ["Contender", "Tuples", "Runs", "Seconds (range)"]
    headings += [*(_HEADINGS[metric] for metric in metrics), "Answer", "Date"]
    rows = (
        [
            entry.contender,
            f"{entry.count:,}",
            str(len(entry.samples)),
            _seconds(entry),
            *(_figure(entry.median(metric)) for metric in metrics),
            _answer(entry),
            entry.date,
        ]
        for entry in entries
    )
    return f"## {job.name}\n\n{job.summary}.\n\n{_table(headings, rows)}"


def _answer(entry: Entry) -> str:
    if entry.problem:
        return "**failed**" if entry.failed else "not run"
    return "right" if entry.checked else "prints none"


def _seconds(entry: Entry) -> str:
    values = entry.values("seconds")
    if not values:
        return ""
    return f"{_figure(entry.median('seconds'))} ({_figure(min(values))} to {_figure(max(values))})"


def _figure(value: float | None) -> str:
    """Three significant digits, without an exponent."""
    return "" if value is None else f"{float(f'{value:.3g}'):,.12g}"


def _table(headings: Sequence[str], body: Iterable[Sequence[str]]) -> str:
    """Padded, so that it also reads well on a terminal."""
    rows = [headings, *body]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)
