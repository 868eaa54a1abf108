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

const health = new Health();
const quality = new LiveQuality();
const model = new Model((name) => request(`dashboard/feature?${new URLSearchParams({ name })}`));
new Trial((label) => model.colour(label));
for (const part of [quality, model]) part.lack(empty("Waiting for the server."));

let latest, shownModel, timer, polling;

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
    quality.show(latest);
    await showModel();
    showState("Live");
  } catch (error) {
    showState(main.hidden ? "Locked" : "Offline", error.message);
  }
  polling = false;
  const pause = PAUSE_PER_WAIT * (performance.now() - started);
  timer = setTimeout(poll, Math.min(Math.max(pause, SHORTEST_PAUSE_MS), LONGEST_PAUSE_MS));
}

document.addEventListener("visibilitychange", poll);
poll();
