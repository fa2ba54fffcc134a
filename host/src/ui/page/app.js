// Keeps the page up to date while it is visible, and works its controls.

import { SPAN } from "./chart.js";
import { $, duration } from "./dom.js";
import { drawGraph } from "./graph.js";
import * as panels from "./panels.js";

const REFRESH = 1000;

let status;
let selected;
/** For each component, its figures over the time that the charts show. */
let history = new Map();
/** What the dead letters on the page were fetched for. */
let lettersKey;
/** Stands for the tap in progress, if there is one. */
let tapping = null;
let changing = false;

const sleep = (ms) => new Promise((wake) => setTimeout(wake, ms));

/** Moves the token out of the address, and so out of bookmarks and shared screens. */
function takeToken() {
  if (!location.hash.startsWith("#token=")) return;
  sessionStorage.token = location.hash.slice("#token=".length);
  window.history.replaceState(null, "", location.pathname);
}

/** Whole numbers beyond 2^53, such as ids, keep their digits. */
const exactly = (_, value, context) =>
  Number.isInteger(value) && !Number.isSafeInteger(value) && context ? JSON.rawJSON(context.source) : value;

async function call(command, body) {
  const headers = { Authorization: `Bearer ${encodeURI(sessionStorage.token ?? "")}` };
  const request = body ? { method: "POST", body: JSON.stringify(body) } : {};
  const response = await fetch(`api/${command}`, { headers, ...request });
  const answer = JSON.parse(await response.text(), body ? exactly : undefined);
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

function record({ components }) {
  const time = Date.now();
  history = new Map(components.map((it) => {
    const points = (history.get(it.name) ?? []).filter((point) => point.time > time - SPAN);
    const point = { time, emitted: it.emitted_per_second, received: it.executed_per_second, latency: it.latency_ms };
    return [it.name, [...points, point]];
  }));
}

function draw() {
  const named = (name) => status.components.find((it) => it.name === name);
  const component = named(selected) ?? named(status.bottleneck) ?? status.components[0];
  selected = component.name;
  panels.showHeader(status);
  panels.showTotals(status);
  drawGraph($("graph"), status, selected);
  panels.showComponent(component, history.get(selected));
  panels.showErrors(status);
  const threads = `${selected}=${component.parallelism}`;
  if ($("threads").dataset.shows !== threads) $("threads").value = component.parallelism;
  $("threads").dataset.shows = threads;
  allowControls(status.authorized && !changing);
}

function allowControls(allowed) {
  for (const controls of document.querySelectorAll(".controls")) controls.disabled = !allowed;
}

async function refresh() {
  try {
    status = await call("status");
  } catch {
    panels.showPhase("offline");
    return allowControls(false);
  }
  record(status);
  draw();
  const key = [status.pid, status.authorized, status.totals.dead].join();
  if (key !== lettersKey) {
    lettersKey = key;
    const letters = status.authorized ? await call("dead-letters", {}).catch(complain) : [];
    panels.showLetters(letters ?? [], status.authorized);
  }
}

function notify(text, isBad = false) {
  $("notice-text").textContent = text;
  $("notice").classList.toggle("bad", isBad);
  $("notice").hidden = false;
}

const complain = (error) => notify(error.message, true);

async function change(command, body = {}) {
  changing = true;
  allowControls(false);
  $("notice").hidden = true;
  try {
    const { opened, pause_ms } = await call(command, body);
    if (opened) notify(`Opened anew: ${opened.join(", ") || "nothing"}. The spouts paused for ${duration(pause_ms)}.`);
  } catch (error) {
    complain(error);
  }
  changing = false;
  await refresh();
}

function stopTap() {
  tapping = null;
  $("tap").textContent = "Tap";
}

async function startTap() {
  const request = { component: selected, input: !$("side").hidden && $("side").value === "input" };
  tapping = request;
  $("tap").textContent = "Pause";
  $("samples").replaceChildren();
  $("samples").dataset.empty = `Nothing from ${selected} yet.`;
  while (tapping === request) {
    try {
      const { samples, after } = await call("tap", request);
      request.after = after;
      if (tapping === request) panels.addSamples(request.component, samples);
    } catch (error) {
      stopTap();
      complain(error);
    }
    await sleep(REFRESH / 2);
  }
}

function select(event) {
  const name = event.target.closest(".node")?.dataset.name;
  if (!name || name === selected) return;
  selected = name;
  draw();
  if (tapping) startTap();
}

$("graph").onpointerdown = select;
$("graph").onkeydown = (event) => {
  if (event.key === "Enter") select(event);
};
$("toggle").onclick = () => change(status.phase === "inactive" ? "activate" : "deactivate");
$("reload").onclick = () => change("reload");
$("kill").onclick = () => {
  if (confirm(`Drain and stop ${status.name}?`)) change("kill");
};
$("level").onchange = () => change("log-level", { level: $("level").value });
$("tap").onclick = () => (tapping ? stopTap() : startTap());
$("side").onchange = () => tapping && startTap();
$("dismiss").onclick = () => ($("notice").hidden = true);
$("rebalance").onsubmit = (event) => {
  event.preventDefault();
  change("rebalance", { parallelism: { [selected]: $("threads").valueAsNumber } });
};
$("unlock").onsubmit = async (event) => {
  event.preventDefault();
  sessionStorage.token = $("token").value.trim().replace(/.*#token=/, "");
  await refresh();
  $("notice").hidden = true;
  if (!status.authorized) notify("That is not this run's token.", true);
};
window.onhashchange = takeToken;
window.onresize = () => status && draw();
document.onvisibilitychange = stopTap;

takeToken();
allowControls(false);
for (;;) {
  if (!document.hidden) await refresh();
  await sleep(REFRESH);
}
