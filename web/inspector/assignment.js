// One assignment in full: what it was asked, on whose authority, what it did, and what came of it.

import { route } from "../shared/api.js";
import { h } from "../shared/dom.js";
import { count, spaced } from "../shared/words.js";
import { link, linkToAssignment, numberOf } from "./address.js";
import { cardView } from "./cards.js";
import { effectView } from "./effects.js";
import { groupBy } from "./group.js";
import { ended } from "./narration.js";
import { facts, loaded, part, prose, statusChip } from "./parts.js";
import { linked } from "./text.js";
import { briefUsage, fullUsage, sumUsage } from "./usage.js";
import { clock, nameOf, partyName, span, waitFor } from "./words.js";

/** @typedef {import("./types.js").Assignment} Assignment */
/** @typedef {import("./shell.js").Shell} Shell */
/** @typedef {import("./types.js").Step} Step */

/** @type {Record<string, string>} */
const SOURCES = { own: "its own", chief: "from its Chief", engine_cap: "the most that its engine has" };
/** @type {Record<string, string>} */
const MODES = { work: "Work", consult: "A consultation", notify: "A notice" };

/** Why it waits, since when, and where to look next. @param {Assignment} record @param {number} now */
export function waitView({ waiting_on, assignee }, now) {
  if (!waiting_on) return null;
  const { kind, id, since, deadline } = waiting_on;
  /** @type {Record<string, string[]>} */
  const leads = {
    worker: ["See the bots", link(["bots"])],
    slot: ["See the bots", link(["bots"])],
    thread: ["See the thread", link(["bots", assignee.bot], { thread: id })],
    shared_answer: ["See that request", linkToAssignment(id)],
  };
  const [label, href] = leads[kind] ?? [];
  const times = `${span(now - Date.parse(since))} so far${deadline ? `, until ${clock(deadline)} at most` : ""}. `;
  return [`waits ${waitFor(kind, id)}. `, h("span.muted", null, times), href && h("a", { href }, label)];
}

/** @param {Shell} shell @param {Assignment} record @param {string} label */
export function cancelButton(shell, record, label) {
  const cancel = () => shell.post(route`v1/assignments/${record.id}/cancel`, {}, "Cancelled.");
  const onclick = () => confirm(`Cancel ${nameOf(record)} and all the work beneath it?`) && cancel();
  return h("button.danger", { onclick }, label);
}

/** @param {Shell} shell @param {Assignment} record */
function retryButton(shell, record) {
  async function onclick() {
    const retry = await shell.post(route`v1/assignments/${record.id}/retry`, {}, "Trying again, as this new root.");
    if (retry) location.hash = linkToAssignment(retry.id);
  }
  return h("button", { onclick }, "Retry");
}

/** @param {Assignment} record */
function factsOf(record) {
  const { id, assignee, origin, usage, retry_of, ended_at, created_at } = record;
  return facts([
    ["Asked", `${MODES[record.mode] ?? record.mode}, by ${partyName(record.requester)}`],
    ["For", origin.person],
    ["Lineage", origin.kind === "outside" && `Outside, from ${origin.name}`],
    ["Level", `${record.level}, ${SOURCES[record.level_source] ?? spaced(record.level_source)}`],
    ["Resource", record.resource],
    ["Began", clock(created_at)],
    ["Took", ended_at && span(Date.parse(ended_at) - Date.parse(created_at))],
    ["Used", fullUsage(usage)],
    ["Retries", retry_of && h("a", { href: linkToAssignment(retry_of) }, "An earlier attempt")],
    ["Thread", h("a", { href: link(["bots", assignee.bot], { thread: assignee.thread_id }) }, "Read it")],
    ["Id", h("code", null, id)],
  ]);
}

/** @param {Assignment} record */
function evidenceOf({ evidence }) {
  if (!evidence) return null;
  const calls = evidence.ok_tool_calls;
  return [
    h("p", null, calls === null ? "Its engine cannot count tool calls." : `${count(calls, "successful tool call")}.`),
    evidence.errors.map((error) => h("p.notice.bad.words", null, error)),
  ];
}

