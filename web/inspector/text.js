// Texts of any length, with the words that were searched for marked and the ids in them as links.

import { h } from "../shared/dom.js";
import { parseJson } from "../shared/json.js";
import { here, ID, linkToId } from "./address.js";
import { memo } from "./memo.js";

/** @typedef {import("../shared/dom.js").Child} Child */

/** How much of a text is laid out before its reader asks for the rest. */
const OPENING_CHARS = 1500;
/** How much is kept before a match that lies beyond a text's opening. */
const LEAD_CHARS = 300;
const MAX_MARKS = 200;

/** Scripts that put no space between words. */
const UNSPACED =
  /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}]/u;

/** Matches any whole word of a search, as one group. */
const patternOf = memo((/** @type {string | undefined} */ query) => {
  const words = query?.match(/[\p{L}\p{M}\p{N}_]+/gu)?.toSorted((one, other) => other.length - one.length);
  const wholes = words?.map((word) => (UNSPACED.test(word) ? word : `(?<![\\p{L}\\p{N}])${word}(?![\\p{L}\\p{N}])`));
  return wholes && new RegExp(`(${wholes.join("|")})`, "iu");
});

const searchedWords = () => patternOf(here.query.q);

/** @param {string} text @returns {Child} */
export function marked(text) {
  const words = searchedWords();
  if (!words) return text;
  const pieces = text.split(words);
  const first = pieces.slice(0, 2 * MAX_MARKS).map((piece, n) => (n % 2 ? h("mark", null, piece) : piece));
  return [first, pieces.slice(2 * MAX_MARKS).join("")];
}

/** @param {string} text @returns {Child} */
export function linked(text) {
  const pieces = text.split(new RegExp(`\\b(${ID.source})\\b`));
  return pieces.map((piece, n) => (n % 2 ? h("a", { href: linkToId(piece) }, piece) : marked(piece)));
}

/** A string as it is, and any other value as indented JSON. @param {unknown} value */
export const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value, null, 2));

/** Many tools give JSON in a string. This is its value, and any other value as it is. @param {unknown} value */
export function unquoted(value) {
  try {
    return typeof value === "string" && /^\s*[[{]/.test(value) ? parseJson(value) : value;
  } catch {
    return value;
  }
}

/** Which parts of a view its reader has opened. `version` changes with each, so a view can be kept until then. */
export class Folds {
  version = 0;
  /** @type {Set<string>} */
  #open = new Set();

  /** @param {() => void} redraw */
  constructor(redraw) {
    this.redraw = redraw;
  }

  /** @param {string} key */
  isOpen(key) {
    return this.#open.has(key);
  }

  /** @param {string} key */
  toggle(key) {
    if (!this.#open.delete(key)) this.#open.add(key);
    this.version++;
    this.redraw();
  }

  /** @param {string} key @param {Child} label */
  button(key, label) {
    return h("button.inline.fold", { "aria-expanded": this.isOpen(key), onclick: () => this.toggle(key) }, label);
  }

  /** A button, and beneath it a body that is built only once it is open. @param {string} key @param {Child} label @param {() => Child} body */
  section(key, label, body) {
    return h("div.stack.part", null, this.button(key, label), this.isOpen(key) && body());
  }

  /**
   * A long text shows its opening, or the stretch around the first word searched for, until it is opened.
   * @param {string} key
   * @param {string} text
   * @param {string} [tag]
   */
  text(key, text, tag = "p.words", most = OPENING_CHARS) {
    if (text.length <= most) return h(tag, null, marked(text));
    if (this.isOpen(key)) {
      return [h(tag, { class: "whole", tabindex: 0 }, marked(text)), this.button(key, "Show less")];
    }
    const words = searchedWords();
    const found = words ? text.search(words) : -1;
    const from = found > most - LEAD_CHARS / 2 ? Math.max(0, found - Math.min(LEAD_CHARS, most / 2)) : 0;
    const stretch = text.slice(from, from + most).replace(/^[\udc00-\udfff]|[\ud800-\udbff]$/g, "");
    return [
      h(tag, null, from > 0 && "…", marked(stretch), from + most < text.length && "…"),
      this.button(key, `Show all ${text.length.toLocaleString("en")} characters`),
    ];
  }
}
