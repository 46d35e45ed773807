// One line on what each step in sight was given and gave. A listing of steps has no content, so each is read by itself.

import { route } from "../../shared/api.js";
import { excerpt } from "../words.js";

/** @typedef {import("../types.js").Step} Step */
/** @typedef {{given: string, gave: string}} Preview */

const MAX_IN_FLIGHT = 3;
/** A model step comes with its whole request. One with a longer request than this is read only when it is opened. */
const MAX_REQUEST_TOKENS = 20_000;
const MAX_GIVEN_CHARS = 60;
const RETRY = 5_000;
/** @type {Preview} */
const NOTHING = { given: "", gave: "" };

/** @param {unknown} value @param {number} [most] */
const line = (value, most) =>
  value == null ? "" : excerpt(typeof value === "string" ? value : JSON.stringify(value), most);

/** @param {import("../types.js").WholeStep} step @returns {Preview} */
function previewOf({ kind, input, output, error }) {
  if (kind !== "model") return { given: line(input, MAX_GIVEN_CHARS), gave: line(error ?? output) };
  const calls = Array.isArray(output?.calls) ? output.calls.map((/** @type {any} */ call) => call?.name) : [];
  const said = [line(output?.text), calls.length > 0 && `calls ${calls.join(", ")}`].filter(Boolean).join(" · ");
  return { given: "", gave: line(error ?? (said || output)) };
}

/**
 * Gives a function for a view to call with each step that it draws. Nothing is queued: each answer causes a redraw,
 * which asks for whichever steps are in sight by then.
 * @param {import("../shell.js").Shell} shell
 * @returns {(step: Step) => Preview}
 */
export function previewer(shell) {
  /** @type {Map<string, Preview>} */
  const known = new Map();
  let inFlight = 0;

  /** @param {string} id @param {string} key */
  async function read(id, key) {
    known.set(key, NOTHING);
    inFlight++;
    try {
      known.set(key, previewOf(await shell.api.get(route`v1/steps/${id}`)));
    } catch {
      setTimeout(() => known.delete(key), RETRY);
    }
    inFlight--;
    shell.redraw();
  }

  return ({ id, kind, state, usage }) => {
    const key = `${id} ${state}`;
    const isHeavy = kind === "model" && (state === "running" || (usage?.input_tokens ?? 0) > MAX_REQUEST_TOKENS);
    if (!known.has(key) && !isHeavy && inFlight < MAX_IN_FLIGHT) read(id, key);
    const preview = known.get(key) ?? NOTHING;
    // In the past, a step that was running then may have ended since.
    return state === "running" ? { ...preview, gave: "" } : preview;
  };
}

/** @param {Preview} preview */
export const previewLine = ({ given, gave }) => [given, gave].filter(Boolean).join(" → ");
