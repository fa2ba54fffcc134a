"""The results as charts. Each function gives None when there is nothing to draw."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import cycle

from . import svg
from .model import Job
from .results import Results
from .verdicts import judge

_WIDTH, _TOP = 860, 50
_MET, _MISSED = "#0072b2", "#d55e00"
_PALETTE = ["#0072b2", "#d55e00", "#009e73", "#cc79a7"]


def ratios(jobs: Sequence[Job], results: Results) -> str | None:
    bars = [
        (verdict, verdict.value)
        for verdict in judge(jobs, results)
        if verdict.value and verdict.target.metric == "rate"
    ]
    if not bars:
        return None
    left, row_height = 350, 22
    bottom = _TOP + row_height * len(bars)
    extent = [1, *(value for _, value in bars), *(verdict.target.bound for verdict, _ in bars)]
    x = svg.LogAxis(extent, left, _WIDTH - 70)

    shapes = []
    for at, label in x.ticks():
        shapes.append(svg.line([(at, _TOP), (at, bottom)], svg.GRID))
        shapes.append(svg.text((at, bottom + 14), f"{label}x", "middle"))
    for row, (verdict, value) in enumerate(bars):
        y, goal = _TOP + row_height * (row + 0.5), x(verdict.target.bound)
        shapes += [
            svg.text((16, y), verdict.job.name),
            svg.text((left - 10, y), verdict.comparison, "end"),
            svg.line([(x(1), y), (x(value), y)], _MET if verdict.met else _MISSED, 12),
            svg.line([(goal, y - 9), (goal, y + 9)], svg.INK, 2),
            svg.text((_WIDTH - 16, y), f"{value:,.2f}x", "end"),
        ]
    title = "Speed as a multiple of the peer's (a black mark is the target)"
    return svg.document(_WIDTH, bottom + 36, title, shapes)


def latency(results: Results) -> str | None:
    curves = _latency_curves(results)
    if not curves:
        return None
    left, right, bottom = 80, _WIDTH - 180, 380
    points = [point for curve in curves.values() for point in curve]
    x = svg.LogAxis([rate for rate, _ in points], left, right)
    y = svg.LogAxis([micros for _, micros in points], bottom, _TOP)

    shapes = [svg.text(((left + right) / 2, bottom + 36), "Tuples a second achieved", "middle")]
    for at, label in x.ticks():
        shapes.append(svg.line([(at, _TOP), (at, bottom)], svg.GRID))
        shapes.append(svg.text((at, bottom + 14), label, "middle"))
    for at, label in y.ticks():
        shapes.append(svg.line([(left, at), (right, at)], svg.GRID))
        shapes.append(svg.text((left - 8, at), label, "end"))

    colours = dict(zip(sorted({name for name, _ in curves}), cycle(_PALETTE)))
    for row, ((name, percentile), curve) in enumerate(curves.items()):
        path = [(x(rate), y(micros)) for rate, micros in sorted(curve)]
        colour, dashed, key = colours[name], percentile == "p99", _TOP + 20 * row
        shapes += [
            svg.line(path, colour, 2, dashed=dashed),
            *(svg.dot(point, colour) for point in path),
            svg.line([(right + 20, key), (right + 45, key)], colour, 2, dashed=dashed),
            svg.text((right + 52, key), f"{name} {percentile}"),
        ]
    return svg.document(_WIDTH, bottom + 56, "Latency over two hops, in microseconds", shapes)


def _latency_curves(results: Results) -> dict[tuple[str, str], list[svg.Point]]:
    curves = defaultdict(list)
    for entry in results.entries:
        for percentile in ("p50", "p99"):
            rate, micros = entry.median("rate"), entry.median(f"{percentile}_us")
            if rate and micros:
                # Rounded, or a rate of 999.8 would stretch the axis by a whole decade.
                curves[entry.contender, percentile].append((float(f"{rate:.2g}"), micros))
    return curves
