// A uPlot that fills its box, follows the theme, and draws only while it is on the screen.

import { element } from "./dom.js";
import { significant } from "./format.js";
import { color, theme } from "./theme.js";

const FONT = '11px system-ui, "Liberation Sans", sans-serif';

export function axis(options = {}) {
  return {
    font: FONT,
    labelFont: FONT,
    labelSize: 16,
    gap: 3,
    stroke: () => color("quiet"),
    grid: { stroke: () => color("grid"), width: 1 },
    ticks: { show: false },
    values: (_, ticks) => ticks.map((tick) => (tick === null ? "" : significant(tick, 12))),
    ...options,
  };
}

export function line(colorName, options = {}) {
  return { stroke: () => color(colorName), width: 1, points: { show: false }, ...options };
}

/** Calls `paint` with the canvas clipped to the plot's area. */
export function within(plot, paint) {
  const { ctx, bbox } = plot;
  ctx.save();
  ctx.beginPath();
  ctx.rect(bbox.left, bbox.top, bbox.width, bbox.height);
  ctx.clip();
  paint(ctx, bbox);
  ctx.restore();
}

/** For an axis of values: as wide as its longest label. */
export function fitLabels(_, labels) {
  return 14 + 6.5 * Math.max(3, ...(labels ?? []).map((label) => label.length));
}

export class Chart {
  #plot = null;
  #data = null;
  #isDrawn = true;
  #isVisible = false;

  /** The chart lasts until `signal` is aborted. */
  constructor(label, options, signal) {
    this.box = element("div", { class: "plot", role: "img", "aria-label": label });
    this.options = {
      legend: { show: false },
      padding: [6, 14, 0, 0],
      ...options,
      cursor: { y: false, drag: { x: false, y: false }, points: { show: false }, ...options.cursor },
    };
    const sight = new IntersectionObserver((changes) => {
      this.#isVisible = changes.at(-1).isIntersecting;
      this.#draw();
    });
    const size = new ResizeObserver(() => this.box.clientWidth && this.#plot?.setSize(this.#size()));
    sight.observe(this.box);
    size.observe(this.box);
    theme.addEventListener("change", () => this.#plot?.redraw(), { signal });
    signal.addEventListener("abort", () => {
      sight.disconnect();
      size.disconnect();
      this.#plot?.destroy();
    });
  }

  /** `data` is a function that gives uPlot's columns. It is not called for a chart that nobody sees. */
  show(data) {
    this.#data = data;
    this.#isDrawn = false;
    this.#draw();
  }

  #draw() {
    if (this.#isDrawn || !this.#isVisible) return;
    this.#isDrawn = true;
    if (this.#plot) this.#plot.setData(this.#data());
    else this.#plot = new uPlot({ ...this.options, ...this.#size() }, this.#data(), this.box);
  }

  #size() {
    return { width: this.box.clientWidth, height: this.box.clientHeight };
  }
}
