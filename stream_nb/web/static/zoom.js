// The part of a chart's x axis that the reader has zoomed to, by dragging or with buttons that a keyboard reaches.
"use strict";

class Zoom {
  range = null; // null for the whole axis
  whole = [0, 1];

  constructor(redraw) {
    this.redraw = redraw;
    const button = (text, name, onclick) => el("button", { type: "button", ariaLabel: name, title: name, onclick }, text);
    this.node = el("div.buttons.small", { hidden: true, role: "group", ariaLabel: "Zoom" },
      button("+", "Zoom in", () => this.move(0.5, 0)),
      button("−", "Zoom out", () => this.move(2, 0)),
      button("←", "Move left", () => this.move(1, -0.25)),
      button("→", "Move right", () => this.move(1, 0.25)),
      button("Reset", "Reset the zoom", () => this.set(null)));
  }

  move(scale, shift) {
    const [low, high] = this.range ?? this.whole;
    const [middle, half] = [(low + high) / 2 + shift * (high - low), (scale * (high - low)) / 2];
    if (middle - half < middle + half) this.set([middle - half, middle + half]);
  }

  set(range) {
    this.range = range;
    this.redraw();
  }

  /** Plots a figure whose x range is the whole axis. A finger has to scroll the page, so only a mouse drags. */
  plot(card, note, figure, ...children) {
    this.whole = figure.xaxis.range;
    const xaxis = { ...figure.xaxis, range: this.range ?? this.whole, fixedrange: false };
    card.plot(note, { ...figure, xaxis, dragmode: !matchMedia("(pointer: coarse)").matches && "zoom" }, ...children);
    onZoom(card.chart, (range) => this.set(range));
  }
}
