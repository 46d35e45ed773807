// The units and plans, newest first.

import { h } from "../shared/dom.js";
import { spaced } from "../shared/words.js";
import { here, link } from "./address.js";
import { listingPage } from "./listing.js";
import { choose, empty, entry, typed, when } from "./parts.js";
import { withRunWaits } from "./unit-runs.js";
import { excerpt, standing } from "./words.js";

/** @typedef {import("./types.js").Unit} Unit */

/** Each state's tone. @type {Record<string, string>} */
const STATES = {
  waiting: "neutral",
  sequencing: "accent",
  reading: "accent",
  coding: "accent",
  reviewing: "accent",
  publishing: "accent",
  checking: "accent",
  rebasing: "accent",
  idle: "brass",
  held: "brass",
  uncertain: "brass",
  settling: "neutral",
  ended: "neutral",
};
/** Any other ending is bad. @type {Record<string, string>} */
const ENDINGS = { merged: "good", already_landed: "good", merge_ready: "good", stopped: "neutral", closed: "neutral" };

/** @param {string} word */
const capital = (word) => spaced(word).replace(/^./, (letter) => letter.toUpperCase());

/** @param {Unit} unit */
export function unitChip({ state, ending, run_waits }) {
  if (run_waits?.cards.length) return h("span.chip.brass", null, "Waits on a card");
  if (run_waits?.held) return h("span.chip.neutral", null, `${capital(state)}: queued`);
  const [word, tone] = state === "ended" && ending ? [ending, ENDINGS[ending] ?? "bad"] : [state, STATES[state]];
  return h("span.chip", { class: tone }, tone === "accent" && h("span.dot.busy"), capital(word));
}

/** @param {Unit} unit */
export const titleOf = ({ name, title }) => (name ? `${name}. ${title}` : title);

/** @param {Unit} unit */
function noteOn({ current_effect, run_waits, wait, why, branch }) {
  const doubt = current_effect?.calls.find(({ state }) => state === "uncertain");
  if (doubt) return `${doubt.label} may have happened`;
  const [card] = run_waits?.cards ?? [];
  if (card) return `${card.bot} asks: ${card.title}`;
  return run_waits?.held ? standing(run_waits.held) : (wait?.why ?? why ?? branch ?? "");
}

/** @param {Unit} unit @param {import("../shared/dom.js").Child} [hits] */
export function unitRow(unit, hits) {
  return entry(["units", unit.id], {
    state: unitChip(unit),
    title: titleOf(unit),
    note: excerpt(noteOn(unit)),
    hits,
    by: unit.repo + (unit.pr ? `#${unit.pr}` : ""),
    at: when(unit.created_at),
  });
}

/** @type {import("./shell.js").Page} */
export function unitsPage(shell) {
  const states = Object.keys(STATES).map((word) => [word, capital(word)]);
  return listingPage(shell, {
    name: "units",
    noun: "unit",
    searches: "Words in a task, finding or report; a repository; an id",
    filters: () => [choose(shell, "State", "state", states), typed(shell, "Repository", "repo", "owner/name")],
    query: ({ state, repo }) => ({ state, repo }),
    complete: (/** @type {Unit[]} */ units) => Promise.all(units.map((unit) => withRunWaits(shell.api, unit))),
    row: unitRow,
    linkToHit: ({ id }, { seq }) => link(["units", id], { event: seq, q: here.query.q }),
    none: empty("No units yet", h("code", null, "wardroom ship"), " takes a task to a reviewed pull request."),
  });
}
