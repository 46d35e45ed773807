// The order and the places of the waterfall's rows: each assignment, then its steps, then the work that it handed out.

import { groupBy } from "./group.js";
import { kindOf, stateOf } from "./steps/words.js";
import { nameOf, STATUSES, standing } from "./words.js";

/** @typedef {import("./types.js").Assignment} Assignment */
/** @typedef {import("./types.js").Step} Step */
/**
 * @typedef {object} Row
 * @property {string} id
 * @property {string | null} parent The id of the row that it is under.
 * @property {Assignment} record
 * @property {Step} [step] Present if the row is one of `record`'s steps.
 * @property {number} depth
 * @property {number} children
 * @property {number} place Among its siblings, from 1.
 * @property {number} siblings
 * @property {number} top In rem, as is `height`.
 * @property {number} height
 */

const ASSIGNMENT_REM = 3.5;
const STEP_REM = 3;

/** @param {Assignment} record @param {Step | undefined} step @param {string} words */
function matches(record, step, words) {
  const texts = step
    ? [step.name, kindOf(step), step.state, stateOf(step)[0]]
    : [nameOf(record), STATUSES[record.status]?.[0] ?? "", standing(record), record.brief];
  return texts.some((text) => text.toLowerCase().includes(words));
}

/**
 * @param {Assignment[]} assignments
 * @param {Map<string, Step[]>} steps By assignment.
 * @param {boolean} showsSteps
 * @param {Set<string>} folded The assignments under which nothing is listed.
 * @param {string} words If there are any, only rows that have them are listed, whatever is folded, and each step under its assignment.
 */
export function outline(assignments, steps, showsSteps, folded, words) {
  const broods = groupBy(assignments, (record) => record.parent_id);
  /** @type {Row[]} */
  const rows = [];
  let top = 0;
  let assignmentsFound = 0;

  /** @param {Omit<Row, "top" | "height">} row */
  function add(row) {
    const height = row.step ? STEP_REM : ASSIGNMENT_REM;
    rows.push({ ...row, top, height });
    top += height;
  }

  /** @param {Assignment} record @param {number} place @param {number} siblings */
  function visit(record, place, siblings) {
    const { id, parent_id, depth } = record;
    const own = ((showsSteps && steps.get(id)) || []).filter((step) => !words || matches(record, step, words));
    const isFound = !words || matches(record, undefined, words);
    if (isFound) assignmentsFound++;
    const handedOut = broods.get(id) ?? [];
    const children = own.length + handedOut.length;
    if (isFound || own.length > 0) add({ id, parent: parent_id, record, depth, children, place, siblings });
    if (folded.has(id) && !words) return;
    for (const [n, step] of own.entries()) {
      add({ id: step.id, parent: id, record, step, depth: depth + 1, children: 0, place: n + 1, siblings: children });
    }
    for (const [n, child] of handedOut.entries()) visit(child, own.length + n + 1, children);
  }

  for (const root of broods.get(null) ?? []) visit(root, 1, 1);
  const all = [...steps.values()].flat();
  const stepsFound = rows.filter((row) => row.step).length;
  const failedSteps = all.filter(({ state }) => state === "failed").length;
  return {
    rows,
    height: top,
    tally: { assignmentsFound, stepsFound, steps: all.length, failedSteps },
  };
}

/** The index of the last row that begins at or above `top`. @param {Row[]} rows @param {number} top */
export const rowAt = (rows, top) =>
  Math.max(
    0,
    rows.findLastIndex((row) => row.top <= top),
  );
