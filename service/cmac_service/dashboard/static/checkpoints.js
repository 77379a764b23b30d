// Saving a checkpoint and rolling back. Both name the content that the user was shown, so that the server
// refuses if another client has replaced it meanwhile.

import { modelPath, request } from "./api.js";
import { ask } from "./dialog.js";
import { element } from "./dom.js";
import { counted, dateAndTime } from "./format.js";

export async function checkpoint({ name }) {
  const save = async (snapshot, overwrite) => {
    const saved = await request("POST", modelPath(name, "snapshots"), { body: { name: snapshot || null, overwrite } });
    return { text: `Saved ${saved.name} at ${counted(saved.samples, "sample")}.` };
  };
  const field = element("input", { name: "snapshot", autocomplete: "off", autocapitalize: "off", spellcheck: "false" });
  const outcome = await ask({
    title: `Save a checkpoint of ${name}`,
    text: "One with a name is kept until it is deleted. Of those without, only the newest ten are kept.",
    fields: [element("label", {}, "Name ", field)],
    confirm: "Save",
    dangerous: false,
    async act({ snapshot }) {
      const old = (await snapshotsOf(name)).find((each) => each.name === snapshot && each.kind === "checkpoint");
      return old ? { old } : save(snapshot, false);
    },
  });
  if (!outcome?.old) return outcome;
  return ask({
    title: `Replace ${outcome.old.name}?`,
    text: `The checkpoint of that name (${describe(outcome.old)}) will be lost.`,
    confirm: "Replace",
    act: () => save(outcome.old.name, outcome.old.id ?? true),
  });
}

export async function rollBack({ name }) {
  const list = element("fieldset");
  let snapshots;
  const showList = async () => {
    snapshots = await snapshotsOf(name);
    list.replaceChildren(element("legend", {}, "To"), ...snapshots.map(choiceOf));
  };
  await showList();
  return ask({
    title: `Roll back ${name}?`,
    text:
      "All that it has learned since is dropped, and a running loop gets the older output. " +
      "The present state is kept as “undo”, in place of any earlier one.",
    fields: [list],
    confirm: "Roll back",
    async act({ snapshot }) {
      const { id } = snapshots.find((each) => each.name === snapshot);
      try {
        const status = await request("POST", modelPath(name, "snapshots", snapshot, "restore"), { body: { id } });
        return { text: `Rolled back to ${snapshot}, at ${counted(status.samples, "sample")}.`, status };
      } catch (error) {
        if (!["conflict", "unknown_snapshot"].includes(error.code)) throw error;
        await showList();
        throw new Error(`Nothing was rolled back: “${snapshot}” has changed since it was listed. This list is fresh`);
      }
    },
  });
}

function choiceOf(snapshot) {
  const choice = element("input", { type: "radio", name: "snapshot", value: snapshot.name, required: "" });
  choice.disabled = snapshot.samples === null;
  return element("label", {}, choice, snapshot.name, element("small", {}, describe(snapshot)));
}

/** The user's own before the automatic ones, and the newest first. */
async function snapshotsOf(name) {
  const { snapshots } = await request("GET", modelPath(name, "snapshots"));
  const isAutomatic = ({ kind }) => kind === "automatic";
  return snapshots.sort((a, b) => isAutomatic(a) - isAutomatic(b) || b.time - a.time);
}

function describe({ samples, time }) {
  return `${samples === null ? "unreadable" : counted(samples, "sample")}, ${dateAndTime(time)}`;
}
