// What a tree's records leave out and its events hold: each assignment's turns, waits, cards, effects and later messages.

/** @typedef {import("./types.js").Logged} Logged */
/** @typedef {{id: string, kind: string, from: number, to?: number, ending?: string, text?: string, used: import("./types.js").Usage[]}} Turn `used` is what it spent outside its steps. */
/** @typedef {{kind: string, from: number, to?: number, turn?: Turn}} Stretch */
/**
 * @typedef {object} Life
 * @property {Stretch[]} stretches
 * @property {Turn[]} turns
 * @property {import("./types.js").Card[]} cards
 * @property {import("./types.js").Effect[]} effects
 * @property {Logged[]} lines The events of the messages that were sent into it while it ran.
 * @property {string} [cut_by] The cause of its latest cut.
 */

/** The kind of stretch that each of these events opens. @type {Record<string, string>} */
const OPENS = {
  enqueued: "queued",
  returned: "queued",
  resume: "queued",
  continued: "queued",
  answered: "queued",
  unjoined: "queued",
  waiting: "others",
  joined: "others",
  parked: "person",
};

/** The kind of stretch that follows a cut turn, by what was done about it. @type {Record<string, string>} */
const AFTER_CUT = { rerun: "queued", continues: "queued", await_children: "others" };

/** @returns {Life} */
export const unlived = () => ({ stretches: [], turns: [], cards: [], effects: [], lines: [] });

/** Each assignment's life, by its id. @param {Logged[]} events */
export function lives(events) {
  /** @type {Map<string, Life>} */
  const all = new Map();
  for (const event of events) {
    const life = all.get(event.assignment_id) ?? unlived();
    all.set(event.assignment_id, life);
    passTime(life, event);
    keepRecords(life, event);
  }
  return all;
}

/** @param {Life} life @param {Logged} event */
function passTime(life, event) {
  const { stretches, turns } = life;
  const [at, current] = [Date.parse(event.at), stretches.at(-1)];
  const running = current?.turn?.ending ? undefined : current?.turn;
  /** @param {string} ending */
  const endTurn = (ending) => running && Object.assign(running, { to: at, ending, text: event.text });
  /** @param {string} [kind] @param {Turn} [turn] */
  function enter(kind, turn) {
    if (current) current.to ??= at;
    if (kind) stretches.push({ kind, from: at, turn });
  }

  switch (event.kind) {
    case "started":
      turns.push({ id: event.turn_id, kind: event.turn_kind, from: at, used: [] });
      return enter("turn", turns.at(-1));
    case "turn_ended":
      return endTurn(event.ending);
    case "restart_reconciled":
      if (event.action === "kept" || !endTurn("cut")) return;
      life.cut_by = event.cause;
      return enter(AFTER_CUT[event.action]);
    case "used":
      return turns.at(-1)?.used.push(event.usage);
    case "settled":
      endTurn(event.outcome);
      return enter();
    case "returned":
      endTurn("returned");
  }
  // A job's root takes no turn, and only waits.
  const isJob = event.kind === "enqueued" && !event.parent_id && event.requester.kind === "external_runtime";
  if (event.kind in OPENS) enter(isJob ? "others" : OPENS[event.kind]);
}

/** @param {Life} life @param {Logged} event */
function keepRecords({ cards, effects, lines }, event) {
  const { kind, at, assignment_id, card_id, effect_id, state } = event;
  /** @param {{id: string}[]} list @param {object} changes */
  const amend = (list, changes) =>
    Object.assign(list.findLast(({ id }) => id === (card_id ?? effect_id)) ?? {}, changes);
  if (kind === "steered") lines.push(event);
  if (kind === "card_raised") {
    cards.push({ ...event.card, id: card_id, assignment_id, state, raised_at: at, for_approvers: event.for_approvers });
  }
  if (kind === "card_decided") amend(cards, { state: "answered", decided_by: event.by, decision: event.decision });
  if (kind === "card_closed") amend(cards, { state });
  if (kind === "effect_begun") {
    effects.push({ id: effect_id, assignment_id, label: event.label, args: event.args, state: "begun", begun_at: at });
  }
  if (kind === "effect_settled") {
    amend(effects, {
      state,
      why: event.why,
      settled_by: event.by,
      ...(state === "uncertain" && { was_uncertain: true }),
    });
  }
}
