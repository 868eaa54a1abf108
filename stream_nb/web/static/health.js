// Whether the service keeps up: rates, lag, model age, warnings and dead letters.
"use strict";

const REMEMBERED_POLLS = 100;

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

  show({ learners, scorers, model_age_s, model_version, pinned, dead_letters, warnings }) {
    this.cards.hidden = false;
    const others = warnings.filter((warning) => !warning.startsWith("drift:")); // Quality shows those
    if (pinned !== null) others.push(`scorers are pinned to checkpoint ${pinned}, and so are Model and Try it below`);
    fill(this.warnings, others.map((warning) => el("p.warning", warning[0].toUpperCase() + warning.slice(1))));
    const rate = (name, { processed_per_s, arriving_per_s }) =>
      tile(name, `${whole(processed_per_s)}/s`, `${whole(arriving_per_s)}/s arriving`);
    fill(this.tiles,
      rate("Learning", learners), tile("Learners' lag", whole(learners.lag), "events to learn"),
      rate("Scoring", scorers), tile("Scorers' lag", whole(scorers.lag), "events to score"),
      tile("Model age", duration(model_age_s), model_age_s === null ? "no model yet" : `version ${whole(model_version)}`));
    this.showRates([Date.now(), learners.processed_per_s, scorers.processed_per_s]);
    this.showLetters(dead_letters);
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
    const rows = causes.toSorted((a, b) => b.recent - a.recent).map(({ topic, latest_reason, recent, count }) => [
      el("span", latest_reason, el("small", topic)), whole(recent), whole(count),
    ]);
    this.letters.show(el("span", "The latest of each cause. For the records: ", el("code", "stream-nb tail --dead-letters")),
      table(["Reason", ">In 5 min", ">All"], rows));
  }
}
