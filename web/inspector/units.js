// The units and plans, newest first.

import { h } from "../shared/dom.js";
import { spaced } from "../shared/words.js";
import { here, link } from "./address.js";
import { choose, empty, entry, heading, loaded, pager, typed, when } from "./parts.js";
import { excerpt } from "./words.js";

/** @typedef {import("./types.js").Unit} Unit */

const PAGE = 25;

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
export function unitChip({ state, ending }) {
  const [word, tone] = state === "ended" && ending ? [ending, ENDINGS[ending] ?? "bad"] : [state, STATES[state]];
  return h("span.chip", { class: tone }, tone === "accent" && h("span.dot.busy"), capital(word));
}

/** @param {Unit} unit */
export const titleOf = ({ name, title }) => (name ? `${name}. ${title}` : title);

/** @param {Unit} unit */
export function unitRow(unit) {
  const doubt = unit.current_effect?.calls.find(({ state }) => state === "uncertain");
  return entry(["units", unit.id], {
    state: unitChip(unit),
    title: titleOf(unit),
    note: excerpt(doubt ? `${doubt.label} may have happened` : (unit.wait?.why ?? unit.why ?? unit.branch ?? "")),
    by: unit.repo + (unit.pr ? `#${unit.pr}` : ""),
    at: when(unit.created_at),
  });
}

/** @type {import("./shell.js").Page} */
export function unitsPage(shell) {
  /** @type {(query: import("./address.js").Query) => Promise<{units: Unit[], next: string | null}>} */
  const load = (query) => shell.api.get("v1/units", { ...query, limit: PAGE });
  const read = shell.reader(load, 2_000);
  const states = Object.keys(STATES).map((word) => [word, capital(word)]);

  return () => {
    const { state, repo, after } = here.query;
    const none =
      state || repo || after
        ? empty("No unit matches", h("a", { href: link(["units"]) }, "Clear the filters"))
        : empty("No units yet", h("code", null, "wardroom ship"), " takes a task to a reviewed pull request.");
    return [
      heading("Units"),
      h("div.filters", { role: "search" }, choose(shell, "State", "state", states), typed(shell, "Repository", "repo")),
      loaded(read({ state, repo, after }), ({ units, next }) => [
        units.length > 0 ? h("ul.card.plain.listing", { "aria-label": "Units" }, units.map(unitRow)) : none,
        pager("after", next),
      ]),
    ];
  };
}
