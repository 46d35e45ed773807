// One line on what each step in sight was given and gave. A listing of steps has no content, so each is read by itself.

import { lazyReader } from "../lazy.js";
import { unquoted } from "../text.js";
import { excerpt } from "../words.js";
import { resultWithPictures } from "./pictures.js";
import { countLeftOut, readStep } from "./read.js";
import { responseOf } from "./wire.js";

/** @typedef {import("../types.js").Step} Step */
/** @typedef {{given: string, gave: string, leftOut: number}} Preview `leftOut` counts messages that a request lacks. */

/** A model step comes with its whole request. One with a longer request than this is read only when it is opened. */
const MAX_REQUEST_TOKENS = 20_000;
const MAX_GIVEN_CHARS = 60;
/** @type {Preview} */
const NOTHING = { given: "", gave: "", leftOut: 0 };

/** @param {unknown} value @param {number} [most] */
function line(value, most) {
  const plain = unquoted(value);
  return plain == null ? "" : excerpt(typeof plain === "string" ? plain : JSON.stringify(plain), most);
}

/** @param {import("./read.js").Read} read @returns {Preview} */
function previewOf(read) {
  const { kind, input, output, error } = read.step;
  if (kind !== "model")
    return {
      given: line(input, MAX_GIVEN_CHARS),
      gave: line(error ?? resultWithPictures(output)?.text ?? output),
      leftOut: 0,
    };
  const said = responseOf(read.step)
    ?.map(({ kind, name, text }) => (kind === "call" ? `calls ${name} ${line(text)}` : line(text)))
    .join(" · ");
  return { given: "", gave: line(error ?? (said || output)), leftOut: countLeftOut(read) };
}

/**
 * Gives a function for a view to call with each step that it draws.
 * @param {import("../shell.js").Shell} shell
 * @returns {(step: Step) => Preview}
 */
export function previewer(shell) {
  /** @type {ReturnType<typeof lazyReader<Preview>>} */
  const read = lazyReader(shell);
  return ({ id, kind, state, usage }) => {
    const isHeavy = kind === "model" && (state === "running" || (usage?.input_tokens ?? 0) > MAX_REQUEST_TOKENS);
    if (isHeavy) return NOTHING;
    const preview = read(`${id} ${state}`, () => readStep(shell.api, id).then(previewOf)) ?? NOTHING;
    // In the past, a step that was running then may have ended since.
    return state === "running" ? { ...preview, gave: "" } : preview;
  };
}

/** @param {Preview} preview */
export const previewLine = ({ given, gave }) => [given, gave].filter(Boolean).join(" → ");
