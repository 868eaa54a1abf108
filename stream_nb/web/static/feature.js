// One feature: histograms, box plots and fitted curves for numbers; frequencies; telling words.
"use strict";

const NOTHING_TO_DRAW = {
  identifier: "Nearly every value is new, so the model ignores it.",
  clock: "Its values are times or dates, so the model ignores it.",
  counter: "It numbers the events, so the model ignores it.",
  counts: "It counts things, in one multinomial with the other counts.",
};

const BOX_PARTS = ["lower whisker", "lower quartile", "median", "upper quartile", "upper whisker"];

const evenly = ([low, high], count) => Array.from({ length: count }, (_, i) => low + ((high - low) * i) / (count - 1));
const classHeading = ({ label, colour }) => el("span", swatch(colour), label);

/** With four digits, or as many as it takes to show differences of `spread`. */
function quantity(value, spread) {
  const digits = 3 + Math.ceil(Math.log10(Math.abs(value) / spread));
  const notation = value && (Math.abs(value) < 1e-5 || Math.abs(value) >= 1e16) ? "scientific" : "standard";
  return format({ notation, maximumSignificantDigits: Number.isFinite(digits) ? Math.min(Math.max(digits, 4), 17) : 6 })(value);
}

/** Without smoothing, a value that rules a class out comes as about 700. */
const isDecisive = (odds) => Math.abs(odds) > 600;
const oddsText = (odds) => `${odds < 0 ? "−" : "+"}${isDecisive(odds) ? "∞" : Math.abs(odds).toFixed(2)}`;

/** `shown` holds the label and the colour of each class to draw. A feature may have numbers and strings both. */
function showFeature(card, { name, error, kind, numbers, categorical, text }, shown, zoom) {
  zoom.node.hidden = true;
  fill(card.title, name, kind && el("span.badge", kind));
  if (error) return card.show("", empty(error));
  if (!shown.length) return card.show("", empty("Pick a class under Priors."));
  const tables = [categorical && frequencies(categorical, shown), text && tellingWords(text, shown)].filter(Boolean);
  const known = shown.filter(({ label }) => numbers?.classes[label]);
  zoom.node.hidden = !known.length;
  if (known.length) {
    const figure = distributions(numbers, kind, known);
    const note = numbersNote(numbers, kind) + (figure.yaxis.range ? " The tallest peaks are cut off." : "");
    return zoom.plot(card, note, figure, moments(numbers, known), tables.flat());
  }
  if (numbers && !tables.length) return card.show("", empty("The picked classes have no value of it."));
  card.show("", tables.length ? tables.flat() : empty(NOTHING_TO_DRAW[kind] ?? "It has no values yet, so the model ignores it."));
}

function numbersNote({ sampled, classes }, kind) {
  const sample = sampled ? `Bars and boxes: a sample of ${plural(sampled, "event")}.` : "No sampled event has it.";
  if (!Object.values(classes).some(({ curve }) => curve)) return `It is constant, so the model ignores it. ${sample}`;
  return `Lines: the ${kind === "binned" ? "probability of each interval" : "fitted density"}. ${sample}`;
}

