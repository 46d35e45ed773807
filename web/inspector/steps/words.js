// A step's kind, state and figures in plain words.

import { h } from "../../shared/dom.js";
import { count } from "../../shared/words.js";
import { briefUsage } from "../usage.js";
import { span } from "../words.js";

/** @typedef {import("../types.js").Step} Step */

/** @type {Record<string, string>} */
const KINDS = { model: "Model", tool: "Tool", custom: "Step" };

/** @param {Step} step */
export const kindOf = ({ kind, outward }) => (outward ? "Outward" : (KINDS[kind] ?? kind));

/** Its label and tone. @param {Step} step @returns {[string, string]} */
export function stateOf({ state, interrupted, effect_state }) {
  if (state === "running") return ["Running", "accent"];
  // An outward step may have acted despite its error, and a bare "Failed" invites a second try.
  if (state === "uncertain" || effect_state === "uncertain") return ["Uncertain", "brass"];
  if (effect_state === "refused") return ["Did not happen", "bad"];
  if (state === "failed" && effect_state === "accepted") return ["Failed, but sent", "bad"];
  if (state === "failed") return [interrupted ? "Interrupted" : "Failed", "bad"];
  return ["Done", "good"];
}

/** @param {Step} step */
export function stateChip(step) {
  const [label, tone] = stateOf(step);
  return h("span.chip", { class: tone }, step.state === "running" && h("span.dot.busy"), label);
}

/** @param {import("./previews.js").Preview} preview */
export const leftOutChip = ({ leftOut }) =>
  leftOut > 0 && h("span.chip.brass", null, `${count(leftOut, "message")} left out`);

/** @param {Step} step */
export const kindTag = (step) => h("span.kind", { class: step.outward ? "outward" : step.kind }, kindOf(step));

/** @param {Step} step @param {number} now */
export const tookOf = ({ started_at, ended_at }, now) =>
  span((ended_at ? Date.parse(ended_at) : now) - Date.parse(started_at));

/** Its time, tokens and cost on one line. @param {Step} step @param {number} now */
export const figuresOf = (step, now) => [tookOf(step, now), briefUsage(step.usage)].filter(Boolean).join(" · ");
