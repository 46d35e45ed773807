// What one viewer's state of a room holds.

import { route } from "../shared/api.js";
import { h } from "../shared/dom.js";
import { AWAITED, count, listed, PROVIDERS, RUNS, searchOutcome, setOutcome, spaced } from "../shared/words.js";
import { linkToAssignment } from "./address.js";
import { facts, json, prose, section } from "./parts.js";
import { clock } from "./words.js";

/** @typedef {import("../shared/room-types.js").Room} Room */
/** @typedef {import("../shared/room-types.js").RoomState} RoomState */
/** @typedef {import("./room-words.js").Namer} Namer */
/** @typedef {import("../shared/dom.js").Child} Child */
/** @typedef {(path: string, alt: string) => Child} Picture */

/** Of the states of seats, needs, turns and devices. @type {Record<string, string>} */
const TONES = {
  ...Object.fromEntries(Object.keys(AWAITED).map((state) => [state, "brass"])),
  working: "accent",
  assigned: "brass",
  committed: "accent",
  ready: "accent",
  done: "good",
  "no offers": "bad",
  running: "accent",
  parked: "brass",
  asking: "brass",
  approve: "brass",
  live: "good",
  offline: "bad",
  failed: "bad",
};

/** @param {string} word */
const chip = (word) => h("span.chip", { class: TONES[word] ?? "neutral" }, word);

/** @template T @param {T[]} items @param {(item: T) => Child} view @param {string} [look] */
const list = (items, view, look = "stack") =>
  items.length > 0 &&
  h(
    "ul.plain",
    { class: look },
    items.map((item) => h("li", null, view(item))),
  );

/** @param {Child} title @param {Child} note @param {...Child} beside */
const line = (title, note, ...beside) =>
  h("div.row.item", null, h("div.grow", null, h("p", null, title), h("p.small.muted", null, note)), beside);

/** The state with names for keys, so that a change reads as `seats › Ann › state`. @param {RoomState} state */
export function comparable({ room, ...rest }) {
  const seats = room.seats.map((seat) => [`${seat.label} (${seat.seat})`.trim(), seat]);
  const needs = room.needs.map((need) => [`${need.title} (${need.id})`, need]);
  const lines = room.chat?.lines.map(({ seq, name, text }) => [`Event ${seq}`, { name, text }]) ?? [];
  const chat = room.chat && { chat: { ...room.chat, lines: Object.fromEntries(lines) } };
  return { ...room, ...chat, seats: Object.fromEntries(seats), needs: Object.fromEntries(needs), ...rest };
}

/** Only the latest state knows who is present. @param {string[]} seats @param {Namer} name */
const presence = (seats, name) => seats.length > 0 && h("p.small.muted", null, `Here now: ${listed(seats.map(name))}`);

/** What is one seat's alone. A watcher has none. @param {RoomState} state */
export function seatPane({ room: { seats, lights, mine } }) {
  const seat = seats.find(({ you }) => you);
  return (
    seat &&
    h(
      "section.card.stack.private",
      { "aria-label": "Seat" },
      h("div.row", null, h("h2.grow", null, `For ${seat.label} alone`), h("span.chip", null, `Lights: ${lights}`)),
      list(mine.asks, ({ kind, summary }) => line(summary, `Asked to decide on a ${kind}`)),
      list(mine.tasks, ({ title, status }) => line(title, "Their task", chip(status))),
      h("p.small.muted", null, "Their vault is never shown here: brief questions, answers and private lines."),
    )
  );
}

