// Small views that several pages use.

import { h } from "../shared/dom.js";
import { spaced } from "../shared/words.js";
import { here, link, linkHere } from "./address.js";
import { linked } from "./text.js";
import { ago, clock, excerpt, isForkAwaitingApproval, STATUSES } from "./words.js";

/** @typedef {import("../shared/dom.js").Child} Child */

/** @param {import("./types.js").Assignment} record */
export function statusChip(record) {
  if (isForkAwaitingApproval(record)) return h("span.chip.brass", null, "Needs approval");
  const { status, outcome } = record;
  const [label, tone] = STATUSES[status] ?? [spaced(status), "neutral"];
  const why = status === "failed" && outcome ? `: ${spaced(outcome)}` : "";
  return h("span.chip", { class: tone }, status === "running" && h("span.dot.busy"), label + why);
}

/** @param {string} title @param {Child} body Nothing leaves the card out. */
export const section = (title, body) =>
  body && h("section.card.stack", { "aria-label": title }, h("h2", null, title), body);

/** A titled part of a card. @param {string} title @param {Child} body Nothing leaves it out. */
export const part = (title, body) =>
  body && h("div.stack.part", { role: "group", "aria-label": title }, h("h3", null, title), body);

/** @param {string} at */
export const when = (at) => h("time", { datetime: at, title: clock(at) }, ago(at));

/** @param {unknown} value */
export const json = (value) => value != null && h("pre.long", { tabindex: 0 }, JSON.stringify(value, null, 2));

/** Someone's words, whole. Long ones scroll, by keyboard too. @param {string} text */
export const prose = (text) => h("p.words.long", { tabindex: 0 }, linked(text));

/** @param {string} title @param {...Child} words */
export const empty = (title, ...words) => h("div.card.empty", null, h("h2", null, title), h("p.muted", null, words));

/** @param {string} title @param {...Child} beside */
export const heading = (title, ...beside) => h("div.row.heading", null, h("h1.grow", null, title), beside);

/** The top of a tree's or a room's page. @param {string} title @param {Child} about @param {...Child} actions */
export function masthead(title, about, ...actions) {
  return h(
    "div.row.heading",
    null,
    h("div.grow.stack.title", null, h("h1.two-lines", null, excerpt(title)), h("p.row.small.muted", null, about)),
    h("div.row", null, actions),
  );
}

/**
 * A line of a listing.
 * @param {string[]} path Where it leads.
 * @param {Record<"state" | "title" | "note" | "by" | "at", Child> & {flags?: Child[], hits?: Child}} cells
 */
export function entry(path, { state, title, note, by, at, flags = [], hits }) {
  return h(
    "li",
    { key: link(path) },
    h(
      "a.entry",
      { href: link(path) },
      h("span.state", null, state),
      h(
        "span.what",
        null,
        h("strong.clip", null, title),
        h("span.small.muted.clip", null, note),
        h("span.row.flags", null, flags),
      ),
      h("span.small.muted.by", null, h("span.clip", null, by), at),
    ),
    hits,
  );
}

/** Pairs of a name and a value. One with no value is left out. @param {[string, Child][]} pairs */
export function facts(pairs) {
  const rows = pairs.map(([name, value]) => value && [h("dt", null, name), h("dd", null, value)]);
  return h("dl.facts", null, rows);
}

/**
 * What was read, beneath any trouble in reading it again.
 * @template T
 * @param {import("./shell.js").Reading<T>} reading
 * @param {(value: T) => Child} view
 */
export function loaded({ value, stale, trouble }, view) {
  const shown = value !== undefined && !(stale && trouble);
  return [
    trouble && h("p.notice.bad", { role: "alert" }, trouble.message),
    shown ? view(value) : !trouble && h("p.muted", null, "Loading…"),
  ];
}

/** Another page of a list is read from its head, by eye and by keyboard. @param {Event} event */
function toHeadOfList({ currentTarget }) {
  const list = /** @type {HTMLElement} */ (currentTarget).closest("section, main");
  if (!(list instanceof HTMLElement)) return;
  list.focus({ preventScroll: true });
  if (list.localName === "main") scrollTo(0, 0);
  else list.scrollIntoView();
}

/**
 * Links to a listing's first page and its next.
 * @param {string} name The query's field for the cursor.
 * @param {string | null} next
 */
export function pager(name, next, labels = ["Newest", "Older"]) {
  /** @param {string | null} cursor @param {string | undefined} label */
  const turn = (cursor, label) => h("a.button", { href: linkHere({ [name]: cursor }), onclick: toHeadOfList }, label);
  const first = here.query[name] && turn(null, labels[0]);
  const more = next && turn(next, labels[1]);
  return (first || more) && h("div.row", null, first, more);
}

/**
 * A filter that is kept in the address. It lists a value that a link gave even if the choices lack it.
 * @param {import("./shell.js").Shell} shell
 * @param {string} label
 * @param {string} name
 * @param {string[][]} choices Values and their labels.
 */
export function choose(shell, label, name, choices, none = "Any") {
  const value = here.query[name] ?? "";
  const all = [["", none], ...choices];
  if (!all.some(([known]) => known === value)) all.push([value, value]);
  const onchange = (/** @type {Event} */ event) => shell.adjust({ [name]: entered(event), after: null });
  const options = all.map(([value, words]) => h("option", { key: value, value }, words));
  return h("label.field", null, label, h("select", { value, onchange }, options));
}

/** A filter that is typed. @param {import("./shell.js").Shell} shell @param {string} label @param {string} name */
export function typed(shell, label, name, placeholder = "Any") {
  const onchange = (/** @type {Event} */ event) =>
    shell.adjust({ [name]: entered(event).trim().normalize(), after: null });
  return h("label.field", null, label, h("input", { value: here.query[name], placeholder, onchange }));
}

/** @param {Event} event */
export const entered = (event) => /** @type {HTMLInputElement} */ (event.currentTarget).value;

/** @param {import("./shell.js").Shell} shell */
export function copyLink(shell) {
  function onclick() {
    const url = new URL(linkHere({}), location.href).href;
    // A page served over plain HTTP has no clipboard.
    if (navigator.clipboard) shell.attempt(navigator.clipboard.writeText(url), "Link copied. It holds no token.");
    else prompt("Copy this link. It holds no token.", url);
  }
  return h("button", { onclick }, "Copy link");
}
