// The bots that sit in a room: who has the floor, Stop, and goal runs.

import { h, submitted } from "../shared/dom.js";
import { count, listed, RUNS } from "../shared/words.js";
import { field, fold, list, panel, removal } from "./parts.js";
import { avatar } from "./table.js";

/** @typedef {import("./sitting.js").Seen} Seen */
/** @typedef {import("../shared/room-types.js").Seat} Seat */

/** Whether this is a chat of one person and one bot, which answers every line. @param {Seen} seen */
export function hasCompanion({ state: { room }, bots }) {
  const people = room.seats.filter(({ kind, state }) => kind === "person" && state !== "left");
  return Boolean(room.chat) && bots.length === 1 && people.length === 1;
}

/** @param {Seen} seen @param {Seat} bot */
function standing(seen, { seat, label }) {
  const { turns, queue } = seen.state.room.bots;
  const openersSeat = seen.state.room.opener;
  const opener = openersSeat ? seen.nameOf(openersSeat) : "whoever opened the room";
  const yours = seen.isOpener;
  const inspector = h("a", { href: "inspector#/waiting", target: "_blank" }, "Decide it in the inspector");
  /** @type {Record<string, import("../shared/dom.js").Child>} */
  const words = {
    running: "Has the floor",
    waiting: "Waits for work that it handed out",
    parked: yours ? ["Parked on a card. ", inspector] : `Parked until ${opener} decides its card`,
    asking: yours ? `Asks you a question. Answer with a line to @${label}` : `Waits for ${opener} to answer it`,
  };
  const states = new Set(turns.filter((turn) => turn.seat === seat).map(({ state }) => state));
  const place = queue.indexOf(seat);
  const all = [...states].map((state) => words[state]);
  if (place >= 0) all.push(place === 0 ? "Speaks next" : `Number ${place + 1} in the queue`);
  const idle = hasCompanion(seen) ? "Answers every message" : "Answers when mentioned";
  return (all.length > 0 ? all : [idle]).map((line) => h("p.small.muted", null, line));
}

/** @param {Seen} seen */
function run(seen) {
  const { run } = seen.state.room.bots;
  if (!run) return null;
  const [label, tone] = RUNS[run.state] ?? [run.state, "neutral"];
  return h(
    "div.run",
    { role: "group", "aria-label": "Goal run" },
    h("div.row", null, h("h3.grow", null, "Goal run"), h("span.chip", { class: tone }, label)),
    h("p.words", null, run.goal),
    h(
      "p.small.muted",
      null,
      `Started by ${seen.nameOf(run.by)} and led by ${seen.nameOf(run.lead)}. ${count(run.turns, "turn")}. `,
      run.why,
    ),
  );
}

/** @param {Seen} seen */
function starting(seen) {
  const leads = seen.bots.map(({ seat, label }) => h("option", { key: seat, value: seat }, label));
  return fold(
    "Start a goal run",
    h(
      "form.stack",
      { onsubmit: submitted((fields) => seen.act("goal", fields)) },
      h("p.small.muted", null, "The lead hands out one step at a time, until it judges that the goal is met."),
      field("What the bots should get done", "textarea", { name: "goal", rows: 2, maxlength: 2000, required: true }),
      field("Lead", "select", { name: "lead" }, leads),
      h("button.primary", null, "Start"),
    ),
  );
}

/** @param {Seen} seen */
export async function stopBots(seen) {
  const answer = await seen.act("stop");
  if (answer) seen.tell(seen.owns ? "The bots are stopped." : "Any turn that your own lines started is stopped.");
}

/** @param {Seen} seen */
export function bots(seen) {
  const { turns, queue, run: latest } = seen.state.room.bots;
  if (seen.bots.length === 0 && !latest) return null;
  /** @param {Seat} seat */
  const bot = (seat) =>
    h(
      "li.line",
      { key: seat.seat },
      avatar(seen, seat),
      h("div.grow", null, h("p", null, seat.label), standing(seen, seat)),
      removal(seen, seat, "Its turns are stopped."),
    );
  const active = turns.length + queue.length > 0;
  const asked = seen.isOpener && turns.some(({ state }) => state === "parked" || state === "asking");
  return panel(
    "Bots",
    {
      class: asked ? "brass" : "",
      beside: seen.seated && active && h("button", { onclick: () => stopBots(seen) }, "Stop"),
    },
    list("ul.people", seen.bots, bot),
    run(seen),
    seen.seated &&
      (seen.me?.signed || Boolean(seen.state.room.chat)) &&
      seen.bots.length > 0 &&
      latest?.state !== "running" &&
      starting(seen),
  );
}

/** For the owner, while the server has a bot to offer. @param {Seen} seen */
export function seating(seen) {
  const free = seen.offers.bots.filter((bot) => !seen.bots.some(({ label }) => label === bot));
  const seat = async (/** @type {string} */ bot) =>
    (await seen.act("bots", { bot })) &&
    !seen.state.room.chat &&
    seen.tell(`${bot} has a seat. Open a line with @${bot} to talk to it.`);
  const choice = (/** @type {string} */ bot) =>
    h("button", { key: bot, "aria-label": `Seat ${bot}`, onclick: () => seat(bot) }, bot);
  const more = seen.state.room.chat ? "Alone with you, it answers every message." : "It never votes.";
  const whom = seen.bots.length > 0 && ` Seated: ${listed(seen.bots.map(({ label }) => label))}.`;
  return (
    seen.owns &&
    free.length > 0 &&
    fold(
      "Seat a bot",
      h(
        "div.stack",
        null,
        h("p.small.muted", null, "A bot reads the room's lines, and answers when mentioned. ", more, whom),
        h("div.row", null, free.map(choice)),
      ),
    )
  );
}
