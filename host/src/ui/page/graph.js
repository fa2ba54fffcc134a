// The topology as a graph, from its spouts on the left to its sinks on the right.

import { percent, short, svg } from "./dom.js";

const [WIDTH, HEIGHT] = [176, 112];
const [COLUMN_GAP, ROW_GAP, PADDING] = [84, 32, 28];
/** A graph that would have to shrink more than this scrolls instead. */
const LEAST_SCALE = 0.7;

/**
 * Puts each component one column past its last input, which the status lists before it. An edge that
 * skips columns gets a place in each, so that it passes behind no component.
 */
function layOut(components) {
  const [columns, places, edges] = [[], new Map(), []];
  const place = (column, height) => {
    const added = { column, height };
    (columns[column] ??= []).push(added);
    return added;
  };
  for (const { name, inputs } of components) {
    const column = Math.max(-1, ...inputs.map((input) => places.get(input.from).column)) + 1;
    places.set(name, place(column, HEIGHT));
    for (const input of inputs) {
      const route = [places.get(input.from)];
      while (route.at(-1).column < column - 1) route.push(place(route.at(-1).column + 1, 0));
      edges.push({ input, route: [...route, places.get(name)] });
    }
  }
  const heightOf = (column) => column.reduce((sum, it) => sum + it.height + ROW_GAP, -ROW_GAP);
  const height = Math.max(...columns.map(heightOf)) + 2 * PADDING;
  for (const column of columns) {
    let top = (height - heightOf(column)) / 2;
    for (const it of column) {
      Object.assign(it, { x: PADDING + it.column * (WIDTH + COLUMN_GAP), y: top + it.height / 2 });
      top += it.height + ROW_GAP;
    }
  }
  const width = columns.length * (WIDTH + COLUMN_GAP) - COLUMN_GAP + 2 * PADDING;
  return { places, edges, width, height };
}

const clip = (text, length) => (text.length > length ? `${text.slice(0, length - 1)}…` : text);

function edge({ input, route }, flowing) {
  const hops = route.slice(1).map((to, index) => {
    const [from, middle] = [route[index], to.x - COLUMN_GAP / 2];
    return `H${from.x + WIDTH}C${middle} ${from.y} ${middle} ${to.y} ${to.x - 7} ${to.y}`;
  });
  const [from, to] = route.slice(-2);
  const state = flowing ? "flowing" : "";
  const label = input.stream === "default" ? input.grouping : input.stream;
  const labelAt = { x: to.x - COLUMN_GAP / 2, y: (from.y + to.y) / 2 - 8, "text-anchor": "middle" };
  return svg("g", {},
    svg("title", {}, `${input.stream}: ${input.grouping} ${input.fields.join(", ")}`),
    svg("path", { class: `edge ${state}`, d: `M${route[0].x + WIDTH} ${route[0].y}${hops.join("")}` }),
    svg("path", { class: `arrow ${state}`, d: `M${to.x} ${to.y}l-8 -4.5v9z` }),
    svg("text", { class: "label", ...labelAt }, clip(label, 13)));
}

function meter(label, share, y) {
  const bar = (name, width) => svg("rect", { class: name, x: 52, y: y - 6, width, height: 5, rx: 2.5 });
  const length = WIDTH - 102;
  return [
    svg("text", { x: 12, y }, label),
    bar("track", length),
    bar("level", length * share),
    svg("text", { x: WIDTH - 12, y, "text-anchor": "end" }, percent(share)),
  ];
}

function node(component, place, { selected, bottleneck }) {
  const { name, kind, failed, dead } = component;
  const rate = kind === "spout" ? component.emitted_per_second : component.executed_per_second;
  const right = { x: WIDTH - 12, "text-anchor": "end" };
  const trouble = dead > 0 ? `${short(dead)} dead` : failed > 0 && `${short(failed)} failed`;
  return svg("g", {
      class: `node ${name === selected ? "selected" : ""} ${name === bottleneck ? "bottleneck" : ""}`,
      transform: `translate(${place.x} ${place.y - HEIGHT / 2})`,
      role: "button",
      tabindex: 0,
      "data-name": name,
    },
    svg("title", {}, `${name}: ${component.component}`),
    svg("rect", { class: "box", width: WIDTH, height: HEIGHT, rx: 9 }),
    name === bottleneck && svg("text", { class: "flag", x: 2, y: -7 }, "BOTTLENECK"),
    svg("text", { class: "title", x: 12, y: 23 }, clip(name, 16)),
    svg("text", { ...right, y: 23 }, `×${component.parallelism}`),
    svg("text", { x: 12, y: 39 }, clip(component.component, 26)),
    svg("text", { class: "rate", x: 12, y: 62 }, `${short(rate)}/s`),
    trouble && svg("text", { ...right, class: "bad", y: 62 }, trouble),
    meter("busy", component.busy, 83),
    kind === "bolt" && meter("queue", component.queue, 99));
}

export function drawGraph(container, { components, bottleneck }, selected) {
  const { places, edges, width, height } = layOut(components);
  const emitting = new Set(components.filter((it) => it.emitted_per_second > 0).map((it) => it.name));
  const scale = Math.max(LEAST_SCALE, Math.min(1, container.clientWidth / width));
  const focused = document.activeElement?.dataset.name;
  const nodes = components.map((it) => node(it, places.get(it.name), { selected, bottleneck }));
  const size = { width: Math.floor(width * scale), height: Math.ceil(height * scale) };
  container.replaceChildren(
    svg("svg", { ...size, viewBox: `0 0 ${width} ${height}` },
      edges.map((it) => edge(it, emitting.has(it.input.from))), nodes),
  );
  nodes.find((it) => it.dataset.name === focused)?.focus({ preventScroll: true });
}
