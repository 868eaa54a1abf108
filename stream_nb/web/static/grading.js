// Quality on the live page: the figures of /status, its drift alarms, and other names' figures beside them.
"use strict";

const COMPARED = [
  ["Accuracy", "accuracy", percent],
  ["Log loss", "log_loss", fixed],
  ["Average precision", "average_precision", fixed],
  ["Coverage", "coverage", percent],
  ["Right when labelled", "labelled_accuracy", percent],
  ["Recent events", "events", whole],
];

class LiveQuality extends Quality {
  constructor() {
    const period = el("select", { ariaLabel: "Events to judge by", hidden: true },
      el("option", { value: "recent" }, "Recent events"), el("option", { value: "overall" }, "All events"));
    super(period);
    this.period = Object.assign(period, { onchange: () => this.show(this.status) });
  }

  show(status) {
    this.status = status;
    const { quality: { timeline, overall, recent }, alarms, decision } = status;
    this.period.hidden = !overall.events;
    if (!overall.events) {
      return this.lack(empty("Nothing is graded yet. The first labelled events make the model. ",
        "Learners grade it on those that come later, before they learn them."));
    }
    const figures = status.quality[this.period.value];
    const context = (key, as) => (figures === overall ? `${as(recent[key])} recently` : `${as(overall[key])} over all`);
    const last = alarms.at(-1);
    this.lack();
    fill(this.tiles,
      tile("Accuracy", percent(figures.accuracy), context("accuracy", percent)),
      decisionTiles(figures, decision),
      tile("Log loss", fixed(figures.log_loss), context("log_loss", fixed)),
      tile("Graded", whole(overall.events), "labelled events"),
      tile("Drift alarms", whole(alarms.length), last ? `last: ${clockTime(last.time)}` : "steady so far"));
    this.showSeries(liveSeries(timeline, alarms));
    this.showAlarms(status);
    this.showComparison(status);
    this.showFigures(figures, decision);
  }

  showAlarms({ alarms, moved, moved_since }) {
    this.alarms.node.hidden = !alarms.length;
    const rows = alarms.toReversed().map(({ time, label, before, after, lasting }) => [
      clockTime(time),
      label === null ? "Errors" : `Predictions of ${label}`,
      `${percent(before)} → ${percent(after)}${lasting ? "" : ", for a while"}`,
    ]);
    const moves = moved.slice(0, 3).map((move) => `${move.feature} (${move.distance.toFixed(2)} ${move.measure})`);
    const none = moved_since !== null &&
      `Within the classes, no feature of checkpoint ${moved_since} has moved since then by more than chance.`;
    this.alarms.show(moves.length ? `Moved most: ${moves.join(", ")}.` : none, table(["When", "What", "Change"], rows));
  }

  showComparison({ comparison }) {
    this.comparison.node.hidden = !comparison.length;
    if (!comparison.length) return;
    const rows = COMPARED.filter(([, key]) => comparison.some(({ recent }) => recent[key] !== null))
      .map(([title, key, as]) => [title, ...comparison.map(({ recent }) => as(recent[key]))]);
    const unlike = comparison.slice(1).filter((each) => !each.same_events)
      .map(({ name, records_apart }) => (records_apart ? `${name} (${plural(records_apart, "record")} apart)` : name));
    const note = unlike.length
      ? `Not graded on the same events, so compare with care: ${unlike.join(", ")}.`
      : "These names learn the same topic, and were graded on the same recent events.";
    this.comparison.show(note, table(["Figure", ...comparison.map(({ name }, i) => `>${name}${i ? "" : " (this)"}`)], rows));
  }
}
