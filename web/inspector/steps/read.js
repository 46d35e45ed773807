// Reading a step together with the request before it, and finding what its own request lacks.

import { Problem, route } from "../../shared/api.js";
import { diffParts } from "./diff.js";
import { requestOf } from "./wire.js";

/** @typedef {import("../types.js").WholeStep} WholeStep */
/** @typedef {{step: WholeStep, previous: WholeStep | null}} Read */

/** @param {import("../../shared/api.js").Api} api @param {string} id @returns {Promise<Read>} */
export async function readStep(api, id) {
  /** @type {WholeStep} */
  const step = await api.get(route`v1/steps/${id}`);
  if (!step.previous_id || step.withheld) return { step, previous: null };
  try {
    return { step, previous: await api.get(route`v1/steps/${step.previous_id}`) };
  } catch (error) {
    // Retention may have deleted the tree of the previous request.
    if (error instanceof Problem && error.status === 404) return { step, previous: null };
    throw error;
  }
}

/** How many messages of the previous request this one lacks. Thinking is not history, and does not count. @param {Read} read */
export function countLeftOut({ step, previous }) {
  const [now, before] = [requestOf(step), requestOf(previous)];
  if (!now || !before) return 0;
  return diffParts(before.parts, now.parts)
    .flatMap(({ change, items }) => (change === "removed" ? items : []))
    .filter(({ kind }) => kind !== "thinking").length;
}
