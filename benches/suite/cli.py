"""The command line."""

import argparse
import math
import sys
from fnmatch import fnmatch
from pathlib import Path

from . import charts, machine, report
from .builds import Builds
from .jobs import JOBS
from .model import Job
from .paths import WORK
from .results import Results
from .runner import Runner

_SYSTEMS = sorted({contender.program.system for job in JOBS for contender in job.contenders})


def main() -> int:
    options = _parser().parse_args()
    if options.list:
        for job in options.jobs:
            print(f"{job.name:<16} {job.summary}: {', '.join(c.name for c in job.contenders)}")
        return 0

    results = Results(machine.describe(), options.scale)
    if options.reuse:
        if (options.reuse.machine, options.reuse.scale) != (results.machine, results.scale):
            _parser().error("--reuse: those results are from another machine or scale")
        results = options.reuse

    WORK.mkdir(parents=True, exist_ok=True)
    runner = Runner(Builds(options.host), options.runs, options.scale)
    try:
        for job in options.jobs:
            chosen = [each for each in job.contenders if each.program.system in options.systems]
            results.update(runner.run(job, chosen))
    except KeyboardInterrupt:
        return 130
    finally:
        _publish(results, options.out)
    return int(any(entry.failed for entry in results.entries))


def _publish(results: Results, directory: Path) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    results.save(directory / "results.json")
    (directory / "results.md").write_text(report.markdown(JOBS, results), encoding="utf-8")
    drawings = {"ratios.svg": charts.ratios(JOBS, results), "latency.svg": charts.latency(results)}
    for name, drawing in drawings.items():
        if drawing:
            (directory / name).write_text(drawing)
        else:
            (directory / name).unlink(missing_ok=True)
    print(report.summary(JOBS, results))
    print(f"\nThe full results are in {directory}", file=sys.stderr)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description="Runs Gale and its peers in turn, checks their answers and compares them.",
        epilog="Exits with 1 if a run failed or gave a wrong answer. A missed target does not.",
    )
    add = parser.add_argument
    add("--list", action="store_true", help="list the jobs and their contenders")
    add("--jobs", type=_jobs, default=JOBS, help="names or globs, with commas between (all)")
    add("--systems", type=_systems, default=_SYSTEMS, help=f"some of {','.join(_SYSTEMS)} (all)")
    add("--runs", type=_runs, default=3, help="timed runs of each contender (3)")
    add("--scale", type=_scale, default=1.0, help="multiplies the size of every input (1)")
    add("--host", type=_file, metavar="PATH", help="a built `host`, in place of building one")
    add("--reuse", type=_stored, metavar="JSON", help="earlier results, for what is not run now")
    add("--out", type=Path, metavar="DIR", default=WORK / "results", help="(target/bench/results)")
    return parser


def _jobs(patterns: str) -> list[Job]:
    names = _select(patterns, [job.name for job in JOBS])
    return [job for job in JOBS if job.name in names]


def _systems(patterns: str) -> set[str]:
    return _select(patterns, _SYSTEMS)


def _select(patterns: str, names: list[str]) -> set[str]:
    selected = set()
    for pattern in patterns.split(","):
        matches = {name for name in names if fnmatch(name, pattern)}
        if not matches:
            raise argparse.ArgumentTypeError(f"`{pattern}` matches none of {', '.join(names)}")
        selected |= matches
    return selected


def _runs(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"`{text}` is not a whole number above 0")
    return int(text)


def _scale(text: str) -> float:
    try:
        if 0 < float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"`{text}` is not a number above 0")


def _file(text: str) -> Path:
    if not Path(text).is_file():
        raise argparse.ArgumentTypeError(f"there is no file `{text}`")
    return Path(text).resolve()


def _stored(text: str) -> Results:
    try:
        return Results.load(_file(text))
    except (KeyError, TypeError, ValueError) as error:
        raise argparse.ArgumentTypeError(f"`{text}` holds no benchmark results") from error
