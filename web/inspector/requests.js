// Whose work a card or an effect belongs to, and which request it serves. Both are on its tree's root.

import { route } from "../shared/api.js";
import { h } from "../shared/dom.js";
import { link, rootOf } from "./address.js";
import { excerpt, partyName } from "./words.js";

/** @typedef {import("./shell.js").Shell} Shell */
/** @typedef {{person: string, asker: string, brief: string, unit_id?: string, isInFork: boolean}} Request */

const MAX_KEPT = 1000;
const MAX_BRIEF_CHARS = 160;

/** By root. What is read here never changes. @type {Map<string, {read: Promise<void>, request?: Request}>} */
const known = new Map();

/** @param {import("../shared/api.js").Api} api @param {string} root @returns {Promise<Request>} */
async function readRequest(api, root) {
  /** @type {import("./types.js").Assignment} */
  const { origin, requester, brief } = await api.get(route`v1/assignments/${root}`);
  const { unit_id } = requester;
  // A run's brief is the unit's instructions to its bot. The unit's title is what its person asked for.
  const asked = unit_id ? (await api.get(route`v1/units/${unit_id}`)).title : brief;
  return {
    person: origin.person,
    asker: partyName(requester),
    brief: excerpt(asked, MAX_BRIEF_CHARS),
    unit_id,
    isInFork: Boolean(origin.fork),
  };
}

/** @param {Shell} shell @param {string} root */
function lookUp(shell, root) {
  const found = known.get(root);
  if (found) return found;
  if (known.size >= MAX_KEPT) known.clear();
  /** @type {{read: Promise<void>, request?: Request}} */
  const entry = {
    read: readRequest(shell.api, root).then(
      (request) => {
        entry.request = request;
        shell.redraw();
      },
      // The next redraw tries again.
      () => void known.delete(root),
    ),
  };
  known.set(root, entry);
  return entry;
}

/** Reads ahead, so that these are first drawn whole. @param {Shell} shell @param {{assignment_id?: string}[]} items */
export function readRequests(shell, items) {
  return Promise.all(items.map(({ assignment_id }) => assignment_id && lookUp(shell, rootOf(assignment_id)).read));
}

/** False until its root has been read. @param {Shell} shell @param {string} assignment */
export const isInFork = (shell, assignment) => Boolean(lookUp(shell, rootOf(assignment)).request?.isInFork);

/** @param {Shell} shell @param {string} assignment */
export function requestView(shell, assignment) {
  const root = rootOf(assignment);
  const { request } = lookUp(shell, root);
  if (!request) return h("p.small.muted", null, "Reading whose work this is…");
  const { person, asker, brief, unit_id } = request;
  return h(
    "p.small.muted.words",
    null,
    "For ",
    h("strong", null, person),
    unit_id ? ", in the unit " : asker === person ? ", who asked: " : `, from ${asker}: `,
    h("a", { href: unit_id ? link(["units", unit_id]) : link(["roots", root]) }, brief),
  );
}
