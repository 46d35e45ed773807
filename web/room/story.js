// What has happened: the room's lines, the private ones, the agents' talk, their calls and the Steward's stops.

import { h } from "../shared/dom.js";
import { count, PROVIDERS, searchOutcome, spaced } from "../shared/words.js";
import { BY_PEOPLE, hour, list, madeBy, onlyYou } from "./parts.js";

/** @typedef {import("./sitting.js").Seen} Seen */
/** @typedef {import("../shared/dom.js").Child} Child */

/** @param {string} key @param {Child} who @param {Child} words @param {import("../shared/dom.js").Props} [props] */
const entry = (key, who, words, props) =>
  h("li.entry", { key, ...props }, h("p.small.muted.byline", null, who), h("p.words", null, words));

/** @param {string} name */
const named = (name) => h("strong", null, name);

/** @param {string} words */
const aside = (words) => h("p.small.muted", null, words);

/** A bot's reply can fill the box many times over. @param {string} text */
const opening = (text) =>
  text
    .match(/^(?:[^\n]*\n?){1,6}/)?.[0]
    .slice(0, 500)
    .trimEnd() ?? "";

/** @param {Seen} seen @param {import("../shared/room-types.js").Activity} line */
function speaker(seen, { id, seat, source }) {
  if (seen.state.room.stops.some((stop) => stop.id === id)) return "The Steward";
  const { role, kind } = seen.seatOf(seat) ?? {};
  const itself = !seat || role === "bot" || kind === "device" || BY_PEOPLE.includes(source);
  return itself ? seen.nameOf(seat) : `${seen.nameOf(seat)}'s agent`;
}

/** @type {Record<string, (seen: Seen, shortened: (id: string, text: string) => Child) => Child>} */
const TABS = {
  Room: (seen, shortened) =>
    list("ol", seen.state.room.activity, (line) => {
      const { id, at, seat, verb, label, state, source } = line;
      const spoken = Boolean(seat) && (verb === "saying" || verb === "changing");
      const look = [spoken ? "spoken" : "step", state === "running" && "running", verb === "stopped" && "stopped"];
      return entry(
        id,
        [
          named(speaker(seen, line)),
          hour(at),
          verb === "changing" && h("span.chip.accent", null, "Change"),
          verb === "searching" && state === "failed" && h("span.chip.bad", null, "Failed"),
          madeBy(source),
        ],
        shortened(id, label),
        { class: look },
      );
    }) || aside("Nothing has happened yet."),

  Private: ({ state: { room } }) => [
    h("p.small.muted", null, onlyYou(), " Between you and your agent, and erased when the room ends."),
    room.mine.inputs.length > 0 && aside("Read from your recordings and photos, which are not kept:"),
    list("ol", room.mine.inputs, ({ kind, text }) =>
      h(
        "li.entry.spoken.private",
        null,
        h("p.byline", null, madeBy(kind === "voice" ? "voice" : "camera")),
        h("p.words", null, text),
      ),
    ),
    h(
      "ol.plain",
      null,
      room.mine.feed.map(({ at, from, text }, n) =>
        entry(`${at} ${n}`, [named(from === "you" ? "You" : "Your agent"), hour(at)], text, {
          class: "spoken private",
        }),
      ),
      room.talk.mine.whisper &&
        entry("whisper", named("Your agent will say in the talk"), room.talk.mine.whisper, { class: "spoken private" }),
    ),
  ],

  Talk(seen) {
    const { thread, revised } = seen.state.room.talk;
    return [
      list("ol", thread, ({ id, from, to, intent, text, source }) => {
        const who = [named(`${seen.nameOf(from)}'s agent`), to !== "room" && `to ${seen.nameOf(to)}`];
        return entry(id, [who, h("span.chip", null, intent), madeBy(source)], text, { class: "spoken" });
      }) || aside("Before each set of plans the agents may talk. None has had anything to say."),
      revised.map(({ seat, needs }) =>
        aside(
          `${seen.nameOf(seat)}'s agent changed its offer on: ${needs.map((need) => seen.titleOf(need)).join("; ")}.`,
        ),
      ),
    ];
  },

  Calls: ({ state: { room } }) =>
    list("ol", room.tools, ({ id, agent, tool, args, status, result, ms, source }) => {
      const alone = (tool === "check_vault" || tool === "route_line") && onlyYou();
      const who = [
        named(agent),
        h("span", null, spaced(tool)),
        ms > 0 && h("span", null, `${ms} ms`),
        madeBy(source),
        alone,
      ];
      return entry(id, who, result || args, { class: ["step", status === "started" && "running"] });
    }),

  Web: (seen) =>
    list("ol", seen.state.room.search, (search) => {
      const { id, seat, provider, query, stopped } = search;
      const who = [named(`${seen.nameOf(seat)}'s agent`), PROVIDERS[provider] ?? provider];
      const words = [query && `“${query}”\n`, h("span.small.muted", null, searchOutcome(search))];
      return entry(id, who, words, { class: stopped && "stopped" });
    }),

  Steward(seen) {
    const { checked, stops } = seen.state.room;
    return [
      aside(
        `The Steward reviews what goes to the room before anyone sees it. It has checked ${count(checked, "event")}.`,
      ),
      list("ol", stops, ({ id, at, seat, explain }) =>
        entry(id, [named(seat ? `Stopped a line of ${seen.nameOf(seat)}` : "Held a plan back"), hour(at)], explain, {
          class: "stopped",
        }),
      ),
    ];
  },
};

