// "Fork from here": the operator runs an assignment again from one step, with something changed.

import { route } from "../../shared/api.js";
import { h, submitted } from "../../shared/dom.js";
import { parseJson } from "../../shared/json.js";
import { link } from "../address.js";
import { asText } from "../text.js";

/** @typedef {import("../types.js").WholeStep} WholeStep */

/** What the operator starts from in replacing a step's output. A model's plain answer is its text. @param {WholeStep} step */
function editableOutput({ kind, key, output }) {
  // A worker's step has a key, and an output of the worker's own design.
  if (kind !== "model" || key || typeof output?.text !== "string") return output ?? "";
  const calls = output.calls.map((/** @type {any} */ { name, args }) => ({ name, args }));
  return calls.length > 0 ? { text: output.text, calls } : output.text;
}

/** An output that was JSON is replaced by JSON, and any other by text. @param {WholeStep} step */
const takesJson = (step) => typeof editableOutput(step) !== "string";

/** @param {import("../shell.js").Shell} shell */
export function forkForm(shell) {
  /** The step whose form is open. */
  let opened = "";
  let replaces = false;

  /** @param {string} id @param {boolean} replacing */
  function show(id, replacing = false) {
    [opened, replaces] = [id, replacing];
    shell.redraw();
  }

  /** @param {WholeStep} step @param {Record<string, string>} fields */
  async function fork(step, { output, instructions, model }) {
    /** @type {Record<string, unknown>} */
    const body = { instructions: instructions?.trim() || undefined, model: model?.trim() || undefined };
    try {
      if (replaces) body.output = takesJson(step) ? parseJson(output ?? "") : output;
    } catch {
      return shell.say("This step's output was JSON, and what you wrote is not.", true);
    }
    const made = await shell.post(route`v1/steps/${step.id}/fork`, body);
    if (made) location.hash = link(["forks", made.id]);
  }

  /** @param {string} id @param {string} label @param {boolean} replacing */
  const choice = (id, label, replacing) =>
    h(
      "label.row",
      null,
      h("input", { type: "radio", name: "how", checked: replaces === replacing, onchange: () => show(id, replacing) }),
      label,
    );

  /** @param {import("../types.js").Step} step */
  function button({ id, forkable }) {
    const onclick = () => show(opened === id ? "" : id);
    const isOffered = shell.session.kind === "operator" && forkable;
    return isOffered && h("button", { "aria-expanded": opened === id, onclick }, "Fork from here");
  }

  /** @param {WholeStep} whole @param {import("../types.js").Step[]} siblings Its assignment's steps. */
  function form(whole, siblings) {
    const { id } = whole;
    if (opened !== id) return null;
    // Words in place of a model bot's response end its turn, so no model is asked.
    const endsTurn = replaces && whole.kind === "model" && !whole.key && !takesJson(whole);
    const asksModel = !endsTurn && siblings.some(({ kind }) => kind === "model");
    const mounted = (/** @type {HTMLElement} */ form) => {
      form.scrollIntoView({ block: "nearest" });
      form.querySelector("input")?.focus();
    };
    return h(
      "form.card.stack.private",
      { key: id, "aria-label": "Fork", onsubmit: submitted((fields) => fork(whole, fields)), mounted },
      h(
        "p.small.muted",
        null,
        "A new tree goes on from just before this step. This one does not change, and the fork asks you before any outward call.",
      ),
      h(
        "div",
        { role: "radiogroup", "aria-label": "This step" },
        choice(id, "Run this step again", false),
        choice(id, "Replace its output", true),
      ),
      replaces &&
        h(
          "label.field",
          null,
          takesJson(whole) ? "Output, as JSON" : "Output",
          h("textarea", { name: "output", rows: 5, value: asText(editableOutput(whole)) }),
        ),
      !endsTurn &&
        h(
          "label.field",
          null,
          "Instructions",
          h("textarea", { name: "instructions", rows: 3, placeholder: "The bot's own, as they are today" }),
        ),
      asksModel &&
        h(
          "label.field",
          null,
          "Model",
          h("input", { name: "model", autocomplete: "off", placeholder: "The bot's own, or a name under [models]" }),
        ),
      h(
        "div.row",
        null,
        h("button.primary", null, "Fork"),
        h("button", { type: "button", onclick: () => show("") }, "Cancel"),
      ),
    );
  }

  return { button, form };
}
