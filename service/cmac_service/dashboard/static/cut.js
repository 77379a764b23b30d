// The controls that choose a slice: an output, one or two inputs, and values for the other inputs.

import { byId, element, setText } from "./dom.js";

const WHERE = {
  middle: "in the middle of their ranges",
  robot: "at a state that the robot was in",
  user: "at your values",
};

/** An arm starts on its first joint's position and velocity. A `y` of −1 is no second axis. */
export function firstCutChoice({ inputs, joints }) {
  const [x, y] = joints[0] ?? [0, inputs.length === 2 ? 1 : -1];
  return {
    output: 0,
    x,
    y,
    at: inputs.map((input) => rounded((input.min + input.max) / 2, input)),
    where: "middle",
    isOpen: false,
  };
}

export const withItsUnit = ({ name, unit }) => (unit ? `${name}, ${unit}` : name);

export class Cut {
  #present = null;

  /** `choice` is changed in place, so that it outlives the controls. `onChange` is called after each change. */
  constructor({ inputs, outputs, joints }, choice, onChange) {
    Object.assign(this, { inputs, choice, onChange });
    const options = (columns) => columns.map(({ name }, at) => new Option(name, at));
    byId("slice-output").replaceChildren(...options(outputs));
    byId("slice-x").replaceChildren(...options(inputs));
    byId("slice-y").replaceChildren(new Option("nothing else", -1), ...options(inputs));
    byId("slice-second").hidden = inputs.length < 2;
    byId("hold-at-robot").onclick = () => this.#holdAtRobot();
    byId("held").open = choice.isOpen;
    byId("held").ontoggle = () => (choice.isOpen = byId("held").open);
    for (const axis of ["x", "y"])
      byId(`slice-${axis}`).onchange = ({ target }) => this.#change({ [axis]: Number(target.value) });
    byId("slice-output").onchange = ({ target }) => {
      // An axis that is the last joint's own position or velocity becomes this joint's.
      const moved = (axis) => joints[target.value]?.[joints[choice.output].indexOf(axis)] ?? axis;
      this.#change({ output: Number(target.value), x: moved(choice.x), y: moved(choice.y) });
    };
    this.fields = inputs.map((input, place) => this.#newField(input, place));
    byId("held-values").replaceChildren(...this.fields.map((field) => field.parentElement));
    this.#arrange();
  }

  get axes() {
    return [this.choice.x, this.choice.y].filter((axis) => axis >= 0);
  }

  /** As the server takes it. The axes' own values are zero, so that equal slices are shared. */
  get wish() {
    const axes = this.axes;
    return { axes, at: this.choice.at.map((value, place) => (axes.includes(place) ? 0 : value)) };
  }

  /** The slice goes through the first state that the robot is seen in. */
  follow(present) {
    this.#present = present;
    byId("hold-at-robot").hidden = !present;
    if (present && this.choice.where === "middle") this.#holdAtRobot();
  }

  #holdAtRobot() {
    this.#change({ at: this.inputs.map((input, place) => rounded(this.#present[place], input)), where: "robot" });
  }

  #change(changes) {
    Object.assign(this.choice, changes);
    if (this.choice.y === this.choice.x) this.choice.y = -1;
    this.#arrange();
    this.onChange();
  }

  #arrange() {
    const { choice, axes } = this;
    for (const key of ["output", "x", "y"]) byId(`slice-${key}`).value = choice[key];
    for (const option of byId("slice-y").options) option.disabled = Number(option.value) === choice.x;
    this.fields.forEach((field, place) => {
      field.value = choice.at[place];
      field.parentElement.hidden = axes.includes(place);
    });
    setText(byId("held-at"), WHERE[choice.where]);
    byId("held").hidden = axes.length === this.inputs.length;
  }

  #newField(input, place) {
    const { min, max, periodic } = input;
    const field = element("input", { type: "number", step: "any", required: "", ...(!periodic && { min, max }) });
    field.onchange = () => {
      if (field.reportValidity()) this.#change({ at: this.choice.at.with(place, field.valueAsNumber), where: "user" });
    };
    element("label", {}, withItsUnit(input), field);
    return field;
  }
}

/** To about a thousandth of the input's range, and within it. */
function rounded(value, { min, max, periodic }) {
  const short = Number(value.toFixed(Math.max(0, Math.ceil(3 - Math.log10(max - min)))));
  return periodic ? short : Math.min(max, Math.max(min, short));
}
