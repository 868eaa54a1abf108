// The page of `evaluate --report`, from the data that the file carries.
"use strict";

const { title, evaluation, overview, plots, features } = parse(document.getElementById("data").textContent);
const { events, method, accuracy, log_loss, macro_f1, baselines, binary, series } = evaluation;

document.title = `${title} · stream-nb`;
document.getElementById("name").textContent = title;

const quality = new Quality();
fill(quality.tiles,
  tile("Accuracy", percent(accuracy), `majority class: ${percent(baselines.majority)}`),
  tile("Log loss", fixed(log_loss), "nats"),
  tile("Macro F1", fixed(macro_f1), plural(Object.keys(evaluation.classes).length, "class", "classes")),
  binary && tile("ROC AUC", fixed(binary.roc_auc), `of ${binary.positive}`),
  tile("Events", whole(events), method));
quality.showSeries(series.map((window) => window.events), series, { title: "events scored" });
quality.showFigures(evaluation);

const listed = overview.features.length;
new Model((name) => plots[name]).show(overview, listed < features ? `The first ${whole(listed)} of ${whole(features)} features.` : "");
