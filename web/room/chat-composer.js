// The input of a chat room. A line leaves it at once, and comes back to it if the room does not take it.

import { h } from "../shared/dom.js";
import { inTab } from "../shared/session.js";
import { hasCompanion } from "./bots.js";

const MAX_LINE_CHARS = 8_000;

/** @typedef {{text: string, isPrivate: boolean}} Line */

/** The lines as one text, which is private if any of them was. @param {Line[]} lines @returns {Line} */
const joined = (lines) => ({
  text: lines.flatMap(({ text }) => text || []).join("\n"),
  isPrivate: lines.some(({ isPrivate }) => isPrivate),
});

export class ChatComposer {
  /** What the input holds. @type {Line} */
  #draft;
  /** The lines that the room has yet to take, in order. The first is on its way. @type {Line[]} */
  #unsent = [];

  /**
   * @param {import("./sitting.js").Seen} seen
   * @param {import("./capture.js").Capture} capture
   * @param {() => void} onSend
   */
  constructor(seen, capture, onSend) {
    this.seen = seen;
    this.capture = capture;
    this.onSend = onSend;
    this.draftName = `chat draft ${seen.place.key}`;
    this.#draft = inTab.get(this.draftName) ?? { text: "", isPrivate: false };
    this.firstText = this.#draft.text;
  }

  get #input() {
    return /** @type {HTMLTextAreaElement | null} */ (document.querySelector(".chat-composer textarea"));
  }

  /** @param {Partial<Line>} change */
  #edit(change) {
    this.#draft = { ...this.#draft, ...change };
    const input = this.#input;
    if (input && input.value !== this.#draft.text) input.value = this.#draft.text;
    inTab.set(this.draftName, joined([...this.#unsent, this.#draft]));
    this.seen.redraw();
  }

  /** @param {Partial<Line>} change */
  #editAndFocus(change) {
    this.#edit(change);
    this.#input?.focus();
  }

  async #send() {
    if (!this.#draft.text.trim()) return;
    this.#unsent.push(this.#draft);
    this.#editAndFocus({ text: "" });
    this.onSend();
    if (this.#unsent.length > 1) return;
    for (let line = this.#unsent[0]; line; line = this.#unsent[0]) {
      const said = await this.seen.act("say", { text: line.text, to: line.isPrivate ? "private" : "room" });
      if (said?.stopped) this.seen.tell(`${said.reply} ${said.stopped}`, true);
      if (!said || said.stopped) return this.#edit(joined([...this.#unsent.splice(0), this.#draft]));
      this.#unsent.shift();
      this.#edit({});
    }
  }

  #placeholder() {
    if (this.#draft.isPrivate) return "A note that only you can read";
    return hasCompanion(this.seen) ? `Message ${this.seen.bots[0]?.label}` : "Message everyone";
  }

  view() {
    const { text, isPrivate } = this.#draft;
    const onkeydown = (/** @type {KeyboardEvent} */ event) => {
      // A phone's keyboard has no Shift+Enter, so there Enter begins a new line.
      if (event.key !== "Enter" || event.shiftKey || event.isComposing || matchMedia("(pointer: coarse)").matches)
        return;
      event.preventDefault();
      this.#send();
    };
    const onsubmit = (/** @type {SubmitEvent} */ event) => {
      event.preventDefault();
      this.#send();
    };
    /** @param {import("../shared/room-types.js").Seat} bot */
    const mention = ({ seat, label }) => {
      const onclick = () => this.#editAndFocus({ text: `@${label} ${text.replace(`@${label} `, "")}` });
      return h("button.quiet", { key: seat, type: "button", onclick }, `@${label}`);
    };
    const take = (/** @type {import("./capture.js").Read} */ read) =>
      this.#editAndFocus({ text: `${this.#draft.text.trim()} ${read.text}`.trimStart() });
    return h(
      "form.chat-composer",
      { class: isPrivate && "private", "aria-label": "Say something", onsubmit },
      h("textarea", {
        "aria-label": "Your message",
        placeholder: this.#placeholder(),
        rows: 1,
        dir: "auto",
        maxlength: MAX_LINE_CHARS,
        value: this.firstText,
        oninput: (/** @type {any} */ event) => this.#edit({ text: event.currentTarget.value }),
        onkeydown,
      }),
      h(
        "div.chat-tools.small",
        null,
        h(
          "button.quiet.locked",
          { type: "button", "aria-pressed": isPrivate, onclick: () => this.#editAndFocus({ isPrivate: !isPrivate }) },
          "Private",
        ),
        this.capture.view({ take }),
        h("div.mentions.grow", null, !isPrivate && !hasCompanion(this.seen) && this.seen.bots.map(mention)),
        h("button.primary", { "aria-disabled": !text.trim() }, "Send"),
      ),
    );
  }
}
