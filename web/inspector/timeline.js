// Moving through a log, for a tree and a room alike: its events, the slider, and what the chosen event changed.

import { h } from "../shared/dom.js";
import { here } from "./address.js";
import { entered, json } from "./parts.js";
import { clock } from "./words.js";

/** @typedef {import("./types.js").Logged} Logged */
/** @typedef {import("./shell.js").Shell} Shell */
/** @typedef {import("../shared/dom.js").Child} Child */

/**
 * @typedef {object} Log
 * @property {number} last
 * @property {Logged[]} events
 * @property {(event: Logged) => Child} tell
 * @property {Logged[]} [restarts]
 * @property {(event: Logged | undefined) => import("./address.js").Changes} [select] What else to choose with an event.
 */

/** How many events are listed around the chosen one. */
const NEARBY = 9;
const PAGE = 1000;

/** Reads each event once. It is asked with the last `seq` that is known to exist. @param {Shell} shell @param {string} path */
export function eventReader(shell, path) {
  /** @type {Logged[]} */
  const events = [];
  return shell.reader(async (/** @type {number} */ last) => {
    while ((events.at(-1)?.seq ?? 0) < last) {
      const page = await shell.api.get(path, { after: events.at(-1)?.seq, limit: PAGE });
      if (page.events.length === 0) break;
      events.push(...page.events);
    }
    return events;
  });
}

/** The event that the address names, within the log, or null for the present. @param {number} last */
export function chosenEvent(last) {
  const at = Number.parseInt(here.query.at ?? "", 10);
  return Number.isNaN(at) ? null : Math.min(Math.max(at, 1), last);
}

/** @param {Shell} shell @param {Log} log @param {number} at */
const moveTo = (shell, { events, select }, at) => shell.adjust({ at, ...select?.(events[at - 1]) });

/** @param {Shell} shell @param {Log} log */
export function slider(shell, log) {
  const { last, events, tell, restarts = [] } = log;
  const chosen = chosenEvent(last);
  const [at, event] = [chosen ?? last, events[(chosen ?? last) - 1]];
  /** @param {string} label @param {string} sign @param {number} to */
  const step = (label, sign, to) => {
    const beyond = to < 1 || to > last;
    const onclick = () => beyond || moveTo(shell, log, to);
    return h("button.step", { "aria-label": label, "aria-disabled": beyond, onclick }, sign);
  };
  const restart = restarts.findLast(({ seq }) => seq <= at);
  const marks = restarts.map(({ seq }) => h("i", { style: { left: `${((seq - 1) / (last - 1)) * 100}%` } }));
  const oninput = (/** @type {Event} */ input) => moveTo(shell, log, Number(entered(input)));
  const place = `Event ${at} of ${last}`;
  return h(
    "section.card.slider",
    { "aria-label": "Timeline", class: chosen !== null && "accent" },
    h(
      "div.row.controls",
      null,
      step("Previous event", "‹", at - 1),
      h(
        "div.grow.rail",
        null,
        h("div.marks", null, marks),
        h("input", {
          type: "range",
          min: 1,
          max: last,
          value: at,
          "aria-label": "Event",
          "aria-valuetext": place,
          oninput,
        }),
      ),
      step("Next event", "›", at + 1),
      h("button", { "aria-disabled": chosen === null, onclick: () => shell.adjust({ at: null }) }, "Now"),
    ),
    h(
      "div.row.small.place",
      null,
      h("p.grow", null, h("strong", null, place), event && h("span.muted", null, ` · ${clock(event.at)}`)),
      restart && h("button.inline", { onclick: () => shell.adjust({ at: restart.seq - 1 }) }, "Before the restart"),
    ),
    h("p.small.clip.told", null, event && tell(event)),
  );
}

/** @param {Shell} shell @param {Log} log */
export function eventsView(shell, log) {
  const { last, events, tell } = log;
  const chosen = chosenEvent(last);
  const from = Math.max(0, Math.min((chosen ?? last) - Math.ceil(NEARBY / 2), last - NEARBY));
  const lines = events.slice(from, Math.min(from + NEARBY, last)).map((event) => {
    const props = { "aria-current": event.seq === chosen, onclick: () => moveTo(shell, log, event.seq) };
    return h(
      "li",
      { key: event.seq },
      h("button", props, h("span.seq", null, event.seq), h("span.clip", null, tell(event))),
    );
  });
  return h(
    "section.card.stack",
    { "aria-label": "Events" },
    h("h2", null, "Events"),
    h("ol.plain.events", null, lines),
  );
}

/** Nothing, in the present. @param {{last: number, events: Logged[]}} log @param {Child} changes */
export function changedView({ last, events }, changes) {
  const chosen = chosenEvent(last);
  if (chosen === null) return null;
  return h(
    "section.card.stack",
    { "aria-label": "What changed" },
    h("h2", null, `What event ${chosen} changed`),
    changes ?? h("p.small.muted", null, "Loading…"),
    h("details.small", null, h("summary", null, "The event as logged"), json(events[chosen - 1])),
  );
}
