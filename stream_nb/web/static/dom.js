// Elements and figures for people. Strings only ever become text nodes, so users' words are never markup.
"use strict";

/** `el("p.note", "text", child)`. A plain object among the children sets properties. */
function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  if (classes.length) node.classList.add(...classes);
  for (const child of children.flat()) {
    if (child instanceof Node || typeof child === "string") node.append(child);
    else if (child) Object.assign(node, child);
  }
  return node;
}

/** Objects get no prototype, because a label may be "constructor". */
const parse = (text) =>
  JSON.parse(text, (_, value) =>
    value && typeof value === "object" && !Array.isArray(value) ? Object.setPrototypeOf(value, null) : value,
  );

const format = (options) => {
  const formatter = new Intl.NumberFormat("en", options);
  return (value) => (value == null ? "–" : formatter.format(value));
};
const whole = format({ maximumFractionDigits: 0 });
const percent = format({ style: "percent", minimumFractionDigits: 1, maximumFractionDigits: 1 });
const fixed = format({ minimumFractionDigits: 3, maximumFractionDigits: 3 });
const plural = (count, one, many = `${one}s`) => `${whole(count)} ${Math.round(count) === 1 ? one : many}`;

/** The middle goes, because names often differ only at their ends. */
function shorten(text, most) {
  const [letters, half] = [[...text], most >> 1];
  return letters.length > most ? [...letters.slice(0, half), "…", ...letters.slice(half + 1 - most)].join("") : text;
}

const clockTime = (time) => localTime(Date.parse(time)).slice(0, 19).replace("T", " ");

function duration(seconds) {
  if (seconds == null) return "–";
  const [unit, size] = [["d", 86400], ["h", 3600], ["min", 60]].find(([, size]) => seconds >= 2 * size) ?? ["s", 1];
  return `${whole(seconds / size)} ${unit}`;
}

const sentence = (text) => text[0].toUpperCase() + text.slice(1) + (/[.?!]$/.test(text) ? "" : ".");

/** The live page's `name`, `broker` and other `settings`. The report has none. Topics in memory have no broker. */
const server = {};

/** Code to paste. Without this server's flags, a command of ours would reach another model. */
function command(text, name = server.name) {
  if (!name || !text.startsWith("stream-nb ")) return el("code", text);
  const flags = ` -b ${server.broker} --name${name[0] === "-" ? "=" : " "}${name}`;
  return el("code.command", text.replace(/ --|$/, (rest) => flags + rest));
}

/** To follow a command, if the flags are not all that it needs. */
const settingsNote = () => server.settings?.length > 0 &&
  el("small", ` Add this server's --config or variables, which set ${server.settings.join(", ")}.`);

/** What to run, unless no command can reach this server's topics. Every second part is a command. */
const steps = (...parts) =>
  server.broker && el("span", parts.map((part, i) => (i % 2 ? command(part) : part)), settingsNote());

/** What is missing, and any `steps` to get it. */
const empty = (...children) => el("p.empty", el("span", ...children));

const tile = (name, value, note = "") => el("div.tile", el("span", name), el("strong", value), el("small", note));

/** A column whose heading starts with ">" holds numbers. */
function table(headings, rows) {
  const kinds = headings.map((heading) => (typeof heading === "string" && heading[0] === ">" ? ".number" : ""));
  const head = headings.map((heading, i) => el(`th${kinds[i]}`, kinds[i] ? heading.slice(1) : heading));
  const body = rows.map((row) => el("tr", row.map((cell, i) => el(`td${kinds[i]}`, cell))));
  return el("table", el("thead", el("tr", head)), el("tbody", body));
}

/** A share, with a bar behind it. */
function meter(share, text = percent(share), colour = PALETTE[0]) {
  const node = el("span.meter", text);
  node.style.setProperty("--share", `${100 * (share ?? 0)}%`);
  node.style.setProperty("--colour", `${colour}38`);
  return node;
}

/** Replaces the children unless they would look the same, which keeps what the reader has selected. */
function fill(node, ...children) {
  const next = el("div", ...children);
  if (next.innerHTML !== node.innerHTML) node.replaceChildren(...next.childNodes);
}

function section(id, title, ...children) {
  document.querySelector("nav").append(el("a", { href: `#${id}` }, title));
  document.querySelector("main").append(el("section", { id }, el("h2", title), ...children));
}

/** A titled box that holds a chart or anything else. */
class Card {
  constructor(id, title) {
    this.title = el("h3", title);
    this.note = el("p.note");
    this.chart = el("div.chart", { hidden: true });
    this.body = el("div.body");
    this.node = el("article.card", { id }, this.title, this.note, this.chart, this.body);
  }

  show(note, ...children) {
    this.chart.hidden = true;
    fill(this.note, note);
    fill(this.body, ...children);
  }

  plot(note, figure, ...children) {
    this.chart.hidden = false;
    fill(this.note, note);
    fill(this.body, ...children);
    draw(this.chart, figure);
  }
}
