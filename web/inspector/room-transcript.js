// What was said in a room, whole and in order. It is drawn from the log as a watcher reads it, so it has no private line.

import { h } from "../shared/dom.js";
import { count, spaced } from "../shared/words.js";
import { here, linkHere } from "./address.js";
import { memo } from "./memo.js";
import { entered } from "./parts.js";
import { Folds } from "./text.js";
import { clock } from "./words.js";

/** @typedef {import("./types.js").Logged} Logged */
/** @typedef {{seq: number, at: string, sender: string, text: string, tag?: string, to?: string}} Line */

/** How many lines are drawn at first, and how many more at each press. */
const BATCH = 50;

/** @param {Logged} event @returns {Line[]} */
function linesOf({ seq, at, type, sender, payload }) {
  const line = { seq, at, sender };
  if (type === "coalition.observe" && payload.source === "chat") return [{ ...line, text: payload.content }];
  if (type === "coalition.say") return [{ ...line, text: payload.text, tag: "Agents' talk", to: payload.to }];
  if (type === "coalition.ripple") return [{ ...line, text: payload.text, tag: "Change" }];
  if (type !== "coalition.stop" || !payload.seat) return [];
  return [
    { ...line, sender: payload.seat, text: `The Steward stopped a line: ${spaced(payload.policy)}.`, tag: "Stopped" },
  ];
}

/** @param {import("./shell.js").Shell} shell */
export function roomTranscript(shell) {
  const folds = new Folds(shell.redraw);
  const more = { earlier: 0, later: 0 };
  // The log only grows, in place, so its length says when it has changed.
  const matching = memo((/** @type {Logged[]} */ events, /** @type {number} */ length, /** @type {string} */ words) =>
    events
      .slice(0, length)
      .flatMap(linesOf)
      .filter(({ text }) => !words || text.toLowerCase().includes(words)),
  );

  /** @param {"earlier" | "later"} side @param {number} hidden */
  function moreButton(side, hidden) {
    function onclick() {
      more[side] += BATCH;
      shell.redraw();
    }
    return hidden > 0 && h("button.inline.small", { onclick }, `Show ${side} lines (${hidden.toLocaleString("en")})`);
  }

  /** @param {Line} line @param {import("./room-words.js").Namer} name */
  function lineView({ seq, at, sender, text, tag, to }, name) {
    const isChosen = seq === Number(here.query.line);
    return h(
      "li.said",
      {
        key: `${seq} ${isChosen}`,
        "aria-current": isChosen || null,
        mounted: isChosen && ((/** @type {Element} */ element) => element.scrollIntoView({ block: "center" })),
      },
      h(
        "p.row.small.muted",
        null,
        h("strong", null, name(sender)),
        to && `to ${name(to)}`,
        tag && h("span.chip.neutral", null, tag),
        h(
          "a",
          { href: linkHere({ line: seq, find: null }), title: `Event ${seq}` },
          h("time", { datetime: at }, clock(at)),
        ),
      ),
      folds.text(`${seq}`, text),
    );
  }

  /** @param {Logged[]} events @param {number | null} at @param {import("./room-words.js").Namer} name */
  return (events, at, name) => {
    const words = (here.query.find ?? "").trim().toLowerCase();
    const lines = matching(events, Math.min(at ?? Infinity, events.length), words);
    const chosen = lines.findIndex(({ seq }) => seq === Number(here.query.line));
    const end = chosen < 0 ? lines.length : Math.min(lines.length, chosen + BATCH / 2);
    const [from, to] = [Math.max(0, end - BATCH - more.earlier), end + more.later];
    const oninput = (/** @type {Event} */ event) => shell.adjust({ find: entered(event) });
    const search = {
      type: "search",
      value: here.query.find,
      placeholder: "Words",
      "aria-label": "Find a line",
      oninput,
    };
    return (
      (lines.length > 0 || words) &&
      h(
        "section.card.stack",
        { "aria-label": "Conversation" },
        h(
          "div.row",
          null,
          h("h2", null, "Conversation"),
          h("span.small.muted.grow", null, count(lines.length, "line")),
          h("input", search),
        ),
        // The scroller is reversed, which keeps it at its end as lines arrive unless the reader has scrolled up.
        h(
          "div.transcript.bounded",
          { role: "group", "aria-label": "Lines", tabindex: 0 },
          h(
            "div.stack",
            null,
            moreButton("earlier", from),
            h(
              "ol.plain.stack",
              null,
              lines.slice(from, to).map((line) => lineView(line, name)),
            ),
            moreButton("later", lines.length - to),
          ),
        ),
      )
    );
  };
}
