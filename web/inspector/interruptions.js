// An interrupted assignment's detail says how its effects stood at that moment. This says how they have turned out.

import { route } from "../shared/api.js";
import { listed } from "../shared/words.js";
import { CUTS, SETTLEMENTS } from "./narration.js";

/** @typedef {import("./types.js").Assignment} Assignment */

/** @param {{label: string, state: string}[]} effects */
const outcomesOf = (effects) => listed(effects.map(({ label, state }) => `${label} ${SETTLEMENTS[state]}`));

/** The record, with a new detail if one of its effects was settled after it ended. @param {Assignment} record @param {import("./history.js").Life | undefined} life */
export function withSettledEffects(record, life) {
  const settled =
    record.outcome === "interrupted" ? (life?.effects ?? []).filter(({ was_uncertain }) => was_uncertain) : [];
  if (settled.every(({ state }) => state === "uncertain")) return record;
  const cut = life?.cut_by ? `It was cut ${CUTS[life.cut_by]}` : "It was interrupted";
  return {
    ...record,
    outcome_detail: `${cut} during an outward call. As settled since: ${outcomesOf(settled)}.`,
    previews: record.previews?.filter((field) => field !== "outcome_detail"),
  };
}

/**
 * Gives a function that reads, for each of some assignments that was interrupted, how its effects stand now.
 * @param {import("../shared/api.js").Api} api
 */
export function effectOutcomeLoader(api) {
  /** Those that can no longer change. @type {Map<string, string>} */
  const final = new Map();

  /** @param {string} id */
  async function read(id) {
    /** @type {Assignment} */
    const { outcome, effects } = await api.get(route`v1/assignments/${id}`);
    const ids = outcome === "interrupted" ? effects : [];
    const steps = await Promise.all(ids.map((effect) => api.get(route`v1/steps/${effect}`)));
    if (steps.some(({ effect_state }) => effect_state === "uncertain")) return "";
    final.set(id, outcomesOf(steps.map(({ name, effect_state }) => ({ label: name, state: effect_state }))));
    return final.get(id);
  }

  return async (/** @type {string[]} */ ids) =>
    new Map(await Promise.all(ids.map(async (id) => /** @type {const} */ ([id, final.get(id) ?? (await read(id))]))));
}
