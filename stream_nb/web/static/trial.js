// Try it: an event in; its posteriors, and each feature's part in them, out.
"use strict";

const [SHOWN_CLASSES, SHOWN_PIECES, SHOWN_UNUSED] = [10, 12, 20];

class Trial {
  asked = 0;
  event = new Card("event", "Event");
  posteriors = new Card("posteriors", "Posteriors");
  evidence = new Card("evidence", "Evidence");
  input = el("textarea", { rows: 8, spellcheck: false, ariaLabel: "Features as JSON", placeholder: '{"length": 4.9}' });
  problem = el("p.warning", { hidden: true, role: "alert" });
  fields = new Fields(this.input);
  unused = el("div.warning", { id: "unused", hidden: true });

  /** `colour` gives a label's colour, if it has one. */
  constructor(colour) {
    this.colour = colour;
    const onsubmit = (submission) => {
      submission.preventDefault();
      this.attempt(() => this.predict());
    };
    const buttons = el("div.buttons",
      el("button.primary", "Predict"),
      el("button", { type: "button", onclick: () => this.attempt(() => this.borrow()) }, "Use a recent event"));
    const form = el("form.stack", { onsubmit }, el("div.pair", this.fields.node, this.input), this.problem, buttons);
    this.input.addEventListener("keydown", ({ key, ctrlKey, metaKey }) => {
      if (key === "Enter" && (ctrlKey || metaKey)) form.requestSubmit();
    });
    this.event.show("Fill in the fields, or write JSON. Enter predicts, or Ctrl+Enter in the JSON. Nothing is sent to Kafka.", form);
    this.clear();
    section("try", "Try it", this.event.node,
      el("div.stack", { ariaLive: "polite" }, this.unused, el("div.cards", this.posteriors.node, this.evidence.node)));
  }

  clear() {
    this.unused.hidden = true;
    this.posteriors.show("", empty("Type an event, or use a recent one."));
    this.evidence.show("", empty("What each feature says for the answer, or against it."));
  }

  async attempt(action) {
    this.problem.hidden = true;
    try {
      await action();
    } catch (error) {
      Object.assign(this.problem, { hidden: false, textContent: sentence(error.message) });
      this.clear();
    }
  }

  async borrow() {
    const { features } = await request("dashboard/example");
    if (!features) throw new Error("There is no recent labelled event.");
    this.input.value = JSON.stringify(features, null, 2);
    this.fields.read();
    await this.predict();
  }

  async predict() {
    const turn = ++this.asked;
    const { prediction, unused, used, refusal } = await request("dashboard/trial", asEvent(this.input.value));
    if (turn !== this.asked) return;
    if (refusal) throw new Error(refusal);
    this.showUnused(unused, used > 0);
    this.showPosteriors(prediction);
    this.showEvidence(prediction.explanation);
  }

  showUnused(unused, anyUsed) {
    this.unused.hidden = anyUsed && !unused.length;
    const rest = unused.length - SHOWN_UNUSED;
    fill(this.unused,
      el("strong", anyUsed ? `${plural(unused.length, "feature")} gave no evidence.` : "No feature gave evidence, so the answer is only the priors."),
      el("ul", unused.slice(0, SHOWN_UNUSED).map(([name, why]) => el("li", el("code", name), " ", why)),
        rest > 0 && el("li", `And ${whole(rest)} more.`)));
  }

  showPosteriors({ label, posteriors, model_version }) {
    const ranked = Object.entries(posteriors).sort(([, a], [, b]) => b - a);
    const rows = ranked.slice(0, SHOWN_CLASSES)
      .map(([name, value]) => ({ name, value, text: percent(value), colour: this.colour(name) ?? GREY }));
    const cut = ranked.length > rows.length ? ` The likeliest ${rows.length} of ${whole(ranked.length)} classes.` : "";
    const answer = label === null ? "No class is likely enough for" : el("span", el("strong", label), ", says");
    this.posteriors.plot(el("span", answer, ` model version ${whole(model_version)}.${cut}`), bars(rows, { range: [0, 1.3] }));
  }

  showEvidence({ label, against, prior_log_odds, features }) {
    if (label === against) return this.evidence.show("", empty("The model knows one class only."));
    // JSON has no infinity, so the odds of a value that rules a class out come as null.
    const decisive = ({ likelihood }) => (likelihood[label] > likelihood[against] ? Infinity : -Infinity);
    const pieces = Object.entries(features)
      .flatMap(([name, part]) => (part.words ? Object.entries(part.words).map(([word, p]) => [`${name}: ${word}`, p]) : [[name, part]]))
      .map(([name, part]) => [name, part.log_odds ?? decisive(part)])
      .sort(([, a], [, b]) => Math.abs(b) - Math.abs(a));
    const rest = pieces.splice(SHOWN_PIECES);
    if (rest.length) pieces.push([`${whole(rest.length)} more`, rest.reduce((sum, [, odds]) => sum + odds, 0)]);
    pieces.push(["(prior)", prior_log_odds ?? Infinity]);
    const reach = 1.2 * Math.max(1, ...pieces.map(([, odds]) => Math.abs(odds)).filter(Number.isFinite));
    const rows = pieces.map(([name, odds]) => ({
      name,
      value: Math.max(-reach, Math.min(odds, reach)),
      text: signed(odds),
      colour: this.colour(odds >= 0 ? label : against) ?? GREY,
    }));
    this.evidence.plot(el("span", "Log odds for ", el("strong", label), " against ", el("strong", against), "."), bars(rows));
  }
}

const signed = format({ signDisplay: "exceptZero", maximumFractionDigits: 2, minimumFractionDigits: 2 });

/** The text of a whole event, from that or from its features alone. It is sent as typed, so no digit is rounded. */
function asEvent(text) {
  if (!text.trim()) throw new Error("Fill in a field, type JSON, or use a recent event.");
  let value;
  try {
    value = parse(text);
  } catch (error) {
    throw new Error(`That is not JSON: ${error.message}`);
  }
  if (!isObject(value)) throw new Error('Give one object, such as {"length": 4.9}.');
  return isObject(value.features) ? text : `{"features": ${text}}`;
}
