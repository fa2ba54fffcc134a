// Builds elements and writes figures. Strings only ever become text nodes, never markup.

export const $ = (id) => document.getElementById(id);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.flat().filter((child) => child || child === 0));
  return element;
}

export const html = (tag, attributes, ...children) =>
  fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** Leaves the element alone if nothing has changed, so that a selection in it lasts. */
export function show(element, children) {
  const same = (child, index) => child.isEqualNode(element.children[index]);
  if (children.length !== element.children.length || !children.every(same)) {
    element.replaceChildren(...children);
  }
}

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

export const short = (number) => compact.format(number);
export const whole = (number) => number.toLocaleString("en");
export const percent = (share) => `${Math.round(share * 100)}%`;
export const clock = (time) => new Date(time).toLocaleTimeString("en-GB");

export function duration(ms) {
  if (ms === undefined) return "–";
  if (ms === 0) return "0";
  const units = [[3.6e6, "h"], [6e4, "min"], [1e3, "s"], [1, "ms"], [1e-3, "µs"], [1e-6, "ns"]];
  const [size, unit] = units.find(([size]) => ms >= size) ?? units.at(-1);
  return `${Number((ms / size).toPrecision(3))} ${unit}`;
}
