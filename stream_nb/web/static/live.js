// The live page: asks the server, and hands the answers to the sections.
"use strict";

const [SHORTEST_PAUSE_MS, LONGEST_PAUSE_MS, PAUSE_PER_WAIT, TIMEOUT_MS] = [3000, 15_000, 20, 60_000];
const byId = (id) => document.getElementById(id);
const main = document.querySelector("main");

async function request(path, body) {
  const token = sessionStorage.getItem("token");
  const headers = { ...(token && { Authorization: `Bearer ${token}` }), ...(body && { "Content-Type": "application/json" }) };
  const options = { method: body ? "POST" : "GET", headers, body, signal: AbortSignal.timeout(TIMEOUT_MS) };
  const response = await fetch(path, options).catch(() => {
    throw new Error("The server does not answer.");
  });
  const text = await response.text();
  if (response.ok) return parse(text);
  if (response.status === 401) askForToken(token !== null);
  const detail = response.headers.get("Content-Type") === "application/json" && parse(text).detail;
  throw new Error(detail || `The server answered ${response.status}.`);
}

function askForToken(refused) {
  sessionStorage.removeItem("token");
  [byId("login").hidden, byId("refused").hidden, main.hidden] = [false, !refused, true];
  byId("token").focus();
}

byId("login").onsubmit = (submission) => {
  submission.preventDefault();
  sessionStorage.setItem("token", byId("token").value.trim());
  [byId("login").hidden, main.hidden, byId("token").value] = [true, false, ""];
  poll();
};

const period = el("select", { ariaLabel: "Events to judge by", onchange: () => showQuality() },
  el("option", { value: "recent" }, "Recent events"), el("option", { value: "overall" }, "All events"));
const health = new Health();
const quality = new Quality(period);
const model = new Model((name) => request(`dashboard/feature?${new URLSearchParams({ name })}`));
new Trial((label) => model.colour(label));
for (const part of [quality, model]) part.lack(empty("Waiting for the server."));

let latest, shownModel, timer, polling;

function showQuality() {
  const { quality: { timeline, overall, ...periods }, alarms, moved } = latest;
  period.hidden = !overall.events;
  if (!overall.events) {
    return quality.lack(empty("Nothing is graded yet. Once there is a model, ", "stream-nb learn",
      " scores each new labelled event before learning it."));
  }
  const figures = periods[period.value] ?? overall;
  const context = (key, as) => (figures === overall ? `${as(periods.recent[key])} recently` : `${as(overall[key])} over all`);
  const last = alarms.at(-1);
  quality.lack();
  fill(quality.tiles,
    tile("Accuracy", percent(figures.accuracy), context("accuracy", percent)),
    tile("Log loss", fixed(figures.log_loss), context("log_loss", fixed)),
    tile("Graded", whole(overall.events), "labelled events"),
    tile("Drift alarms", whole(alarms.length), last ? `last: ${clockTime(last.time)}` : "steady so far"));
  const marks = alarms.map(({ time }) => localTime(Date.parse(time)));
  const times = timeline.map(({ time_ms }) => time_ms);
  const axis = times.length ? timeAxis(times[0], times.at(-1)) : { visible: false };
  quality.showSeries(times.map(localTime), timeline, axis, marks);
  quality.showAlarms(alarms, moved);
  quality.showFigures(figures);
}

async function showModel() {
  const wanted = `${latest.model_version} ${latest.pinned}`;
  if (wanted === shownModel && !model.data?.error) return;
  const overview = await request("dashboard/model");
  if (overview.classes.length) {
    model.lack();
    await model.show(overview);
  } else {
    model.lack(empty("There is no model yet. Run ", "stream-nb learn", ", and send labelled events with ", "stream-nb feed FILE", "."));
  }
  shownModel = wanted;
}

function showState(text, trouble = "") {
  Object.assign(byId("state"), { textContent: text, className: trouble ? "" : "live" });
  Object.assign(byId("trouble"), { textContent: `Not updating, and trying again. ${trouble}`, hidden: !trouble });
  main.classList.toggle("stale", Boolean(trouble));
}

/** One round at a time, none while the tab is hidden, and fewer the longer that the server takes. */
async function poll() {
  clearTimeout(timer);
  if (polling || document.hidden || main.hidden) return;
  polling = true;
  const started = performance.now();
  try {
    latest = await request("status");
    byId("name").textContent = document.title = latest.name;
    health.show(latest);
    showQuality();
    await showModel();
    showState("Live");
  } catch (error) {
    showState(main.hidden ? "Locked" : "Offline", error.message);
  }
  polling = false;
  const pause = PAUSE_PER_WAIT * (performance.now() - started);
  timer = setTimeout(poll, Math.min(Math.max(pause, SHORTEST_PAUSE_MS), LONGEST_PAUSE_MS));
}

period.hidden = true;
document.addEventListener("visibilitychange", poll);
poll();
