// The last five minutes: residual, latency, lag and weights in use.

import { Chart, axis, line, shadeModes } from "./chart.js";
import { byId, element, setText } from "./dom.js";
import { clock, count, duration, number } from "./format.js";
import { color } from "./theme.js";

const GAP_S = 5; // Lines are not drawn across a longer time without calls.
const LEAST_SPAN_S = 20;
const CLOCK_STEPS_S = [5, 10, 15, 30, 60, 120, 300];

/** Each line is its label, its colour and its column. */
function trendsOf({ rate_hz }, verb = "step") {
  const stepping = (...entries) => (rate_hz ? entries : []);
  return [
    {
      title: "Residual, RMS",
      write: number,
      log: true,
      lines: [["model", "residual", "residual"], ...stepping(["feedback", "feedback", "feedback"])],
    },
    {
      title: `Latency of ${verb}`,
      write: duration,
      log: true,
      lines: [["median", "model", `${verb}_median_s`], ["slowest", "feedback", `${verb}_slowest_s`]],
    },
    ...stepping({ title: "Lag of learning, ticks", write: count, lines: [["most", "model", "lag"]] }),
    { title: "Weights in use", write: count, lines: [["weights", "model", "weights"]] },
  ];
}

export class Trends {
  constructor(about, signal) {
    this.charts = trendsOf(about).map((trend) => new Trend(trend, about, signal));
    byId("trends").replaceChildren(...this.charts.map(({ figure }) => figure));
  }

  show(history) {
    const rows = history.trend.flatMap((row, at, all) =>
      at && row.time - all[at - 1].time > GAP_S ? [{ time: row.time - 0.01, mode: all[at - 1].mode }, row] : [row],
    );
    byId("trends").hidden = !rows.length;
    const verb = history.verb ?? (history.about.rate_hz ? "step" : "update");
    trendsOf(history.about, verb).forEach((trend, at) => this.charts[at].show(trend, rows));
  }
}

class Trend {
  #rows = [];
  #drawn = []; // The rows on the canvas, which lags while it is out of sight.

  constructor(trend, { modes }, signal) {
    const { title, write, log, lines } = trend;
    this.trend = trend;
    this.title = element("b", {}, title);
    this.keys = lines.map(([, colorName]) => element("span", { "data-color": colorName }));
    const ticks = (_, values) => values.map((value) => (value === null ? "" : write(value)));
    const options = {
      padding: [6, 26, 0, 0],
      scales: {
        x: { time: false, range: span },
        y: log ? { distr: 3, range: decades } : { range: (_, __, most) => [0, Math.max(4, 1.15 * most)] },
      },
      axes: [
        axis({ size: 20, space: 60, incrs: CLOCK_STEPS_S, values: (_, times) => times.map(clock) }),
        axis({ size: 48, space: 18, values: ticks, ...(log && { splits: fewDecades, filter: (_, all) => all }) }),
      ],
      series: [{}, ...lines.map(([, colorName]) => line(colorName, { points: lonePoints(colorName) }))],
      cursor: { sync: { key: "trends" } },
      hooks: {
        drawAxes: [(plot) => shadeModes(plot, (at) => modes[this.#drawn[at].mode])],
        setCursor: [(plot) => this.#readOut(plot.cursor.idx)],
      },
    };
    this.chart = new Chart(`${title}, over time`, options, signal);
    const caption = element("figcaption", {}, this.title, element("span", { class: "key" }, ...this.keys));
    this.figure = element("figure", { class: "card" }, caption, this.chart.box);
  }

  show(trend, rows) {
    [this.trend, this.#rows] = [trend, rows];
    setText(this.title, trend.title);
    this.#readOut(null);
    if (!rows.length) return;
    const drawable = (value) => (Number.isFinite(value) && (value > 0 || !trend.log) ? value : null);
    this.chart.show(() => {
      this.#drawn = rows;
      return [rows.map(({ time }) => time), ...trend.lines.map(([, , key]) => rows.map((row) => drawable(row[key])))];
    });
  }

  #readOut(at) {
    const row = this.#rows.at(at ?? -1);
    const { lines, write } = this.trend;
    lines.forEach(([label, , key], place) => setText(this.keys[place], `${label} ${write(row?.[key])}`));
  }
}

function span({ data: [times] }) {
  return [times[0], Math.max(times.at(-1), times[0] + LEAST_SPAN_S)];
}

function decades(_, least, most) {
  if (least === null) return [null, null];
  const low = Math.floor(Math.log10(least));
  return [10 ** low, 10 ** Math.max(low + 1, Math.ceil(Math.log10(most)))];
}

function fewDecades(_, __, least, most) {
  const [low, high] = [least, most].map((value) => Math.round(Math.log10(value)));
  const step = Math.ceil((high - low) / 4);
  return Array.from({ length: 1 + (high - low) / step }, (_, at) => 10 ** (high - at * step)).reverse();
}

/** A value without neighbours has no line, so it gets a dot. */
function lonePoints(colorName) {
  const filter = (plot, series) => {
    const values = plot.data[series];
    const isMissing = (at) => (values[at] ?? null) === null;
    return [...values.keys()].filter((at) => !isMissing(at) && isMissing(at - 1) && isMissing(at + 1));
  };
  return { show: false, size: 4, fill: () => color(colorName), filter };
}
