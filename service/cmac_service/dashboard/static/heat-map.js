// A slice along two inputs: the function as colour, faded where it is unfamiliar, under the robot's trail.

import { Chart, axis, fitLabels, within } from "./chart.js";
import { withItsUnit } from "./cut.js";
import { element, setText } from "./dom.js";
import { Backdrop, picture } from "./pictures.js";
import { color } from "./theme.js";

// Viridis, which keeps its order in grey and for colour-blind eyes.
const RAMP = [
  [68, 1, 84],
  [65, 68, 135],
  [42, 120, 142],
  [34, 168, 132],
  [122, 209, 81],
  [253, 231, 37],
];
const MOST_FADING = 0.92;

export class HeatMap {
  #slice = null;
  #backdrop = null;

  constructor([across, up], output, signal) {
    this.inputs = [across, up];
    this.readOut = element("span", { class: "reading" });
    this.ends = [element("span"), element("span")];
    const options = {
      padding: [6, 24, 0, 0],
      scales: { x: { time: false, range: [across.min, across.max] }, y: { range: [up.min, up.max] } },
      axes: [axis({ size: 22, label: withItsUnit(across) }), axis({ size: fitLabels, label: withItsUnit(up) })],
      series: [{}, { show: false }],
      cursor: { y: true },
      hooks: { draw: [(plot) => this.#paint(plot)], setCursor: [(plot) => this.#readOut(plot)] },
    };
    this.chart = new Chart(`${output.name} along ${across.name} and ${up.name}`, options, signal);
    const ramp = picture(64, 1, (x) => [...shade(x / 63), 255]);
    const scale = element("span", { class: "scale" }, this.ends[0], ramp, this.ends[1]);
    const caption = element("figcaption", {}, element("b", {}, withItsUnit(output)), scale, this.readOut);
    this.figure = element("figure", {}, caption, this.chart.box);
  }

  show(slice) {
    if (slice.values !== this.#slice?.values) this.#color(slice);
    this.#slice = slice;
    this.chart.show(() => this.inputs.map(({ min, max }) => [min, max]));
  }

  #color({ side, values, familiarity, write, extent: [least, most] }) {
    [least, most].forEach((value, at) => setText(this.ends[at], write(value)));
    this.#backdrop = new Backdrop(side, side, familiarity, (at) => [
      ...shade(most > least ? (values[at] - least) / (most - least) : 0.5),
      255 * (1 - MOST_FADING * (1 - familiarity[at] || 0)),
    ]);
  }

  #paint(plot) {
    const { visits, now } = this.#slice;
    const pixelOf = ({ place }) => ["x", "y"].map((scale, at) => Math.round(plot.valToPos(place[at], scale, true)));
    const dot = uPlot.pxRatio;
    this.#backdrop.draw(plot);
    within(plot, (ctx) => {
      const [near, far] = [true, false].map((isNear) => {
        // A task that repeats falls on the same pixels, and each is drawn once.
        const pixels = visits.filter((visit) => visit.isNear === isNear).map(pixelOf);
        return [...new Map(pixels.map((pixel) => [pixel[0] * 2 ** 15 + pixel[1], pixel])).values()];
      });
      for (const [pixels, colorName, radius] of [
        [far, "elsewhere", dot],
        [near, "card", 3 * dot],
        [near, "trail", 2 * dot],
      ]) {
        ctx.fillStyle = color(colorName);
        for (const [x, y] of pixels) ctx.fillRect(x - radius, y - radius, 2 * radius, 2 * radius);
      }
      if (!now) return;
      ctx.beginPath();
      ctx.arc(...pixelOf(now), 6 * dot, 0, 2 * Math.PI);
      Object.assign(ctx, { fillStyle: color("feedback"), strokeStyle: color("card"), lineWidth: 2 * dot });
      ctx.fill();
      ctx.stroke();
    });
  }

  #readOut({ cursor: { left, top }, over }) {
    if (left < 0) return setText(this.readOut, "");
    const { side, describe } = this.#slice;
    const nearest = (share) => Math.round((side - 1) * Math.min(1, Math.max(0, share)));
    setText(this.readOut, describe(nearest(left / over.clientWidth) + side * nearest(1 - top / over.clientHeight)));
  }
}

/** Red, green and blue for a share of the ramp. */
function shade(share) {
  const place = Math.min(1, Math.max(0, share || 0)) * (RAMP.length - 1);
  const below = Math.min(RAMP.length - 2, Math.floor(place));
  return RAMP[below].map((low, channel) => low + (RAMP[below + 1][channel] - low) * (place - below));
}
