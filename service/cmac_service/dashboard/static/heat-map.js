// A slice along two inputs: the function as colour, faded where it is unfamiliar, under the robot's trail.

import { Chart, axis, within } from "./chart.js";
import { element, setText } from "./dom.js";
import { number } from "./format.js";
import { Backdrop, picture } from "./pictures.js";
import { color } from "./theme.js";

// Viridis, which keeps its order in grey and for colour-blind eyes.
const RAMP = [[68, 1, 84], [65, 68, 135], [42, 120, 142], [34, 168, 132], [122, 209, 81], [253, 231, 37]];
const MOST_FADING = 0.92;
const FAMILIAR = 0.5; // The colours span the values of points that are at least this familiar.

export class HeatMap {
  #slice = null;
  #backdrop = null;

  constructor([across, up], output, signal) {
    this.inputs = [across, up];
    this.readOut = element("span", { class: "quiet" });
    this.ends = [element("span"), element("span")];
    const options = {
      scales: { x: { time: false, range: [across.min, across.max] }, y: { range: [up.min, up.max] } },
      axes: [axis({ size: 22, label: across.name }), axis({ size: 40, label: up.name })],
      series: [{}, { show: false }],
      cursor: { y: true },
      hooks: { draw: [(plot) => this.#paint(plot)], setCursor: [(plot) => this.#readOut(plot)] },
    };
    this.chart = new Chart(`${output.name} along ${across.name} and ${up.name}`, options, signal);
    const ramp = picture(64, 1, (x) => [...shade(x / 63), 255]);
    const scale = element("span", { class: "scale" }, this.ends[0], ramp, this.ends[1]);
    const caption = element("figcaption", {}, element("b", {}, output.name), this.readOut, scale);
    this.figure = element("figure", {}, caption, this.chart.box);
  }

  show(slice) {
    if (slice.values !== this.#slice?.values) this.#color(slice);
    this.#slice = slice;
    this.chart.show(() => this.inputs.map(({ min, max }) => [min, max]));
  }

  #color({ side, values, familiarity }) {
    const familiar = values.filter((_, at) => familiarity[at] >= FAMILIAR);
    const spanned = familiar.length > 1 ? familiar : values;
    const [least, most] = [Math.min(...spanned), Math.max(...spanned)];
    [least, most].forEach((value, at) => setText(this.ends[at], number(value)));
    this.#backdrop = new Backdrop(side, side, familiarity, (at) => [
      ...shade(most > least ? (values[at] - least) / (most - least) : 0.5),
      255 * (1 - MOST_FADING * (1 - familiarity[at] || 0)),
    ]);
  }

  #paint(plot) {
    const { trails } = this.#slice;
    this.#backdrop.draw(plot);
    within(plot, (ctx) => {
      const [xs, ys] = ["x", "y"].map((scale, at) => trails[at].map((value) => plot.valToPos(value, scale, true)));
      if (!xs.length) return;
      const dot = uPlot.pxRatio;
      // A task that repeats falls on the same pixels, and each is drawn once.
      const pixels = new Map(xs.map((x, at) => [Math.round(x) * 2 ** 15 + Math.round(ys[at]), at]));
      for (const [colorName, radius] of [["card", 2 * dot], ["trail", dot]]) {
        ctx.fillStyle = color(colorName);
        for (const at of pixels.values()) {
          ctx.fillRect(Math.round(xs[at]) - radius, Math.round(ys[at]) - radius, 2 * radius, 2 * radius);
        }
      }
      ctx.beginPath();
      ctx.arc(xs.at(-1), ys.at(-1), 6 * dot, 0, 2 * Math.PI);
      Object.assign(ctx, { fillStyle: color("feedback"), strokeStyle: color("card"), lineWidth: 2 * dot });
      ctx.fill();
      ctx.stroke();
    });
  }

  #readOut({ cursor: { left, top }, over }) {
    if (left < 0) return setText(this.readOut, "");
    const { side, values, sigma } = this.#slice;
    const nearest = (share) => Math.round((side - 1) * Math.min(1, Math.max(0, share)));
    const [x, y] = [nearest(left / over.clientWidth), nearest(1 - top / over.clientHeight)];
    const place = this.inputs.map(({ min, max }, at) => number(min + ((max - min) * [x, y][at]) / (side - 1)));
    const spread = isNaN(sigma[x + side * y]) ? "" : ` ± ${number(2 * sigma[x + side * y])}`;
    setText(this.readOut, `${number(values[x + side * y])}${spread} at ${place.join(", ")}`);
  }
}

/** Red, green and blue for a share of the ramp. */
function shade(share) {
  const place = Math.min(1, Math.max(0, share || 0)) * (RAMP.length - 1);
  const below = Math.min(RAMP.length - 2, Math.floor(place));
  return RAMP[below].map((low, channel) => low + (RAMP[below + 1][channel] - low) * (place - below));
}
