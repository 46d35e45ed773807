// An outward action, and the way to say how an uncertain one went.

import { route } from "../shared/api.js";
import { h, submitted } from "../shared/dom.js";
import { here, linkToStep } from "./address.js";
import { json } from "./parts.js";
import { requestView } from "./requests.js";
import { clock } from "./words.js";

/** @typedef {import("./types.js").Effect} Effect */
/** @typedef {import("./shell.js").Shell} Shell */

/** Each state's label and tone. @type {Record<string, [string, string]>} */
const STATES = {
  begun: ["Under way", "accent"],
  accepted: ["Happened", "good"],
  refused: ["Did not happen", "neutral"],
  uncertain: ["Uncertain", "brass"],
};

/**
 * @param {Shell | null} shell None where it cannot be resolved, as in the past.
 * @param {Effect} effect
 * @param {import("../shared/dom.js").Child} doer
 * @param {import("./types.js").Step} [step] The same call as a step, which knows whether the tool reported an error.
 */
export function effectView(shell, effect, doer, step) {
  const { id, label, state, args, why, hint, begun_at, settled_by, assignment_id } = effect;
  const isRejected = state === "accepted" && step?.state === "failed";
  const [words, tone] = isRejected ? ["Sent, and answered with an error", "bad"] : (STATES[state] ?? [state]);
  const isElsewhere = assignment_id && here.query.step !== id;
  return h(
    "div.card.stack.ask",
    { key: id, class: state === "uncertain" && "brass", role: "group", "aria-label": `Effect: ${label}` },
    h("p.small.muted", null, doer, ` began this on ${clock(begun_at)}`),
    h(
      "p.row",
      null,
      h("strong", null, label),
      h("span.chip", { class: tone }, words),
      isElsewhere && h("a.small", { href: linkToStep(id, { at: here.query.at }) }, "Open its step"),
    ),
    json(args),
    why && h("p.small.words", null, settled_by === "operator" && "The operator settled it: ", why),
    state === "uncertain" && hint && h("p.small.words", null, `A hint, which settles nothing: ${hint}`),
    state === "uncertain" && shell && effect.assignment_id && requestView(shell, effect.assignment_id),
    state === "uncertain" && shell && resolver(shell, effect),
  );
}

/** @param {Shell} shell @param {Effect} effect */
function resolver(shell, { id, unit_id, label }) {
  if (shell.session.kind !== "operator") return h("p.small", null, "It may have happened. The operator can settle it.");
  // Enter would press the first button, and so give a verdict that nobody chose.
  const onkeydown = (/** @type {KeyboardEvent} */ event) => event.key === "Enter" && event.preventDefault();
  /** @param {Record<string, string>} fields */
  function resolve({ result, why, pr }) {
    const made = pr && result === "accepted" ? { pr: Number(pr) } : {};
    return shell.post(route`v1/effects/${id}/resolve`, { result, why, ...made }, "Resolved.");
  }
  return h(
    "form.row.ends",
    { onsubmit: submitted(resolve) },
    h(
      "label.field.grow.reply",
      null,
      "It may have happened. How do you know?",
      h("input", { name: "why", required: true, autocomplete: "off", onkeydown }),
    ),
    unit_id &&
      label === "pull.create" &&
      h("label.field", null, "Its number, if it did", h("input", { name: "pr", type: "number", min: 1, onkeydown })),
    h("button", { name: "result", value: "accepted" }, "It happened"),
    h("button", { name: "result", value: "refused" }, "It did not"),
  );
}
