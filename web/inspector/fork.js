// A fork beside its source, from the step at which they part.

import { Problem, route } from "../shared/api.js";
import { h } from "../shared/dom.js";
import { count } from "../shared/words.js";
import { link, linkToAssignment, linkToStep, rootOf } from "./address.js";
import { cardView, readOpenCards } from "./cards.js";
import { memo } from "./memo.js";
import { copyLink, empty, facts, loaded, masthead, part, prose, statusChip } from "./parts.js";
import { stepContent } from "./steps/content.js";
import { counterpartOf, markDifferences } from "./steps/differences.js";
import { stepLoader } from "./steps/log.js";
import { previewer, previewLine } from "./steps/previews.js";
import { figuresOf, kindTag, leftOutChip, stateChip } from "./steps/words.js";
import { asText, linked } from "./text.js";
import { briefUsage, sumUsage } from "./usage.js";
import { nameOf, span, standing } from "./words.js";

/** @typedef {import("./types.js").Assignment} Assignment */
/** @typedef {import("./types.js").Step} Step */
/** @typedef {import("./shell.js").Shell} Shell */
/** @typedef {{record: Assignment, steps: Step[], shared: number}} Side `steps` begin where the two part, after `shared` others. */

/** How many steps of a side are drawn at first, and how many more at each press. */
const BATCH = 30;

/** Gives a function that reads both sides. Its `source` is null once that tree has been deleted. @param {Shell} shell @param {string} id */
function forkLoader({ api }, id) {
  const forkSteps = stepLoader(api, id);
  /** @type {(() => Promise<Step[]>) | undefined} */
  let sourceSteps;

  /** @param {string} parting @returns {Promise<Side | null>} */
  async function readSource(parting) {
    sourceSteps ??= stepLoader(api, rootOf(parting));
    const all = await sourceSteps();
    const assignment = all.find((step) => step.id === parting)?.assignment_id;
    if (!assignment) return null;
    const own = all.filter((step) => step.assignment_id === assignment);
    const shared = own.findIndex((step) => step.id === parting);
    return { record: await api.get(route`v1/assignments/${assignment}`), steps: own.slice(shared), shared };
  }

  return async () => {
    /** @type {import("./types.js").Tree} */
    const { assignments } = await api.get(route`v1/roots/${id}`);
    const record = /** @type {Assignment} */ (assignments[0]);
    if (!record.fork_of) return null;
    const source = await readSource(record.fork_of).catch((error) => {
      if (error instanceof Problem && error.status === 404) return null;
      throw error;
    });
    const steps = (await forkSteps()).filter((step) => step.assignment_id === record.id);
    const [first] = (await api.get(route`v1/roots/${id}/events`, { limit: 1 })).events;
    return {
      changes: { ...first.fork, model: first.model },
      source,
      fork: { record, steps, shared: 0 },
      cards: await readOpenCards(api, assignments),
    };
  };
}

/** @param {Shell} shell @param {string} title @param {ReturnType<typeof previewer>} preview */
function sideView(shell, title, preview) {
  const content = stepContent(shell);
  const resultView = memo((/** @type {string} */ text, /** @type {string | null | undefined} */ other) =>
    h("p.words.long", { tabindex: 0 }, markDifferences(text, other, linked)),
  );
  let opened = "";
  let most = BATCH;

  /** @param {Step} step @param {number} index @param {Step | undefined} counterpart */
  function stepView(step, index, counterpart) {
    const line = markDifferences(previewLine(preview(step)), counterpart && previewLine(preview(counterpart)), String);
    const isOpen = opened === step.id;
    function onclick() {
      opened = isOpen ? "" : step.id;
      shell.redraw();
    }
    return h(
      "li.stack.part",
      { key: step.id, class: index === 0 && "parting" },
      h(
        "button.step-line",
        { "aria-expanded": isOpen, onclick },
        h(
          "span.row",
          null,
          kindTag(step),
          h("strong", null, step.name),
          step.state !== "done" && stateChip(step),
          leftOutChip(preview(step)),
          h("span.small.muted.figures", null, figuresOf(step, Date.now())),
        ),
        h("span.small.muted.two-lines", null, line),
      ),
      isOpen && [content(step).view, h("a.small", { href: linkToStep(step.id) }, "Open it in its tree")],
    );
  }

  function showMore() {
    most += BATCH;
    shell.redraw();
  }

  /** @param {Side} side @param {Side | null} other */
  return ({ record, steps }, other) => {
    const lines = steps
      .slice(0, most)
      .map((step, n) => stepView(step, n, counterpartOf(step, steps, other?.steps ?? [])));
    const [first, last] = [steps[0]?.started_at, record.ended_at];
    const figures = [
      count(steps.length, "step"),
      first && last && span(Date.parse(last) - Date.parse(first)),
      briefUsage(sumUsage(steps.map(({ usage }) => usage))),
    ];
    return h(
      "section.card.stack.detail",
      { "aria-label": title },
      h(
        "div.row",
        null,
        h("h2", null, title),
        statusChip(record),
        h("span.grow"),
        h("a", { href: linkToAssignment(record.id) }, `Open ${nameOf(record)}`),
      ),
      part(
        "Result",
        resultView(record.result ?? record.outcome_detail ?? standing(record), record.result && other?.record.result),
      ),
      part("From where they part", [
        h("p.small.muted", null, figures.filter(Boolean).join(" · ")),
        h("ol.plain.stack.lines", null, lines),
        steps.length > most && h("button.inline", { onclick: showMore }, "Show more steps"),
      ]),
    );
  };
}

/** @param {Side | null} source @param {{output?: unknown, instructions?: string, model?: string}} changes */
function partingView(source, { output, instructions, model }) {
  const parting = source?.steps[0];
  return h(
    "section.card.stack.private",
    { "aria-label": "Where they part" },
    parting &&
      h(
        "p",
        null,
        `They part at step ${source.shared + 1} of ${nameOf(source.record)}, `,
        h("a", { href: linkToStep(parting.id) }, parting.name),
        source.shared > 0 ? ". All that came before it is the same in both." : ".",
      ),
    facts([
      [
        "In the fork",
        output == null ? "That step runs again" : ["That step is taken to have returned:", prose(asText(output))],
      ],
      ["Instructions", instructions ? prose(instructions) : "The bot's own, as they were when the fork ran"],
      ["Model", model],
    ]),
  );
}

/** @type {import("./shell.js").Page} */
export function forkPage(shell, id) {
  const read = shell.reader(forkLoader(shell, id), 1_000);
  const preview = previewer(shell);
  const [sourceView, forkView] = [sideView(shell, "Source", preview), sideView(shell, "Fork", preview)];
  return () =>
    loaded(read(null), (value) => {
      if (!value) return empty("This tree is not a fork", h("a", { href: link(["roots", id]) }, "Open it"));
      const { source, fork, changes, cards } = value;
      return [
        masthead(fork.record.brief, [h("span.chip.private", null, "Fork"), "beside its source"], copyLink(shell)),
        partingView(source, changes),
        cards.map((card) => cardView(shell, card, card.bot)),
        h(
          "div.halves",
          null,
          source ? sourceView(source, fork) : empty("Its source is gone", "That tree has been deleted."),
          forkView(fork, source),
        ),
      ];
    });
}
