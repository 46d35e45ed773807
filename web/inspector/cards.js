// A card, and the way to decide it.

import { route } from "../shared/api.js";
import { h, submitted } from "../shared/dom.js";
import { json, prose } from "./parts.js";
import { isInFork, requestView } from "./requests.js";
import { answerOf, partyName } from "./words.js";

/** @typedef {import("./types.js").Card} Card */
/** @typedef {import("./shell.js").Shell} Shell */

/** @type {Record<string, string>} */
const WANTS = { approval: "asks for approval", question: "asks", action: "needs you to do this" };

/** @param {Card} card */
export const isOpen = (card) => card.state === "open" || card.state === "deciding";

/** The cards on which these assignments wait. @param {import("../shared/api.js").Api} api @param {import("./types.js").Assignment[]} assignments @returns {Promise<(Card & {bot: string})[]>} */
export async function readOpenCards(api, assignments) {
  const live = assignments.filter(({ ended_at }) => !ended_at);
  const ids = new Set(live.flatMap(({ cards, question_id }) => (question_id ? [...cards, question_id] : cards)));
  const cards = await Promise.all([...ids].map((id) => api.get(route`v1/cards/${id}`)));
  return cards.filter(isOpen);
}

/**
 * @param {Shell | null} shell None where the card cannot be decided, as in the past.
 * @param {Card} card
 * @param {import("../shared/dom.js").Child} asker
 */
export function cardView(shell, card, asker) {
  return h(
    "div.card.stack.ask",
    { key: card.id, class: isOpen(card) && "brass", role: "group", "aria-label": `Card: ${card.kind}` },
    h("p.small.muted", null, asker, ` ${WANTS[card.kind] ?? "asks"}`),
    prose(card.title),
    json(card.args),
    isOpen(card) && shell && (card.context ? contextView(card.context) : requestView(shell, card.assignment_id)),
    isOpen(card) && shell && isForksApproval(shell, card) && forkWarning(),
    card.state === "deciding" && h("p.small.muted", null, "Its requester is deciding. You may answer first."),
    isOpen(card) ? shell && controls(shell, card) : h("p.small.words", null, decided(card)),
  );
}

/** Who asked and why, for an approver, who cannot open the tree. @param {import("./types.js").CardContext} context */
function contextView({ origin, metadata, earlier = [], requests, follow_ups }) {
  const label = (/** @type {string} */ words) => h("p.small.muted.words", null, words);
  const outsider = origin.kind === "outside" && `, from ${origin.name} (outside)`;
  return h(
    "div.stack",
    { role: "group", "aria-label": "Who asked, and why" },
    h("p.small.muted.words", null, "For ", h("strong", null, origin.person), outsider),
    earlier.map(({ brief, result }) => [
      label("Earlier in the conversation:"),
      prose(brief),
      result && [label("The reply:"), prose(result)],
    ]),
    requests.map(({ bot, brief, reason }) => [
      label(`${bot} was asked:`),
      prose(brief),
      reason && label(`Reason: ${reason}`),
    ]),
    follow_ups.length > 0 && [label(`${origin.person} added:`), follow_ups.map(prose)],
    metadata && [label("Its sender labelled it:"), json(metadata)],
  );
}

/** @param {Shell} shell @param {Card} card */
const isForksApproval = (shell, card) =>
  card.kind === "approval" && !card.for_approvers && isInFork(shell, card.assignment_id);

/** A card with no context was built from a tree's events, which only its owner reads. @param {Shell} shell @param {Card} card */
const isOwnWork = ({ session }, { context }) => !context || context.origin.person === session.person;

const forkWarning = () =>
  h(
    "p.notice.bad.small",
    { role: "note" },
    h("strong", null, "Allow makes the real call. "),
    "This is a fork, but its tools are the real ones, and its source may have made this call already.",
  );

/** @param {Card} card */
function decided({ decided_by, decision }) {
  if (!decided_by || !decision) return "Closed unanswered.";
  return `Answered by ${partyName(decided_by)}: ${answerOf(decision)}`;
}

/** @param {Shell} shell @param {Card} card */
function controls(shell, card) {
  if (card.for_approvers && shell.session.kind !== "operator" && isOwnWork(shell, card)) {
    return h("p.small.muted", null, "It waits for an approver.");
  }
  const { id, kind, choices = [] } = card;
  /** @param {object} decision */
  const decide = (decision) => shell.post(route`v1/cards/${id}`, decision, "Answered.");
  /** @param {string} label @param {object} decision @param {string} [look] */
  const button = (label, decision, look) => h("button", { class: look, onclick: () => decide(decision) }, label);
  const [yes, no] = kind === "approval" ? ["Allow", "Deny"] : ["Done", "I can't"];
  const buttons = [
    ...(kind === "question" ? [] : [button(yes, { allow: true }, "primary"), button(no, { allow: false })]),
    ...(kind === "approval" ? [] : choices.map((choice) => button(choice, { choice }))),
  ];
  const inWords = h(
    "form.row.grow.reply",
    { onsubmit: submitted(({ text }) => decide({ text })) },
    h("input.grow", {
      name: "text",
      required: true,
      autocomplete: "off",
      "aria-label": "Your answer",
      placeholder: "Your answer",
    }),
    h("button", { class: kind === "question" && "primary" }, "Answer"),
  );
  return h("div.row", null, buttons, kind !== "approval" && inWords);
}
