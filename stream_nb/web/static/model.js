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
    this.card.body.addEventListener("keydown", (event) => this.step(event));
    this.card.body.addEventListener("focusin", ({ target }) => this.stopAt(target.title));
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
    const stop = this.stopAt(focused ?? this.stop);
    if (focused !== null) stop?.focus({ preventScroll: true });
  }

  get buttons() {
    return [...this.card.body.querySelectorAll("button")];
  }

  /** Tab stops at one item only, and the arrow keys reach the others. */
  stopAt(name) {
    const stop = this.buttons.find((node) => node.title === name) ?? this.buttons[0];
    for (const node of this.buttons) node.tabIndex = node === stop ? 0 : -1;
    this.stop = stop?.title;
    return stop;
  }

  step(event) {
    const at = this.buttons.indexOf(event.target);
    const to = { ArrowDown: at + 1, ArrowUp: at - 1, Home: 0, End: this.buttons.length - 1 }[event.key];
    if (to === undefined) return;
    event.preventDefault();
    this.buttons[to]?.focus();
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
  slots = []; // the label that has each colour
  picked = false; // until the reader picks classes, new ones take the palette's free colours
  labels = [];
  name = null;
  data = null;
  detail = new Card("feature", "");
  zoom = new Zoom(() => this.draw());
  experts = new Experts();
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
    const clear = el("button", { type: "button", onclick: () => this.pick([]) }, "Clear picks");
    this.priors.card.node.append(el("div.buttons.small", clear));
    this.detail.chart.before(this.zoom.node);
    const lists = el("div.stack", this.priors.card.node, this.features.card.node);
    this.cards = el("div.stack", el("div.explorer", lists, this.detail.node), this.experts.node);
    section("model", "Model", this.nothing, this.cards);
  }

  lack(...message) {
    fill(this.nothing, ...message);
    this.cards.hidden = message.length > 0;
  }

  colour(label) {
    return this.slots.includes(label) ? nthColour(this.slots.indexOf(label)) : undefined;
  }

  async show({ classes, features, trust }, note = "") {
    const listed = inReadingOrder(classes, ({ name }) => name);
    const labels = (this.labels = listed.map(({ name }) => name));
    this.slots = this.slots.map((label) => (labels.includes(label) ? label : null));
    for (const { name } of this.picked ? [] : listed.toSorted((a, b) => b.prior - a.prior)) {
      if (!this.slots.includes(name) && this.freeSlot() < PALETTE.length) this.slots[this.freeSlot()] = name;
    }
    this.priors.show(`${plural(labels.length, "class", "classes")}. Pick which to plot.`, listed);
    this.experts.show(trust);
    const legend = features.some(({ separation }) => separation !== null) ? " Bars: variance explained by class." : "";
    this.features.show(note || `${plural(features.length, "feature")}.${legend}`, features);
    const feature = features.find(({ name }) => name === this.name) ?? features.find((f) => f.separation) ?? features[0];
    if (feature) await this.select(feature.name);
    else this.detail.show("", empty("The events so far had no features."));
  }

  freeSlot() {
    return [...this.slots, null].indexOf(null);
  }

  toggle(label) {
    const [slots, at] = [[...this.slots], this.slots.indexOf(label)];
    if (at >= 0) slots[at] = null;
    else slots[this.freeSlot()] = label;
    this.pick(slots);
  }

  pick(slots) {
    Object.assign(this, { slots, picked: true });
    this.priors.render();
    this.zoom.set(null);
  }

  async select(name) {
    if (name !== this.name) this.zoom.range = null;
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
    const shown = this.labels.filter((label) => this.slots.includes(label)).map((label) => ({ label, colour: this.colour(label) }));
    showFeature(this.detail, this.data, shown, this.zoom);
  }
}