/** @param {import("./shell.js").Shell} shell @param {string} path The room's route. @param {RoomState} state @param {Namer} name @param {Picture} picture */
export function stateViews(shell, path, state, name, picture) {
  const { room, plans } = state;
  /** @param {string | null} seat */
  const who = (seat) => h("strong", null, name(seat ?? "host"));
  return [
    section("Seats", [
      room.chat ? presence(room.chat.present, name) : waits(room),
      list(room.seats, (seat) => seatView(seat, Boolean(room.chat)), "seats"),
    ]),
    section("Bots", botsView(room, name)),
    section(
      "Devices",
      list(room.devices, (device) => deviceView(device, name)),
    ),
    section(
      "Needs",
      list(room.needs, ({ title, kind, source, offers, assignee, status }) => {
        const note = [kind, `by ${source}`, count(offers, "offer"), assignee && name(assignee)];
        return line(title, note.filter(Boolean).join(" · "), chip(status));
      }),
    ),
    section(
      "Sets",
      list(room.sets ?? [], (set) => line(set.label, [setOutcome(set), " ", set.values?.join(", ")])),
    ),
    section(
      "Searches",
      list(room.search, (search) =>
        line(search.query || "No query left the host", [
          who(search.seat),
          ` · ${PROVIDERS[search.provider]} · ${searchOutcome(search)}`,
        ]),
      ),
    ),
    section(
      "Plans",
      list(plans, (plan) => planView(plan, room, name), "tiles"),
    ),
    section(
      "Results",
      list(room.results, (result) => resultView(shell, path, result, name, picture), "stack results"),
    ),
    section(
      "Talk",
      list(room.talk.thread, ({ from, text, source }) => line(prose(text), [who(from), `'s agent, by ${source}`])),
    ),
    section(
      "The Steward's stops",
      list(room.stops, ({ seat, explain }) => line(explain, seat && who(seat))),
    ),
    section("About", [
      factsOf(state, name),
      folded("Activity", room.activity, ({ seat, label }) => [who(seat), " · ", label]),
      folded("Tool calls", room.tools, ({ agent, tool, status, source, result }) => [
        h("strong", null, agent),
        [null, spaced(tool), `${status}, by ${source}`, ...(result ? [result] : [])].join(" · "),
      ]),
    ]),
  ];
}

/**
 * The state drops a turn once it has ended, and the log keeps its root.
 * @param {import("./types.js").Logged[]} events
 * @param {number | null} at
 * @param {Namer} name
 */
export function pastTurns(events, at, name) {
  const turns = events.filter(({ type, seq }) => type === "coalition.turn" && seq <= (at ?? seq));
  const seats = new Map(turns.map(({ payload }) => [payload.assignment_id, payload.seat]));
  return section(
    "Bots' turns",
    folded("All so far", [...seats], ([id, seat]) => h("a", { href: linkToAssignment(id) }, `${name(seat)}: ${id}`)),
  );
}

/** @param {Room} room */
function waits({ phase, seats, talk }) {
  if (phase === "ended") return null;
  const awaited = Object.entries(AWAITED).flatMap(([state, wanted]) => {
    const names = seats
      .filter((seat) => seat.state === state && !talk.waiting_for.includes(seat.seat))
      .map(({ label }) => label);
    return names.length > 0 ? [`${listed(names)} ${wanted}`] : [];
  });
  const outside = seats.filter(({ seat }) => talk.waiting_for.includes(seat)).map(({ label }) => label);
  if (outside.length > 0) awaited.push(`${listed(outside)} to answer from outside`);
  const open = phase === "gather" ? seats.filter(({ kind }) => kind === "open").length : 0;
  if (open > 0) awaited.push(`${count(open, "seat")} to be taken`);
  return awaited.length > 0 && h("p.notice.brass", null, `It waits for ${awaited.join(", and for ")}.`);
}

/** @param {import("../shared/room-types.js").Seat} seat @param {boolean} inChat */
function seatView({ label, role, kind, state, busy, outside }, inChat) {
  const note = busy
    ? [h("span.dot.busy.accent"), ` ${spaced(busy.tool)}`]
    : kind !== "open" && [role, outside && ", outside agent"];
  return line(label || "Nobody yet", note, !(inChat && state === "joined") && chip(state));
}

