// States, times and waits in plain words.

import { spaced } from "../shared/words.js";
import { numberOf } from "./address.js";

/** @typedef {import("./types.js").Assignment} Assignment */

/** Each status's label and tone. @type {Record<string, [string, string]>} */
export const STATUSES = {
  queued: ["Queued", "neutral"],
  running: ["Running", "accent"],
  waiting: ["Waiting", "neutral"],
  resume: ["Ready to resume", "neutral"],
  needs_input: ["Needs input", "brass"],
  completed: ["Completed", "good"],
  failed: ["Failed", "bad"],
  cancelled: ["Cancelled", "neutral"],
};

export const OUTCOMES = [
  "done",
  "stalled",
  "interrupted",
  "budget",
  "provider_error",
  "denied",
  "expired",
  "stopped",
  "refused",
];

const CLOCK = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

/** @param {string} at */
export const clock = (at) => CLOCK.format(new Date(at));

/** @param {number} ms */
export function span(ms) {
  const [seconds, minutes, hours] = [Math.floor(ms / 1000), Math.floor(ms / 60_000), Math.floor(ms / 3_600_000)];
  if (seconds < 1) return `${Math.max(0, Math.round(ms))}\u00a0ms`;
  if (minutes < 2) return `${seconds < 10 ? (ms / 1000).toFixed(1) : seconds}\u00a0s`;
  if (hours < 2) return `${minutes}\u00a0min`;
  return hours < 48 ? `${hours}\u00a0h` : `${Math.floor(hours / 24)}\u00a0days`;
}

/** @param {string} at */
export function ago(at) {
  const ms = Date.now() - Date.parse(at);
  return ms < 10_000 ? "just now" : `${span(ms)} ago`;
}

/** The start of a text, on one line. A brief may be far longer than is worth laying out. @param {string} text */
export function excerpt(text, most = 240) {
  const start = text.slice(0, most).replace(/[\ud800-\udbff]$/, "");
  return start.replace(/\s+/g, " ").trim() + (text.length > most ? "…" : "");
}

/** @param {string | undefined} text */
export const quote = (text) => (text ? `: ${excerpt(text)}` : "");

/** @param {Assignment} record */
export const nameOf = (record) => `#${numberOf(record.id)} ${record.assignee.bot}`;

/** @param {import("./types.js").Party} party */
export function partyName({ kind, name, bot, routine }) {
  if (kind === "wait") return "its own wait";
  if (kind === "unit") return "a unit";
  if (kind === "default") return "its own default";
  return routine ? `the routine ${routine}` : (name ?? bot ?? spaced(kind));
}

/** @param {{allow?: boolean, choice?: string, text?: string}} decision */
export const answerOf = ({ allow, choice, text }) => text ?? choice ?? (allow ? "yes" : "no");

/** What follows "waits". @param {string} kind @param {string} id */
export function waitFor(kind, id) {
  /** @type {Record<string, string>} */
  const reasons = {
    worker: `for a worker to claim ${id}'s turn`,
    slot: `for one of ${id}'s slots, which are all taken`,
    thread: "behind earlier work in its thread",
    resource: `for the resource ${id}, which other work holds`,
    children: "for the work that it handed out",
    shared_answer: "for the answer to the same request elsewhere",
    person: "for an answer",
    approvers: "for an approver",
    missing_bot: `for the bot ${id}, which the configuration lacks`,
    held: "for the operator to release it, since it was restored from a backup",
  };
  return reasons[kind] ?? `on ${spaced(kind)}`;
}

/** In a fork, a worker's turn stays `running` while its outward call waits for a card. @param {Assignment} record */
export const isForkAwaitingApproval = ({ origin, status, cards }) =>
  Boolean(origin.fork) && status === "running" && cards.length > 0;

/** Why it is not moving, or else how it stands. @param {Assignment} record */
export function standing(record) {
  const { waiting_on, question, outcome_detail, result, status, brief } = record;
  if (isForkAwaitingApproval(record)) return "Waits for you to allow or deny a call";
  if (waiting_on) return `Waits ${waitFor(waiting_on.kind, waiting_on.id)}${question ? `: ${excerpt(question)}` : ""}`;
  return status === "running" ? `At work on: ${excerpt(brief)}` : excerpt(outcome_detail ?? result ?? "");
}
