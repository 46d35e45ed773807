// The rooms, newest first.

import { h } from "../shared/dom.js";
import { PHASES, phaseChip } from "../shared/words.js";
import { here, link } from "./address.js";
import { listingPage } from "./listing.js";
import { choose, empty, entry, typed, when } from "./parts.js";
import { clock, excerpt } from "./words.js";

/** @typedef {{id: string, kind: string, goal: string, phase: string, ref: string | null, closes: string | null, opened_at: string}} Listed */

const KINDS = [
  ["plan", "Plan"],
  ["chat", "Chat"],
];

/** @param {Listed} room @param {import("../shared/dom.js").Child} hits */
function roomRow({ id, kind, goal, phase, ref, closes, opened_at }, hits) {
  return entry(["rooms", id], {
    state: phaseChip(phase),
    title: excerpt(goal),
    note: [kind === "chat" && "Chat", phase !== "ended" && closes && `Closes ${clock(closes)}`]
      .filter(Boolean)
      .join(" · "),
    by: ref,
    at: when(opened_at),
    hits,
  });
}

/** @type {import("./shell.js").Page} */
export function roomsPage(shell) {
  const phases = Object.entries(PHASES).map(([word, [label]]) => [word, label]);
  return listingPage(shell, {
    name: "rooms",
    noun: "room",
    searches: "Words in a goal or a shared line; a ref; an id",
    filters: () => [
      choose(shell, "Kind", "kind", KINDS),
      choose(shell, "Phase", "phase", phases),
      typed(shell, "Ref", "ref", "Whole ref"),
    ],
    query: ({ kind, phase, ref }) => ({ kind, phase, ref }),
    row: roomRow,
    linkToHit: ({ id }, { field, seq }) =>
      link(["rooms", id], { line: field === "message" ? seq : null, q: here.query.q }),
    none: empty(
      "No rooms yet",
      "A room takes a group from a goal to its results. ",
      h("a", { href: "./" }, "Open one"),
    ),
  });
}
