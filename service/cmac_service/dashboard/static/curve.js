// A slice along one input: the function, its confidence, and how long the robot has stayed where.

import { Chart, axis, line, within } from "./chart.js";
import { element, setText } from "./dom.js";
import { number } from "./format.js";
import { Backdrop } from "./pictures.js";
import { color } from "./theme.js";

const BINS = 60;
const HISTOGRAM_SHARE = 0.12; // Of the plot's height.

export class Curve {
  #slice = null;
  #backdrop = null;

  constructor([input], output, signal) {
    this.input = input;
    this.readOut = element("span", { class: "quiet" });
    const unseen = { stroke: "transparent", points: { show: false }, auto: false };
    const options = {
      scales: { x: { time: false, range: [input.min, input.max] }, y: { range: () => this.#range() } },
      axes: [axis({ size: 22, label: input.name }), axis({ size: 52 })],
      series: [{}, unseen, unseen, line("model", { width: 2, pxAlign: 0 })],
      bands: [{ series: [1, 2], fill: () => color("band") }],
      hooks: {
        drawClear: [(plot) => this.#backdrop.draw(plot)],
        draw: [(plot) => this.#drawTrail(plot)],
        setCursor: [(plot) => this.#readOut(plot)],
      },
    };
    this.chart = new Chart(`${output.name} along ${input.name}`, options, signal);
    const caption = element("figcaption", {}, element("b", {}, output.name), this.readOut);
    this.figure = element("figure", {}, caption, this.chart.box);
  }

  show(slice) {
    const { side, values, sigma, familiarity } = slice;
    if (familiarity !== this.#slice?.familiarity) this.#backdrop = new Backdrop(side, 1, familiarity);
    this.#slice = slice;
    const { min, max } = this.input;
    const edge = (sign) => values.map((value, at) => (isNaN(sigma[at]) ? null : value + sign * 2 * sigma[at]));
    this.chart.show(() => [values.map((_, at) => min + ((max - min) * at) / (side - 1)), edge(1), edge(-1), values]);
  }

  /** The function and the narrow part of its band. Where nothing is known, the band would dwarf the function. */
  #range() {
    const { values, sigma, trails } = this.#slice;
    const [least, most] = [Math.min(...values), Math.max(...values)];
    const band = Math.min(2 * (most - least), 6 * Math.min(...sigma) || 0);
    const margin = Math.max(0.15 * (most - least), band, 1e-3 * Math.abs(most)) || 1;
    const forHistogram = trails[0].length ? HISTOGRAM_SHARE * (most - least + 2 * margin) : 0;
    return [least - margin - forHistogram, most + margin];
  }

  #drawTrail(plot) {
    const [trail] = this.#slice.trails;
    if (!trail.length) return;
    const { min, max } = this.input;
    const visits = new Array(BINS).fill(0);
    for (const value of trail) visits[Math.min(BINS - 1, Math.floor((BINS * (value - min)) / (max - min)))]++;
    const most = Math.max(...visits);
    within(plot, (ctx, { left, top, width, height }) => {
      ctx.fillStyle = color("trail");
      ctx.globalAlpha = 0.55;
      visits.forEach((amount, bin) => {
        const tall = HISTOGRAM_SHARE * height * Math.sqrt(amount / most);
        ctx.fillRect(left + (bin * width) / BINS, top + height - tall, width / BINS - 1, tall);
      });
      ctx.globalAlpha = 1;
      ctx.fillStyle = color("feedback");
      ctx.fillRect(plot.valToPos(trail.at(-1), "x", true) - uPlot.pxRatio, top, 2 * uPlot.pxRatio, height);
    });
  }

  #readOut({ cursor: { idx }, data }) {
    const { values, sigma } = this.#slice;
    const spread = isNaN(sigma[idx]) ? "" : ` ± ${number(2 * sigma[idx])}`;
    setText(this.readOut, idx === null ? "" : `${number(values[idx])}${spread} at ${number(data[0][idx])}`);
  }
}
