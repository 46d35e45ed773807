// Where the inspector stands, kept in the fragment as `#/roots/ID?node=3&at=12` so that the address is a link to it.

/** @typedef {Record<string, string | undefined>} Query */
/** @typedef {Record<string, string | number | null | undefined>} Changes */

/** Safari refuses to change the address as often as a slider moves. */
const SETTLE = 300;

let pending = 0;
/** The address that `adjust` has yet to write. @type {{from: string, to: string} | undefined} */
let unwritten;

/** @type {{path: string[], query: Query}} */
export const here = { path: [], query: {} };

export function readAddress() {
  unwritten = undefined;
  const [path = "", query] = location.hash.slice(1).split("?");
  here.path = path.split("/").filter(Boolean);
  here.query = Object.fromEntries(new URLSearchParams(query));
}

/** @param {string[]} path Words and ids, none of which needs escaping. @param {Changes} [query] */
export function link(path, query = {}) {
  const given = Object.entries(query).flatMap(([name, value]) =>
    value == null || value === "" ? [] : [[name, `${value}`]],
  );
  return `#/${path.join("/")}${given.length > 0 ? `?${new URLSearchParams(given)}` : ""}`;
}

/** A link to this page with another query. @param {Changes} changes */
export function linkHere(changes) {
  return link(here.path, { ...here.query, ...changes });
}

/** Changes the query, and adds nothing to the browser's history. @param {Changes} changes */
export function adjust(changes) {
  unwritten = { from: location.hash, to: linkHere(changes) };
  here.query = Object.fromEntries(new URLSearchParams(unwritten.to.split("?")[1]));
  clearTimeout(pending);
  pending = setTimeout(writeAddress, SETTLE);
}

/** Brings the browser's address up to date with `adjust`. */
export function writeAddress() {
  if (location.hash === unwritten?.from) history.replaceState(null, "", unwritten.to);
  unwritten = undefined;
}

/** The number that follows a root's id in the id of one of its assignments or turns. @param {string} id */
export function numberOf(id) {
  return Number(id.split("-")[1] ?? 0);
}

/** The root of anything in a tree, whose id holds the root's own ULID. @param {string} id */
export const rootOf = (id) => id.replace(/^[a-z]+_/, "as_").replace(/-.*/, "");

/** @param {string} id An assignment's. @param {Changes} [query] */
export function linkToAssignment(id, query) {
  return link(["roots", rootOf(id)], { node: numberOf(id) || null, ...query });
}

/** @param {string} id A step's or an effect's. @param {Changes} [query] */
export function linkToStep(id, query) {
  return link(["roots", rootOf(id)], { step: id, ...query });
}

/** The id of something that has a page, or a place on one. An effect's is left out, since it may be a unit's or a tree's. */
export const ID = /(?:as|sp|tn|cd|rm|un)_[0-9A-Z]{26}(?:-\d+)?/;

/** @param {string} id One that `ID` matches, or a tree's effect's. @param {Changes} [query] */
export function linkToId(id, query) {
  if (id.startsWith("as_")) return linkToAssignment(id, query);
  if (id.startsWith("sp_") || id.startsWith("ef_")) return linkToStep(id, query);
  if (id.startsWith("rm_")) return link(["rooms", id], query);
  if (id.startsWith("un_")) return link(["units", id], query);
  return link(["roots", rootOf(id)], { holding: id, ...query });
}
