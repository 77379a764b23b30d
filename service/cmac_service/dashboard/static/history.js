// What the page has been told of one model's past. hosting/recorder.py and trace.py say what the rows hold.

const KEPT_S = 1800;
const MOST_NUMBERS = 8e6; // Of one table: half an hour of a seven-joint arm.
const MOST_EVENTS = 2000;
const UPDATE_GAP_S = 5; // Without a loop, calls that are further apart are drawn as dots.
const LEAST_SILENCE_S = 1; // A loop that sends no tick for so long, and for three periods, has stopped.

/** Rows in the order of their times, which are seconds since 1970. `columns` gives each field's first column. */
class Table {
  times = [];
  rows = [];

  /** Rows that are more than `gapS` apart do not follow one another. */
  constructor(columns, gapS) {
    Object.assign(this, { columns, gapS });
  }

  /** A new connection is sent what the server holds, so rows may come a second time. */
  add(times = [], rows = []) {
    times.forEach(([time], at) => {
      if (time <= this.times.at(-1)) return;
      this.times.push(time);
      this.rows.push(rows[at]);
    });
    if (!rows.length) return;
    const excess = Math.max(this.after(this.times.at(-1) - KEPT_S), this.rows.length - MOST_NUMBERS / rows[0].length);
    for (const list of [this.times, this.rows]) list.splice(0, excess);
  }

  /** The place of the first row after this time. */
  after(time) {
    let [low, high] = [0, this.times.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.times[middle] > time) high = middle;
      else low = middle + 1;
    }
    return low;
  }

  /** The last rows, at most so many, in which this field was measured. */
  latest(field, most = 1) {
    const found = [];
    for (let at = this.rows.length - 1; at >= 0 && found.length < most; at--) {
      if (Number.isFinite(this.rows[at][this.columns[field]])) found.push(this.rows[at]);
    }
    return found;
  }
}

export class History {
  events = []; // Each has its time, its kind, a text, and the mode and `output_on` after it.
  now = 0; // By the server's clock.
  isCurrent = true; // False while no news can come.
  #eventCount = 0;

  constructor(about) {
    this.about = about;
    this.trace = new Table(about.trace, Math.max(LEAST_SILENCE_S, 3 / about.rate_hz));
    this.trend = new Table(about.trend, about.rate_hz ? this.trace.gapS : UPDATE_GAP_S);
  }

  add(news) {
    [this.now, this.isCurrent] = [news.now, true];
    this.trace.add(news.trace_times, news.trace);
    this.trend.add(news.trend_times, news.trend);
    if (news.event_count <= this.#eventCount) return;
    const events = [...this.events, ...news.events.slice(this.#eventCount - news.event_count)];
    this.events = events.sort((a, b) => a.time - b.time).slice(-MOST_EVENTS);
    this.#eventCount = news.event_count;
  }

  /** The times of the first and the last thing that a plot can show, or null if there is none. */
  get extent() {
    const marked = this.events.filter(({ kind }) => kind !== "start").map(({ time }) => time);
    const ends = [this.trace.times, this.trend.times, marked].flatMap((times) =>
      times.length ? [times[0], times.at(-1)] : [],
    );
    return ends.length ? [Math.min(...ends), Math.max(...ends)] : null;
  }

  get isStepping() {
    return this.isCurrent && this.now - this.trace.times.at(-1) < this.trace.gapS;
  }

  /** The verb whose latency matters most, of those that were called. */
  get verb() {
    const verbs = ["step", "update", "predict"].slice(this.about.rate_hz ? 0 : 1);
    return verbs.find((verb) => this.trend.latest(`${verb}_median_s`).length);
  }

  /** The desired state of each row of the trace's last `seconds`. */
  states(seconds) {
    const { times, rows, columns } = this.trace;
    const kept = rows.slice(this.trace.after(times.at(-1) - seconds));
    return kept.map((row) => row.subarray(columns.desired, columns.desired + this.about.inputs.length));
  }
}
