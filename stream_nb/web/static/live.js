// The live page: asks the server, and hands the answers to the sections.
"use strict";

const [PAUSE_MS, PATIENCE_MS, TIMEOUT_MS] = [3000, 5000, 60_000]; // the first two bound how long staleness goes unsaid
const [LONGEST_REST_MS, REST_PER_WAIT] = [15_000, 20]; // between requests for the model, which can be large
const byId = (id) => document.getElementById(id);
const main = document.querySelector("main");

async function request(path, body) {
  const token = sessionStorage.getItem("token");
  const headers = { ...(token && { Authorization: `Bearer ${token}` }), ...(body && { "Content-Type": "application/json" }) };
  const options = { method: body ? "POST" : "GET", headers, body, signal: AbortSignal.timeout(TIMEOUT_MS) };
  const unanswered = () => Promise.reject(new Error("the server does not answer: check that it is running"));
  const response = await fetch(path, options).catch(unanswered);
  const text = await response.text().catch(unanswered);
  if (response.ok) return parse(text);
  if (response.status === 401) askForToken(token !== null);
  const detail = response.headers.get("Content-Type") === "application/json" && parse(text).detail;
  throw new Error(detail || `The server answered ${response.status}.`);
}

function askForToken(refused) {
  sessionStorage.removeItem("token");
  [byId("login").hidden, byId("refused").hidden, main.hidden] = [false, !refused, true];
  showState("Locked");
  byId("token").focus();
}

byId("login").onsubmit = (submission) => {
  submission.preventDefault();
  sessionStorage.setItem("token", byId("token").value.trim());
  [byId("login").hidden, main.hidden, byId("token").value] = [true, false, ""];
  showState("Connecting");
  document.querySelector("nav a").focus();
  poll();
};

const health = new Health();
const quality = new LiveQuality();
const model = new Model((name) => request(`dashboard/feature?${new URLSearchParams({ name })}`));
const trial = new Trial((label) => model.colour(label));
document.querySelector("nav").append(el("a", { href: "docs" }, "API"));
for (const part of [quality, model]) part.lack(empty("Waiting for the server."));

let latest, latestAt, shownModel, timer, polling;
let modelDueAt = 0;

async function showModel() {
  const wanted = `${latest.model_version} ${latest.pinned}`;
  if (wanted === shownModel && !model.data?.error) return;
  const overview = await request("dashboard/model");
  if (overview.classes.length) {
    model.lack();
    await model.show(overview);
  } else {
    model.lack(empty("There is no model yet.",
      steps(" Run ", "stream-nb learn", ", and send labelled events with ", "stream-nb feed FILE", ".")));
  }
  trial.fields.offer(await request("dashboard/fields"));
  shownModel = wanted;
}

/** One request at a time, and fewer the longer that the server takes. The status never waits for it. */
async function refreshModel() {
  const started = performance.now();
  if (started < modelDueAt) return;
  modelDueAt = Infinity;
  await showModel().catch((error) => {
    model.lack(empty(`The model cannot be shown. ${sentence(error.message)}`));
    shownModel = null;
  });
  modelDueAt = performance.now() + Math.min(REST_PER_WAIT * (performance.now() - started), LONGEST_REST_MS);
}

function showState(text, tone = "", trouble = "") {
  fill(byId("state"), text);
  fill(byId("trouble"), trouble);
  [byId("state").className, byId("trouble").hidden] = [tone, !trouble];
  main.classList.toggle("stale", Boolean(trouble));
}

function showStale(why) {
  if (main.hidden) return; // the page is asking for the token
  if (!latestAt) return showState("Offline", "failed", `There are no figures yet. ${sentence(why)} Trying again.`);
  const time = clockTime(latestAt);
  showState(`Stale since ${time.slice(-8)}`, "failed", `Not updating since ${time}. ${sentence(why)} Trying again.`);
}

/** One round at a time, and none while the tab is hidden. A slow answer is reported, but still awaited. */
async function poll() {
  clearTimeout(timer);
  if (polling || document.hidden || main.hidden) return;
  polling = true;
  const silence = "no answer has come: the server or its broker may be frozen or overloaded";
  const patience = byId("trouble").hidden && setTimeout(showStale, PATIENCE_MS, silence);
  try {
    if (!server.name || !byId("trouble").hidden) Object.assign(server, await request("dashboard/server"));
    byId("name").textContent = document.title = server.name;
    latest = await request("status");
    latestAt = new Date().toISOString();
    showState(...health.show(latest));
    quality.show(latest);
    refreshModel();
  } catch (error) {
    showStale(error.message);
  }
  clearTimeout(patience);
  polling = false;
  timer = setTimeout(poll, PAUSE_MS);
}

document.addEventListener("visibilitychange", poll);
if (byId("login").dataset.needed === "true" && !sessionStorage.getItem("token")) askForToken(false);
else poll();
