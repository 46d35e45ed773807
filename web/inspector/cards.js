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
    isOpen(card) && shell && requestView(shell, card.assignment_id),
    isOpen(card) && shell && card.kind === "approval" && isInFork(shell, card.assignment_id) && forkWarning(),
    card.state === "deciding" && h("p.small.muted", null, "Its requester is deciding. You may answer first."),
    isOpen(card) ? shell && controls(shell, card) : h("p.small.words", null, decided(card)),
  );
}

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
function controls(shell, { id, kind, choices = [] }) {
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
