// What the page has been told of one model's past. hosting/recorder.py says what the rows hold.

const TRACE_ROWS = 6000; // Two minutes, for the robot's trail.
const TREND_S = 300;

export class History {
  trace = [];
  traceEnd = 0; // The number of the row after the last.
  trend = []; // Objects, with a key for each of `about.trend_columns`.

  constructor(about) {
    this.about = about;
    this.rowSeconds = about.stride / about.rate_hz;
  }

  add({ trace, trace_end, trend }) {
    const follows = trace_end - trace.length === this.traceEnd;
    this.trace = (follows ? this.trace.concat(trace) : trace).slice(-TRACE_ROWS);
    this.traceEnd = trace_end;
    for (const row of trend) {
      this.trend.push(Object.fromEntries(this.about.trend_columns.map((name, column) => [name, row[column]])));
    }
    while (this.trend.length && this.trend[0].time < this.trend.at(-1).time - TREND_S) this.trend.shift();
  }

  /** The latest of a trend's column that was measured. */
  latest(column) {
    return this.trend.findLast((row) => Number.isFinite(row[column]))?.[column];
  }

  /** The verb whose latency matters most, of those that were called. */
  get verb() {
    return ["step", "update", "predict"].find((verb) => this.latest(`${verb}_median_s`) !== undefined);
  }

  /** The desired state of the last tick, if there was one. */
  get present() {
    return this.trace.at(-1)?.subarray(1, 1 + this.about.inputs.length);
  }

  /** The values that an input has taken. */
  trail(input) {
    return this.trace.map((row) => row[1 + input]);
  }

  /** In a row of the trace: the lowest and highest feedforward (0), feedback (1) or residual (2) of an output. */
  extremes(row, signal, output) {
    const outputs = this.about.outputs.length;
    const lowest = 1 + this.about.inputs.length + signal * outputs + output;
    return [row[lowest], row[lowest + 3 * outputs]];
  }
}
