// For each joint, the feedforward against the feedback, in the loop's own time.

import { Chart, axis, line, shadeModes } from "./chart.js";
import { byId, element, setText } from "./dom.js";
import { number } from "./format.js";

const SIGNALS = ["model", "feedback", "residual"]; // Their colours, in the order of the trace.
const LAYERS = [2, 1, 0]; // The order of drawing.

export class Joints {
  #history = null;
  #rows = [];
  #end = 0;

  constructor(about, signal) {
    this.about = about;
    this.joints = about.rate_hz ? about.outputs.map((_, output) => this.#newJoint(output, signal)) : [];
    byId("joints").hidden = !about.rate_hz;
    byId("hold").checked = false;
    byId("joint-charts").replaceChildren(...this.joints.map(({ figure }) => figure));
    byId("span").onchange = byId("signals").onchange = () => this.#draw();
  }

  show(history) {
    byId("no-ticks").hidden = history.trace.length > 0;
    byId("joint-charts").hidden = !history.trace.length;
    if (byId("hold").checked || history.trace.length === 0) return;
    if (history === this.#history && history.traceEnd === this.#end) return;
    [this.#history, this.#rows, this.#end] = [history, history.trace, history.traceEnd];
    this.#draw();
  }

  /** Each row of the trace gives two points, its extremes, so that a fast oscillation shows as a band. */
  #draw() {
    const history = this.#history;
    if (!history) return;
    const rows = this.#rows.slice(-Math.ceil(byId("span").value / history.rowSeconds) - 1);
    const times = Array.from({ length: 2 * rows.length }, (_, at) => ((at + 1) / 2 - rows.length) * history.rowSeconds);
    const switches = byId("signals").querySelectorAll("input");
    this.joints.forEach((joint, output) => {
      joint.rows = rows;
      this.#readOut(output, null);
      const values = (signal) =>
        switches[signal].checked ? envelope(history, rows, signal, output) : times.map(() => null);
      joint.chart.show(() => [times, ...LAYERS.map(values)]);
    });
  }

  #readOut(output, at) {
    const { rows, keys } = this.joints[output];
    const row = rows.at(at === null ? -1 : at >> 1);
    keys.forEach((key, signal) => {
      const [low, high] = row ? this.#history.extremes(row, signal, output) : [];
      setText(key, number((low + high) / 2));
    });
  }

  #newJoint(output, signal) {
    const { outputs, modes } = this.about;
    const { name, limit } = outputs[output];
    const isLast = output === outputs.length - 1;
    const seconds = (_, times) => times.map((time) => (!isLast ? "" : time ? `${number(time)} s` : "0"));
    const options = {
      scales: { x: { time: false, range: () => [-byId("span").value, 0] }, y: { range: steadyRange(limit) } },
      axes: [axis({ size: isLast ? 22 : 6, space: 70, values: seconds }), axis({ size: 44, splits: roundValues })],
      series: [{}, ...LAYERS.map((signal) => line(SIGNALS[signal], { width: 1, pxAlign: 0 }))],
      cursor: { sync: { key: "joints" } },
      hooks: {
        drawAxes: [(plot) => shadeModes(plot, (at) => modes[this.joints[output].rows[at >> 1]?.[0] ?? 0])],
        setCursor: [(plot) => this.#readOut(output, plot.cursor.idx)],
      },
    };
    const chart = new Chart(`Feedforward and feedback of ${name}`, options, signal);
    const keys = SIGNALS.map((colorName) => element("span", { "data-color": colorName }));
    const title = element("b", { title: `${name}, limited to ±${number(limit)}` }, name);
    const caption = element("figcaption", {}, title, element("span", { class: "key" }, ...keys));
    return { figure: element("figure", {}, caption, chart.box), chart, keys, rows: [] };
  }
}

/** The extreme that is nearer to the point before comes first, so that a smooth signal stays a thin line. */
function envelope(history, rows, signal, output) {
  const values = [];
  for (const row of rows) {
    const [low, high] = history.extremes(row, signal, output);
    if (values.at(-1) > (low + high) / 2) values.push(high, low);
    else values.push(low, high);
  }
  return values;
}

/** Zero, and a round value on each side that has room for one. */
function roundValues(_, __, low, high) {
  const ends = [low, high].map((end) => {
    const decade = 10 ** Math.floor(Math.log10(Math.abs(end)));
    return Math.trunc(end / decade) * decade;
  });
  return [ends[0], 0, ends[1]].filter((value) => !value || Math.abs(value) > 0.22 * (high - low));
}

/** A range around zero that changes only when the signals leave it, or come to fill less than half of it. */
function steadyRange(limit) {
  let [low, high] = [0, 0];
  return (_, least, most) => {
    [least, most] = [Math.min(least, -limit / 1000), Math.max(most, limit / 1000)];
    if (least < low || most > high || most - least < (high - low) / 2) {
      [low, high] = [least - 0.08 * (most - least), most + 0.08 * (most - least)];
    }
    return [low, high];
  };
}
