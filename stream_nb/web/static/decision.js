// What each threshold would give, with the decision in force marked: precision by recall, and accuracy by coverage.
"use strict";

const logit = (p) => Math.log(Math.max(p, 1e-300) / Math.max(1 - p, 1e-16));

/** Near 1, the digits that count are those of the rest. */
function posteriorText(p) {
  if (p > 1 - 1e-6) return p === 1 ? "1" : `1 − ${(1 - p).toPrecision(2)}`;
  return p > 0.99 ? String(Number(p.toFixed(6))) : String(Number(p.toPrecision(3)));
}

/** The curve's point for a threshold, between its neighbours. The curve has its highest threshold first. */
function pointAt(curve, threshold) {
  const i = curve.findIndex((point) => point.threshold < threshold);
  if (i < 0) return curve.at(-1);
  const [above, below] = [curve[i - 1] ?? { ...curve[0], threshold: 1, share: 0, recall: 0 }, curve[i]];
  const part = (logit(above.threshold) - logit(threshold)) / (logit(above.threshold) - logit(below.threshold) || 1);
  return Object.fromEntries(Object.keys(below).map((key) => [key, above[key] + part * (below[key] - above[key])]));
}

/** The posterior from which the rarer of two classes is the label. It follows `Decision.choose`. */
function thresholdOf(positive, negative, { thresholds, min_confidence }) {
  const [own, other] = [thresholds[positive], thresholds[negative]];
  if (own === undefined) return Math.max(other === undefined ? 0.5 : 1 - other, min_confidence ?? 0);
  if (other === undefined) return own;
  return own + other <= 1 ? own / (own + other || 1) : Math.min(own, Math.max(0.5, 1 - other, min_confidence ?? 0));
}

function plotCurve(card, note, curve, threshold, { x, titles, describe }) {
  const mark = pointAt(curve, threshold);
  const traces = [
    line(curve.map((point) => point[x]), curve.map((point) => point.precision), PALETTE[0],
      hover(curve.map((point) => `From ${posteriorText(point.threshold)}: ${describe(point)}`))),
    line([mark[x]], [mark.precision], PALETTE[1], {
      marker: { symbol: "diamond", size: 13, color: PALETTE[1], line: { color: "--card", width: 1.5 } },
      cliponaxis: false, ...hover([`In force: ${describe(mark)}`]),
    }),
  ];
  const axis = (title) => ({ title, tickformat: ".0%", range: [-0.02, 1.06], dtick: 0.25 });
  const lowest = Math.min(...curve.map((point) => point.precision));
  const yaxis = { title: titles[1], tickformat: ".1~%", range: [lowest - 0.1 * (1.01 - lowest), 1 + 0.05 * (1.01 - lowest)] };
  card.plot(`◆ In force: ${note} That gives about ${describe(mark)}.`, { traces, height: 260, xaxis: axis(titles[0]), yaxis });
}

class DecisionCurves {
  ranking = new Card("precision-recall", "Precision by recall");
  coverage = new Card("coverage", "Accuracy by coverage");

  /** With two classes, the coverage curve is shown only if the model may give no label. */
  show({ classes, positive, precision_recall, accuracy_coverage }, decision) {
    const least = decision.min_confidence;
    const unmet = decision.unmet.length ? ` Too few events are graded yet for ${decision.unmet.join(" and ")}.` : "";
    this.ranking.node.hidden = !precision_recall.length;
    this.coverage.node.hidden = !accuracy_coverage.length || (precision_recall.length > 0 && !least);
    if (!this.ranking.node.hidden) {
      const threshold = thresholdOf(positive, Object.keys(classes).find((label) => label !== positive), decision);
      plotCurve(this.ranking, `“${positive}” from a posterior of ${posteriorText(threshold)}.${unmet}`, precision_recall, threshold, {
        x: "recall", titles: ["recall", "precision"],
        describe: (p) => `${percent(p.precision)} precision and ${percent(p.recall)} recall, on ${percent(p.share)} of events`,
      });
    }
    if (!this.coverage.node.hidden) {
      const rule = least ? `no label below a posterior of ${posteriorText(least)}.` : "every event gets a label.";
      plotCurve(this.coverage, rule + unmet, accuracy_coverage, least ?? 0, {
        x: "share", titles: ["events given a label", "right"],
        describe: (p) => `${percent(p.precision)} right, on ${percent(p.share)} of events`,
      });
    }
  }
}
