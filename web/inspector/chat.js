// A thread with a bot: the standing one, a new one, or any that a link names.

import { Problem, route } from "../shared/api.js";
import { h, submitted } from "../shared/dom.js";
import { inTab } from "../shared/session.js";
import { here, link, linkToAssignment } from "./address.js";
import { cardView } from "./cards.js";
import { effectOutcomeLoader } from "./interruptions.js";
import { empty, entered, heading, loaded, pager, when } from "./parts.js";
import { rootRow } from "./roots.js";
import { addressOf } from "./steps/pictures.js";
import { Folds } from "./text.js";
import { byBot } from "./waiting.js";
import { replyFollower } from "./writing.js";

/** @typedef {import("./types.js").Card & {bot: string, root_id: string, thread_id: string}} Card */
/** @typedef {{media_type: string, data: string}} Attachment */
/** @typedef {{at: string, assignment_id: string, kind: string, from: string, text: string, card: Card | null, attachments?: Attachment[]}} Line */
/**
 * @typedef {object} Chat
 * @property {Line[]} messages
 * @property {string | null} next
 * @property {import("./types.js").Assignment[]} live The thread's trees in which something has yet to end.
 * @property {string | null} read_only Why the reader cannot write in it.
 * @property {Card[]} beneath The open cards of the teammates in those trees.
 */

/** A longer message is folded. */
const OPENING_CHARS = 600;
/** @type {Chat} */
const UNBEGUN = { messages: [], next: null, live: [], beneath: [], read_only: null };
/** @type {Record<string, string>} */
const DELIVERIES = { answer: "That answered its question.", steer: "That went into the work under way." };

/** @param {import("../shared/api.js").Api} api @param {string} bot @param {import("./address.js").Query} query */
async function readChat(api, bot, { thread, before }) {
  if (thread === "new") {
    // This is refused for a bot that is unknown, or closed to the reader.
    await api.get(route`v1/bots/${bot}/thread`, { limit: 1 });
    return UNBEGUN;
  }
  const transcript = await api.get(thread ? route`v1/threads/${thread}` : route`v1/bots/${bot}/thread`, { before });
  /** @type {{roots: import("./types.js").Assignment[]}} */
  const { roots } = await api.get("v1/roots", { thread: transcript.id, live: true, limit: 5 });
  /** @type {{cards: Card[]}} */
  const { cards } = roots.length > 0 ? await api.get("v1/cards", { limit: 500 }) : { cards: [] };
  const beneath = cards.filter(
    (card) => card.thread_id !== transcript.id && roots.some(({ id }) => id === card.root_id),
  );
  const actions = thread && (await api.get(route`v1/threads/${thread}/actions`));
  const read_only = transcript.bot === bot ? (actions?.send?.why_not ?? null) : `this is a thread of ${transcript.bot}`;
  return /** @type {Chat} */ ({ ...transcript, live: roots, beneath, read_only });
}

/** Enter sends, except on a touch keyboard, which has no other way to break a line. @param {KeyboardEvent} event */
function sendOnEnter(event) {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing || matchMedia("(pointer: coarse)").matches) return;
  event.preventDefault();
  /** @type {HTMLTextAreaElement} */ (event.currentTarget).form?.requestSubmit();
}

