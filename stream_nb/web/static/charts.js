// The only file that calls Plotly. Plotly reads its own subset of HTML in strings, so all text goes through `plain`.
"use strict";

const PALETTE = ["#2a6fdb", "#e8801a", "#1a9e77", "#c43d8b", "#7a5bd0", "#8c6239", "#17a5c4", "#9a9a1a"];
const [GREY, RULE, RED] = ["#8a94a3", "#e8ebf0", "#c9372c"];

const plain = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
const hover = (texts) => ({ hoverinfo: "text", hovertext: texts.map((text) => plain(shorten(text, 120))) });

/** Names sit at whole numbers. On a category axis, Plotly would take "1" for a number and merge shortened names. */
const namedAxis = (names, most = 18) => ({
  tickvals: names.map((_, i) => i),
  ticktext: names.map((name) => plain(shorten(name, most))),
  ticks: "",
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

const drawn = new WeakMap();
const resizes = new ResizeObserver((entries) => {
  for (const { target } of entries) if (target.clientWidth) Plotly.Plots.resize(target);
});

function draw(node, figure) {
  const signature = JSON.stringify(figure);
  if (drawn.get(node) === signature) return;
  drawn.set(node, signature);
  const { traces, height = 240, ...layout } = figure;
  for (const name of new Set(["xaxis", "yaxis", ...Object.keys(layout).filter((key) => /^.axis/.test(key))])) {
    const { title, ...axis } = layout[name] ?? {};
    layout[name] = {
      gridcolor: RULE, zeroline: false, automargin: true, fixedrange: true, ticklabelstandoff: 5,
      title: { text: title, standoff: 8, font: { size: 12 } }, ...axis,
    };
  }
  node.style.height = `${height}px`;
  const common = {
    font: { family: getComputedStyle(node).fontFamily, size: 12, color: "#4b5565" },
    margin: { l: 8, r: 8, t: 8, b: 8 },
    showlegend: false,
    hovermode: "closest",
    dragmode: false,
  };
  Plotly.react(node, traces, { ...common, ...layout, height }, { displayModeBar: false });
  resizes.observe(node);
}
