// The controls that choose a slice: an output, one or two inputs, and values for the other inputs.

import { byId, element, setText } from "./dom.js";

export class Cut {
  #at;
  #isPlaced = false; // By the user, or at the robot.
  #present = null;

  /** `onChange` is called when the choice is another one. */
  constructor({ inputs, outputs, joints }, onChange) {
    Object.assign(this, { inputs, onChange });
    const options = (columns) => columns.map(({ name }, at) => new Option(name, at));
    byId("slice-output").replaceChildren(...options(outputs));
    byId("slice-x").replaceChildren(...options(inputs));
    byId("slice-y").replaceChildren(new Option("nothing else", -1), ...options(inputs));
    [byId("slice-x").value, byId("slice-y").value] = joints[0] ?? [0, inputs.length === 2 ? 1 : -1];
    byId("slice-second").hidden = inputs.length < 2;
    byId("hold-at-robot").hidden = true;
    byId("hold-at-robot").onclick = () => this.#holdAtRobot();
    byId("slice-x").onchange = byId("slice-y").onchange = () => this.#change();
    let lastOutput = 0;
    byId("slice-output").onchange = () => {
      // An axis that is the last joint's own position or velocity becomes this joint's.
      for (const axis of [byId("slice-x"), byId("slice-y")]) {
        axis.value = joints[this.output]?.[joints[lastOutput].indexOf(Number(axis.value))] ?? axis.value;
      }
      lastOutput = this.output;
      this.#change();
    };
    this.fields = inputs.map((input, place) => this.#newField(input, place));
    byId("held-values").replaceChildren(...this.fields.map((field) => field.parentElement));
    this.#hold(inputs.map(({ min, max }) => (min + max) / 2), "in the middle of their ranges");
    this.#arrange();
  }

  get output() {
    return Number(byId("slice-output").value);
  }

  get axes() {
    return [Number(byId("slice-x").value), Number(byId("slice-y").value)].filter((axis) => axis >= 0);
  }

  /** As the server takes it. The axes' own values are zero, so that equal slices are shared. */
  get wish() {
    const axes = this.axes;
    return { axes, at: this.#at.map((value, place) => (axes.includes(place) ? 0 : value)) };
  }

  /** The slice goes through the first state that the robot is seen in. */
  follow(present) {
    this.#present = present;
    byId("hold-at-robot").hidden = !present;
    if (present && !this.#isPlaced) this.#holdAtRobot();
  }

  #holdAtRobot() {
    this.#isPlaced = true;
    this.#hold([...this.#present], "at a state that the robot was in");
    this.#change();
  }

  #hold(values, where) {
    this.#at = values.map((value, place) => rounded(value, this.inputs[place]));
    this.fields.forEach((field, place) => (field.value = this.#at[place]));
    setText(byId("held-at"), where);
  }

  #change() {
    this.#arrange();
    this.onChange();
  }

  #arrange() {
    const [x, y] = [byId("slice-x"), byId("slice-y")];
    if (y.value === x.value) y.value = -1;
    for (const option of y.options) option.disabled = option.value === x.value;
    const axes = this.axes;
    this.fields.forEach((field, place) => (field.parentElement.hidden = axes.includes(place)));
    byId("held").hidden = axes.length === this.inputs.length;
  }

  #newField({ name, min, max, periodic }, place) {
    const field = element("input", { type: "number", step: "any", required: "", ...(!periodic && { min, max }) });
    field.onchange = () => {
      if (!field.reportValidity()) return;
      this.#at[place] = field.valueAsNumber;
      this.#isPlaced = true;
      setText(byId("held-at"), "at your values");
      this.#change();
    };
    element("label", {}, name, field);
    return field;
  }
}

/** To about a thousandth of the input's range, and within it. */
function rounded(value, { min, max, periodic }) {
  const short = Number(value.toFixed(Math.max(0, Math.ceil(3 - Math.log10(max - min)))));
  return periodic ? short : Math.min(max, Math.max(min, short));
}
