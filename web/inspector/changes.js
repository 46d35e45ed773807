// What differs between two states.

import { h } from "../shared/dom.js";
import { equal, isContainer } from "../shared/patch.js";
import { json } from "./parts.js";
import { excerpt } from "./words.js";

const MAX_SHOWN_CHANGES = 40;

/** A list's items by id, so that one which comes or goes does not seem to change all after it. @param {object} value */
function entries(value) {
  const byId = Array.isArray(value) && value.every((item) => typeof item?.id === "string");
  const keyed = new Map(byId ? value.map((item) => [item.id, item]) : []);
  return byId && keyed.size === value.length ? keyed : new Map(Object.entries(value));
}

/**
 * @param {unknown} before
 * @param {unknown} after
 * @param {string[]} path
 * @returns {Generator<{path: string[], before: unknown, after: unknown}>}
 */
function* differences(before, after, path) {
  if (equal(before, after)) return;
  if (!isContainer(before) || !isContainer(after)) return yield { path, before, after };
  const [old, now] = [entries(before), entries(after)];
  for (const key of new Set([...old.keys(), ...now.keys()]))
    yield* differences(old.get(key), now.get(key), [...path, key]);
}

/** @param {unknown} value */
function shown(value) {
  const text = typeof value === "string" ? value : JSON.stringify(value);
  if (text.length <= 80) return text;
  const whole = typeof value === "string" ? h("p.words", null, value) : json(value);
  return h("details", null, h("summary", null, excerpt(text, 60)), whole);
}

/** @param {unknown} before @param {unknown} after */
export function changesView(before, after) {
  const all = [...differences(before, after, [])];
  if (all.length === 0) return h("p.small.muted", null, "Nothing in this view.");
  const rows = all
    .slice(0, MAX_SHOWN_CHANGES)
    .map(({ path, before, after }) =>
      h(
        "li",
        { key: path.join("/") },
        h("span.muted", null, path.join(" › ")),
        h(
          "div.row",
          null,
          before != null && h("del.bad", null, h("span.unseen", null, "was "), shown(before)),
          after != null && h("ins.good", null, h("span.unseen", null, "is "), shown(after)),
        ),
      ),
    );
  const more = all.length > MAX_SHOWN_CHANGES && h("li.muted", null, `and ${all.length - MAX_SHOWN_CHANGES} more`);
  return h("ul.plain.stack.small.long.changes", { tabindex: 0 }, rows, more);
}
