"""The little of SVG that the charts need."""

import math
from collections.abc import Iterable, Sequence
from html import escape

INK = "#24292f"
GRID = "#d8dee4"

Point = tuple[float, float]


class LogAxis:
    """Spreads the whole powers of ten that cover `values` from pixel `start` to pixel `end`."""

    def __init__(self, values: Sequence[float], start: float, end: float) -> None:
        self._low = math.floor(math.log10(min(values)))
        self._high = max(math.ceil(math.log10(max(values))), self._low + 1)
        self._start, self._end = start, end

    def __call__(self, value: float) -> float:
        fraction = (math.log10(value) - self._low) / (self._high - self._low)
        return self._start + fraction * (self._end - self._start)

    def ticks(self) -> list[tuple[float, str]]:
        values = (10.0**power for power in range(self._low, self._high + 1))
        return [(self(value), f"{value:,.12g}") for value in values]


def document(width: int, height: int, title: str, shapes: Iterable[str]) -> str:
    return "\n".join(
        [
            (
                f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" '
                f'width="{width}" font-family="sans-serif" font-size="12" fill="{INK}">'
            ),
            f"<title>{escape(title)}</title>",
            f'<rect width="{width}" height="{height}" fill="white"/>',
            f'<text x="16" y="26" font-size="15" font-weight="bold">{escape(title)}</text>',
            *shapes,
            "</svg>\n",
        ]
    )


def text(at: Point, content: str, anchor: str = "start") -> str:
    position = f'x="{at[0]:.1f}" y="{at[1] + 4:.1f}"'
    return f'<text {position} text-anchor="{anchor}">{escape(content)}</text>'


def line(points: Iterable[Point], colour: str, width: int = 1, *, dashed: bool = False) -> str:
    path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
    dashes = ' stroke-dasharray="5 4"' if dashed else ""
    stroke = f'stroke="{colour}" stroke-width="{width}"{dashes}'
    return f'<polyline points="{path}" fill="none" {stroke}/>'


def dot(at: Point, colour: str) -> str:
    return f'<circle cx="{at[0]:.1f}" cy="{at[1]:.1f}" r="3" fill="{colour}"/>'
