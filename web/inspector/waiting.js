// All that waits on whoever is signed in: open cards, idle units, and effects that may or may not have happened.

import { h } from "../shared/dom.js";
import { here, link, linkToAssignment } from "./address.js";
import { cardView } from "./cards.js";
import { effectView } from "./effects.js";
import { empty, heading, loaded, pager } from "./parts.js";
import { readRequests } from "./requests.js";
import { unitWaitView } from "./unit.js";
import { titleOf } from "./units.js";

/**
 * @typedef {object} Waiting
 * @property {{cards: (import("./types.js").Card & {bot: string})[], next: string | null}} open
 * @property {{units: import("./types.js").Unit[], next: string | null}} idle
 * @property {{effects: import("./types.js").Effect[], next: string | null}} uncertain
 */

const PAGE = 25;

/**
 * @param {import("../shared/api.js").Api} api
 * @param {import("./address.js").Query} [after]
 * @returns {Promise<Waiting>}
 */
export async function readWaiting(api, { cards, units, effects } = {}) {
  const [open, idle, uncertain] = await Promise.all([
    api.get("v1/cards", { after: cards, limit: PAGE }),
    api.get("v1/units", { state: "idle", after: units, limit: PAGE }),
    api.get("v1/effects", { state: "uncertain", after: effects, limit: PAGE }),
  ]);
  return { open, idle, uncertain };
}

/** How many there are, as far as the first pages tell. @param {Waiting} waiting */
export function tally({ open, idle, uncertain }) {
  const n = open.cards.length + idle.units.length + uncertain.effects.length;
  return n > 0 && `${n}${open.next || idle.next || uncertain.next ? "+" : ""}`;
}

/** @param {{bot?: string, assignment_id?: string}} item */
export const byBot = ({ bot, assignment_id = "" }) => h("a", { href: linkToAssignment(assignment_id) }, bot);

/** @param {string} id */
const byUnit = (id, name = "A unit") => h("a", { href: link(["units", id]) }, name);

/** @param {string} title @param {import("../shared/dom.js").Child[]} items @param {import("../shared/dom.js").Child} pages */
const group = (title, items, pages) =>
  (items.length > 0 || pages) &&
  h("section.stack.paged", { "aria-label": title, tabindex: -1 }, h("h2", null, title), items, pages);

/** @type {import("./shell.js").Page} */
export function waitingPage(shell) {
  const read = shell.reader(async (/** @type {import("./address.js").Query} */ query) => {
    const waiting = await readWaiting(shell.api, query);
    await readRequests(shell, [...waiting.open.cards.filter((card) => !card.context), ...waiting.uncertain.effects]);
    return waiting;
  }, 2_000);
  const pages = ["First", "More"];
  return () =>
    h(
      "div.stack.narrow",
      null,
      heading("Waiting on you"),
      loaded(read(here.query), ({ open, idle, uncertain }) => [
        !tally({ open, idle, uncertain }) &&
          empty("Nothing waits on you", "Questions, approvals and uncertain effects come here."),
        group(
          "Cards",
          // An approver cannot open the tree, so gets no link to it.
          open.cards.map((card) =>
            cardView(shell, card, card.context && shell.session.kind !== "operator" ? card.bot : byBot(card)),
          ),
          pager("cards", open.next, pages),
        ),
        group(
          "Idle units",
          idle.units.map((unit) =>
            unitWaitView(shell, unit, [byUnit(unit.id, titleOf(unit)), `, for ${unit.person},`]),
          ),
          pager("units", idle.next, pages),
        ),
        group(
          "Uncertain effects",
          uncertain.effects.map((effect) =>
            effectView(shell, effect, effect.unit_id ? byUnit(effect.unit_id) : byBot(effect)),
          ),
          pager("effects", uncertain.next, pages),
        ),
      ]),
    );
}
