// How well the model predicts: the same cards for the live service and for a file.
"use strict";

const MATRIX_CLASSES = 15;

class Quality {
  tiles = el("div.tiles");
  accuracy = new Card("accuracy", "Accuracy");
  loss = new Card("log-loss", "Log loss");
  alarms = new Card("alarms", "Drift alarms");
  classes = new Card("classes", "Precision and recall");
  confusion = new Card("confusion", "Confusion");
  reliability = new Card("reliability", "Reliability");
  curves = new DecisionCurves();
  comparison = new Card("comparison", "Beside other names");
  cards = el("div.stack",
    el("div.cards", this.accuracy.node, this.loss.node),
    this.alarms.node,
    this.comparison.node,
    el("div.cards.pairs", this.classes.node, this.confusion.node,
      this.curves.ranking.node, this.curves.coverage.node, this.reliability.node));
  nothing = el("div");

  constructor(...controls) {
    this.alarms.node.hidden = this.comparison.node.hidden = true;
    section("quality", "Quality", ...controls, this.tiles, this.nothing, this.cards);
  }

  /** In place of the cards; or nothing, to have them back. */
  lack(...message) {
    fill(this.nothing, ...message);
    this.tiles.hidden = this.cards.hidden = message.length > 0;
  }

  /** `points` have `accuracy` and `log_loss`; `marks` are places on the x axis. */
  showSeries({ x, points, xaxis, marks }) {
    const shapes = marks.map((at) => ({
      type: "line", x0: at, x1: at, yref: "paper", y0: 0, y1: 1, line: { color: RED, width: 1.5, dash: "dot" },
    }));
    const figure = (key, colour, yaxis) => ({
      traces: [line(x, points.map((point) => point[key]), colour)],
      height: 200, hovermode: "x", xaxis: { showgrid: false, nticks: 6, ...xaxis }, yaxis, shapes,
    });
    const legend = marks.length ? " Dotted lines are drift alarms." : "";
    this.accuracy.plot(`The share of events labelled correctly.${legend}`,
      figure("accuracy", PALETTE[0], { tickformat: ".0%", hoverformat: ".1%", range: [0, 1.03] }));
    this.loss.plot(`In nats; lower is better.${legend}`,
      figure("log_loss", PALETTE[4], { rangemode: "tozero", hoverformat: ".3f" }));
  }

  showFigures(figures, decision) {
    const ranked = Object.entries(figures.classes).sort(([, a], [, b]) => b.events - a.events);
    const rows = inReadingOrder(ranked, ([label]) => label)
      .map(([label, c]) => [label, whole(c.events), meter(c.precision), meter(c.recall)]);
    this.classes.show("", table(["Class", ">Events", ">Precision", ">Recall"], rows));
    this.showConfusion(ranked, figures.confusion);
    this.curves.show(figures, decision);
    this.showReliability(figures.reliability);
  }

  showConfusion(ranked, confusion) {
    const shown = inReadingOrder(ranked.slice(0, MATRIX_CLASSES), ([label]) => label);
    const labels = shown.map(([label]) => label);
    const guesses = labels.some((truth) => confusion[truth]?.[""] >= 0.5) ? [...labels, ""] : labels;
    const names = guesses.map((guess) => guess || "no label");
    const counts = labels.map((truth) => guesses.map((guess) => confusion[truth]?.[guess] ?? 0));
    const shares = counts.map((row, i) => row.map((count) => count / (shown[i][1].events || 1)));
    const texts = counts.map((row, i) => row.map((n, j) => `${whole(n)} of ${labels[i]} predicted as ${names[j]}`));
    const trace = {
      type: "heatmap", z: shares, zmin: 0, zmax: 1, xgap: 2, ygap: 2, showscale: false,
      // See-through, so that the shades suit either theme.
      colorscale: [[0, 0.06], [0.15, 0.25], [1, 0.8]].map(([share, alpha]) => [share, `rgba(58, 128, 235, ${alpha})`]),
      hoverinfo: "text", hovertext: texts.map((row) => hover(row).hovertext), textfont: { color: "--text" },
      ...(labels.length <= 6 && { text: counts.map((row) => row.map(whole)), texttemplate: "%{text}" }),
    };
    const cut = ranked.length > labels.length;
    const crowded = names.length * Math.max(...names.map((name) => name.length)) > 30;
    const letters = innerWidth < 1100 ? 14 : 20;
    this.confusion.plot(
      cut ? `The ${labels.length} commonest of ${whole(ranked.length)} classes.` : "Shaded by share of the true class.",
      {
        traces: [trace],
        height: labels.length > 6 ? 380 : 260,
        xaxis: { ...namedAxis(names, letters), title: "predicted", tickangle: crowded ? (names.length > 6 ? -90 : -45) : 0 },
        yaxis: { ...namedAxis(labels, letters), title: "true", autorange: "reversed" },
      },
      cut && commonestMistakes(confusion),
    );
  }

  showReliability(bins) {
    const most = Math.max(...bins.map((bin) => bin.events));
    const curve = line(bins.map((bin) => bin.confidence), bins.map((bin) => bin.accuracy), PALETTE[0], {
      mode: "lines+markers",
      marker: { size: bins.map((bin) => 5 + 11 * Math.sqrt(bin.events / most)), opacity: 1 },
      ...hover(bins.map((b) => `${percent(b.accuracy)} right at ${percent(b.confidence)}, ${plural(b.events, "event")}`)),
    });
    const ideal = line([0, 1], [0, 1], GREY, { line: { color: GREY, width: 1, dash: "dash" }, hoverinfo: "skip" });
    const axis = (title) => ({ title, tickformat: ".0%", range: [-0.02, 1.06], dtick: 0.25 });
    this.reliability.plot("Below the diagonal, the model is too sure.",
      { traces: [ideal, curve], height: 260, xaxis: axis("highest posterior"), yaxis: axis("right") });
  }
}

/** Average precision if there are two classes, and coverage if some events get no label. */
function decisionTiles({ positive, average_precision, coverage, labelled_accuracy }, decision) {
  return [
    average_precision !== null && tile("Average precision", fixed(average_precision), `of “${positive}”`),
    (decision.min_confidence || coverage < 0.9995) &&
      tile("Coverage", percent(coverage), `${percent(labelled_accuracy)} of those right`),
  ].filter(Boolean);
}

function commonestMistakes(confusion) {
  const mistakes = Object.entries(confusion)
    .flatMap(([truth, row]) => Object.entries(row).map(([guess, count]) => [truth, guess, count]))
    .filter(([truth, guess]) => guess && truth !== guess)
    .sort((a, b) => b[2] - a[2]);
  const rows = mistakes.slice(0, 5).map(([truth, guess, count]) => [truth, guess, whole(count)]);
  return rows.length > 0 && table(["Most mistaken", "For", ">Events"], rows);
}
