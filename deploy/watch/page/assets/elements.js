// Elements, and numbers in words. Text reaches the page only as text nodes and attribute values.

// `name` is a tag with classes, such as "p.soft". Children that are false or null are left out.
function build(create, name, parts) {
  const [tag, ...classes] = name.split(".");
  const element = create(tag);
  if (classes.length) element.setAttribute("class", classes.join(" "));
  for (const part of parts.flat(Infinity)) {
    if (typeof part === "string") element.append(...textNodes(part, element));
    else if (part instanceof Node) element.append(part);
    else if (part) setAttributes(element, part);
  }
  return element;
}

const RIGHT_TO_LEFT = String.raw`[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefe\u{10800}-\u{10fff}\u{1e800}-\u{1efff}]+`;
const RIGHT_TO_LEFT_PHRASE = new RegExp(String.raw`(${RIGHT_TO_LEFT}(?:[ _\-\u200c\u200d]${RIGHT_TO_LEFT})*)`, "u");

// Users' text must not reorder ours. So it loses the controls of direction, and each right-to-left
// phrase is isolated from the numbers and cells beside it.
function textNodes(text, parent) {
  const isolate = parent instanceof SVGElement ? document.createElementNS(SVG, "tspan") : document.createElement("bdi");
  return text.replace(/\p{Bidi_Control}/gu, " ").split(RIGHT_TO_LEFT_PHRASE)
    .map((piece, index) => (index % 2 ? Object.assign(isolate.cloneNode(), { textContent: piece }) : piece)).filter(Boolean);
}

function setAttributes(element, attributes) {
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) element[key] = (element.handlers ??= {})[key] = value;
    else element.setAttribute(key, value);
  }
}

const SVG = "http://www.w3.org/2000/svg";
const html = (name, ...parts) => build((tag) => document.createElement(tag), name, parts);
const svg = (name, ...parts) => build((tag) => document.createElementNS(SVG, tag), name, parts);

const card = (title, aside, ...body) =>
  html("div.card", html("div.row", html("h2", title), aside), body);
const note = (text) => html("span.soft.small", text);
const key = (tone, text) => html(`span.key.${tone}`, text);

// `parts` are pairs of a tone and a share of the whole.
const bar = (parts) =>
  html("div.bar", parts.map(([tone, share]) => html(`span.${tone}`, { style: `width:${100 * share}%` })));

// A column is its title, the classes of its cells, and what it shows of a row.
function table(columns, rows, attributesOf = () => null) {
  const head = columns.map(([title, classes]) => html(`th${classes}`, title));
  const cells = (row) => columns.map(([, classes, show]) => html(`td${classes}`, show(row)));
  return html("div.scroll", html("table",
    columns[0][0] && html("thead", html("tr", head)),
    html("tbody", rows.map((row) => html("tr", attributesOf(row), cells(row))))));
}

function showTip(event, lines) {
  const tip = document.getElementById("tip");
  tip.hidden = !lines;
  if (!lines) return;
  tip.replaceChildren(...lines.filter(Boolean).map((line) => html("div", line)));
  const beside = (at, size, room) => Math.max(0, at + 14 + size > room ? at - 14 - size : at + 14);
  tip.style.left = `${beside(event.clientX, tip.offsetWidth, innerWidth)}px`;
  tip.style.top = `${beside(event.clientY, tip.offsetHeight, innerHeight)}px`;
}

const tipOf = (lines) => ({
  onpointermove: (event) => showTip(event, lines(event)),
  onpointerleave: (event) => showTip(event, null),
});

// The element under the pointer may have been drawn anew, and then never hears it leave.
document.onpointermove = (event) => {
  if (!event.target.closest?.(".plot, .marks")) showTip(event, null);
};

const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
const least = (numbers) => numbers.reduce((a, b) => Math.min(a, b), Infinity);
const most = (numbers) => numbers.reduce((a, b) => Math.max(a, b), -Infinity);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

const rounded = (value, digits) => String(Number(value.toPrecision(digits)));
const count = (value) => Math.round(value).toLocaleString("en-US");
const counted = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
const percent = (share) => `${Math.round(100 * share)}%`;
const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
const date = (time) =>
  new Date(1000 * time).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "long" });

function number(value, digits = 6) {
  const size = Math.abs(value);
  if (size !== 0 && (size < 1e-4 || size >= 1e12))
    return Number(value.toPrecision(digits)).toExponential().replace("e+", "e");
  return size >= 1000 ? value.toLocaleString("en-US", { maximumFractionDigits: 2 }) : rounded(value, digits);
}

function compact(value) {
  const [unit, name] = [[1e9, "G"], [1e6, "M"], [1e3, "k"]].find(([unit]) => Math.abs(value) >= unit) ?? [];
  return unit && Math.abs(value) < 1e12 ? rounded(value / unit, 6) + name : number(value);
}

function duration(seconds) {
  if (!(seconds > 0)) return "0 s";
  if (seconds < 1e-3) return `${rounded(seconds * 1e6, 3)} µs`;
  if (seconds < 1) return `${rounded(seconds * 1e3, 3)} ms`;
  if (seconds < 60) return `${rounded(seconds, 3)} s`;
  const [large, largeName, small, smallName] =
    seconds < 3600 ? [60, "min", 1, "s"] : seconds < 86400 ? [3600, "h", 60, "min"] : [86400, "d", 3600, "h"];
  const rest = Math.floor((seconds % large) / small);
  return `${Math.floor(seconds / large)} ${largeName}${rest ? ` ${rest} ${smallName}` : ""}`;
}

function size(bytes) {
  const power = clamp(Math.floor(Math.log2(bytes) / 10), 0, 4);
  return `${rounded(bytes / 1024 ** power, 3)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}
