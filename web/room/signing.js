// What a person signs: the charter and their commitments. And the owner's way to begin without waiting.

import { h } from "../shared/dom.js";
import { count } from "../shared/words.js";
import { day, list, panel } from "./parts.js";

/** @typedef {import("./sitting.js").Seen} Seen */

/** As in `room.css`. */
const HOLD = 700;
/** @type {WeakMap<Element, number>} */
const holds = new WeakMap();

/**
 * A finger or a mouse must stay down, so that nobody signs by a slip. A key, a switch or a screen reader's tap is
 * deliberate enough by itself.
 * @param {Seen} seen
 * @param {import("../shared/room-types.js").Ask} ask
 */
function holdToSign(seen, ask) {
  const sign = () => seen.decide(ask, true);
  /** Gives whether it was being held. @param {HTMLElement} button */
  function release(button) {
    clearTimeout(holds.get(button));
    delete button.dataset.held;
    return holds.delete(button);
  }
  /** @param {PointerEvent & {currentTarget: HTMLElement}} event */
  function onpointerdown({ currentTarget: button, button: which, width, height }) {
    if (which !== 0) return;
    // A screen reader's tap comes as a pointer with no size.
    if (width * height < 1) return sign();
    release(button);
    button.dataset.held = "";
    holds.set(
      button,
      setTimeout(() => release(button) && sign(), HOLD),
    );
  }
  const drop = (/** @type {any} */ event) => release(event.currentTarget);
  return h(
    "button.primary.hold",
    {
      onpointerdown,
      onpointerup: (/** @type {any} */ event) => drop(event) && seen.tell("Keep holding until the button is full."),
      onpointerleave: drop,
      onpointercancel: drop,
      // The finger is still down when the button goes, and must not tap or select what takes its place.
      ontouchstart: (/** @type {Event} */ event) => event.preventDefault(),
      oncontextmenu: (/** @type {Event} */ event) => event.preventDefault(),
      onclick: (/** @type {MouseEvent} */ { detail }) => detail === 0 && sign(),
    },
    h("span.by-hand", null, "Hold to sign"),
    h("span.by-key", { "aria-hidden": true }, "Press Enter to sign"),
  );
}

/** @param {Seen} seen */
export function charter(seen) {
  const { goal, closes, seats, mine, pack } = seen.state.room;
  const ask = mine.asks.find(({ kind }) => kind === "charter");
  if (!ask) return null;
  const names = seats.filter(({ kind, state }) => kind === "person" && state !== "left").map(({ label }) => label);
  const declined = seen.me?.state === "declined";
  return panel(
    "The charter",
    { class: "brass" },
    h("p.goal.words", null, goal),
    h("p", null, `With ${names.join(", ")}. `, closes && `It closes ${day(closes)}.`),
    pack && h("p", null, `It uses the pack “${pack}”, which may add needs, private questions and rules.`),
    h(
      "p.small.muted",
      null,
      "Signing says that you are in. Your agent may offer for you, but only you can vote or take a task.",
    ),
    declined && h("p.notice", null, "You said no. You can still sign."),
    h(
      "div.row",
      null,
      holdToSign(seen, ask),
      !declined && h("button.quiet", { onclick: () => seen.decide(ask, false) }, "Not for me"),
    ),
  );
}

/** @param {Seen} seen */
export function beginning(seen) {
  const { begin } = seen.state.room;
  if (!begin?.can) return null;
  /** @param {boolean} helpers @param {string} label */
  const button = (helpers, label) => h("button", { onclick: () => seen.act("begin", { helpers }) }, label);
  const helpers = begin.open_seats > 0;
  return panel(
    "Begin now",
    {},
    h(
      "p.muted",
      null,
      "The room begins by itself once every seat has signed. ",
      helpers
        ? `It has ${count(begin.open_seats, "open seat")}, in which helpers can take jobs. Helpers never vote.`
        : "Whoever has not signed will sit out until the next change.",
    ),
    h(
      "div.row",
      null,
      helpers && button(true, "Begin with helpers"),
      button(false, helpers ? "Begin without" : "Begin"),
    ),
  );
}

/** @param {Seen} seen */
export function commitments(seen) {
  const asks = seen.state.room.mine.asks.filter(({ kind }) => kind === "commitment");
  /** @param {import("../shared/room-types.js").Ask} ask */
  const commitment = (ask) =>
    h(
      "li.stack",
      { key: `${ask.id} ${ask.revision}` },
      h("p.words", null, ask.summary),
      h(
        "div.row",
        null,
        holdToSign(seen, ask),
        h("button.quiet", { onclick: () => seen.decide(ask, false) }, "I can't"),
      ),
    );
  return asks.length > 0 && panel("Your part", { class: "brass" }, list("ul.divided", asks, commitment));
}
