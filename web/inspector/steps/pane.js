// The chosen step of a tree, in full.

import { h } from "../../shared/dom.js";
import { numberOf } from "../address.js";
import { effectView } from "../effects.js";
import { facts } from "../parts.js";
import { fullUsage } from "../usage.js";
import { clock, nameOf } from "../words.js";
import { stepContent } from "./content.js";
import { forkForm } from "./fork-form.js";
import { figuresOf, kindTag, stateChip, tookOf } from "./words.js";

/** @typedef {import("../types.js").Step} Step */

/** Where the columns are stacked, the pane is beneath the tree and would be missed. */
function bringIntoSight() {
  const pane = document.getElementById("step");
  if (pane && pane.getBoundingClientRect().top > innerHeight - 100) pane.scrollIntoView({ block: "start" });
}

/** @param {import("../shell.js").Shell} shell */
export function stepPane(shell) {
  const [content, fork] = [stepContent(shell), forkForm(shell)];
  let shown = "";

  /** @param {string} label @param {string} sign @param {Step | undefined} step */
  function neighbour(label, sign, step) {
    const onclick = () => step && shell.adjust({ step: step.id, node: null });
    return h("button.step", { "aria-label": label, title: label, "aria-disabled": !step, onclick }, sign);
  }

  /**
   * @param {Step} step
   * @param {object} scene
   * @param {Step[]} scene.siblings Its assignment's steps.
   * @param {import("../types.js").Assignment} scene.record
   * @param {import("../history.js").Life} scene.life
   * @param {number} scene.now
   * @param {boolean} scene.present
   */
  return (step, { siblings, record, life, now, present }) => {
    const { whole, view } = content(step);
    if (shown !== step.id && present) requestAnimationFrame(bringIntoSight);
    shown = step.id;
    const index = siblings.indexOf(step);
    const effect = life.effects.find(({ id }) => id === step.id);
    const toAssignment = () => shell.adjust({ step: null, node: numberOf(record.id) || null });
    const place = `Step ${(index + 1).toLocaleString("en")} of ${siblings.length.toLocaleString("en")}, in turn ${numberOf(step.turn_id)} of `;
    return h(
      "section.card.stack.detail",
      { id: "step", "aria-label": "Step" },
      h(
        "div.stack.part",
        null,
        h(
          "div.row",
          null,
          h("div.row.grow.step-title", null, kindTag(step), h("h2", null, step.name), stateChip(step)),
          fork.button(step),
          neighbour("Previous step", "‹", siblings[index - 1]),
          neighbour("Next step", "›", siblings[index + 1]),
        ),
        h(
          "p.small.muted",
          null,
          place,
          h("button.inline", { onclick: toAssignment }, nameOf(record)),
          ` · ${figuresOf(step, now)}`,
        ),
      ),
      whole && fork.form(whole, siblings),
      step.given && h("p.notice.brass", null, "It did not run. The fork was given this output."),
      step.interrupted && h("p.notice.brass", null, "Its turn stopped before it ended."),
      effect && effectView(present ? shell : null, { ...effect, args: null }, nameOf(record), step),
      view,
      facts([
        ["Began", clock(step.started_at)],
        ["Took", step.ended_at && tookOf(step, now)],
        ["Used", fullUsage(step.usage)],
        ["Key", step.key && h("code", null, step.key)],
        ["Id", h("code", null, step.id)],
      ]),
    );
  };
}