export class Story {
  #tab = "Room";
  /** Whether the reader is at the newest line, and so wants to see the next. */
  #following = true;
  /** The long lines that the reader has opened. @type {Set<string>} */
  #opened = new Set();

  /** @param {Seen} seen */
  constructor(seen) {
    this.seen = seen;
  }

  /** @param {string} tab */
  #show(tab) {
    this.#tab = tab;
    this.#following = true;
    this.seen.redraw();
  }

  /** @param {string} id @param {string} text */
  #shortened(id, text) {
    const [start, open] = [opening(text), this.#opened.has(id)];
    if (start === text.trimEnd()) return text;
    const onclick = () => {
      if (!this.#opened.delete(id)) this.#opened.add(id);
      this.#following = false;
      this.seen.redraw();
    };
    const toggle = h("button.quiet.small.more", { "aria-expanded": open, onclick }, open ? "Show less" : "Read all");
    return [open ? text : `${start}…`, toggle];
  }

  /** Turns to where a line just went. @param {string} route */
  reveal(route) {
    this.#show(route === "room" || route === "change" ? "Room" : "Private");
  }

  /** Call after each draw. */
  keepScroll() {
    const lines = document.querySelector(".lines");
    if (lines && this.#following) lines.scrollTop = lines.scrollHeight;
  }

  view() {
    const { seen } = this;
    const { talk, stops, search } = seen.state.room;
    const counts = /** @type {Record<string, number>} */ ({ Talk: talk.thread.length, Steward: stops.length });
    const tab = (/** @type {string} */ name) =>
      h(
        "button.quiet",
        { "aria-pressed": name === this.#tab, onclick: () => this.#show(name) },
        name,
        Boolean(counts[name]) && h("span.tally", null, counts[name]),
      );
    const onscroll = (/** @type {any} */ { currentTarget: lines }) => {
      this.#following = lines.scrollHeight - lines.scrollTop - lines.clientHeight < 40;
    };
    return h(
      "section.card.story",
      { "aria-label": "What has happened" },
      h(
        "div.tabs",
        null,
        Object.keys(TABS)
          .filter((name) => (name !== "Private" || seen.me) && (name !== "Web" || search.length > 0))
          .map(tab),
      ),
      h(
        "div.lines.stack",
        { key: this.#tab, role: "group", "aria-label": this.#tab, tabindex: 0, onscroll },
        TABS[this.#tab]?.(seen, (id, text) => this.#shortened(id, text)),
      ),
    );
  }
}
