// A line chart of the last few minutes.

import { clock, html, svg } from "./dom.js";

export const SPAN = 300_000;
const SHORTEST_SPAN = 30_000;
const HEIGHT = 140;
const MARGIN = { top: 12, right: 4, bottom: 22, left: 52 };

/** A round number that is at least this. */
function ceiling(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * [1, 2, 3, 4, 6, 8, 10].find((step) => step * power >= value);
}

/** Each point has a `time`. Each series is a label and a function from a point to its value. */
export function drawChart(container, points, series, format) {
  const width = container.clientWidth;
  const end = points.at(-1).time;
  const start = Math.min(points[0].time, end - SHORTEST_SPAN);
  const values = series.flatMap(([, value]) => points.map((point) => value(point) ?? 0));
  const top = ceiling(Math.max(...values) || 1);
  const floor = HEIGHT - MARGIN.bottom;
  const x = (time) => MARGIN.left + ((time - start) / (end - start)) * (width - MARGIN.left - MARGIN.right);
  const y = (value) => floor - (value / top) * (floor - MARGIN.top);

  const grid = [0, top / 2, top].flatMap((value) => [
    svg("line", { class: "grid", x1: x(start), x2: x(end), y1: y(value), y2: y(value) }),
    svg("text", { x: MARGIN.left - 8, y: y(value) + 4, "text-anchor": "end" }, format(value)),
  ]);
  const times = Object.entries({ start, middle: (start + end) / 2, end }).map(([anchor, time]) =>
    svg("text", { x: x(time), y: HEIGHT - 5, "text-anchor": anchor }, clock(time)),
  );
  const curves = series.map(([, value], index) => {
    const known = points.filter((point) => value(point) !== undefined);
    if (known.length === 0) return null;
    const line = `M${known.map((point) => `${x(point.time)} ${y(value(point))}`).join("L")}h0`;
    return svg("g", { class: `series-${index}` },
      svg("path", { class: "area", d: `${line}V${floor}H${x(known[0].time)}Z` }),
      svg("path", { class: "curve", d: line }));
  });
  const legend = series.map(([label, value], index) =>
    html("span", { class: `series-${index}` }, `${label} ${format(value(points.at(-1)))}`),
  );
  container.replaceChildren(
    html("div", { class: "legend" }, legend),
    svg("svg", { width, height: HEIGHT, "aria-hidden": true }, grid, times, curves),
  );
}
