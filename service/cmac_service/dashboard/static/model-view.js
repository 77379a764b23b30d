// One model's page: its history, and the panels that show it.

import { Actions } from "./actions.js";
import { History } from "./history.js";
import { Joints } from "./joints.js";
import { Slice } from "./slice.js";
import { showStatus } from "./status.js";
import { Trends } from "./trends.js";

export class ModelView {
  status = null;
  #life = new AbortController();

  constructor(about, onWish) {
    const signal = this.#life.signal;
    this.about = about;
    this.history = new History(about);
    this.trends = new Trends(about, signal);
    this.joints = new Joints(about, signal);
    this.slice = new Slice(about, onWish, signal);
    this.actions = new Actions(about, signal);
  }

  /** The server starts again from the oldest that it has. The user's choices stay. */
  restart() {
    this.history = new History(this.about);
  }

  take(news) {
    const isFirst = !this.history.trend.length;
    this.status = news.status;
    this.history.add(news);
    showStatus(news, this.history);
    if (isFirst || news.trend.length) this.trends.show(this.history);
    this.joints.show(this.history);
    this.slice.follow(this.history, this.status);
  }

  close() {
    this.#life.abort();
  }
}
