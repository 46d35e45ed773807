// The screen of a chat room: the conversation, and beside it who is in the room.

import { h } from "../shared/dom.js";
import { listed } from "../shared/words.js";
import { bots, hasCompanion, seating, stopBots } from "./bots.js";
import { ChatComposer } from "./chat-composer.js";
import { ChatLines } from "./chat-lines.js";
import { day, list, panel, removal } from "./parts.js";
import { avatar } from "./table.js";

/** @typedef {import("./sitting.js").Seen} Seen */
/** @typedef {import("../shared/room-types.js").Seat} Seat */

const MAX_FACES = 4;

/** @param {Seen} seen */
const peopleIn = (seen) => seen.state.room.seats.filter(({ kind, state }) => kind === "person" && state !== "left");

/** The viewer is here before the feed says so. @param {Seen} seen @param {Seat} seat */
const isHere = (seen, { seat, you }) => you || Boolean(seen.state.room.chat?.present.includes(seat));

/** @param {Seen} seen */
function members(seen) {
  /** @param {Seat} seat */
  function person(seat) {
    const here = isHere(seen, seat);
    const facts = [seat.you && "You", seat.role === "owner" && "Owner", seat.outside && "Outside agent"];
    return h(
      "li.line",
      { key: seat.seat, class: here && "here" },
      avatar(seen, seat),
      h(
        "div.grow",
        null,
        h("p.words", null, seat.label),
        h("p.small.muted", null, [...facts, here ? "Here now" : "Away"].filter(Boolean).join(" · ")),
      ),
      !seat.you &&
        removal(seen, seat, "Their private lines are erased, and every link to join or to watch is replaced."),
    );
  }
  const add = seating(seen);
  return panel("People", {}, list("ul.people", peopleIn(seen), person), add && h("div.additions", null, add));
}

/** @param {Seen} seen */
function waysOut(seen) {
  const { closes } = seen.state.room;
  /** @param {string} label @param {string} question @param {string} route */
  const way = (label, question, route) =>
    h("button.quiet.danger.small", { onclick: () => confirm(question) && seen.act(route) }, label);
  return (
    seen.seated &&
    h(
      "div.row",
      null,
      way("Leave", "Leave the chat? Your private lines are erased. If you are its last person, it ends.", "leave"),
      seen.owns &&
        way("End the chat", "End the chat for everyone? It can still be read, but for private lines.", "finish"),
      closes && h("p.small.muted", null, `Closes ${day(closes)}.`),
    )
  );
}

/** What the bots are doing, or that one waits on a person. @param {Seen} seen */
function botsAtWork(seen) {
  const { chat, bots } = seen.state.room;
  const writing = chat?.writing.map((seat) => seen.nameOf(seat)) ?? [];
  const parked = bots.turns.filter(({ state }) => state === "parked").map(({ seat }) => seen.nameOf(seat));
  const words =
    writing.length > 0
      ? [h("span.dot.accent.busy"), `${listed(writing)} ${writing.length > 1 ? "are" : "is"} writing…`]
      : parked.length > 0 && [h("span.dot.brass"), `Waiting for an approval: ${listed(parked)}`];
  const stop = words && seen.seated && h("button.quiet", { onclick: () => stopBots(seen) }, "Stop");
  return h("div.chat-status.small.muted", null, h("p.row", { role: "status" }, words), stop);
}

export class ChatScreen {
  /** On a narrow screen, the people's panel takes the conversation's place while this is set. */
  #showsPeople = false;

  /**
   * @param {Seen} seen
   * @param {import("./capture.js").Capture} capture
   * @param {import("./invitation.js").Invitation} invitation
   */
  constructor(seen, capture, invitation) {
    this.seen = seen;
    this.invitation = invitation;
    this.lines = new ChatLines(seen);
    this.composer = new ChatComposer(seen, capture, () => this.lines.showNewest());
  }

  #heading() {
    const { seen } = this;
    const here = peopleIn(seen).filter((seat) => isHere(seen, seat));
    const names = here.map(({ label, you }) => (you ? "you" : label));
    const onclick = () => {
      this.#showsPeople = !this.#showsPeople;
      seen.redraw();
    };
    return h(
      "div.chat-heading",
      null,
      h(
        "div.grow",
        null,
        h("h1.clip", { title: seen.state.room.goal }, seen.state.room.goal),
        h("p.small.muted.clip", null, here.length > 0 ? `Here now: ${listed(names)}` : "Nobody is here now"),
      ),
      h(
        "div.faces.here",
        null,
        here.slice(0, MAX_FACES).map((seat) => avatar(seen, seat)),
      ),
      h(
        "button.small.people-toggle",
        { "aria-expanded": this.#showsPeople, onclick },
        this.#showsPeople ? "Back" : "People",
      ),
    );
  }

  #opening() {
    const { seen } = this;
    const alone = seen.owns && peopleIn(seen).length === 1 && seen.bots.length === 0;
    const hint = alone
      ? " Invite people, or seat a bot."
      : seen.seated && seen.bots.length > 0 && !hasCompanion(seen) && " Write @ and a bot's name to ask it.";
    return h("p.small.muted", null, "This is the start of the chat.", hint);
  }

  view() {
    const { seen } = this;
    const ended = seen.state.room.phase === "ended";
    return h(
      "main.chat",
      { class: this.#showsPeople && "shows-people" },
      this.#heading(),
      h(
        "div.chat-talk",
        null,
        this.lines.view(this.#opening()),
        botsAtWork(seen),
        seen.seated
          ? this.composer.view()
          : h(
              "p.notice.small.neutral.chat-closed",
              null,
              ended ? "This chat has ended." : "You are watching this chat.",
            ),
      ),
      h(
        "div.chat-side.stack",
        { role: "group", "aria-label": "Who is in the room", tabindex: 0 },
        members(seen),
        bots(seen),
        this.invitation.view(),
        waysOut(seen),
      ),
    );
  }
}
