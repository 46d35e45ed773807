// Words that both the room screen and the inspector use.

import { h } from "./dom.js";

const LIST = new Intl.ListFormat("en-GB");

/** The seat of whoever opened the room, who answers its bots even once someone else owns it. */
export const OPENER = "st_1";

/** Each phase's label and tone. @type {Record<string, [string, string]>} */
export const PHASES = {
  gather: ["Gathering", "brass"],
  brief: ["Briefing", "brass"],
  work: ["Working", "accent"],
  decide: ["Deciding", "brass"],
  commit: ["Committing", "brass"],
  make: ["Making", "accent"],
  live: ["Live", "good"],
  ended: ["Ended", "neutral"],
};

/** What the room wants of a seat in each state in which it waits on it. @type {Record<string, string>} */
export const AWAITED = {
  joined: "to sign the charter",
  declined: "to think again about the charter",
  answering: "to answer the brief",
  deciding: "to vote",
  committing: "to sign for a task",
};

/** The label and tone of each state of a goal run. @type {Record<string, [string, string]>} */
export const RUNS = {
  running: ["Running", "accent"],
  completed: ["Completed", "good"],
  needs_input: ["Needs input", "brass"],
  blocked: ["Blocked", "bad"],
  out_of_turns: ["Out of turns", "bad"],
  stopped: ["Stopped", "neutral"],
  interrupted: ["Interrupted", "bad"],
};

/** @type {Record<string, string>} */
export const PROVIDERS = { meta: "SearXNG", ddg: "DuckDuckGo", brave: "Brave" };

/** @param {import("./room-types.js").Search} search */
export function searchOutcome({ query, stopped, ms, count: pages, first }) {
  if (stopped) return `${query ? "Failed" : "Refused"}: ${stopped}`;
  if (ms === null) return "Searching…";
  return pages > 0 ? `${count(pages, "page")}. The first: ${first}` : "It found nothing.";
}

/** What a set shows, where it has no values to show. @param {import("./room-types.js").PrivateSet} set */
export function setOutcome({ state, count: shared, compared }) {
  if (state !== "done") return "Being compared…";
  if (shared === null) return "Too few answered, so nothing is shown.";
  return `${shared || "Nothing"} in common among the ${compared} who answered.`;
}

/** @param {string} phase */
export function phaseChip(phase) {
  const [label, tone] = PHASES[phase] ?? [phase, "neutral"];
  return h("span.chip", { class: tone }, label);
}

/** @param {string} word Such as `provider_error`. */
export const spaced = (word) => word.replaceAll("_", " ");

/** @param {number} n @param {string} noun */
export const count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;

/** A room has up to 32 seats, which is more names than anyone reads. @param {string[]} names */
export const listed = (names) =>
  LIST.format(names.length > 5 ? [...names.slice(0, 4), `${names.length - 4} more`] : names);
