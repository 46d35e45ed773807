// What a unit's coder or reviewer waits for. The unit itself knows only that the run has yet to end.

import { Problem, route } from "../shared/api.js";
import { readOpenCards } from "./cards.js";

/** @typedef {import("./types.js").Unit} Unit */
/** @typedef {import("./types.js").Assignment} Assignment */

const RUNNING = ["coding", "reviewing", "rebasing"];

/** @param {import("../shared/api.js").Api} api @param {Unit} unit @returns {Promise<Unit>} */
export async function withRunWaits(api, unit) {
  const run = unit.runs.at(-1);
  if (!run || !RUNNING.includes(unit.state)) return unit;
  /** @type {Assignment[]} */
  const assignments = await api.get(route`v1/roots/${run.root_id}`).then(
    (tree) => tree.assignments,
    (error) => {
      // A run's tree begins just after the unit names it.
      if (error instanceof Problem && error.status === 404) return [];
      throw error;
    },
  );
  const held = assignments.find(
    ({ waiting_on }) => waiting_on && !["children", "person", "approvers"].includes(waiting_on.kind),
  );
  return { ...unit, run_waits: { cards: await readOpenCards(api, assignments), held } };
}
