// A chat room's conversation. It follows the newest line, and keeps the reader's place as older ones load above.

import { h } from "../shared/dom.js";
import { markup } from "../shared/markup.js";
import { ChatHistory } from "./chat-history.js";
import { onlyYou } from "./parts.js";
import { face } from "./table.js";

/** @typedef {import("../shared/room-types.js").ChatLine} ChatLine */
/** @typedef {import("../shared/dom.js").Child} Child */

const DATE = new Intl.DateTimeFormat(undefined, { dateStyle: "full" });
const TIME = new Intl.DateTimeFormat(undefined, { timeStyle: "short" });
/** One person's messages within this time share a heading. */
const RUN_MS = 5 * 60_000;
/** Older lines load when the reader is this near the top. */
const LOAD_WITHIN_PX = 400;
/** A reader this near the end is following the conversation. */
const FOLLOW_WITHIN_PX = 48;

/** @param {ChatLine} line */
const dateOf = ({ at }) => DATE.format(new Date(at));

/** @param {ChatLine} line @param {ChatLine} [previous] */
const continues = (line, previous) =>
  previous?.kind === "message" &&
  previous.seat === line.seat &&
  previous.private === line.private &&
  dateOf(previous) === dateOf(line) &&
  Date.parse(line.at) - Date.parse(previous.at) < RUN_MS;

/** @param {Element} log */
const isAtEnd = (log) => log.scrollHeight - log.scrollTop - log.clientHeight < FOLLOW_WITHIN_PX;

export class ChatLines {
  #following = true;
  /** The log's height after the last draw. */
  #height = 0;
  /** Each line's view, so that a draw neither parses nor compares a line again. @type {WeakMap<ChatLine, {previous?: ChatLine, view: Child}>} */
  #views = new WeakMap();

  /** @param {import("./sitting.js").Seen} seen */
  constructor(seen) {
    this.seen = seen;
    this.history = new ChatHistory(seen);
    addEventListener("resize", seen.redraw);
  }

  showNewest() {
    const log = document.querySelector(".chat-log");
    if (log) log.scrollTop = log.scrollHeight;
    this.#following = true;
    this.seen.redraw();
  }

  /** A log that has just changed its size has not been scrolled by its reader. @param {Element} log */
  #notePlace(log) {
    if (log.clientHeight === this.#height) this.#following = isAtEnd(log);
  }

  /** Calls `draw`, and leaves what the reader was looking at where it was. @param {() => void} draw */
  keepingPlace(draw) {
    const before = document.querySelector(".chat-log");
    const top = before?.getBoundingClientRect().top ?? 0;
    // A line's foot is the anchor, since its heading may go when older lines arrive.
    const anchor = [...(before?.querySelectorAll("[data-seq]") ?? [])].find(
      (line) => line.getBoundingClientRect().bottom > top,
    );
    const foot = anchor?.getBoundingClientRect().bottom ?? 0;
    this.history.update(this.#following);
    draw();
    const log = document.querySelector(".chat-log");
    if (!log) return;
    const moved = anchor?.isConnected ? anchor.getBoundingClientRect().bottom - foot : 0;
    if (this.#following) log.scrollTop = log.scrollHeight;
    else if (moved) log.scrollTop += moved;
    this.#height = log.clientHeight;
    if (this.#height > 0 && log.scrollTop < LOAD_WITHIN_PX && this.history.status === "idle") this.history.loadOlder();
  }

  /** @param {ChatLine} line @param {ChatLine} [previous] */
  #lineView(line, previous) {
    const { seq, at, kind, seat, name, text, html } = line;
    const props = { key: seq, "data-seq": seq };
    const date = (!previous || dateOf(previous) !== dateOf(line)) && h("li.date", { key: `date ${seq}` }, dateOf(line));
    if (kind === "notice") {
      const words = [name && [h("strong", null, name), " · "], text];
      const notice = h("p.words", null, line.private && [onlyYou(), " "], words);
      return [date, h("li.happening.small.muted", { ...props, class: line.private && "private" }, notice)];
    }
    const speaker = this.seen.seatOf(seat);
    const [isBot, continued] = [speaker?.role === "bot", continues(line, previous)];
    const byline = h(
      "p.byline.small",
      { class: continued && "unseen" },
      h("strong", null, speaker?.you ? "You" : name),
      isBot && h("span.made-by", null, "bot"),
      h("time.muted", { datetime: at }, TIME.format(new Date(at))),
      line.private && onlyYou(),
    );
    const initial = face({ kind: "person", role: speaker?.role ?? "member", label: name ?? "" });
    const message = h(
      "li.message",
      { ...props, class: [speaker?.you && "own", line.private && "private", continued && "continued"] },
      h("span.avatar", { class: isBot && "helper", "aria-hidden": true }, initial),
      h("div.said", null, byline, h("div.bubble", null, markup(html ?? ""))),
    );
    return [date, message];
  }

  /** @param {Child} opening What stands above the room's first line. */
  view(opening) {
    const { history } = this;
    const lines = history.lines.map((line, n) => {
      const previous = history.lines[n - 1];
      let known = this.#views.get(line);
      if (!known || known.previous !== previous) known = { previous, view: this.#lineView(line, previous) };
      this.#views.set(line, known);
      return known.view;
    });
    const onscroll = (/** @type {any} */ { currentTarget: log }) => {
      const followed = this.#following;
      this.#notePlace(log);
      if (followed !== this.#following || log.scrollTop < LOAD_WITHIN_PX) this.seen.redraw();
    };
    const older =
      history.status === "failed"
        ? h("button.small", { onclick: () => history.loadOlder() }, "Load older lines")
        : h("p.small.muted", null, "Loading older lines…");
    return h(
      "div.chat-scroller",
      null,
      h(
        "div.chat-log",
        {
          role: "log",
          "aria-label": "The conversation",
          "aria-busy": history.status === "loading",
          tabindex: 0,
          onscroll,
        },
        h("div.chat-opening", null, history.hasOlder ? older : opening),
        h("ol.plain", null, lines),
      ),
      !this.#following && h("button.small.to-newest", { onclick: () => this.showNewest() }, "Jump to the newest"),
    );
  }
}
