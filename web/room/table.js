// The Table: the seats around the goal, and whose turn it is.

import { h } from "../shared/dom.js";
import { AWAITED, count, listed } from "../shared/words.js";
import { icon } from "./icons.js";
import { BY_PEOPLE, SOURCES } from "./parts.js";

/** @typedef {import("./sitting.js").Seen} Seen */
/** @typedef {import("../shared/room-types.js").Seat} Seat */

/** With more seats than this, names no longer fit under them. */
const MAX_NAMED_SEATS = 8;
/** The Table's width over its height, as in `table.css`. */
const SHAPE = 4 / 3;
const LETTERS = new Intl.Segmenter();

/** Places on the rim at equal distances, as fractions of its radii, from the bottom and clockwise. @param {number} n */
function rim(n) {
  const steps = Array.from({ length: 360 }, (_, step) => (step * Math.PI) / 180);
  let walked = 0;
  const points = steps.map((angle) => {
    const point = { x: -Math.sin(angle), y: Math.cos(angle), walked };
    walked += Math.hypot(SHAPE * Math.cos(angle), Math.sin(angle));
    return point;
  });
  return Array.from({ length: n }, (_, seat) => points.find((point) => point.walked >= (walked * seat) / n - 1e-9));
}

/** @param {Pick<Seat, "kind" | "role" | "label">} seat */
export function face({ kind, role, label }) {
  if (kind === "device") return icon("device");
  if (role === "helper") return `H${label.match(/\d+/)?.[0] ?? ""}`;
  const [initial] = LETTERS.segment(label);
  return role === "bot" ? "@" : initial?.segment.toUpperCase();
}

/** The seats of the bots whose turns are in one of these states. @param {Seen} seen @param {...string} states */
const botsIn = ({ state: { room } }, ...states) => [
  ...new Set(room.bots.turns.filter(({ state }) => states.includes(state)).map(({ seat }) => seat)),
];

/** @param {Seen} seen @param {Seat} seat @param {string} [mark] An icon's name. */
export function avatar(seen, seat, mark) {
  return h(
    "span.avatar",
    { class: [seat.kind, !seen.state.room.chat && seat.state in AWAITED && "awaited"], "aria-hidden": true },
    face(seat),
    (seat.busy || botsIn(seen, "running").includes(seat.seat)) && h("span.spark.busy"),
    mark && h("span.mark", null, icon(mark)),
  );
}

/** An icon and its words, for an outside agent or for a last line that was not typed. @param {Seen} seen @param {Seat} seat */
function markOf({ state: { room } }, { seat, outside }) {
  if (outside) return ["key", "an outside agent"];
  const own = room.activity.filter(
    (line) => line.seat === seat && (line.verb === "saying" || line.verb === "changing"),
  );
  const source = own.findLast(({ source }) => BY_PEOPLE.includes(source))?.source ?? "host";
  return source === "host" ? [] : [source, `last line ${SOURCES[source]}`];
}

/** @param {Seen} seen */
function floor(seen) {
  /** @param {string[]} seats @param {string} one @param {string} many */
  const told = (seats, one, many) =>
    seats.length > 0 && `${listed(seats.map((seat) => seen.nameOf(seat)))} ${seats.length > 1 ? many : one}. `;
  const lines = [
    told(botsIn(seen, "running"), "has the floor", "have the floor"),
    told(botsIn(seen, "parked", "asking"), "waits for an answer", "wait for answers"),
  ];
  return lines.some(Boolean) && h("p.small.muted", null, lines);
}

/** What the room asks of this viewer, if anything. @param {Seen} seen */
export function turn({ state: { room } }) {
  const { asks, brief, tasks } = room.mine;
  const asked = (/** @type {string[]} */ ...kinds) => asks.some(({ kind }) => kinds.includes(kind));
  if (asked("charter")) return "sign the charter";
  // In the order of the page.
  if (asked("commitment")) return "sign for your part";
  if (asked("plan", "tension")) return "vote for a plan";
  if (tasks.some((task) => task.can_mark_done)) return "do your part";
  return brief.some(({ status }) => status === "open") && "answer your agent";
}

