// Shows a status.

import { drawChart } from "./chart.js";
import { $, clock, duration, html, percent, short, show, whole } from "./dom.js";

const LOCKED = "These need the token.";

export function showHeader(status) {
  const { name, phase, guarantee, pid, bottleneck } = status;
  document.title = `${name} · Gale`;
  $("name").textContent = name;
  showPhase(phase);
  $("facts").textContent = `${guarantee} · up ${duration(Math.round(status.uptime_seconds) * 1e3)} · pid ${pid}`;
  $("toggle").textContent = phase === "inactive" ? "Activate" : "Deactivate";
  if (document.activeElement !== $("level")) $("level").value = status.log_level;
  $("unlock").hidden = status.authorized;
  $("hint").textContent = `host ui ${name}`;
  $("bottleneck").textContent = bottleneck ? `${bottleneck} sets the pace` : "Every bolt keeps up";
  $("bottleneck").classList.toggle("warning", Boolean(bottleneck));
}

export function showPhase(phase) {
  $("phase").textContent = phase;
  $("phase").className = `pill ${phase}`;
  document.body.classList.toggle("offline", phase === "offline");
}

export function showTotals({ components, totals, transaction, guarantee }) {
  const spouts = components.filter((it) => it.kind === "spout");
  const rate = spouts.reduce((sum, it) => sum + it.emitted_per_second, 0);
  const slowest = spouts.flatMap((it) => it.latency_ms ?? []).sort((a, b) => b.p99 - a.p99)[0];
  const until = guarantee === "exactly-once" ? "to commit" : "to ack";
  const tile = (title, figure, note, tone = "") =>
    html("div", { class: "tile" },
      html("span", { class: "quiet" }, title),
      html("b", { class: tone }, figure),
      html("span", { class: "quiet" }, note));
  show($("tiles"), [
    tile("Throughput", `${short(rate)}/s`, `${short(totals.emitted)} emitted`),
    tile(`Latency ${until}`, duration(slowest?.p50), `p99 ${duration(slowest?.p99)}`),
    tile("Acked", short(totals.acked), `transaction ${whole(transaction)}`),
    tile("Failed attempts", short(totals.failed), `${short(totals.timed_out)} timed out`, totals.failed ? "warning" : ""),
    tile("Dead letters", short(totals.dead), "in this run", totals.dead ? "bad" : ""),
  ]);
}

const COLUMNS = {
  Received: (task) => whole(task.executed),
  Emitted: (task) => whole(task.emitted),
  Acked: (task) => whole(task.acked),
  Failed: (task) => whole(task.failed),
  "Timed out": (task) => whole(task.timed_out),
  Dead: (task) => whole(task.dead),
  Queue: (task) => percent(task.queue),
  Busy: (task) => percent(task.busy),
  p50: (task) => duration(task.latency_ms?.p50),
  p99: (task) => duration(task.latency_ms?.p99),
};

export function showComponent(component, points) {
  const { name, kind, version, hash, tasks, metrics } = component;
  $("selected").textContent = name;
  $("plugin").textContent = `${kind} · ${component.component} ${version} · ${hash?.slice(0, 12) ?? "built in"}`;
  $("latency-title").textContent = kind === "spout" ? "Complete latency" : "Time for each tuple";
  $("side").hidden = kind === "spout";
  const rates = [["emitted", (point) => point.emitted], ["received", (point) => point.received]];
  drawChart($("rates"), points, kind === "spout" ? rates.slice(0, 1) : rates, short);
  const percentiles = ["p50", "p99"].map((key) => [key, (point) => point.latency?.[key]]);
  drawChart($("latencies"), points, percentiles, duration);

  const row = (task) =>
    html("tr", {},
      html("td", {}, `${name}[${task.index}] `,
        task.waiting !== null && html("span", { class: "warning", title: task.waiting }, "waiting")),
      Object.values(COLUMNS).map((figure) => html("td", {}, figure(task))));
  const head = html("tr", {}, ["Task", ...Object.keys(COLUMNS)].map((it) => html("th", {}, it)));
  show($("tasks"), [head, ...tasks.map(row)]);
  show($("metrics"), Object.entries(metrics).map(([metric, value]) =>
    html("span", {}, html("span", { class: "quiet" }, `${metric} `), whole(value))));
}

const entry = (time, source, message, tuple) =>
  html("li", {},
    html("span", { class: "quiet" }, `${clock(time)} · ${source}`),
    message && html("span", {}, message),
    tuple && html("code", {}, JSON.stringify(tuple)));

export function showErrors({ components, authorized }) {
  const errors = components.flatMap(({ name, errors }) => errors.map((error) => ({ name, ...error })));
  errors.sort((a, b) => new Date(b.time) - new Date(a.time));
  $("errors").dataset.empty = authorized ? "Nothing has gone wrong." : LOCKED;
  show($("errors"), errors.map((it) => entry(it.time, `${it.name}[${it.task}]`, it.message)));
}

export function showLetters(letters, authorized) {
  $("letters").dataset.empty = authorized ? "No tuple has been given up on." : LOCKED;
  show($("letters"), letters.map((it) => entry(it.time, it.component, it.reason, it.tuple)));
}

export function addSamples(name, samples) {
  const feed = $("samples");
  for (const it of samples) {
    feed.prepend(entry(it.time, `${name}[${it.task}] · ${it.stream}`, null, it.tuple));
  }
  while (feed.children.length > 100) feed.lastChild.remove();
}
