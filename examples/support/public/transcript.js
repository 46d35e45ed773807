// How each kind of message looks.

import { h } from "wardroom/dom.js";
import { markdown } from "./markdown.js";
import { photoUrl } from "./photos.js";

/** @typedef {import("wardroom/chat.js").Message} Message */

/** @type {Record<string, string>} */
const TOOLS = {
  "shop.find_orders": "Order lookup",
  "shop.refund": "Refund request",
  coordinate_bots: "Passed to our refunds team",
};

/** The tone and words of each state of an approval. @type {Record<string, [string, string]>} */
const APPROVALS = {
  waiting: ["brass", "Waiting for staff to approve this. You can keep chatting, or come back later."],
  allowed: ["good", "Approved by staff."],
  denied: ["bad", "Declined by staff."],
  closed: ["neutral", "This request was withdrawn."],
};

/** @param {import("wardroom/chat.js").ChatState} state */
export function transcript({ messages, unsent }) {
  const results = new Map(messages.map(({ toolCallId, metadata }) => [toolCallId, metadata?.state]));
  return [...messages, ...unsent].map((message) => {
    const { id: key, role, content, toolCalls, activityType } = message;
    if (role === "user") return fromCustomer(message, unsent.includes(message));
    if (toolCalls) return toolCalls.map((call) => toolChip(call.id, call.function.name, results.get(call.id)));
    if (role === "assistant") return h("div.bubble.bot", { key }, markdown(content));
    if (activityType === "approval") {
      const [tone, words] = APPROVALS[content.state] ?? [];
      return h("p.notice", { key, class: tone }, words);
    }
    if (activityType !== "failure") return null;
    const why = content.code === "budget" ? "You have reached today's limit." : "Please try again.";
    return h("p.notice.bad", { key }, `Sorry, we could not answer that. ${why}`);
  });
}

/** @param {Message} message @param {boolean} isUnsent */
function fromCustomer({ id, content }, isUnsent) {
  /** @type {import("wardroom/chat-messages.js").Part[]} */
  const parts = typeof content === "string" ? [{ type: "text", text: content }] : content;
  return h(
    "div.bubble.customer",
    { key: id },
    h("span.unseen", null, "You: "),
    parts.map((part) =>
      part.type === "text"
        ? h("p.words", null, part.text)
        : h("img", { src: photoUrl(part.source), alt: "Your photo" }),
    ),
    isUnsent && h("p.small", null, "Sending…"),
  );
}

/** @param {string} key @param {string} name @param {string} [state] */
function toolChip(key, name, state) {
  const tone = !state ? "accent busy" : state === "done" ? "good" : "bad";
  const ending = !state ? "…" : state === "done" ? "" : ": not completed";
  return h("p.chip", { key }, h("span.dot", { class: tone }), (TOOLS[name] ?? "Checking") + ending);
}
