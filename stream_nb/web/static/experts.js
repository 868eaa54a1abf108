// An adaptive model's weights: how far it trusts each expert, and which pairs of features tell most together.
"use strict";

class Experts {
  trust = new Card("trust", "Trust in each expert");
  pairs = new Card("pairs", "Strongest pairs");
  node = el("div.cards", { hidden: true }, this.trust.node, this.pairs.node);

  show(trust) {
    this.node.hidden = !trust?.experts.length;
    if (this.node.hidden) return;
    const weight = (value, most, colour) => meter(Math.max(value, 0) / most, fixed(value), colour);
    const experts = trust.experts.toSorted((a, b) => b.mean - a.mean);
    const most = Math.max(...experts.map(({ largest }) => largest), 1e-9);
    this.trust.show("The weights of its pieces of evidence: 1 takes one at face value, and 0 ignores it.",
      table(["Expert", ">Mean", ">Largest"], experts.map((e) => [e.name, weight(e.mean, most), weight(e.largest, most)])));
    const rows = trust.pairs.map((pair) => [pair.features.join(" & "), weight(pair.weight, most, PALETTE[4])]);
    this.pairs.show("The weight of what two features say together, beyond what each says alone.",
      rows.length ? table(["Pair", ">Weight"], rows) : empty("No pair adds anything so far."));
  }
}
