// The units in which errors and outputs are shown. A scale is a unit, and the factor from the model's to it.

const THOUSANDTHS = new Map([
  ["rad", "mrad"],
  ["m", "mm"],
]);

function scale(unit) {
  return THOUSANDTHS.has(unit) ? { unit: THOUSANDTHS.get(unit), factor: 1000 } : { unit: unit ?? "", factor: 1 };
}

export const outputScales = ({ outputs }) => outputs.map(({ unit }) => scale(unit));

export const errorScales = ({ inputs, outputs, joints }) =>
  outputs.map((_, at) => scale(inputs[joints[at]?.[0]]?.unit));

export const rms = (values) => Math.sqrt(values.reduce((sum, value) => sum + value * value, 0) / values.length);

/** For each unit among the scales: `rmsOf(value)`, the RMS of `value(place)` over the places that have it. */
export function byUnit(scales) {
  return [...new Set(scales.map(({ unit }) => unit))].map((unit) => {
    const places = [...scales.keys()].filter((place) => scales[place].unit === unit);
    return { unit, rmsOf: (value) => rms(places.map((place) => (value(place) ?? NaN) * scales[place].factor)) };
  });
}
