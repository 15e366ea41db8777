// Elements, scales and axes. Names reach the page only as text nodes, never as markup.
// Charts are styled by attributes, so that a saved SVG looks the same on its own.

const INK = "#222", GREY = "#888", BLUE = "#0072b2", CHOSEN = "#d55e00";
const COLOURS = [BLUE, "#e69f00", "#009e73", "#cc79a7", "#56b4e9", CHOSEN, "#f0e442", GREY, INK, "#7b3294"];

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  for (const child of children.flat(Infinity)) node.append(child);
  return node;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const text = (x, y, words, more = {}) => svg("text", { x, y, "text-anchor": "middle", fill: INK, ...more }, words);
const line = (x1, y1, x2, y2, stroke, more = {}) => svg("line", { x1, y1, x2, y2, stroke, ...more });
const path = (points, stroke, more = {}) => svg("polyline", { points: points.join(" "), fill: "none", stroke, ...more });

/** Puts a chart into a figure, with a button that saves it. */
function mount(figure, width, height, ...parts) {
  const look = { viewBox: `0 0 ${width} ${height}`, "font-family": "Helvetica, Arial, sans-serif", "font-size": 13 };
  const chart = svg("svg", look, parts), save = html("button", { type: "button" }, "Save as SVG");
  save.onclick = () => {
    const file = new Blob([new XMLSerializer().serializeToString(chart)], { type: "image/svg+xml" });
    html("a", { href: URL.createObjectURL(file), download: `${figure.id}.svg` }).click();
  };
  figure.replaceChildren(chart, save);
}

function brief(value, digits = 4) {
  const size = Math.abs(value), rounded = (v) => String(Number(v.toPrecision(digits))).replace("-", "−");
  if (size >= 1e12 || (size && size < 1e-4)) return Number(value.toPrecision(digits)).toExponential();
  return size >= 1e6 ? `${rounded(value / 1e6)}M` : size >= 1e4 ? `${rounded(value / 1e3)}k` : rounded(value);
}

/** To two digits of the error. */
function estimate(mean, error) {
  if (!(error > 1e-9 * Math.abs(mean))) return `${brief(mean, 6)} ± 0`;
  const places = Math.min(Math.max(1 - Math.floor(Math.log10(error)), 0), 100);
  return `${mean.toFixed(places).replace("-", "−")} ± ${error.toFixed(places)}`;
}

/** A function from values to pixels, with round `ticks`. */
function scale(values, from, to, margin = 0.05) {
  let low = values.reduce((a, b) => Math.min(a, b), Infinity), high = values.reduce((a, b) => Math.max(a, b), -Infinity);
  if (!values.length) low = high = 0;
  const flat = high - low <= 1e-9 * Math.abs(high), room = flat ? Math.abs(high) / 10 || 1 : margin * (high - low);
  low -= room, high += room;
  const unit = 10 ** Math.floor(Math.log10((high - low) / 6));
  const step = unit * [1, 2, 5, 10].find((n) => (high - low) / (n * unit) <= 7);
  const own = (value) => from + ((value - low) / (high - low)) * (to - from), first = Math.ceil(low / step);
  own.ticks = Array.from({ length: Math.floor(high / step) - first + 1 }, (_, n) => (first + n) * step);
  return own;
}

/** -> the scales of a plot, and its axes. */
function frame(width, height, xs, ys, xTitle, yTitle, right = 16) {
  const left = 70, bottom = height - 48, x = scale(xs, left, width - right), y = scale(ys, bottom, 14);
  const axes = [
    x.ticks.map((t) => [line(x(t), 14, x(t), bottom, "#eee"), text(x(t), bottom + 18, brief(t, 10))]),
    y.ticks.map((t) => [line(left, y(t), width - right, y(t), "#eee"), text(left - 7, y(t) + 4, brief(t, 10), { "text-anchor": "end" })]),
    path([[left, 14], [left, bottom], [width - right, bottom]], GREY),
    text((left + width - right) / 2, height - 8, xTitle, { "font-size": 14 }),
    text(0, 0, yTitle, { "font-size": 14, transform: `translate(15 ${bottom / 2}) rotate(-90)` }),
  ];
  return { x, y, axes: svg("g", {}, axes) };
}

/** Viridis, for a share from 0 to 1. */
function shade(share) {
  const stops = [[68, 1, 84], [59, 82, 139], [33, 145, 140], [94, 201, 98], [253, 231, 37]];
  const at = Math.min(Math.max(share, 0), 0.9999) * 4, [a, b] = stops.slice(Math.floor(at));
  return `rgb(${a.map((v, i) => Math.round(v + (b[i] - v) * (at % 1)))})`;
}

/** `legend` is [colour, name] pairs, laid out in rows from `top`. -> its parts, and its height */
function key(legend, left, top, width) {
  let x = left, y = top;
  const parts = legend.map(([colour, name]) => {
    const length = 34 + 7 * name.length;
    if (x > left && x + length > width) x = left, y += 18;
    x += length;
    return [svg("rect", { x: x - length, y, width: 11, height: 11, fill: colour }), text(x - length + 16, y + 10, name, { "text-anchor": "start" })];
  });
  return [parts, y - top + 20];
}
