// A field for each feature, kept in step with a box of JSON. The box holds the event, and is what gets sent.
"use strict";

const SHOWN_FIELDS = 40;
const JSON_NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?(e[+-]?\d+)?$/i;

const holdsValues = (value) => value !== null && typeof value === "object" && !JSON.isRawJSON?.(value);
const isObject = (value) => holdsValues(value) && !Array.isArray(value);

/** A number that keeps its digits when it is written as JSON again, in browsers that can do that. */
const exact = (digits) => JSON.rawJSON?.(digits) ?? Number(digits);

class Fields {
  features = [];
  event = Object.create(null); // the last valid JSON in the box
  list = el("div.fields");
  rest = el("p.note");
  search = el("input", { type: "search", placeholder: "Find a field", ariaLabel: "Find a field", oninput: () => this.render() });
  node = el("div.stack", { hidden: true }, this.search, this.list, this.rest);

  constructor(box) {
    this.box = box;
    box.addEventListener("input", () => this.read());
  }

  /** `features` have `name`, `kind` and `numeric`. */
  offer(features) {
    this.features = features;
    this.node.hidden = !features.length;
    this.search.hidden = features.length <= SHOWN_FIELDS && !this.search.value;
    if (!this.list.contains(document.activeElement)) this.render(); // or the field being typed in would be replaced
  }

  render() {
    const wanted = this.search.value.toLowerCase();
    const found = this.features.filter(({ name }) => name.toLowerCase().includes(wanted));
    fill(this.list, found.slice(0, SHOWN_FIELDS).map(({ name, kind, numeric }) => el("label", name, el("input", {
      placeholder: numeric ? "number" : kind, autocomplete: "off", spellcheck: false,
      oninput: ({ target }) => this.write(name, target.value, numeric),
    }))));
    const more = found.length - SHOWN_FIELDS;
    fill(this.rest, more > 0 && `Search to reach ${whole(more)} more.`, !found.length && "Nothing matches.");
    this.read();
  }

  /** From the box to the fields. */
  read() {
    try {
      const event = JSON.parse(this.box.value.trim() || "{}", (_, value, context) => {
        if (typeof value === "number" && context) return exact(context.source);
        return isObject(value) ? Object.setPrototypeOf(value, null) : value;
      });
      if (isObject(event)) this.event = event;
    } catch {
      // JSON is invalid for most of the time that it is being typed.
    }
    for (const label of this.list.children) {
      const [holder, key] = this.place(label.textContent);
      const value = holder[key] ?? "";
      label.control.value = typeof value === "string" ? value : JSON.stringify(value);
    }
  }

  /** From a field to the box. An empty field is a missing feature. */
  write(name, text, numeric) {
    const [holder, key] = this.place(name);
    if (!text) delete holder[key];
    else holder[key] = numeric && JSON_NUMBER.test(text.trim()) ? exact(text.trim()) : (tokensOf(text) ?? text);
    this.box.value = JSON.stringify(this.event, null, 2);
  }

  /** The object and the key of a feature's value. A dotted name may lead into nested objects and lists. */
  place(name) {
    const features = isObject(this.event.features) ? this.event.features : this.event;
    const path = name.split(".");
    const key = path.pop();
    const holder = path.reduce((outer, step) => (holdsValues(outer) && Object.hasOwn(outer, step) ? outer[step] : null), features);
    return name in features || !holdsValues(holder) ? [features, name] : [holder, key];
  }
}

/** The list that a field holds, as in `["a", "b"]`, or null. */
function tokensOf(text) {
  try {
    return text.startsWith("[") ? JSON.parse(text) : null;
  } catch {
    return null;
  }
}
