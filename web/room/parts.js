// Small pieces that many parts of the screen share.

import { h } from "../shared/dom.js";
import { icon } from "./icons.js";

/** @typedef {import("../shared/dom.js").Child} Child */

const DAY = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
const HOUR = new Intl.DateTimeFormat(undefined, { timeStyle: "short" });

/** @param {string} at */
export const day = (at) => DAY.format(new Date(at));

/** @param {{start: string, end: string}} window */
export const span = ({ start, end }) => DAY.formatRange(new Date(start), new Date(end));

/** With its day, unless that is today. @param {string} at */
export const hour = (at) =>
  (new Date(at).toDateString() === new Date().toDateString() ? HOUR : DAY).format(new Date(at));

/** @param {number} minutes */
export const length = (minutes) =>
  minutes < 120
    ? `${minutes}\u00a0min`
    : `${Math.floor(minutes / 60)}\u00a0h${minutes % 60 ? ` ${minutes % 60}\u00a0min` : ""}`;

/** @type {Record<string, string>} */
export const SOURCES = {
  model: "by a model",
  rules: "by rules",
  voice: "spoken",
  camera: "from a photo",
  search: "web search",
};

/** The sources of a line that a person typed, spoke or photographed. */
export const BY_PEOPLE = ["host", "voice", "camera"];

/** What made something. What a person typed or did has no mark. @param {string} source */
export const madeBy = (source) =>
  source in SOURCES &&
  h("span.made-by", { class: source }, source !== "model" && source !== "rules" && icon(source), SOURCES[source]);

export const onlyYou = () => h("span.chip.private.locked", null, "Only you");

/** @param {string} title @param {{class?: string, beside?: Child}} look @param {...Child} body */
export const panel = (title, { beside, ...props }, ...body) =>
  h(
    "section.card.stack",
    { ...props, key: title, "aria-label": title },
    h("div.row", null, h("h2.grow", null, title), beside),
    body,
  );

/** @template T @param {string} tag @param {T[]} items @param {(item: T) => Child} item Gives an `li`. */
export const list = (tag, items, item) => items.length > 0 && h(`${tag}.plain`, null, items.map(item));

/** @param {string} label @param {string} tag @param {import("../shared/dom.js").Props} props @param {Child} [options] */
export const field = (label, tag, props, options) => h("label.field", null, label, h(tag, props, options));

/** What most people have no need of, behind one line. @param {string} title @param {Child} body */
export const fold = (title, body, key = title.replace(/\d/g, "")) =>
  h("details.fold", { key }, h("summary", null, title), body);

/**
 * The owner's button for taking a seat away.
 * @param {import("./sitting.js").Seen} seen
 * @param {import("../shared/room-types.js").Seat} seat
 * @param {string} effect
 */
export function removal(seen, { seat, label }, effect) {
  const onclick = () => confirm(`Remove ${label}? ${effect}`) && seen.act("remove", { seat });
  return seen.owns && h("button.quiet.small", { onclick, "aria-label": `Remove ${label}` }, "Remove");
}

/** @param {unknown} error */
export const trouble = (error) => error instanceof Error && h("p.notice.bad", { role: "alert" }, error.message);

/** A page that holds one card. @param {...Child} body */
export const doorway = (...body) =>
  h("main.doorway.stack", null, h("a.brand", { href: "./" }, "Wardroom"), h("div.card.stack", null, body));

/** Over plain HTTP there is no clipboard, so the text is selected for the person to copy. @param {string} text @param {Element} shown */
export async function copy(text, shown) {
  getSelection()?.selectAllChildren(shown);
  return navigator.clipboard
    ? navigator.clipboard.writeText(text).then(
        () => "Copied.",
        () => "Selected. Copy it from there.",
      )
    : "Selected. Copy it from there.";
}

/** @param {import("./sitting.js").Seen} seen @param {string} label @param {string} text */
export function copyable(seen, label, text) {
  const onclick = async (/** @type {any} */ event) => seen.tell(await copy(text, event.currentTarget.previousSibling));
  return h(
    "div",
    null,
    h("p.small.muted", null, label),
    h(
      "div.link",
      null,
      h("code.clip.grow", null, text),
      h("button", { onclick, "aria-label": `Copy: ${label}` }, "Copy"),
    ),
  );
}
