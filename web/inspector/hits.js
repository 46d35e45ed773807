// The hits beneath a row that a search found.

import { route } from "../shared/api.js";
import { h } from "../shared/dom.js";
import { spaced } from "../shared/words.js";
import { here } from "./address.js";
import { lazyReader } from "./lazy.js";
import { stepLoader } from "./steps/log.js";
import { marked } from "./text.js";
import { excerpt } from "./words.js";

/** @typedef {import("./types.js").Assignment} Assignment */
/** @typedef {{field: string, seq: number | null, assignment_id: string | null, step_id: string | null, snippet: string}} Hit */

/** A snippet repeats another if they share this much of the shorter one's words, and at least this many. */
const REPEAT_SHARE = 0.85;
const REPEAT_WORDS = 5;
const MAX_NAME_CHARS = 30;

/** @param {string} text */
const wordsOf = (text) => new Set(text.toLowerCase().match(/[\p{L}\p{M}\p{N}]+/gu));

/** One that shows a searched word or a number which `earlier` lacks is no repeat. @param {Hit} hit @param {Hit} earlier */
function repeats(hit, earlier) {
  if (hit.snippet === earlier.snippet) return true;
  const [words, seen, searched] = [wordsOf(hit.snippet), wordsOf(earlier.snippet), wordsOf(here.query.q ?? "")];
  const fresh = [...words].filter((word) => !seen.has(word));
  const needed = Math.max(REPEAT_WORDS, REPEAT_SHARE * Math.min(words.size, seen.size));
  return words.size - fresh.length >= needed && !fresh.some((word) => searched.has(word) || /\d/.test(word));
}

/** @param {Hit[]} hits @param {(hit: Hit) => string} linkTo @param {(hit: Hit) => string | undefined} placeOf */
export function hitsView(hits, linkTo, placeOf) {
  const lines = hits.map((hit, n) =>
    h(
      "a.hit",
      { href: linkTo(hit) },
      h("span.chip", null, placeOf(hit) ?? spaced(hit.field)),
      hits.slice(0, n).some((earlier) => repeats(hit, earlier))
        ? h("span.muted", null, "Repeats the words above")
        : h("span.words", null, marked(hit.snippet)),
    ),
  );
  return lines.length > 0 && h("div.small.hits", { role: "group", "aria-label": "Matches" }, lines);
}

/** Gives a function that names the bot and the step or field of a hit in a tree, as far as they have been read. @param {import("./shell.js").Shell} shell */
export function hitPlacer(shell) {
  /** @type {ReturnType<typeof lazyReader<string>>} */
  const read = lazyReader(shell);
  /** @param {string} id */
  const botOf = (id) => read(id, async () => (await shell.api.get(route`v1/assignments/${id}`)).assignee.bot);
  /** The listing is read, since one step comes with all its content. @param {string} root @param {string} id */
  const stepName = (root, id) =>
    read(id, async () => (await stepLoader(shell.api, root)()).find((step) => step.id === id)?.name ?? "");

  /** @param {Assignment} root @param {Hit} hit */
  return (root, { field, assignment_id, step_id }) => {
    const bot = assignment_id === root.id ? root.assignee.bot : assignment_id && botOf(assignment_id);
    const step = step_id && stepName(root.id, step_id);
    return [bot, step ? excerpt(step, MAX_NAME_CHARS) : spaced(field)].filter(Boolean).join(" · ");
  };
}