/** @param {Shell} shell */
export function assignmentPane(shell) {
  const envelope = shell.reader((/** @type {string} */ turn) => shell.api.get(route`v1/turns/${turn}/envelope`));
  // `previews` is in the key, since a later snapshot may preview a result that the first read did not have.
  const wholeRecord = shell.reader((/** @type {Pick<Assignment, "id" | "previews">} */ { id }) =>
    shell.api.get(route`v1/assignments/${id}`),
  );
  /** @type {(id: string) => import("./shell.js").Reading<{retry: import("./types.js").Availability, retried_by: string | null}>} */
  const readActions = shell.reader((id) => shell.api.get(route`v1/assignments/${id}/actions`), 5_000);
  let opened = "";

  /** Only work that failed or was cancelled has any. @param {Assignment} record */
  function actionsOf({ id, status }) {
    const reading = status === "failed" || status === "cancelled" ? readActions(id) : undefined;
    return reading?.stale ? undefined : reading?.value;
  }

  /**
   * A large tree's feed has only the start of each long text, so the rest is read once its assignment is shown.
   * @param {Assignment} record
   * @returns {Assignment}
   */
  function withWholeTexts(record) {
    if (!record.previews) return record;
    const { value, stale } = wholeRecord({ id: record.id, previews: record.previews });
    return stale ? record : { ...record, ...Object.fromEntries(record.previews.map((field) => [field, value[field]])) };
  }

  /** @param {import("./history.js").Turn} turn @param {Step[]} steps Those of this turn. */
  function turnView({ id, kind, from, to, ending, text, used }, steps) {
    function onclick() {
      opened = opened === id ? "" : id;
      shell.redraw();
    }
    const went = ending && to !== undefined ? `${ended(ending)} after ${span(to - from)}` : "is running";
    const usage = briefUsage(sumUsage([...used, ...steps.map((step) => step.usage)]));
    const [first] = steps;
    const toSteps =
      first && h("button.inline", { onclick: () => shell.adjust({ step: first.id }) }, count(steps.length, "step"));
    const reading = opened === id && envelope(id);
    return h(
      "li.stack.part",
      { key: id },
      h(
        "div.row",
        null,
        h("p.grow", null, h("strong", null, `Turn ${numberOf(id)}`), ` (${kind}) ${went}`),
        h(
          "button.inline",
          { "aria-expanded": opened === id, "aria-label": `Envelope of turn ${numberOf(id)}`, onclick },
          "Envelope",
        ),
      ),
      (toSteps || usage) && h("p.small.muted", null, toSteps, toSteps && usage && " · ", usage),
      reading &&
        loaded({ ...reading, value: reading.stale ? undefined : reading.value }, (read) =>
          h("pre.long", { tabindex: 0 }, read.envelope),
        ),
      text && h("div.muted", null, prose(text)),
    );
  }

  /**
   * @param {Assignment} shown
   * @param {import("./history.js").Life} life
   * @param {Step[]} steps Its own.
   * @param {{now: number, present: boolean}} moment
   * @param {string} [writing] The words of its reply so far.
   */
  return (shown, { turns, cards, effects, lines }, steps, { now, present }, writing) => {
    const record = withWholeTexts(shown);
    const actions = present ? actionsOf(record) : undefined;
    const stepsByTurn = groupBy(steps, (step) => step.turn_id);
    const outward = new Map(steps.filter((step) => step.outward).map((step) => [step.id, step]));
    const [name, acting] = [nameOf(record), present ? shell : null];
    return h(
      "section.card.stack.detail.assignment",
      { key: record.id, "aria-label": "Assignment" },
      h(
        "div.row",
        null,
        h("h2", null, name),
        statusChip(record),
        h("span.grow"),
        present && record.parent_id && !record.ended_at && cancelButton(shell, record, "Cancel"),
        actions?.retry.allowed && retryButton(shell, record),
      ),
      actions?.retried_by
        ? h(
            "p.notice.accent",
            null,
            "It was tried again. ",
            h("a", { href: linkToAssignment(actions.retried_by) }, "Open the retry"),
          )
        : actions?.retry.why_not &&
            h("p.small.muted", null, "It cannot be retried: ", linked(actions.retry.why_not), "."),
      record.waiting_on && h("p.notice", null, "It ", waitView(record, now)),
      record.outcome_detail &&
        h("div.notice", { class: record.status === "failed" && "bad" }, prose(record.outcome_detail)),
      part("Brief", prose(record.brief)),
      part(
        "Later messages",
        lines.length > 0 && lines.map(({ from, text }) => [h("p.small.muted", null, partyName(from)), prose(text)]),
      ),
      part("Done when", record.done_when && prose(record.done_when)),
      part("Being written", writing && !record.ended_at && h("p.words", null, writing)),
      part("Result", record.result && prose(record.result)),
      part("Evidence", evidenceOf(record)),
      part("Cards", cards.length > 0 && cards.map((card) => cardView(acting, card, name))),
      part(
        "Effects",
        effects.length > 0 && effects.map((effect) => effectView(acting, effect, name, outward.get(effect.id))),
      ),
      part(
        "Turns",
        turns.length > 0 &&
          h(
            "ol.plain.stack",
            null,
            turns.map((turn) => turnView(turn, stepsByTurn.get(turn.id) ?? [])),
          ),
      ),
      factsOf(record),
    );
  };
}