/** @type {import("./shell.js").Page} */
export function chatPage(shell, bot, left) {
  const read = shell.reader(
    (/** @type {import("./address.js").Query} */ query) => readChat(shell.api, bot, query),
    1_000,
  );
  const readOutcomes = shell.reader(effectOutcomeLoader(shell.api), 5_000);
  const folds = new Folds(shell.redraw);
  const draftName = `message to ${bot}`;
  const draft = inTab.get(draftName);
  const latestReply = replyFollower(shell, left);
  /** The addresses of the images that have been shown. @type {Map<string, string>} */
  const images = new Map();
  left.addEventListener("abort", () => {
    for (const address of images.values()) URL.revokeObjectURL(address);
  });

  /** @param {Record<string, string>} fields @param {HTMLFormElement} form */
  async function send({ text = "" }, form) {
    const { thread } = here.query;
    const sent = text.trim() && (await shell.post(route`v1/bots/${bot}/messages`, { text, thread }));
    if (!sent) return;
    // Whatever was typed while it was on its way stays.
    const box = /** @type {HTMLTextAreaElement} */ (form.elements.namedItem("text"));
    if (box.value.startsWith(text)) box.value = box.value.slice(text.length);
    inTab.set(draftName, box.value);
    shell.say(DELIVERIES[sent.delivery]);
    if (form.isConnected) shell.adjust({ thread: thread && sent.thread_id, before: null });
  }

  /** @param {Line[]} lines */
  function linesView(lines) {
    const reports = lines.filter(({ kind }) => kind === "report").map((line) => line.assignment_id);
    const outcomes = readOutcomes(reports).value;
    return lines.map((line) => lineView(line, line.kind === "report" ? outcomes?.get(line.assignment_id) : ""));
  }

  /** @param {Line} line @param {string} [outcomes] How the effects that a report names have turned out. */
  function lineView({ at, assignment_id, kind, from, text, card, attachments = [] }, outcomes) {
    if (card) return cardView(shell, card, byBot(card));
    // The card that it decided shows an answer.
    if (kind === "answer") return null;
    return h(
      "div.line",
      { class: kind },
      h(
        "p.small.muted",
        null,
        `${from} · `,
        when(at),
        " · ",
        h("a", { href: linkToAssignment(assignment_id) }, "Open its tree"),
      ),
      folds.text(`${assignment_id} ${kind} ${at}`, text, "p.words", OPENING_CHARS),
      attachments.map((image, n) => imageView(`${assignment_id} ${at} ${n}`, image)),
      outcomes && h("p.small", null, `As it stands now: ${outcomes}.`),
    );
  }

  /** @param {string} key @param {Attachment} image */
  function imageView(key, { media_type, data }) {
    if (!images.has(key)) images.set(key, addressOf({ media_type, base64: data }));
    return h("img.result-picture", { src: images.get(key), alt: "An attached image" });
  }

  /** The reply that is being written, until `lines` have it. @param {Line[]} lines @param {Chat["live"]} live */
  function writingView(lines, live) {
    const reply = latestReply(here.query.before ? [] : live);
    const words = reply?.words.trim();
    if (
      !words ||
      lines.some((line) => line.assignment_id === reply?.id && line.kind === "reply" && line.text.includes(words))
    ) {
      return null;
    }
    return h("div.line.reply", null, h("p.small.muted", null, `${bot} is writing`), h("p.words", null, words));
  }

  /** The form stays while a passing trouble lasts, so that nothing typed is lost. */
  function composer() {
    const { value, trouble } = read(here.query);
    if (trouble instanceof Problem && [403, 404].includes(trouble.status)) return null;
    if (value?.read_only) return h("p.notice", { role: "note" }, `You can only read this: ${value.read_only}.`);
    return (
      value &&
      h(
        "form.row.ends",
        { onsubmit: submitted(send) },
        h("textarea.grow", {
          name: "text",
          rows: 2,
          "aria-label": "Message",
          placeholder: `Message ${bot}`,
          value: draft,
          oninput: (/** @type {Event} */ event) => inTab.set(draftName, entered(event)),
          onkeydown: sendOnEnter,
        }),
        h("button.primary", null, "Send"),
      )
    );
  }

  const page = () => [
    h(
      "div.stack.narrow.chat",
      null,
      heading(
        `Chat with ${bot}`,
        here.query.thread && h("a.button", { href: link(["bots", bot]) }, "Standing thread"),
        h("a.button", { href: link(["bots", bot], { thread: "new" }) }, "New thread"),
      ),
      loaded(read(here.query), ({ messages, next, live, beneath }) =>
        // The scroller is reversed, which keeps it at its end as lines arrive unless the reader has scrolled up.
        h(
          "div.transcript",
          { key: here.query.before, role: "region", "aria-label": "Transcript", tabindex: 0 },
          h(
            "div.stack",
            null,
            pager("before", next, ["Latest", "Earlier"]),
            messages.length === 0 && empty("Nothing has been said yet", "Each message begins a tree of work."),
            linesView(messages),
            writingView(messages, live),
            beneath.map((card) => cardView(shell, card, byBot(card))),
            live.length > 0 &&
              h(
                "ul.card.plain.listing.compact",
                { "aria-label": "Under way" },
                live.map((root) => rootRow(root)),
              ),
          ),
        ),
      ),
      composer(),
    ),
  ];
  return () => {
    const { trouble } = read(here.query);
    const unknown = trouble instanceof Problem && trouble.code === "unknown_bot";
    return unknown ? empty("There is no such bot", h("a", { href: link(["bots"]) }, "Go to the bots")) : page();
  };
}
