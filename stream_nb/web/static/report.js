// The page of `evaluate --report`, from the data that the file carries.
"use strict";

const { title, evaluation, decision, overview, plots, features } = parse(document.getElementById("data").textContent);
const { events, method, accuracy, log_loss, macro_f1, baselines, binary, series } = evaluation;

// An evaluation counts the events without a label apart from its confusion matrix.
const confusion = Object.create(null);
for (const [truth, row] of Object.entries(evaluation.confusion)) {
  const unlabelled = Object.values(row).reduce((rest, count) => rest - count, evaluation.classes[truth].events);
  confusion[truth] = Object.assign(row, unlabelled > 0 && { "": unlabelled });
}
const figures = { ...evaluation, confusion, positive: binary?.positive };

document.title = `${title} · stream-nb`;
document.getElementById("name").textContent = title;

const quality = new Quality();
fill(quality.tiles,
  tile("Accuracy", percent(accuracy), `majority class: ${percent(baselines.majority)}`),
  decisionTiles(figures, decision),
  tile("Log loss", fixed(log_loss), "nats"),
  tile("Macro F1", fixed(macro_f1), plural(Object.keys(evaluation.classes).length, "class", "classes")),
  binary && tile("ROC AUC", fixed(binary.roc_auc), `of “${binary.positive}”`),
  tile("Events", whole(events), method));
const windows = series.map((each, i) => ({ ...each, events: each.events - (series[i - 1]?.events ?? 0) }));
quality.showSeries(seriesByEvents(windows, "events scored"));
quality.showFigures(figures, decision);

const listed = overview.features.length;
new Model((name) => plots[name]).show(overview, listed < features ? `The first ${whole(listed)} of ${whole(features)} features.` : "");