function distributions({ classes }, kind, known) {
  const ends = known.flatMap(({ label }) => classes[label].span);
  const [low, high, binned] = [Math.min(...ends), Math.max(...ends), kind === "binned"];
  const traces = known.flatMap(({ label, colour }, row) => {
    const { span, histogram, reach, curve, box, deviation } = classes[label];
    const named = { hoverinfo: "text", hovertext: hover([label]).hovertext[0] };
    return [
      histogram && {
        type: "bar", x: evenly(span, histogram.length + 1).slice(0, -1), y: histogram,
        offset: 0, width: (span[1] - span[0]) / histogram.length,
        marker: { color: colour, opacity: known.length > 4 ? 0.12 : 0.28, line: { width: 0 } }, ...named,
      },
      curve && line(evenly(reach, curve.length), curve, colour, {
        line: { color: colour, width: 2, shape: binned ? "hvh" : "linear" }, yaxis: binned ? "y3" : "y", ...named,
      }),
      box && {
        type: "box", orientation: "h", yaxis: "y2", y: [row], width: 0.6, hoverinfo: "skip",
        lowerfence: [box[0]], q1: [box[1]], median: [box[2]], q3: [box[3]], upperfence: [box[4]],
        line: { color: colour, width: 1.5 }, fillcolor: `${colour}40`,
      },
      // Plotly's own hover would call the whiskers min and max.
      box && {
        type: "scatter", mode: "markers", yaxis: "y2", x: box, y: box.map(() => row), marker: { opacity: 0 },
        ...hover(box.map((value, i) => `${BOX_PARTS[i]} of ${label}: ${quantity(value, deviation)}`)),
      },
    ].filter(Boolean);
  });
  const boxes = 26 * known.length;
  const height = 330 + boxes;
  return {
    traces, height, barmode: "overlay",
    xaxis: { range: [low, high], anchor: "y2" },
    yaxis: { title: "density", domain: [(boxes + 24) / height, 1], rangemode: "tozero", range: heightRange(classes, known, binned) },
    yaxis2: {
      ...namedAxis(known.map(({ label }) => label), 14),
      domain: [0, (boxes + 8) / height], range: [known.length - 0.5, -0.5],
    },
    ...(binned && {
      yaxis3: { title: "probability", overlaying: "y", side: "right", rangemode: "tozero", tickmode: "auto", showgrid: false },
    }),
  };
}

/** A class with hardly any spread would flatten the others. Undefined if all fit. */
function heightRange(classes, known, binned) {
  const peak = ({ histogram = [], curve = [] }) => Math.max(0, ...histogram, ...(binned ? [] : curve));
  const peaks = known.map(({ label }) => peak(classes[label])).filter(Boolean).sort((a, b) => a - b);
  const most = 6 * peaks[(peaks.length - 1) >> 1];
  return peaks.at(-1) > most ? [0, most] : undefined;
}

function moments({ classes }, known) {
  const rows = known.map((each) => {
    const { count, mean, deviation } = classes[each.label];
    return [classHeading(each), whole(count), quantity(mean, deviation), quantity(deviation, deviation)];
  });
  return table(["In the model", ">Events", ">Mean", ">Std. dev."], rows);
}

function frequencies({ distinct, values }, shown) {
  const total = (byClass) => Object.values(byClass).reduce((sum, { count }) => sum + count, 0);
  const rows = Object.entries(values).sort(([, a], [, b]) => total(b) - total(a)).map(([value, byClass]) => [
    value,
    ...shown.map(({ label, colour }) => {
      const { count, likelihood, log_odds = 0 } = byClass[label] ?? {};
      return el("span", meter(likelihood, `${percent(likelihood)} (${whole(count)})`, colour), el("small.number", oddsText(log_odds)));
    }),
  ]);
  const which = rows.length < distinct ? `The ${rows.length} commonest of ${whole(distinct)} values` : "Each value";
  return [
    el("p.note", `${which}: the smoothed likelihood in each class and the count; below, the log odds against the other classes.`),
    table(["Value", ...shown.map(classHeading)], rows),
  ];
}

function tellingWords({ distinct, words }, shown) {
  const most = Math.max(...shown.flatMap(({ label }) => (words[label] ?? []).map(([, odds]) => (isDecisive(odds) ? 1 : odds))));
  const lists = shown.map(({ label, colour }) => {
    const rows = (words[label] ?? []).toSorted(([, a], [, b]) => b - a)
      .map(([word, odds]) => [word, meter(Math.min(odds / most, 1), oddsText(odds), colour)]);
    return table([classHeading({ label, colour }), ">Log odds"], rows.length ? rows : [["No word stands out", ""]]);
  });
  return [
    el("p.note", `Of ${plural(distinct, "word")}, those that tell most for each class against the others.`),
    el("div.columns", lists),
  ];
}
