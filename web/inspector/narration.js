// A tree's events, each as the words that follow its assignment's name.

import { count, spaced } from "../shared/words.js";
import { numberOf } from "./address.js";
import { briefUsage } from "./usage.js";
import { answerOf, partyName, quote, waitFor } from "./words.js";

/** @typedef {import("./types.js").Logged} Logged */
/** @typedef {import("./steps/previews.js").Preview & {name: string, failed: boolean}} ToldStep An event holds only digests of a step's content. */

/** How a turn ended, as what follows "turn 3". @type {Record<string, string>} */
const ENDINGS = {
  completed: "ended",
  failed: "failed",
  needs_input: "stopped to ask",
  continue: "stopped short",
  cut: "was cut",
  returned: "was taken back unrun",
  stopped: "was cancelled",
};

/** @param {string} ending */
export const ended = (ending) => ENDINGS[ending] ?? `was ended: ${spaced(ending)}`;

/** What follows "was cut", by its cause. @type {Record<string, string>} */
export const CUTS = {
  restart: "by a restart",
  lease_lapsed: "when its worker fell silent",
  worker_revoked: "when its worker's token was revoked",
};

/** By what was done about the cut. @type {Record<string, (cut: string) => string>} */
export const RECONCILED = {
  kept: () => "met a restart, and goes on as it was",
  continues: (cut) => `${cut}, and continues from its last step`,
  rerun: (cut) => `${cut} before it had acted, and runs once more`,
  await_children: (cut) => `${cut}, and waits for the work that it had handed out`,
  acted_outward: (cut) => `${cut} after acting outward, and is not run again`,
  cut_twice: (cut) => `${cut} for the second time, and is not run again`,
  run_ended: (cut) => `${cut}, which ended its goal run`,
};

/** @type {Record<string, string>} */
export const SETTLEMENTS = {
  accepted: "happened",
  refused: "did not happen",
  uncertain: "may have happened",
  begun: "is under way",
};

/** @type {Record<string, string>} */
const STEP_VERBS = { model: "asked the model", tool: "called", custom: "began the step" };

/** @type {Record<string, (event: Logged, step?: ToldStep) => string>} */
export const NARRATION = {
  enqueued: (e) => `was asked by ${partyName(e.requester)}${quote(e.brief)}`,
  held_up: (e) => `waited ${waitFor(e.on, e.id)}`,
  started: (e) => `started turn ${numberOf(e.turn_id)} (${e.turn_kind})`,
  returned: (e) => `had turn ${numberOf(e.turn_id)} taken back unrun, as its worker had gone`,
  turn_ended: (e) =>
    `${ended(e.ending)} ${e.ending === "completed" ? "" : "in "}turn ${numberOf(e.turn_id)}${quote(e.text)}`,
  waiting: () => "began to wait for the work that it handed out",
  resume: () => "became ready to resume",
  continued: (e) => `queued again, for continuation ${e.guard.continuations}`,
  stalled: (e) => `stalled${quote(e.why)}`,
  settled: (e) => `${e.status === "cancelled" ? "was " : ""}${e.status}${quote(e.detail ?? e.result)}`,
  reported: (e) => (e.inbox ? "reported to its requester" : "reported in its thread"),
  acknowledged: () => "had its report acknowledged",
  restart_reconciled: ({ cause, action }) => RECONCILED[action]?.(`was cut ${CUTS[cause]}`) ?? "met a restart",
  effect_begun: (e, step) => `began the outward call ${e.label}${quote(step?.given)}`,
  effect_settled: (e, step) => {
    const how = e.state === "accepted" && step?.failed ? "was answered with an error" : SETTLEMENTS[e.state];
    return `learnt from the ${e.by} that ${step?.name ?? "an outward call"} ${how}${quote(e.why ?? step?.gave)}`;
  },
  step_begun: (e, step) => `${STEP_VERBS[e.step_kind] ?? "began"} ${e.name}${quote(step?.given)}`,
  step_ended: (e, step) => {
    const used = e.usage ? ` (${briefUsage(e.usage)})` : "";
    return `got ${e.state === "done" ? "an answer" : "an error"} from ${step?.name ?? "a step"}${used}${quote(step?.gave)}`;
  },
  card_raised: (e) => `raised a card${quote(e.card.title)}`,
  card_decided: ({ by, decision }) => `was answered by ${partyName(by)}${quote(answerOf(decision))}`,
  card_closed: () => "had a card closed unanswered",
  parked: () => "began to wait for input",
  reminded: () => "reminded its person",
  answered: () => "had its answer, and queued again",
  steered: (e) => `was sent a line by ${partyName(e.from)}${quote(e.text)}`,
  lines_seen: (e) => `read ${count(e.lines.length, "line")}`,
  line_forwarded: (e) => `never read a line, which ${e.to ? "became work of its own" : "was dropped"}`,
  wait_set: (e) => `set a wait on ${e.until.bot ?? e.until.name ?? "the clock"}${quote(e.note)}`,
  wait_ended: (e) => `had a wait end: ${spaced(e.state)}`,
  joined: () => "joined the same request, to share its answer",
  unjoined: () => "got no answer to share, and queued again",
  observed: (e) => `had made ${count(e.evidence.ok_tool_calls ?? 0, "good tool call")} in a turn that was stopped`,
  used: (e) => `used ${briefUsage(e.usage)}`,
  resource_selected: (e) => `selected the resource ${e.resource}`,
  thread_closed: () => "closed a thread",
  held: () => "was held, since it was unfinished in the backup that was restored",
  released: () => "was released by the operator",
  downtime: (e) => `was not charged for ${e.length} in which the server did not run`,
  clocks_changed: () => "came under new time limits",
};

/** @param {Logged} event @param {ToldStep} [step] The step that it begins or ends. */
export const narrate = (event, step) => NARRATION[event.kind]?.(event, step) ?? spaced(event.kind);

/** The first event that each restart left in the log. @param {Logged[]} events */
export function restarts(events) {
  // A restart leaves one event on each assignment that is live, and none of its turns starts among them.
  const met = new Set();
  // A worker's turn that a restart kept is cut later, with the same cause, if that worker never returns.
  const kept = new Set();
  return events.filter(({ kind, cause, action, assignment_id }) => {
    if (kind === "started") {
      met.clear();
      kept.delete(assignment_id);
    }
    if (kind !== "restart_reconciled" || cause !== "restart") return false;
    if (action === "kept") kept.add(assignment_id);
    else if (kept.delete(assignment_id)) return false;
    if (met.has(assignment_id)) met.clear();
    return met.add(assignment_id).size === 1;
  });
}
