// A slice along one input: the function, its confidence, and how long the robot has stayed where.

import { Chart, axis, fitLabels, line, within } from "./chart.js";
import { withItsUnit } from "./cut.js";
import { element, setText } from "./dom.js";
import { Backdrop } from "./pictures.js";
import { color } from "./theme.js";

const BINS = 60;
const HISTOGRAM_SHARE = 0.12; // Of the plot's height.

export class Curve {
  #slice = null;
  #backdrop = null;

  constructor([input], output, signal) {
    this.input = input;
    this.readOut = element("span", { class: "reading" });
    const unseen = { stroke: "transparent", points: { show: false }, auto: false };
    const options = {
      padding: [6, 24, 0, 0],
      scales: { x: { time: false, range: [input.min, input.max] }, y: { range: () => this.#range() } },
      axes: [axis({ size: 22, space: 70, label: withItsUnit(input) }), axis({ size: fitLabels })],
      series: [{}, unseen, unseen, line("model", { width: 2, pxAlign: 0 })],
      bands: [{ series: [1, 2], fill: () => color("band") }],
      hooks: {
        drawClear: [(plot) => this.#backdrop.draw(plot)],
        draw: [(plot) => this.#drawTrail(plot)],
        setCursor: [(plot) => this.#readOut(plot)],
      },
    };
    this.chart = new Chart(`${output.name} along ${input.name}`, options, signal);
    const caption = element("figcaption", {}, element("b", {}, withItsUnit(output)), this.readOut);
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

  /** The familiar values and the narrow part of its band. Where nothing is known, the band would dwarf the function. */
  #range() {
    const { extent, sigma, visits } = this.#slice;
    const [least, most] = extent;
    const band = Math.min(2 * (most - least), 6 * Math.min(...sigma) || 0);
    const margin = Math.max(0.15 * (most - least), band, 1e-3 * Math.abs(most)) || 1;
    const forHistogram = visits.length ? HISTOGRAM_SHARE * (most - least + 2 * margin) : 0;
    return [least - margin - forHistogram, most + margin];
  }

  #drawTrail(plot) {
    const { visits, now } = this.#slice;
    const { min, max } = this.input;
    const [all, near] = [visits, visits.filter(({ isNear }) => isNear)].map((some) => {
      const amounts = new Array(BINS).fill(0);
      for (const { place } of some) amounts[Math.min(BINS - 1, Math.floor((BINS * (place[0] - min)) / (max - min)))]++;
      return amounts;
    });
    const most = Math.max(1, ...all);
    within(plot, (ctx, { left, top, width, height }) => {
      for (const [amounts, colorName] of [
        [all, "elsewhere"],
        [near, "trail"],
      ]) {
        ctx.fillStyle = color(colorName);
        amounts.forEach((amount, bin) => {
          const tall = HISTOGRAM_SHARE * height * Math.sqrt(amount / most);
          ctx.fillRect(left + (bin * width) / BINS, top + height - tall, width / BINS - 1, tall);
        });
      }
      ctx.fillStyle = color("feedback");
      if (now) ctx.fillRect(plot.valToPos(now.place[0], "x", true) - uPlot.pxRatio, top, 2 * uPlot.pxRatio, height);
    });
  }

  #readOut({ cursor: { idx } }) {
    setText(this.readOut, idx === null ? "" : this.#slice.describe(idx));
  }
}
