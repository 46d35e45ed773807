// What differs between a fork and its source.

import { h } from "../../shared/dom.js";
import { diff } from "./diff.js";

/** @typedef {import("../types.js").Step} Step */
/** @typedef {import("../../shared/dom.js").Child} Child */

/** Each word, number or id is one piece, and so is each character between them. @param {string} text */
const piecesOf = (text) => text.match(/[\p{L}\p{M}\p{N}_-]+|./gsu) ?? [];

/**
 * `text`, with what `other` lacks marked.
 * @param {string} text
 * @param {string | null | undefined} other With none, nothing is marked.
 * @param {(stretch: string) => Child} view
 * @returns {Child}
 */
export function markDifferences(text, other, view) {
  if (!other) return view(text);
  return diff(piecesOf(other), piecesOf(text), String).map(({ change, items }) => {
    if (change === "removed") return null;
    return change === "added" ? h("mark", null, view(items.join(""))) : view(items.join(""));
  });
}

/** The step of `others` that matches `step`: the second lookup of one side goes with the second of the other. @param {Step} step @param {Step[]} own @param {Step[]} others */
export function counterpartOf(step, own, others) {
  /** @param {Step} other */
  const isAlike = ({ kind, name }) => kind === step.kind && (kind === "model" || name === step.name);
  return others.filter(isAlike)[own.filter(isAlike).indexOf(step)];
}
