// What every page is given: the session, reads that keep themselves fresh, and acts that report how they went.

import { Problem } from "../shared/api.js";
import { adjust } from "./address.js";

/** @typedef {import("../shared/dom.js").Child} Child */
/** @typedef {(shell: Shell, id: string, left: AbortSignal) => () => Child} Page Sets a page up, and gives its view. */
/**
 * `value` is the last that was read, which is `stale` while it belongs to another key.
 * @template T
 * @typedef {{value?: T, stale: boolean, trouble?: Error}} Reading
 */

const RETRY = 2_000;
const RETRY_REFUSED = 10_000;
const TOAST = 5_000;

export class Shell {
  /** @type {{text: string, failed: boolean} | null} */
  toast = null;
  #toastTimer = 0;
  #acts = 0;
  /** @type {Set<string>} */
  #posting = new Set();

  /** @param {import("../shared/session.js").Session} session @param {() => void} redraw */
  constructor(session, redraw) {
    this.session = session;
    this.api = session.api;
    this.redraw = redraw;
  }

  /** @param {import("./address.js").Changes} changes */
  adjust(changes) {
    adjust(changes);
    this.redraw();
  }

  /**
   * Gives a function for a view to call with what it wants now. One read is in flight at a time, so a slider skips the
   * places that it passed meanwhile. A hidden tab draws nothing, and so reads nothing.
   * @template K, T
   * @param {(key: K) => Promise<T>} load
   * @param {number} [every] Reads again after this many milliseconds, and after each act.
   * @returns {(key: K) => Reading<T>}
   */
  reader(load, every) {
    /** @type {{id?: string, value?: T}} */
    let held = {};
    /** @type {{id?: string, trouble?: Error, due: number, acts: number}} */
    let last = { due: 0, acts: 0 };
    let loading = false;

    /** @param {K} key @param {string} id */
    const read = async (key, id) => {
      const acts = this.#acts;
      loading = true;
      try {
        held = { id, value: await load(key) };
        last = { id, acts, due: performance.now() + (every ?? Infinity) };
      } catch (error) {
        // A refusal stands, unless this is a view that keeps itself fresh. Any other failure may pass.
        const isRefusal = error instanceof Problem && !error.passing && error.status < 500;
        const pause = isRefusal ? Math.max(every ?? Infinity, RETRY_REFUSED) : RETRY;
        last = { id, acts, due: performance.now() + pause, trouble: /** @type {Error} */ (error) };
      }
      loading = false;
      this.redraw();
    };

    return (key) => {
      const id = JSON.stringify(key) ?? "";
      const outdated = performance.now() >= last.due || (every !== undefined && last.acts !== this.#acts);
      if (!loading && (id !== last.id || outdated)) read(key, id);
      return { value: held.value, stale: held.id !== id, trouble: id === last.id ? last.trouble : undefined };
    };
  }

  /**
   * Gives the answer, or nothing if it failed or the same post is already on its way.
   * @param {string} path
   * @param {object} body
   * @param {string} [done] What to say afterwards.
   */
  async post(path, body, done) {
    const request = JSON.stringify([path, body]);
    if (this.#posting.has(request)) return;
    this.#posting.add(request);
    const answer = await this.attempt(this.api.post(path, body), done);
    this.#posting.delete(request);
    this.#acts++;
    return answer;
  }

  /** @template T @param {Promise<T>} act @param {string} [done] @returns {Promise<T | undefined>} */
  async attempt(act, done) {
    try {
      const answer = await act;
      this.say(done);
      return answer;
    } catch (error) {
      this.say(/** @type {Error} */ (error).message, true);
    }
  }

  /** A failure stays until it is dismissed. @param {string} [text] */
  say(text, failed = false) {
    clearTimeout(this.#toastTimer);
    this.toast = text ? { text, failed } : null;
    if (text && !failed) this.#toastTimer = setTimeout(() => this.say(), TOAST);
    this.redraw();
  }
}
