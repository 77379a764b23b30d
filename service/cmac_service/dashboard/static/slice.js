// The learned function's panel: it shows the slice that belongs to the present choice, as a curve or a map.

import { Curve } from "./curve.js";
import { Cut } from "./cut.js";
import { byId, setText } from "./dom.js";
import { HeatMap } from "./heat-map.js";

export class Slice {
  #packet = null;
  #columns = null; // Of the packet: the chosen output, the variance and the familiarity.
  #plot = null;
  #plotLife = new AbortController();
  #residual = 0;
  #history = null;
  #lastRow = null;

  /** `onWish` is called when the server should work out another slice. */
  constructor(about, onWish, signal) {
    this.about = about;
    this.cut = new Cut(about, () => {
      this.#newPlot();
      onWish();
    });
    signal.addEventListener("abort", () => this.#plotLife.abort());
    this.#newPlot();
  }

  /** Takes the robot's latest positions. */
  follow(history, { residual }) {
    const hasMoved = history !== this.#history || history.trace.at(-1) !== this.#lastRow;
    [this.#history, this.#residual, this.#lastRow] = [history, residual, history.trace.at(-1)];
    this.cut.follow(history.present);
    if (hasMoved) this.#draw();
  }

  show(packet) {
    [this.#packet, this.#columns] = [packet, null];
    this.#draw();
  }

  refuse(message) {
    setText(byId("slice-note"), message);
  }

  #newPlot() {
    this.#plotLife.abort();
    [this.#plotLife, this.#columns] = [new AbortController(), null];
    const inputs = this.cut.axes.map((axis) => this.about.inputs[axis]);
    const Plot = inputs.length === 1 ? Curve : HeatMap;
    this.#plot = new Plot(inputs, this.about.outputs[this.cut.output], this.#plotLife.signal);
    byId("slice-plot").replaceChildren(this.#plot.figure);
    setText(byId("slice-note"), "Working it out…");
    this.#draw();
  }

  #draw() {
    const [packet, { axes, at }, history] = [this.#packet, this.cut.wish, this.#history];
    if (!packet || String([packet.axes, packet.at]) !== String([axes, at])) return;
    this.#columns ??= [this.cut.output, -2, -1].map((place) => packet.points.map((row) => row.at(place)));
    const [values, variance, familiarity] = this.#columns;
    const sigma = variance.map((multiple) => this.#residual * Math.sqrt(multiple));
    const trails = axes.map((axis) => (history?.trail(axis) ?? []).map(placeIn(this.about.inputs[axis])));
    this.#plot.show({ side: packet.side, values, sigma, familiarity, trails });
    const hasConfidence = Number.isFinite(variance[0]);
    setText(byId("slice-note"), hasConfidence ? "" : `The ${this.about.learner} learner has no confidence`);
    byId("key-band").hidden = !hasConfidence || axes.length > 1;
    byId("key-unknown").hidden = !hasConfidence;
    byId("key-trail").hidden = byId("key-now").hidden = !trails[0].length;
  }
}

/** Where the model takes a value to be: wrapped, or clamped to the range. */
function placeIn({ min, max, periodic }) {
  if (periodic) return (value) => value - (max - min) * Math.floor((value - min) / (max - min));
  return (value) => Math.min(max, Math.max(min, value));
}
