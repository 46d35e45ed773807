// Links from a tree to its thread, to the roots on either side of it there, and to its forks.

import { h } from "../shared/dom.js";
import { link } from "./address.js";
import { statusChip, when } from "./parts.js";
import { excerpt } from "./words.js";

/** @typedef {import("./types.js").Assignment} Assignment */
/** @typedef {import("../shared/api.js").Api} Api */
/** @typedef {{id: string, thread: string, began: string}} Place */

const PAGE = 100;
const MAX_PAGES = 5;
const REFRESH = 30_000;
const MAX_BRIEF_CHARS = 40;

/** The roots that match, newest first, and whether that is all of them. @param {Api} api @param {Record<string, string>} query */
async function listRoots(api, query) {
  /** @type {Assignment[]} */
  const roots = [];
  let after = null;
  for (let pages = 0; pages < MAX_PAGES; pages++) {
    /** @type {{roots: Assignment[], next: string | null}} */
    const page = await api.get("v1/roots", { ...query, after, limit: PAGE });
    roots.push(...page.roots);
    after = page.next;
    if (!after) break;
  }
  return { roots, isWhole: !after };
}

/** Ids sort by time. @param {Api} api @param {Place} place */
async function readNeighbours(api, { id, thread, began }) {
  /** @type {[{roots: Assignment[]}, Awaited<ReturnType<typeof listRoots>>]} */
  const [earlier, later] = await Promise.all([
    api.get("v1/roots", { thread, until: began, limit: 2 }),
    listRoots(api, { thread, since: began }),
  ]);
  const roots = [...later.roots, ...earlier.roots];
  return {
    previous: roots.find((root) => root.id < id),
    next: later.isWhole ? roots.findLast((root) => root.id > id) : undefined,
  };
}

/** @param {Api} api @param {Place} place */
async function readForks(api, { id }) {
  const { roots } = await listRoots(api, { fork_of: id });
  return roots.reverse();
}

/** @param {string} label @param {Assignment | undefined} root */
const neighbourLink = (label, root) =>
  root && h("a.clip", { href: link(["roots", root.id]) }, `${label}: ${excerpt(root.brief, MAX_BRIEF_CHARS)}`);

/** @param {import("./shell.js").Shell} shell */
export function relatedLinks(shell) {
  const neighboursOf = shell.reader((/** @type {Place} */ place) => readNeighbours(shell.api, place), REFRESH);
  const forksOf = shell.reader((/** @type {Place} */ place) => readForks(shell.api, place), REFRESH);

  /** @param {Assignment} root @param {Map<string, import("./types.js").Step>} steps By id. */
  return ({ id, assignee, created_at }, steps) => {
    const place = { id, thread: assignee.thread_id, began: created_at };
    const { previous, next } = neighboursOf(place).value ?? {};
    const forks = (shell.session.kind === "operator" && forksOf(place).value) || [];
    /** @param {Assignment} fork */
    const forkLine = (fork) =>
      h(
        "li.row",
        { key: fork.id },
        h("a", { href: link(["forks", fork.id]) }, `Fork from ${steps.get(fork.fork_of ?? "")?.name ?? "a step"}`),
        statusChip(fork),
        when(fork.created_at),
      );
    return [
      h(
        "nav.small.thread-links",
        { "aria-label": "Thread" },
        h("a", { href: link(["bots", assignee.bot], { thread: place.thread }) }, "Whole thread"),
        neighbourLink("Previous", previous),
        neighbourLink("Next", next),
      ),
      forks.length > 0 && h("ul.plain.stack.part.notice.private.small", { "aria-label": "Forks" }, forks.map(forkLine)),
    ];
  };
}
