// The page of `evaluate --report`, from the data that the file carries.
"use strict";

const { title, evaluation, overview, plots, features } = parse(document.getElementById("data").textContent);
const { events, method, accuracy, log_loss, macro_f1, baselines, binary, series } = evaluation;

/** Windows of a few events would draw only noise, so neighbours are joined until they hold a fortieth of all, or 100. */
function pooled(windows) {
  const least = Math.min(events / 40, 100);
  const points = [];
  let [start, end, right, loss] = [0, 0, 0, 0];
  for (const each of windows) {
    const count = each.events - end;
    [end, right, loss] = [each.events, right + count * each.accuracy, loss + count * each.log_loss];
    if (end < events && (end - start < least || events - end < least)) continue;
    points.push({ events: end, accuracy: right / (end - start), log_loss: loss / (end - start) });
    [start, right, loss] = [end, 0, 0];
  }
  return points;
}

document.title = `${title} · stream-nb`;
document.getElementById("name").textContent = title;

const quality = new Quality();
fill(quality.tiles,
  tile("Accuracy", percent(accuracy), `majority class: ${percent(baselines.majority)}`),
  tile("Log loss", fixed(log_loss), "nats"),
  tile("Macro F1", fixed(macro_f1), plural(Object.keys(evaluation.classes).length, "class", "classes")),
  binary && tile("ROC AUC", fixed(binary.roc_auc), `of ${binary.positive}`),
  tile("Events", whole(events), method));
const points = pooled(series);
quality.showSeries(points.map((point) => point.events), points, { title: "events scored" });
quality.showFigures(evaluation);

const listed = overview.features.length;
new Model((name) => plots[name]).show(overview, listed < features ? `The first ${whole(listed)} of ${whole(features)} features.` : "");
