// One errand of three steps, and what the outside world saw of it.

import assert from "node:assert/strict";

/** A read, an outward step, and another read. */
export const STEPS = ["look", "send", "file"];

export class Job {
  /** Each call that reached the outside world, by its step's name. A model's requests are `ask 1`, `ask 2` and so on. */
  calls = [];
  /** The root of each attempt. */
  attempts = [];

  /** @param {string} brief @param {string} bot @param {string} [stopsAt] A step and a boundary, as `send: after the call`. */
  constructor(brief, bot, stopsAt) {
    Object.assign(this, { brief, bot, stopsAt });
  }

  count(name) {
    return this.calls.filter((call) => call === name).length;
  }

  /** Whether it waits at `stopsAt`, or has been let go from there. */
  get hasStopped() {
    return this.release !== undefined;
  }

  /** The first to come to `stopsAt` waits for `release`. Gives whether the caller is still alive. */
  async passes(step, boundary) {
    if (this.hasStopped || this.stopsAt !== `${step}: ${boundary}`) return true;
    return new Promise((resolve) => {
      this.release = resolve;
    });
  }

  /** Makes a step's call, and gives its output. */
  call(step) {
    assert.ok(STEPS.includes(step));
    this.calls.push(step);
    return `${step} is done for ${this.brief}`;
  }
}
