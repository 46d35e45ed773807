// An invitation: what the room is for and who is in it, before taking a seat.

import { Api, Problem } from "../shared/api.js";
import { h, render, submitted } from "../shared/dom.js";
import { inBrowser } from "../shared/session.js";
import { count } from "../shared/words.js";
import { day, doorway, trouble } from "./parts.js";
import { addressOf, enter, places } from "./places.js";

/** @typedef {{kind: string, goal: string, closes: string | null, open_seats: number, names: string[], phase: string}} Preview */

/** @param {string} invite */
export async function showInvitation(invite) {
  const [api, taken] = [new Api(null), places().find((place) => place.invite === invite)];
  /** @type {Preview | undefined} */
  let room;

  /** @param {Record<string, string>} fields */
  async function join({ name }) {
    const { token } = await api.post("v1/room/join", { invite, name });
    inBrowser.set("name", name);
    enter({ token, invite });
  }

  /** @param {Preview} room */
  function seating({ kind, phase, open_seats }) {
    if (phase === "ended") return h("p.notice", null, "This room has ended.");
    if (open_seats === 0) return h("p.notice", null, "Every seat is taken.");
    const name = { name: "name", maxlength: 80, required: true, autocomplete: "given-name" };
    return h(
      "form.stack",
      { onsubmit: submitted((fields) => join(fields).catch(draw)) },
      kind === "plan" &&
        phase !== "gather" &&
        h("p.notice", null, "The room has begun. You can follow along, and take part from its next change."),
      kind === "chat" && h("p.notice", null, "You can read what has been said so far, and join in."),
      h("label.field", null, "Your name", h("input", { ...name, value: taken ? "" : inBrowser.get("name") })),
      h("button", { class: !taken && "primary" }, "Take a seat"),
    );
  }

  /** @param {unknown} [error] */
  function draw(error) {
    const again = !room && error instanceof Problem && error.passing;
    render(
      document.body,
      doorway(
        h("h1", null, "You are invited"),
        room && [
          h("p.goal.words", null, room.goal),
          h("p.muted", null, `With ${room.names.join(", ")}.`),
          h(
            "p.small.muted",
            null,
            `${count(room.open_seats, "open seat")}.`,
            room.closes && ` Closes ${day(room.closes)}.`,
          ),
        ],
        taken && h("a.button.primary", { href: addressOf(taken) }, `Back to your seat as ${taken.name ?? "before"}`),
        room && seating(room),
        trouble(error),
        again && h("button", { onclick: () => location.reload() }, "Try again"),
      ),
    );
  }

  try {
    room = await api.post("v1/room/preview", { invite });
    draw();
  } catch (error) {
    draw(error);
  }
}
