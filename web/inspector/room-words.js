// A room's phases, seats and events in plain words.

import { h } from "../shared/dom.js";
import { count, listed, PROVIDERS, spaced } from "../shared/words.js";
import { excerpt, quote } from "./words.js";

/** @typedef {import("./types.js").Logged} Logged */
/** @typedef {(id: string) => string} Namer Gives the name of a seat, a need or a plan. */

/**
 * Names from the log, which still has those that the state has dropped, such as an earlier proposal's plans.
 * @param {Logged[]} events
 * @param {import("../shared/room-types.js").RoomState} state
 * @returns {Namer}
 */
export function namer(events, { room }) {
  const names = new Map([["host", "The host"]]);
  for (const { seat, label } of room.seats) if (label) names.set(seat, label);
  for (const { id, label } of [...room.devices, ...(room.sets ?? [])]) names.set(id, label);
  for (const { id, title } of room.needs) names.set(id, title);
  for (const [id, { name }] of Object.entries(room.plan_notes)) names.set(id, name);
  for (const { type, sender, payload } of events) {
    if (type === "coalition.join") names.set(sender, names.get(sender) ?? loggedName(payload.label));
    if (type === "coalition.admit") names.set(payload.seat, names.get(payload.seat) ?? loggedName(payload.label));
    if (type !== "coalition.propose") continue;
    for (const [n, { id }] of payload.plans.entries()) names.set(id, payload.notes[n].name);
  }
  return (id) => names.get(id) ?? id;
}

/** An older log may hold a name with controls that would reorder it and the words after it. @param {string} label */
export const loggedName = (label) => label.replace(/\p{Bidi_Control}/gu, "");

/** @param {string[]} ids @param {Namer} name */
const titles = (ids, name) => listed(ids.map((id) => `“${excerpt(name(id), 60)}”`));

/** @type {Record<string, (payload: any, name: Namer) => string>} */
const STAGES = {
  brief: () => "opened the briefs",
  offer: ({ needs }) => `asked for offers on ${count(needs.length, "need")}`,
  talk: ({ round }) => `opened round ${round} of the talk`,
  plan: () => "turned to plans",
};

/** @type {Record<string, (payload: any, name: Namer) => string>} */
const DECISIONS = {
  charter: ({ consent }) => `${consent ? "signed" : "declined"} the charter`,
  plan: ({ consent, id }, name) => `${consent ? "voted for" : "refused"} ${titles([id], name)}`,
  tension: ({ choice }, name) => (choice ? `voted again, for ${titles([choice], name)}` : "refused the second vote"),
  commitment: ({ consent }) => `${consent ? "signed" : "refused"} a commitment`,
  task: ({ consent }) => `${consent ? "took" : "refused"} a task`,
};

/** @type {Record<string, (content: string) => string>} */
const OBSERVED = {
  chat: (content) => `said to the room${quote(content)}`,
  document: (content) => `published a result${quote(JSON.parse(content).title)}`,
  overlap: (content) => `published ${count(JSON.parse(content).length, "common time")}`,
  set: (content) =>
    `published ${count(JSON.parse(content).count, "shared value")} of the set “${JSON.parse(content).set}”`,
  device: (content) => `reported ${JSON.parse(content).field} at ${JSON.parse(content).value}`,
};

/** @type {Record<string, (step: any, device: string) => string>} */
const MINTING = {
  read: ({ words }) => `asked for a device${quote(words)}`,
  design: (_, device) => `designed ${device}`,
  attack: ({ tests }, device) =>
    `tested ${device}: ${tests.filter((/** @type {any} */ test) => test.passed).length} of ${tests.length} passed`,
  publish: (_, device) => `put ${device} up for approval`,
  failed: ({ why }) => `could not make a device${quote(why)}`,
  approved: (_, device) => `approved ${device}`,
};

/** @type {Record<string, (payload: any, name: Namer) => string>} */
const RUN_STEPS = {
  began: (p, name) => `started a goal run, led by ${name(p.lead)}${quote(p.goal)}`,
  decided: (p) =>
    p.member
      ? `gave the run's next step to ${p.member}${quote(p.instruction)}`
      : `judged the run: ${spaced(p.decision)}`,
  ended: (p) => `ended the goal run as ${spaced(p.state)}${quote(p.why)}`,
};

/** @type {Record<string, string>} */
const TURNS = {
  running: "runs",
  waiting: "waits for work that it handed out",
  parked: "is parked on a card",
  asking: "waits for an answer",
  ended: "is over",
};

/** @type {Record<string, string>} */
const HOLDS = { held: "took", confirmed: "confirmed", released: "released" };

/** @param {{via?: string}} line */
const via = ({ via }) => (via ? ` (from a ${via === "voice" ? "recording" : "photo"})` : "");

