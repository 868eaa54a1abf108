// What the model believes: its priors, and one feature at a time for a few chosen classes.
"use strict";

const LISTED = 100;

/** A list to pick from, with a search box once it is long. Only the first matches are in the page. */
class Picker {
  constructor(id, title, noun, button) {
    Object.assign(this, { button, items: [], card: new Card(id, title) });
    const text = `Find a ${noun}`;
    this.search = el("input", { type: "search", placeholder: text, ariaLabel: text, oninput: () => this.render() });
    this.card.body.before(this.search);
  }

  show(note, items) {
    Object.assign(this, { note, items });
    this.search.hidden = items.length <= PALETTE.length && !this.search.value;
    this.render();
  }

  render() {
    const wanted = this.search.value.toLowerCase();
    const found = this.items.filter((item) => item.name.toLowerCase().includes(wanted));
    const focused = this.card.body.contains(document.activeElement) ? document.activeElement.title : null;
    const rest = found.length > LISTED && el("p.note", `Search to reach ${whole(found.length - LISTED)} more.`);
    this.card.show(this.note, found.slice(0, LISTED).map(this.button), found.length ? rest : empty("Nothing matches."));
    [...this.card.body.children].find((node) => node.title === focused)?.focus({ preventScroll: true });
  }
}

const choice = (name, chosen, onclick, ...children) =>
  el("button.choice", { type: "button", title: name, ariaPressed: String(chosen), onclick }, ...children);

function swatch(colour) {
  const node = el("i.swatch");
  if (colour) node.style.background = colour;
  return node;
}

class Model {
  slots = []; // the label that has each colour of the palette
  picked = false; // until the reader picks classes, new ones take the free colours
  name = null;
  data = null;
  detail = new Card("feature", "");
  nothing = el("div");

  priors = new Picker("priors", "Priors", "class", ({ name, prior }) =>
    choice(name, this.slots.includes(name), () => this.toggle(name),
      swatch(this.colour(name)), el("span", name), meter(prior, percent(prior), this.colour(name) ?? GREY)));

  features = new Picker("features", "Features", "feature", ({ name, kind, separation }) =>
    choice(name, name === this.name, () => this.select(name),
      el("span", name), separation === null ? el("small", kind) : meter(separation)));

  /** `load` gives a feature's plot data by its name, or a promise of it. */
  constructor(load) {
    this.load = load;
    this.cards = el("div.explorer", el("div.stack", this.priors.card.node, this.features.card.node), this.detail.node);
    section("model", "Model", this.nothing, this.cards);
  }

  lack(...message) {
    fill(this.nothing, ...message);
    this.cards.hidden = message.length > 0;
  }

  colour(label) {
    return PALETTE[this.slots.indexOf(label)];
  }

  async show({ classes, features }, note = "") {
    const labels = classes.map(({ name }) => name);
    this.slots = this.slots.map((label) => (labels.includes(label) ? label : null));
    if (!this.picked) for (const label of labels) if (!this.slots.includes(label)) this.seat(label);
    const limit = labels.length > PALETTE.length ? `up to ${PALETTE.length}` : "which";
    this.priors.show(`${plural(labels.length, "class", "classes")}. Pick ${limit} to plot.`, classes);
    this.features.show(note || `${plural(features.length, "feature")}. Bars: variance explained by class.`, features);
    const feature = features.find(({ name }) => name === this.name) ?? features.find((f) => f.separation) ?? features[0];
    if (feature) await this.select(feature.name);
    else this.detail.show("", empty("The events so far had no features."));
  }

  seat(label) {
    const free = PALETTE.findIndex((_, i) => this.slots[i] == null);
    if (free >= 0) this.slots[free] = label;
    return free >= 0;
  }

  toggle(label) {
    this.picked = true;
    if (this.slots.includes(label)) this.slots[this.slots.indexOf(label)] = null;
    else if (!this.seat(label)) this.slots[PALETTE.length - 1] = label;
    this.priors.render();
    this.draw();
  }

  async select(name) {
    this.name = name;
    this.features.render();
    let data;
    try {
      data = await this.load(name);
    } catch (error) {
      data = { name, error: error.message };
    }
    if (name !== this.name) return; // another was picked meanwhile
    this.data = data;
    this.draw();
  }

  draw() {
    if (!this.data) return;
    const shown = this.slots.filter((label) => label != null).map((label) => ({ label, colour: this.colour(label) }));
    showFeature(this.detail, this.data, shown);
  }
}