/** @param {Room} room @param {Namer} name */
function botsView({ bots: { turns, queue, run } }, name) {
  const [label, tone] = RUNS[run?.state ?? ""] ?? [];
  const parts = [
    list(turns, ({ seat, assignment_id, state }) =>
      line(h("a", { href: linkToAssignment(assignment_id) }, `The turn of ${name(seat)}`), assignment_id, chip(state)),
    ),
    queue.length > 0 && line("Queued", queue.map(name).join(", ")),
    run &&
      line(
        `Goal run: ${run.goal}`,
        [`Led by ${name(run.lead)} · ${count(run.turns, "turn")}`, run.why && ` · ${run.why}`],
        h("span.chip", { class: tone }, label),
      ),
  ];
  return parts.some(Boolean) && parts;
}

/** @param {import("../shared/room-types.js").Device} device @param {Namer} name */
function deviceView({ label, template, owner, state, health, attacks, error, reading, hold }, name) {
  const notes = [
    template,
    `from ${name(owner)}`,
    attacks && `${attacks.passed} of ${attacks.total} self-tests`,
    error,
    ...(reading ?? []).map(({ field, value, unit, over }) => `${field} ${value} ${unit}${over ? " (over)" : ""}`),
    hold && `${hold.state} from ${clock(hold.start)} for ${name(hold.need)}`,
  ];
  return line(label, notes.filter(Boolean).join(" · "), chip(state === "seated" ? health : state));
}

/** @param {import("../shared/room-types.js").Plan} plan @param {Room} room @param {Namer} name */
function planView({ id, assignments, votes, chosen }, room, name) {
  const note = room.plan_notes[id];
  return h(
    "div.stack.part",
    null,
    h("div.row", null, h("h3", null, name(id)), chosen && h("span.chip.good", null, "chosen")),
    note && h("p.small.muted", null, `${note.line} (by ${note.source})`),
    list(
      assignments,
      (share) => [h("strong", null, name(share.seat)), ` ${name(share.need)}, ${share.minutes} min`],
      "small",
    ),
    h("p.small.muted", null, votes.length > 0 ? `Votes: ${listed(votes.map(name))}` : "No votes"),
  );
}

/** @param {import("./shell.js").Shell} shell @param {string} path @param {import("../shared/room-types.js").Result} result @param {Namer} name @param {Picture} picture */
function resultView(shell, path, { id, title, kind, by, source, data, replaced_by }, name, picture) {
  const onclick = () => shell.attempt(shell.api.download(path + route`/results/${id}/export`));
  return h(
    "div.stack.part",
    { key: id },
    line(
      h("strong", null, title),
      `${kind} · from ${name(by)}, by ${source}`,
      replaced_by && chip("replaced"),
      kind !== "place" && data.hash !== null && h("button", { "aria-label": `Download ${title}`, onclick }, "Download"),
    ),
    data.hash && picture(path + route`/media/${data.hash}`, data.alt),
    h("details.small", null, h("summary", null, "Its data"), json(data)),
  );
}

/** @param {RoomState} state @param {Namer} name */
function factsOf({ room, cost_meter: { by_currency, calls } }, name) {
  const cost = by_currency.map(({ spent, currency }) => `${spent} ${currency}`).join(" + ");
  const { goal, closes, slots, common, change, checked, pack } = room;
  const labels = (/** @type {Room["slots"]} */ some) => some.map(({ label }) => label).join("; ");
  return facts([
    [room.chat ? "Title" : "Goal", prose(goal)],
    ["Pack", pack],
    ["Closes", closes && clock(closes)],
    ["Times", labels(slots)],
    ["In common", common && (labels(slots.filter(({ id }) => common.slots.includes(id))) || "None")],
    ["Last change", change && `${name(change.from ?? "host")}: ${change.text}`],
    ["Steward", `${count(checked, "event")} checked`],
    ["Model", count(calls, "call") + (cost ? `, costing ${cost}` : "")],
  ]);
}

/** Newest first. @template T @param {string} title @param {T[]} items @param {(item: T) => Child} view */
function folded(title, items, view) {
  const lines = h("div.long", { tabindex: 0 }, list(items.toReversed(), view, "stack part"));
  return items.length > 0 && h("details.small", null, h("summary", null, `${title} (${items.length})`), lines);
}
