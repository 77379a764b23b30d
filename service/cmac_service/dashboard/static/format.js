// Numbers and times as text. What was not measured is a dash.

const known = (write) => (value) => (Number.isFinite(value) ? write(value) : "–");

/** At most `digits` significant digits, with an exponent only for the very small and the very large. */
export function significant(value, digits) {
  const rounded = Number(value.toPrecision(digits));
  const size = Math.abs(rounded);
  return (size && (size < 1e-3 || size >= 1e6) ? rounded.toExponential() : String(rounded)).replaceAll("-", "−");
}

export const number = known((value) => significant(value, 3));

const grouped = new Intl.NumberFormat("en");
export const count = known((value) => grouped.format(value));

export const duration = known((seconds) => {
  if (seconds >= 1 || !seconds) return `${number(seconds)} s`;
  return seconds >= 1e-3 ? `${number(seconds * 1e3)} ms` : `${number(seconds * 1e6)} µs`;
});

export const counted = (amount, noun) => `${count(amount)} ${noun}${amount === 1 ? "" : "s"}`;

/** The local time of day, from seconds since 1970. */
export const clock = (seconds) => new Date(seconds * 1000).toTimeString().slice(0, 8);

export const dateAndTime = (seconds) => new Date(seconds * 1000).toLocaleString("sv"); // 2027-01-31 14:05:09
