// Is the robot better? Each joint's tracking error with the output off and now, and their ratio.

import { byId, element, setText } from "./dom.js";
import { number, resolved, significant, timeOfDay, withUnit } from "./format.js";
import { byUnit, errorScales, rms } from "./units.js";

const LATELY_S = 4.25; // The status's `tracking_error` looks back about so far.
const ESTIMATE_ROWS = 4 * LATELY_S; // Of the trend.
const CLEAR_RATIO = 1.15; // Two stretches of one motion differ by nearly so much.

const toneOf = (ratio) => (ratio >= CLEAR_RATIO ? "good" : ratio <= 1 / CLEAR_RATIO ? "bad" : "");
const times = (ratio) => significant(Math.max(ratio, 1 / ratio), ratio >= 100 ? 3 : 2);
const marked = (text, isEstimate) => (isEstimate && text !== "–" ? `≈ ${text}` : text);

export class Verdict {
  constructor(history) {
    const { about } = history;
    Object.assign(this, { history, errorScales: errorScales(about) });
    this.hasTorque = about.command !== "position";
    this.rows = (about.rate_hz ? about.outputs : []).map(({ name }) => {
      const [off, now, ratio, bar, outside] = [0, 1, 2, 3, 4].map(() => element("td"));
      bar.className = "bar";
      outside.hidden = !this.hasTorque;
      const line = element("tr", {}, element("th", { scope: "row" }, name), off, now, ratio, bar, outside);
      return { line, off, now, ratio, bar, outside };
    });
    byId("verdict").hidden = !about.rate_hz;
    byId("outside-head").hidden = !this.hasTorque;
    byId("joint-rows").replaceChildren(...this.rows.map(({ line }) => line));
  }

  show(status) {
    if (!this.rows.length) return;
    const { trace, isStepping } = this.history;
    const hasRun = trace.rows.length > 0 && Boolean(status.tracking_error);
    byId("joint-table").hidden = byId("verdict-basis").hidden = !hasRun;
    if (!hasRun) return this.#head("No loop yet", "The tracking error appears here once a loop calls step.");
    const errors = this.#errorsOf(status);
    const end = trace.times.at(-1);
    const hasContact = trace.rows.slice(trace.after(end - LATELY_S)).some((row) => row[trace.columns.contact]);
    const [title, detail, tone] = this.#summaryOf(status, errors);
    const remarks = [
      hasContact && status.output_on && "A contact counts in this.",
      !isStepping &&
        (this.history.isCurrent ? `The loop stopped at ${timeOfDay(end)}.` : `This is from ${timeOfDay(end)}.`),
    ];
    this.#head(title, [detail, ...remarks].filter(Boolean).join(" "), tone);
    setText(byId("now-head"), isStepping ? "Now" : "Last");
    setText(byId("verdict-basis"), basisOf(status, this.hasTorque, this.history.events));
    this.#showRows(status, errors);
  }

  #errorsOf({ tracking_error: now, tracking_error_off: measured, tracking_estimated, output_on }) {
    const { trend } = this.history;
    const rows = trend.latest("error_off", ESTIMATE_ROWS);
    const off = measured ?? now.map((_, joint) => rms(rows.map((row) => row[trend.columns.error_off + joint])));
    const ratios = now.map((error, joint) => (output_on ? off[joint] / error : NaN));
    return { now, off, ratios, isOffEstimate: tracking_estimated || !measured };
  }

  /** Where joints differ in their unit, the unit with the least gain speaks for the robot. */
  #summaryOf({ output_on, tracking_estimated }, { now, off, ratios, isOffEstimate }) {
    const groups = byUnit(this.errorScales).map(({ unit, rmsOf }) => {
      const [before, after] = [off, now].map((errors) => rmsOf((joint) => errors[joint]));
      const write = (value, isEstimate) => marked(withUnit(number(value), unit), isEstimate);
      return { ratio: before / after, before: write(before, isOffEstimate), after: write(after, tracking_estimated) };
    });
    if (!output_on) {
      return [
        "The output is off",
        `The robot tracks to ${groups.map(({ after }) => after).join(" and ")} RMS on its own.`,
      ];
    }
    const changes = groups.map(({ before, after }) => `from ${before} to ${after}`).join(", and ");
    const worse = this.history.about.outputs
      .filter((_, joint) => toneOf(ratios[joint]) === "bad")
      .map(({ name }) => name);
    const detail = `The RMS tracking error went ${changes}.${worse.length ? ` It is worse on ${worse.join(", ")}.` : ""}`;
    const ratio = Math.min(...groups.map((group) => group.ratio));
    if (!(ratio > 0 && ratio < Infinity)) return ["Nothing to compare yet", detail];
    const tone = toneOf(ratio);
    if (!tone) return ["About the same", detail];
    const title = `${times(ratio)} times ${tone === "good" ? "better" : "worse"}`;
    return [
      isOffEstimate ? `${marked(title, true)}, estimated` : title,
      detail,
      tone === "good" && worse.length ? "warn" : tone,
    ];
  }

  #showRows(status, { now, off, ratios, isOffEstimate }) {
    const longest = Math.max(1, ...ratios.map((ratio) => Math.abs(Math.log10(ratio))).filter(Number.isFinite));
    this.rows.forEach((row, joint) => {
      const write = (value, { unit, factor }) => withUnit(number((value ?? NaN) * factor), unit);
      const [scale, ratio] = [this.errorScales[joint], ratios[joint]];
      const isKnown = ratio > 0 && ratio < Infinity;
      setText(row.off, marked(write(off[joint], scale), isOffEstimate));
      setText(row.now, marked(write(now[joint], scale), status.tracking_estimated));
      setText(row.ratio, isKnown ? marked(`${significant(ratio, ratio >= 100 ? 3 : 2)}×`, isOffEstimate) : "–");
      const { limit, unit } = this.history.about.outputs[joint];
      setText(row.outside, withUnit(resolved(status.outside_torque[joint], limit / 1000), unit));
      row.line.className = isKnown ? toneOf(ratio) : "";
      row.bar.style.setProperty("--length", isKnown ? Math.abs(Math.log10(ratio)) / longest : 0);
    });
  }

  #head(title, detail, tone = "") {
    setText(byId("verdict-title"), title);
    setText(byId("verdict-detail"), detail);
    byId("verdict-title").className = tone;
  }
}

function basisOf({ tracking_estimated, tracking_error_off }, hasTorque, events) {
  const last = events.findLast(({ kind, mode }) => kind === "load" || mode === "shadow" || mode === "tripped");
  const isOtherLoad = ["learning", "frozen"].includes(last?.mode);
  const source = hasTorque
    ? "the error that your gains would need to give the feedforward"
    : "the error plus the offset";
  return [
    tracking_error_off
      ? `“Output off” is from when the output was last off${isOtherLoad ? ", with another load" : ""}. It compares well only on a like motion.`
      : `≈ “Output off” is an estimate: ${source}. Run in shadow mode to measure it.`,
    tracking_estimated &&
      "≈ The errors are estimated from your feedback and gains. Pass position to step to measure them.",
  ]
    .filter(Boolean)
    .join(" ");
}
