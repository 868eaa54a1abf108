// Whether the service keeps up: rates, lag, model age, warnings and dead letters.
"use strict";

const REMEMBERED_POLLS = 100;
// Only these are offered for pasting, because a warning may also quote a label, which can hold anything.
const ADVISED = /`(stream-nb (?:learn|score|model unpin|join --default-label))`/;
const HOW_TO_START = /(: start|\. To start one:) `stream-nb \w+`/;

class Health {
  history = [];
  warnings = el("div.stack");
  tiles = el("div.tiles");
  rates = new Card("rates", "Events a second");
  letters = new Card("dead-letters", "Dead letters");
  cards = el("div.cards", { hidden: true }, this.rates.node, this.letters.node);

  constructor() {
    section("health", "Health", this.warnings, this.tiles, this.cards);
  }

  /** Returns the service's state in a few words, and its tone. */
  show({ learners, scorers, model_age_s, model_version, pinned, replaced_by, dead_letters, warnings }) {
    this.cards.hidden = false;
    const faults = warnings.filter((warning) => !warning.startsWith("drift:")); // Quality shows those
    const advice = (kind, text) => {
      const name = (text.includes("`stream-nb score`") && replaced_by) || server.name;
      const parts = sentence(server.broker ? text : text.replace(HOW_TO_START, "")).split(ADVISED);
      const note = name === server.name ? settingsNote() : el("small", ` Add the --config of ${name}, if it has one.`);
      return el(`p.${kind}`, parts.map((part, i) => (i % 2 ? command(part, name) : part)), parts.length > 1 && note);
    };
    const unstarted = [["learner", learners, "learn"], ["scorer", scorers, "score"]].filter(([, { members }]) => !members);
    fill(this.warnings,
      faults.map((fault) => advice("warning", fault)),
      replaced_by !== null && el("p.warning", el("strong", replaced_by), ` was promoted in place of ${server.name}. `,
        `The scorers below are its scorers. Quality, Model and Try it still show ${server.name}.`),
      pinned !== null && advice("warning",
        `scorers, Model and Try it are pinned to checkpoint ${pinned}, until \`stream-nb model unpin\``),
      unstarted.filter(([, { waiting_s }]) => waiting_s === null).map(([role, , verb]) =>
        advice("notice", `no ${role} is running, and nothing waits for one. To start one: \`stream-nb ${verb}\``)));
    const rate = (name, { processed_per_s, arriving_per_s, members }) => tile(name, `${whole(processed_per_s)}/s`,
      `${whole(arriving_per_s)}/s arriving, ${whole(members)} running`);
    fill(this.tiles,
      rate("Learning", learners), tile("Learners' lag", whole(learners.lag), "events to learn"),
      rate("Scoring", scorers), tile("Scorers' lag", whole(scorers.lag), "events to score"),
      tile("Model age", duration(model_age_s), model_age_s === null ? "no model yet" : `version ${whole(model_version)}`));
    this.showRates([Date.now(), learners.processed_per_s, scorers.processed_per_s]);
    this.showLetters(dead_letters);
    if (faults.length) return [plural(faults.length, "warning"), "warned"];
    if (replaced_by !== null) return ["Replaced", "warned"];
    if (unstarted.length) return [`No ${unstarted.map(([role]) => role).join(" or ")}`, ""];
    return pinned === null ? ["Live", "live"] : ["Pinned", "warned"];
  }

  showRates(point) {
    this.history = [...this.history, point].slice(-REMEMBERED_POLLS);
    const x = this.history.map(([at]) => localTime(at));
    const top = Math.max(10, ...this.history.flatMap(([, ...rates]) => rates));
    this.rates.plot("", {
      traces: ["learned", "scored"].map((name, i) => line(x, this.history.map((each) => each[i + 1]), PALETTE[2 * i], { name })),
      height: 150, hovermode: "x", showlegend: true,
      legend: { orientation: "h", x: 1, xanchor: "right", y: 1, yanchor: "bottom" },
      xaxis: timeAxis(this.history[0][0], point[0]),
      yaxis: { range: [-0.04 * top, 1.1 * top], hoverformat: ",.0f", nticks: 4 },
    });
  }

  showLetters(causes) {
    if (!causes.length) return this.letters.show("", empty("None. Records that cannot be used appear here, with the reason."));
    const rows = causes.flatMap(({ topic, cause, reasons }) => reasons.map((reason) => ({ topic, cause, ...reason })))
      .sort((a, b) => b.recent - a.recent)
      .map(({ topic, cause, latest, recent, count }) =>
        [el("span", latest, el("small", `${cause}, from ${topic}`)), whole(recent), whole(count)]);
    this.letters.show(steps("For the records: ", "stream-nb tail --dead-letters --from-beginning", "."),
      table(["Reason", ">In 5 min", ">All"], rows));
  }
}