/** What follows the sender's name, by the event's type. @type {Record<string, (payload: any, name: Namer) => string>} */
export const ACTS = {
  charter: (p) =>
    `${p.kind === "chat" ? "set up a chat" : `${p.revision > 1 ? "revised" : "drew up"} the charter`}, with ${count(p.seats, "seat")}`,
  open: (p) => `opened the room for ${p.person}`,
  join: (p) => `joined as ${p.role === "owner" ? "the" : "a"} ${p.role}`,
  admit: (p) => `admitted ${loggedName(p.label)}, whose agent holds its own key`,
  enrol: (p, name) => `seated ${name(p.seat)} under the ref ${p.ref}`,
  leave: (p, name) => `removed ${name(p.seat)}`,
  succeed: (p, name) => `made ${name(p.seat)} the owner`,
  relink: (p, name) => `gave ${name(p.seat)} a new link, and ${p.erased ? "erased" : "kept"} their vault`,
  claim: (p, name) => `noted that ${name(p.seat)} is the room's opener in person`,
  unclaim: (p, name) => `noted that ${name(p.seat)} is now a guest, since the opener's access has ended`,
  shift: (p) =>
    p.millis > 0 ? "gave back time in which the server did not run" : "followed a clock that was set back",
  rotate: () => "replaced the links to join and to watch",
  decide: (p, name) => DECISIONS[p.kind]?.(p, name) ?? `decided on a ${p.kind}`,
  need: (p) => `published a need, by ${p.source}${quote(p.need.title)}`,
  slots: (p) => `put up ${count(p.slots.length, "time")} to meet`,
  begin: (p) => `began the room${p.helpers ? ", with helpers" : ""}`,
  stage: (p, name) => STAGES[p.stage]?.(p, name) ?? `turned to ${p.stage}`,
  ready: () => "finished the brief",
  offer: (p, name) => `${p.terms ? `offered ${p.terms.minutes} min on` : "withdrew from"} ${titles([p.need], name)}`,
  pass: () => "had nothing more for the round",
  lapse: (p, name) => `went on without ${listed(p.seats.map(name))}`,
  query: (p, name) => `asked ${count(p.seats.length, "vault")} for ${p.set ? titles([p.set], name) : "free times"}`,
  answer: (p) => `had ${p.gave ? "something" : "nothing"} to compare`,
  match: (p) => `compared the answers of ${count(p.compared, "seat")}`,
  say: (p, name) => `talked to ${p.to ? name(p.to) : "the room"}, by ${p.source}${quote(p.text)}`,
  propose: (p) => `proposed ${count(p.plans.length, "plan")}`,
  unmet: (p, name) => `found no plan for ${titles(p.needs, name)}`,
  tension: (p, name) => `called a second vote between ${titles(p.plans, name)}`,
  settle: (p, name) => `declared ${titles([p.plan], name)} decided`,
  commit: (p, name) => `was put down for ${p.minutes} min on ${titles([p.need], name)}`,
  observe: (p) => (OBSERVED[p.source]?.(p.content) ?? `published from a ${p.source}`) + via(p),
  done: (p, name) => `marked ${titles([p.task_id], name)} done`,
  ripple: (p) => `announced a change${quote(p.text)}${via(p)}`,
  note: () => "kept a private line",
  keep: (p) => `updated their vault: ${spaced(p.what)}`,
  stop: (p, name) => `had the Steward stop ${p.seat ? `a line of ${name(p.seat)}` : "a plan"}: ${spaced(p.policy)}`,
  tool: (p) =>
    `${p.status === "done" ? "finished" : p.status} the step “${spaced(p.tool)}”, by ${p.source}${quote(p.result)}`,
  search: (p) =>
    p.stopped
      ? `had a search refused${quote(spaced(p.stopped))}`
      : `searched ${PROVIDERS[p.provider]}${quote(p.query)}`,
  found: (p, name) => `found ${count(p.pages.length, "page")} for ${titles([p.need], name)}${quote(p.failed)}`,
  drawn: (p, name) => `got ${p.picture ? "a" : "no"} picture for ${titles([p.need], name)}${quote(p.failed)}`,
  mint: (p, name) => MINTING[p.step.stage]?.(p.step, titles([p.device], name)) ?? p.step.stage,
  hold: (p, name) => `${HOLDS[p.hold.state]} a hold for ${titles([p.hold.need], name)}`,
  offline: (p, name) => `marked ${titles([p.device], name)} offline`,
  cue: (p, name) => `queued a turn for ${name(p.seat)}, from ${name(p.from)}${quote(p.text)}`,
  turn: (p, name) => `noted that the turn of ${name(p.seat)} ${TURNS[p.state]}${quote(p.why)}`,
  hush: (p, name) => `stopped ${p.of ? `the turns of or for ${name(p.of)}` : "every bot's turn"}`,
  run: (p, name) => RUN_STEPS[p.step]?.(p, name) ?? p.step,
  consult: (p) => `sent a request to ${p.service ? `the ${p.service} service` : "the model"} ${p.vendor}`,
  used: (p) => `counted ${count(p.calls, "request")} to the model ${p.vendor}`,
  meter: (p) => `paid ${p.millionths / 1e6} ${p.currency} for a request`,
  dissolve: (p) => `ended the room: ${p.why}`,
};

/** @param {Logged} event @param {Namer} name */
export function tellAct({ type, sender, payload }, name) {
  if (!type) return h("span.muted", null, "A private event");
  const act = type.replace("coalition.", "");
  const words = act === "leave" && payload.seat === sender ? "left" : (ACTS[act]?.(payload, name) ?? spaced(act));
  return [h("strong", null, name(sender)), ` ${words}`];
}
