// A model's state in words and figures, and whatever about it needs attention.

import { byId, element, setText } from "./dom.js";
import { clock, count, counted, duration, number } from "./format.js";

const IDLE_S = 3;
const GUARD = { learning: "Armed", frozen: "Off", shadow: "Off", tripped: "Tripped" };

export function showStatus({ status, now }, history) {
  const { name, inputs, outputs, learner, rate_hz } = history.about;
  const parts = [counted(inputs.length, "input"), counted(outputs.length, "output"), learner];
  if (rate_hz) parts.push(`${count(rate_hz)} Hz`);
  const lastCall = history.latest("time");
  if (now - lastCall > IDLE_S) parts.push(`idle since ${clock(lastCall)}`);
  setText(byId("name"), name);
  setText(byId("summary"), parts.join(" · "));
  setText(byId("mode"), status.mode);
  byId("mode").dataset.mode = status.mode;
  showFigures(figuresOf(status, history));
  showNotices(noticesOf(status));
}

/** Each is its label, its value, a detail, and a tone if it needs attention. */
function figuresOf(status, history) {
  const { rate_hz } = history.about;
  const stepping = (...entries) => (rate_hz ? entries : []);
  const guard = `${counted(status.trips, "trip")} · ${counted(status.load_changes, "load change")}`;
  const fill = `${Math.floor((100 * status.weights) / status.capacity)} % full`;
  const recycled = status.recycled ? ` · ${count(status.recycled)} recycled` : "";
  const verb = history.verb;
  return [
    ...stepping(["Guard", GUARD[status.mode], guard, status.mode === "tripped" && "bad"]),
    ["Samples", count(status.samples), `${count(status.clamped)} out of range`],
    ["Residual", status.samples ? number(status.residual) : "–", "RMS on new samples"],
    ["Latency", duration(history.latest(`${verb}_median_s`)), verb ? `median ${verb}` : "no calls yet"],
    ...stepping(["Lag", counted(status.lag, "tick"), `${counted(status.shed, "sample")} shed`, status.shed && "warn"]),
    ["Cells", count(status.cells), fill + recycled],
  ];
}

function showFigures(figures) {
  const list = byId("figures");
  if (list.children.length !== figures.length) {
    const tile = () => element("div", {}, element("dt"), element("dd"), element("dd"));
    list.replaceChildren(...figures.map(tile));
  }
  figures.forEach(([label, value, detail, tone], at) => {
    const tile = list.children[at];
    tile.className = `card ${tone || ""}`;
    [label, value, detail].forEach((text, part) => setText(tile.children[part], text));
  });
}

/** Each is its tone and its text. */
function noticesOf({ mode, reason, failure, storage, blocked, slowdown }) {
  return [
    mode === "tripped" && ["bad", `The guard has stopped learning and the feedforward. Reason: ${reason}.`],
    mode === "frozen" && reason && ["warn", `The model is frozen and silent: ${reason}.`],
    failure && ["bad", `The learner has ${failure}.`],
    storage.failure && ["bad", `What is learned now may not survive a restart: ${storage.failure}.`],
    blocked.length && ["warn", `Blocked, so nothing is learned: ${blocked.join(", ")}.`],
    slowdown >= 1.5 && ["warn", "The loop has been ringing, so the feedforward adapts more slowly."],
    ...storage.recovery.map((note) => ["warn", `At the start, ${note}.`]),
  ].filter(Boolean);
}

function showNotices(notices) {
  const made = notices.map(([tone, text]) => element("p", { class: `notice ${tone}` }, text));
  const box = byId("notices");
  if (box.textContent !== notices.map(([, text]) => text).join("")) box.replaceChildren(...made);
}
