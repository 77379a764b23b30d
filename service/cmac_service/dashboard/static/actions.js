// Freeze, shadow, resume, checkpoint and roll back. What loses data or switches the feedforward asks first.

import { modelPath, request } from "./api.js";
import { ask, dismiss } from "./dialog.js";
import { byId, element, say } from "./dom.js";
import { clock, counted, dateAndTime } from "./format.js";

const ROLES = ["read", "control", "admin"];
const NAME_PATTERN = String.raw`[A-Za-z0-9]([A-Za-z0-9._\-]{0,62}[A-Za-z0-9_\-])?`;
const COMES_ON = "Its feedforward is off now. It will come on, and act on the robot.";

/** `run` gives what to tell the user, or nothing if the user has cancelled. */
const ACTIONS = {
  freeze: { role: "control", run: freeze, leadsTo: "frozen" },
  shadow: { role: "control", run: shadow, leadsTo: "shadow" },
  resume: { role: "control", run: resume, leadsTo: "learning" },
  checkpoint: { role: "control", run: checkpoint },
  rollback: { role: "admin", run: rollBack },
};

export class Actions {
  #status = null;
  #role = null;
  #running = new Set();

  constructor(about, signal) {
    this.signal = signal;
    byId("shadow").hidden = !about.rate_hz;
    say(byId("outcome"), "");
    for (const [id, action] of Object.entries(ACTIONS)) byId(id).onclick = () => this.#run(action);
    signal.addEventListener("abort", dismiss);
  }

  /** `status` is null while the model is out of reach. A question that no longer fits is withdrawn. */
  show(status, role) {
    const isAboutMode = [...this.#running].some(({ leadsTo }) => leadsTo);
    if (!status || (isAboutMode && status.mode !== this.#status?.mode)) dismiss();
    [this.#status, this.#role] = [status, role];
    this.#showButtons();
  }

  #showButtons() {
    for (const [id, action] of Object.entries(ACTIONS)) {
      const obstacle = this.#obstacle(action);
      byId(id).ariaDisabled = obstacle ? "true" : null; // A disabled button would drop the keyboard's focus.
      byId(id).title = obstacle ?? "";
    }
  }

  #obstacle({ role, leadsTo }) {
    if (!this.#status) return "The model is out of reach";
    if (ROLES.indexOf(this.#role) < ROLES.indexOf(role)) return `This needs a token with the ${role} role`;
    if (this.#status.mode === leadsTo) return `The model's mode is ${leadsTo} already`;
    return this.#running.size && leadsTo !== "frozen" ? "Another action is under way" : null;
  }

  async #run(action) {
    if (this.#obstacle(action) || this.#running.has(action)) return;
    this.#running.add(action);
    this.#showButtons();
    try {
      const outcome = await action.run(this.#status);
      if (outcome) this.#tell(outcome, "notice");
    } catch (error) {
      this.#tell(`Failed: ${error.message}.`, "notice bad");
    } finally {
      this.#running.delete(action);
    }
  }

  #tell(text, look) {
    if (this.signal.aborted) return;
    byId("outcome").className = look;
    say(byId("outcome"), `${clock(Date.now() / 1000)} ${text}`);
  }
}

async function freeze({ name }) {
  const status = await request("POST", modelPath(name, "freeze"));
  if (status.mode === "tripped") return "It stays tripped until it is resumed.";
  return `Frozen at ${counted(status.samples, "sample")}.`;
}

async function shadow({ name }) {
  const text = "It goes on learning while its feedforward fades to zero. Your feedback must then carry the load alone.";
  if (!(await ask({ title: `Put ${name} in shadow mode?`, text, confirm: "Shadow" }))) return;
  await request("POST", modelPath(name, "shadow"));
  return "Put in shadow mode.";
}

async function resume({ name, mode, reason }) {
  const text = mode === "tripped" ? `${COMES_ON} Remove the cause of the trip first: ${reason}.` : COMES_ON;
  const isOn = mode === "frozen" && !reason;
  if (!isOn && !(await ask({ title: `Resume ${name}?`, text, confirm: "Resume" }))) return;
  await request("POST", modelPath(name, "resume"));
  return "Resumed.";
}

async function checkpoint({ name }) {
  const title = "Letters, digits, '_', '-' and '.', starting with a letter or a digit";
  const field = element("input", { name: "name", pattern: NAME_PATTERN, title, autocomplete: "off" });
  const answer = await ask({
    title: `Save a checkpoint of ${name}`,
    text: "One with a name is kept until it is deleted. Of those without, only the newest ten are kept.",
    fields: [element("label", {}, "Name ", field)],
    confirm: "Save",
    dangerous: false,
  });
  if (!answer) return;
  const old = answer.name && (await snapshotsOf(name)).find((snapshot) => snapshot.name === answer.name);
  if (old) {
    const text = `The checkpoint of that name (${describe(old)}) will be lost.`;
    if (!(await ask({ title: `Replace ${old.name}?`, text, confirm: "Replace" }))) return;
  }
  const saved = await request("POST", modelPath(name, "snapshots"), { body: { name: answer.name || null } });
  return `Saved ${saved.name} at ${counted(saved.samples, "sample")}.`;
}

async function rollBack({ name }) {
  const choices = (await snapshotsOf(name)).map((snapshot) => {
    const choice = element("input", { type: "radio", name: "snapshot", value: snapshot.name, required: "" });
    return element("label", {}, choice, snapshot.name, element("small", {}, describe(snapshot)));
  });
  const answer = await ask({
    title: `Roll back ${name}?`,
    text:
      "All that it has learned since is dropped, and a running loop gets the older feedforward. " +
      "The present state is kept as the checkpoint “undo”, in place of any earlier one.",
    fields: [element("fieldset", {}, element("legend", {}, "To"), ...choices)],
    confirm: "Roll back",
  });
  if (!answer) return;
  const status = await request("POST", modelPath(name, "snapshots", answer.snapshot, "restore"));
  return `Rolled back to ${answer.snapshot}, at ${counted(status.samples, "sample")}.`;
}

/** The user's own before the automatic ones, and the newest first. */
async function snapshotsOf(name) {
  const { snapshots } = await request("GET", modelPath(name, "snapshots"));
  const isAutomatic = (snapshot) => snapshot.name.startsWith("auto-");
  return snapshots.sort((a, b) => isAutomatic(a) - isAutomatic(b) || b.time - a.time);
}

function describe({ samples, time }) {
  return `${samples === null ? "unreadable" : counted(samples, "sample")}, ${dateAndTime(time)}`;
}
