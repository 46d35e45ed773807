// What one step was given, and what came of it.

import { h } from "../../shared/dom.js";
import { count } from "../../shared/words.js";
import { here, linkToStep } from "../address.js";
import { memo } from "../memo.js";
import { loaded, part } from "../parts.js";
import { asText, Folds, unquoted } from "../text.js";
import { partView, requestView } from "./conversation.js";
import { picturesView, resultWithPictures } from "./pictures.js";
import { countLeftOut, readStep } from "./read.js";
import { requestOf, responseOf } from "./wire.js";

/** @typedef {import("../types.js").Step} Step */
/** @typedef {import("../types.js").WholeStep} WholeStep */
/** @typedef {import("./read.js").Read} Read */

const WITHHELD = "This step's input and output are withheld from you. The operator can read them.";
const ERASED = "This step's input and output are not kept: they were private to a room, or were erased with it.";
/** By a response's `finish`. */
const UNFINISHED = new Map([
  ["length", "The answer was cut off at its length limit."],
  ["refused", "The model refused to answer."],
]);

/** @param {Read} read */
function leftOutWarning(read) {
  const leftOut = countLeftOut(read);
  const why = read.step.key
    ? "The worker that wrote this request chose what to send."
    : [
        "The oldest history is left out, with no summary, when it outgrows the model's ",
        h("code", null, "context"),
        ". Raise that setting to keep more.",
      ];
  return (
    leftOut > 0 &&
    h(
      "p.notice.brass",
      { role: "note", "aria-label": "History left out" },
      h("strong", null, `The model did not see ${count(leftOut, "earlier message")}. `),
      why,
    )
  );
}

/** @param {Folds} folds @param {string} key @param {unknown} value */
const valueView = (folds, key, value) =>
  value == null ? h("p.small.muted", null, "None was recorded.") : folds.text(key, asText(unquoted(value)), "pre");

/** @param {Folds} folds @param {Read} read */
function inputView(folds, { step, previous }) {
  const request = requestOf(step);
  if (!request) return valueView(folds, `${step.id} input`, step.input);
  const before = requestOf(previous);
  return requestView(folds, step.id, request, previous && before && { request: before, link: linkToStep(previous.id) });
}

/** @param {Folds} folds @param {WholeStep} step */
function outputView(folds, step) {
  const { id, output, error } = step;
  const pictured = resultWithPictures(output);
  if (pictured) return [valueView(folds, `${id} output`, pictured.text), picturesView(pictured.images)];
  const answer = responseOf(step);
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
  const inputPart = part(given ?? "", inputView(folds, read));
  const outputPart = part(
    gave ?? "",
    isRunning ? h("p.small.muted", null, "It has yet to end.") : outputView(folds, step),
  );
  return [
    !isRunning &&
      error &&
      h(
        "div.notice.bad.stack.part",
        { role: "group", "aria-label": "Error" },
        h("strong", null, "Error"),
        folds.text(`${step.id} error`, error),
      ),
    leftOutWarning(read),
    // A request is long, and would push its response out of sight.
    step.kind === "model" ? [outputPart, inputPart] : [inputPart, outputPart],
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
