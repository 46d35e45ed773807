// A tree's steps: reading them, and how they stood at an earlier event.

import { route } from "../../shared/api.js";

/** @typedef {import("../types.js").Step} Step */

const PAGE = 1000;

/** An interrupted step may yet report its usage, and an uncertain one be resolved. @param {Step} step */
const mayChange = ({ state, effect_state, interrupted }) =>
  interrupted || state === "running" || state === "uncertain" || effect_state === "uncertain";

/**
 * Gives a function that reads all of a tree's steps, oldest first. It asks again only for pages that may have changed.
 * @param {import("../../shared/api.js").Api} api
 * @param {string} root
 */
export function stepLoader(api, root) {
  /** By cursor. @type {Map<string | null, {steps: Step[], next: string | null}>} */
  const pages = new Map();
  return async () => {
    /** @type {Step[]} */
    const all = [];
    /** @type {string | null} */
    let after = null;
    do {
      /** @type {{steps: Step[], next: string | null}} */
      const page = pages.get(after) ?? (await api.get(route`v1/roots/${root}/steps`, { after, limit: PAGE }));
      if (page.next && !page.steps.some(mayChange)) pages.set(after, page);
      all.push(...page.steps);
      after = page.next;
    } while (after);
    return all;
  };
}

/**
 * @param {Step[]} steps
 * @param {number} seq
 * @param {Map<string, import("../history.js").Life>} lives As of `seq`. An outward step may be settled more than once.
 * @returns {Step[]}
 */
export function stepsAt(steps, seq, lives) {
  const effects = new Map([...lives.values()].flatMap((life) => life.effects.map(({ id, state }) => [id, state])));
  return steps
    .filter((step) => step.started_seq <= seq)
    .map((step) => {
      const effect_state = effects.get(step.id) ?? null;
      if (effect_state === "uncertain")
        return step.effect_state === "uncertain" ? step : { ...step, effect_state, state: "uncertain" };
      const hasEnded = effect_state ? effect_state !== "begun" : step.ended_seq !== null && step.ended_seq <= seq;
      if (hasEnded) return step;
      return { ...step, effect_state, state: "running", interrupted: false, ended_at: null, usage: null };
    });
}
