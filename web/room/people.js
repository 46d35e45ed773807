// The whole goal, everyone's whole name, and the ways out of a room.

import { h } from "../shared/dom.js";
import { day, list, panel, removal } from "./parts.js";
import { avatar } from "./table.js";

/** @typedef {import("./sitting.js").Seen} Seen */

const TASKS_GO_BACK = "Their tasks are shared out again.";
const ACCESS_ENDS = "Their private answers are erased, and every link to join or to watch is replaced.";

/** @type {Record<string, string>} */
const STATES = {
  joined: "Has not signed",
  declined: "Said no to the charter",
  signed: "Signed",
  answering: "Answering the brief",
  deciding: "Has yet to vote",
  committing: "Has a task to sign for",
  working: "Has a task",
  left: "Left",
};

/** @param {Seen} seen @param {import("../shared/dom.js").Child[]} additions The ways to add a bot or a device. */
export function people(seen, additions) {
  const { goal, closes, seats, phase, pack, talk } = seen.state.room;
  /** @param {string} question @param {string} route */
  const ifSure = (question, route) => () => confirm(question) && seen.act(route);
  /** @param {import("../shared/room-types.js").Seat} seat */
  function person(seat) {
    const { label, role, state, you, busy, outside } = seat;
    const doing = talk.waiting_for.includes(seat.seat) ? "Has yet to answer this round" : STATES[state];
    const facts = [you && "You", role === "owner" && "Owner", outside && "Outside agent", busy?.args ?? doing]
      .filter(Boolean)
      .join(" · ");
    return h(
      "li.line",
      { key: seat.seat },
      avatar(seen, seat),
      h("div.grow", null, h("p.words", null, label), h("p.small.muted", null, facts)),
      !you &&
        state !== "left" &&
        removal(seen, seat, role === "helper" ? TASKS_GO_BACK : `${TASKS_GO_BACK} ${ACCESS_ENDS}`),
    );
  }
  return panel(
    "The room",
    {},
    h("p.words", null, goal),
    phase !== "ended" && closes && h("p.small.muted", null, `Closes ${day(closes)}.`, pack && ` Pack: ${pack}.`),
    list(
      "ul.people",
      seats.filter(({ kind, role }) => kind !== "open" && kind !== "device" && role !== "bot"),
      person,
    ),
    seen.seated &&
      h(
        "div.row",
        null,
        seen.owns &&
          h(
            "button",
            {
              onclick: ifSure(
                "Finish the room for everyone? Its results stay, and all private answers are erased.",
                "finish",
              ),
            },
            "Finish the room",
          ),
        h(
          "button.quiet.danger",
          {
            onclick: ifSure(
              "Leave the room? Your tasks are shared out again, and your private answers are erased.",
              "leave",
            ),
          },
          "Leave",
        ),
      ),
    additions.some(Boolean) && h("div.additions", null, additions),
  );
}