/** The room asks nothing of someone who came late, and they should know why. @param {Seen} seen */
function sittingOut({ me, state: { room, plans } }) {
  const voted = plans.some(({ votes }) => votes.includes(me?.seat ?? ""));
  const unasked = room.phase === "decide" && me?.state === "signed" && !voted && room.mine.asks.length === 0;
  return (
    unasked &&
    h(
      "p.small.muted",
      null,
      "This vote is for those who offered on these needs. You take part in the next change that concerns you.",
    )
  );
}

/** @param {Seen} seen */
function waiting(seen) {
  const { room } = seen.state;
  const { phase, seats } = room;
  if (phase === "ended") return "This room has ended. Its results stay here.";
  const others = (/** @type {string} */ state) =>
    seats.filter((seat) => seat.state === state && !seat.you && !room.talk.waiting_for.includes(seat.seat));
  // Once it has begun, the room goes on without those who have not signed.
  const states = Object.entries(AWAITED).filter(
    ([state]) => phase === "gather" || !["joined", "declined"].includes(state),
  );
  const awaited = states.flatMap(([state, what]) => {
    const names = others(state).map(({ label }) => label);
    return names.length > 0 ? [`${listed(names)} ${what}`] : [];
  });
  const outside = room.talk.waiting_for.map((seat) => `${seen.nameOf(seat)}'s outside agent`);
  if (outside.length > 0) awaited.push(`${listed(outside)} to ${room.talk.open ? "talk" : "offer"}`);
  const open = others("open").length;
  if (open > 0) awaited.push(`${open} more to join`);
  if (awaited.length > 0) return `Waiting for ${awaited.join(", and for ")}.`;
  if (room.tools.some(({ status }) => status === "started")) return "The agents are at work.";
  if (phase !== "live") return null;
  const [working, unmet] = [
    others("working").filter(({ role }) => role !== "bot"),
    room.needs.filter(({ status }) => status === "no offers"),
  ];
  if (working.length > 0) return `Still at work: ${listed(working.map(({ label }) => label))}.`;
  if (unmet.length > 0) return `Nobody has taken ${count(unmet.length, "need")}.`;
  return room.needs.every(({ status }) => status === "done") ? "Everything is done." : null;
}

/** On a phone the room's lines are far down the page, so the latest also shows here. @param {Seen} seen */
function lastLine(seen) {
  const line = seen.state.room.activity.findLast(
    ({ verb, source, seat }) => verb === "saying" && (BY_PEOPLE.includes(source) || seen.seatOf(seat)?.role === "bot"),
  );
  const onclick = () => document.querySelector(".story")?.scrollIntoView({ block: "center" });
  return (
    line &&
    h(
      "button.last-line.small",
      { onclick },
      h("span.clip", null, `${seen.nameOf(line.seat)}: ${line.label.slice(0, 200)}`),
    )
  );
}

/** @param {Seen} seen */
export function table(seen) {
  const { goal, seats: all } = seen.state.room;
  const seats = all.filter(({ state }) => state !== "left");
  // The viewer sits at the bottom.
  const first = Math.max(
    0,
    seats.findIndex(({ you }) => you),
  );
  const [places, crowded, yours] = [rim(seats.length), seats.length > MAX_NAMED_SEATS, turn(seen)];
  /** @param {Seat} seat @param {number} n */
  function placed(seat, n) {
    const { x = 0, y = 0 } = places[(n - first + seats.length) % seats.length] ?? {};
    const name = seat.kind === "open" ? "Open" : seat.you ? "You" : seat.label;
    const [mark, meaning] = markOf(seen, seat);
    return h(
      "li.seat",
      {
        key: seat.seat,
        class: [seat.you && "you", y < -0.5 && "far"],
        style: { "--x": x.toFixed(3), "--y": y.toFixed(3) },
        title: seat.busy?.args ?? (meaning ? `${name}: ${meaning}` : name),
      },
      avatar(seen, seat, mark),
      h("span.name.clip", { class: crowded && "unseen" }, name),
      meaning && h("span.unseen", null, `, ${meaning}`),
    );
  }
  return h(
    "section.table",
    { "aria-label": "The Table" },
    h(
      "div.board",
      { class: crowded && "crowded" },
      h("div.cloth", null, h("h1.words", null, goal)),
      h("ul.plain", null, seats.map(placed)),
    ),
    h(
      "div.standing",
      { role: "status" },
      yours && h("p.yours", null, `Your turn: ${yours}.`),
      h("p.muted", null, waiting(seen)),
      floor(seen),
      sittingOut(seen),
      lastLine(seen),
    ),
  );
}
