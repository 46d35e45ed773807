// What one step was given, and what came of it.

import { Problem, route } from "../../shared/api.js";
import { h } from "../../shared/dom.js";
import { here, linkToStep } from "../address.js";
import { memo } from "../memo.js";
import { loaded, part } from "../parts.js";
import { asText, Folds } from "../text.js";
import { partView, requestView } from "./conversation.js";
import { answerOf, conversationOf } from "./wire.js";

/** @typedef {import("../types.js").Step} Step */
/** @typedef {import("../types.js").WholeStep} WholeStep */
/** @typedef {{step: WholeStep, previous: WholeStep | null}} Read */

const WITHHELD = "This step's input and output are withheld from you. The operator can read them.";
const ERASED = "This step's input and output are not kept: they were private to a room, or were erased with it.";
/** By a response's `finish`. */
const UNFINISHED = new Map([
  ["length", "The answer was cut off at its length limit."],
  ["refused", "The model refused to answer."],
]);

/** @param {import("../../shared/api.js").Api} api @param {string} id @returns {Promise<Read>} */
async function readStep(api, id) {
  /** @type {WholeStep} */
  const step = await api.get(route`v1/steps/${id}`);
  if (!step.previous_id || step.withheld) return { step, previous: null };
  try {
    return { step, previous: await api.get(route`v1/steps/${step.previous_id}`) };
  } catch (error) {
    // Retention may have deleted the tree of the previous request.
    if (error instanceof Problem && error.status === 404) return { step, previous: null };
    throw error;
  }
}

/** @param {Folds} folds @param {string} key @param {unknown} value */
const valueView = (folds, key, value) =>
  value == null ? h("p.small.muted", null, "None was recorded.") : folds.text(key, asText(value), "pre");

/** @param {Folds} folds @param {Read} read */
function inputView(folds, { step, previous }) {
  const request = step.kind === "model" && conversationOf(step.input);
  if (!request) return valueView(folds, `${step.id} input`, step.input);
  const before = conversationOf(previous?.input);
  return requestView(folds, step.id, request, previous && before && { request: before, link: linkToStep(previous.id) });
}

/** @param {Folds} folds @param {WholeStep} step */
function outputView(folds, { id, kind, output, error }) {
  const answer = kind === "model" && answerOf(output);
  if (!answer) return !(error && output == null) && valueView(folds, `${id} output`, output);
  const unfinished = UNFINISHED.get(output.finish);
  return [
    answer.map((said, n) => partView(folds, `${id} answer ${n}`, said)),
    answer.length === 0 && h("p.small.muted", null, "The model said nothing."),
    unfinished && h("p.notice.brass.small", null, unfinished),
  ];
}

/** @param {Folds} folds @param {Read} read @param {boolean} isRunning At the moment shown, which may be in the past. */
function contentView(folds, read, isRunning) {
  const { step } = read;
  const [given, gave] = { model: ["Request", "Response"], tool: ["Arguments", "Result"] }[step.kind] ?? [
    "Input",
    "Output",
  ];
  const { input, output, error } = step;
  const raw = () =>
    folds.text(`${step.id} raw text`, asText(isRunning ? { input } : { input, output, error }), "pre", 20_000);
  return [
    !isRunning &&
      error &&
      h(
        "div.notice.bad.stack.part",
        { role: "group", "aria-label": "Error" },
        h("strong", null, "Error"),
        folds.text(`${step.id} error`, error),
      ),
    part(given ?? "", inputView(folds, read)),
    part(gave ?? "", isRunning ? h("p.small.muted", null, "It has yet to end.") : outputView(folds, step)),
    folds.section(`${step.id} raw`, "Raw JSON", raw),
  ];
}

/** Reads and shows one step at a time. @param {import("../shell.js").Shell} shell */
export function stepContent(shell) {
  const folds = new Folds(shell.redraw);
  const read = shell.reader((/** @type {Pick<Step, "id" | "state">} */ { id }) => readStep(shell.api, id));
  // A request may be megabytes long, so its view is kept until a fold or the search changes.
  const kept = memo((/** @type {Read} */ value, /** @type {boolean} */ isRunning, /** @type {string} */ _) =>
    h("div.stack.content", { key: value.step.id }, contentView(folds, value, isRunning)),
  );

  /** @param {Step} step As it stood at the moment shown. */
  return ({ id, state }) => {
    const reading = read({ id, state });
    const value = reading.value?.step.id === id ? reading.value : undefined;
    const withheld = shell.session.kind === "operator" ? ERASED : WITHHELD;
    const view = loaded({ ...reading, value }, (value) =>
      value.step.withheld
        ? h("p.notice.private", { role: "note" }, withheld)
        : kept(value, state === "running", `${folds.version} ${here.query.q}`),
    );
    return { whole: value?.step, view };
  };
}
