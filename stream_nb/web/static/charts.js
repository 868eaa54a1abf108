// The only file that calls Plotly. Plotly reads its own subset of HTML in strings, so all text goes through `plain`.
"use strict";

const PALETTE = ["#2a6fdb", "#e8801a", "#1a9e77", "#c43d8b", "#7a5bd0", "#8c6239", "#17a5c4", "#9a9a1a"];
const MORE_COLOURS = ["#e5534b", "#6fb52b", "#e377c2", "#d4ab00", "#5f8aa8", "#b04be0", "#c98b78", "#3fc4a5"];
const [GREY, RED] = ["#8a94a3", "#e0453a"];
const nthColour = (n) => [...PALETTE, ...MORE_COLOURS][n % (PALETTE.length + MORE_COLOURS.length)];

/** Labels that are all numbers go in their order. Others stay as they are, the commonest first. */
function inReadingOrder(items, labelOf) {
  const numbers = items.every((item) => /^[-+]?\d*\.?\d+(e[-+]?\d+)?$/i.test(labelOf(item)));
  return numbers ? items.toSorted((a, b) => labelOf(a) - labelOf(b)) : items;
}

const plain = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
const hover = (texts) => ({ hoverinfo: "text", hovertext: texts.map((text) => plain(shorten(text, 120))) });

/** Names sit at whole numbers. On a category axis, Plotly would take "1" for a number and merge shortened names. */
const namedAxis = (names, most = 18) => ({
  tickvals: names.map((_, i) => i),
  ticktext: names.map((name) => plain(shorten(name, most))),
  ticks: "",
  ticklabeloverflow: "allow", // or Plotly hides a name that comes near the edge
  showgrid: false,
});

/** Plotly has no time zones, so it is given the reader's wall clock. */
const localTime = (ms) => new Date(ms - new Date(ms).getTimezoneOffset() * 60_000).toISOString().slice(0, -1);
const timeAxis = (firstMs, lastMs) => ({
  range: [Math.min(firstMs, lastMs - 30_000), lastMs + 500].map(localTime),
  type: "date", showgrid: false, tickangle: 0, nticks: 4, hoverformat: "%b %-d, %H:%M:%S",
  tickformatstops: [
    { dtickrange: [null, 59_999], value: "%H:%M:%S" },
    { dtickrange: [60_000, 3 * 3_600_000], value: "%H:%M" },
    { dtickrange: [3 * 3_600_000, 86_399_999], value: "%a %H:%M" },
    { dtickrange: [86_400_000, null], value: "%b %-d" },
  ],
});

const line = (x, y, colour, more = {}) => ({
  x, y, mode: x.length > 1 ? "lines" : "markers", line: { color: colour, width: 2 }, hoverinfo: "x+y", ...more,
});

/** Horizontal bars, from `{name, value, text, colour}`, the first on top. */
function bars(rows, xaxis = {}) {
  const values = rows.map((row) => row.value);
  const [low, high] = [Math.min(0, ...values), Math.max(0, ...values)];
  const room = 0.3 * (high - low || 1);
  const trace = {
    type: "bar", orientation: "h", x: values, y: rows.map((_, i) => i),
    marker: { color: rows.map((row) => row.colour) },
    text: rows.map((row) => plain(row.text)), textposition: "outside", cliponaxis: false,
    ...hover(rows.map((row) => `${row.text}: ${row.name}`)),
  };
  return {
    traces: [trace],
    height: 28 * rows.length + 16,
    bargap: 0.3,
    margin: { l: 8, r: 8, t: 4, b: 4 },
    xaxis: { visible: false, range: [low < 0 ? low - room : 0, high + room], ...xaxis },
    yaxis: { ...namedAxis(rows.map((row) => row.name), 22), range: [rows.length - 0.5, -0.5] },
  };
}

const drawn = new Map();
const resizes = new ResizeObserver((entries) => {
  for (const { target } of entries) if (target.clientWidth) Plotly.Plots.resize(target);
});

/** A `color` may name one of the theme's variables, such as "--text". */
function draw(node, figure) {
  const style = getComputedStyle(document.documentElement);
  const themed = (key, value) =>
    key.endsWith("color") && typeof value === "string" && value.startsWith("--") ? style.getPropertyValue(value) : value;
  const { traces, height = 240, ...layout } = figure;
  for (const name of new Set(["xaxis", "yaxis", ...Object.keys(layout).filter((key) => /^.axis/.test(key))])) {
    const { title, ...axis } = layout[name] ?? {};
    layout[name] = {
      gridcolor: "--line", zeroline: false, automargin: true, fixedrange: true, ticklabelstandoff: 5,
      title: { text: title, standoff: 8, font: { size: 12 } }, ...axis,
    };
  }
  const common = {
    font: { family: style.fontFamily, size: 12, color: "--muted" },
    paper_bgcolor: "--card",
    plot_bgcolor: "--card",
    hoverlabel: { bgcolor: "--card", bordercolor: "--muted", font: { color: "--text" } },
    margin: { l: 8, r: 8, t: 8, b: 8 },
    showlegend: false,
    hovermode: "closest",
    dragmode: false,
  };
  const text = JSON.stringify([traces, { ...common, ...layout, height }], themed);
  if (drawn.get(node)?.text === text) return;
  drawn.set(node, { figure, text });
  node.style.height = `${height}px`;
  Plotly.react(node, ...JSON.parse(text), { displayModeBar: false, showTips: false, doubleClick: false });
  resizes.observe(node);
}

/** Calls `listener` with the x range that the reader drags out, or with null on a double click. */
function onZoom(node, listener) {
  node.removeAllListeners("plotly_relayout");
  node.on("plotly_relayout", (change) => {
    if ("xaxis.range[0]" in change && "xaxis.range[1]" in change) listener([...node.layout.xaxis.range]);
  });
  node.removeAllListeners("plotly_doubleclick");
  node.on("plotly_doubleclick", () => listener(null));
}

matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => {
  for (const [node, { figure }] of drawn) draw(node, figure);
});
