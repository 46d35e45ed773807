// A tree's assignments and their steps as rows, along one axis of time. Only rows in sight are drawn.

import { h } from "../shared/dom.js";
import { count } from "../shared/words.js";
import { here, numberOf } from "./address.js";
import { memo } from "./memo.js";
import { ended } from "./narration.js";
import { outline, rowAt } from "./outline.js";
import { entered, statusChip } from "./parts.js";
import { previewLine } from "./steps/previews.js";
import { figuresOf, kindTag, leftOutChip, stateChip, stateOf } from "./steps/words.js";
import { marked } from "./text.js";
import { briefUsage } from "./usage.js";
import { nameOf, span, standing } from "./words.js";

/** @typedef {import("./types.js").Assignment} Assignment */
/** @typedef {import("./types.js").Step} Step */
/** @typedef {import("./outline.js").Row} Row */
/**
 * @typedef {object} Scene
 * @property {Assignment[]} assignments
 * @property {Map<string, import("./history.js").Life>} lives
 * @property {Map<string, Step[]>} steps By assignment.
 * @property {Assignment | Step} selected
 * @property {ReturnType<typeof import("./axis.js").axisOf>} axis
 * @property {number} now The moment shown.
 * @property {import("./types.js").Logged[]} restarts
 */

/** How far beyond the pane's edges rows are drawn. */
const SPARE_REM = 14;

/** @type {Record<string, string>} */
const LEGEND = {
  turn: "Turn",
  cut: "Cut or failed",
  queued: "Queued",
  others: "Waiting on others",
  person: "Waiting on a person",
};

const remInPixels = () => Number.parseFloat(getComputedStyle(document.documentElement).fontSize);

/** @param {import("./shell.js").Shell} shell @param {(step: Step) => import("./steps/previews.js").Preview} preview */
export function waterfall(shell, preview) {
  /** It is replaced at each change, by which the outline knows to change too. @type {Set<string>} */
  let folded = new Set();
  /** @type {HTMLElement | undefined} */
  let pane;
  /** The row that was last scrolled to. */
  let revealed = "";
  const rowsOf = memo(outline);

  /** @param {Row | undefined} row */
  const select = (row) =>
    row && shell.adjust({ node: row.step ? null : numberOf(row.id) || null, step: row.step?.id, holding: null });

  /** @param {string} id */
  function toggle(id) {
    folded = new Set(folded);
    if (!folded.delete(id)) folded.add(id);
    shell.redraw();
  }

  /** @param {Row} row */
  function reveal({ top, height }) {
    if (!pane) return;
    const rem = remInPixels();
    pane.scrollTop = Math.min(top * rem, Math.max(pane.scrollTop, (top + height) * rem - pane.clientHeight));
  }

  /** @param {KeyboardEvent} event @param {Row[]} rows */
  function press(event, rows) {
    const { step, node = 0 } = here.query;
    const index = rows.findIndex((row) => (step ? row.id === step : !row.step && numberOf(row.id) === Number(node)));
    const row = rows[index];
    const open = row && row.children > 0 && !folded.has(row.id);
    /** @param {number} to */
    const move = (to) => select(rows[Math.min(Math.max(to, 0), rows.length - 1)]);
    /** @type {Record<string, () => unknown>} */
    const keys = {
      ArrowDown: () => move(index + 1),
      ArrowUp: () => move(index - 1),
      PageDown: () => move(index + 10),
      PageUp: () => move(index - 10),
      Home: () => move(0),
      End: () => move(rows.length),
      ArrowRight: () => row?.children && (open ? move(index + 1) : toggle(row.id)),
      ArrowLeft: () => (open ? toggle(row.id) : select(rows.find(({ id }) => id === row?.parent))),
    };
    if (!keys[event.key] || event.altKey || event.metaKey) return;
    event.preventDefault();
    keys[event.key]?.();
  }

  /** @param {Assignment} record */
  function assignmentLabel(record) {
    const words = standing(record);
    return [
      h(
        "div.name",
        null,
        h("strong.clip", null, nameOf(record)),
        statusChip(record),
        h("span.small.muted.clip.figures", null, briefUsage(record.usage)),
      ),
      h("div.small.muted.clip", { title: words }, words),
    ];
  }

  /** @param {Step} step @param {number} now */
  function stepLabel(step, now) {
    const content = preview(step);
    const words = previewLine(content);
    return [
      h(
        "div.name",
        null,
        kindTag(step),
        h("span.clip", null, step.name),
        step.state !== "done" && stateChip(step),
        leftOutChip(content),
        h("span.small.muted.clip.figures", null, figuresOf(step, now)),
      ),
      h("div.small.muted.clip", { title: words }, marked(words)),
    ];
  }

  /** @param {Row} row @param {Scene} scene */
  function rowView(row, scene) {
    const { id, record, step, depth, children, place, siblings, top, height } = row;
    return h(
      "div.node",
      {
        key: id,
        id: `row-${id}`,
        class: step && "of-step",
        role: "treeitem",
        "aria-level": depth + 1,
        "aria-posinset": place,
        "aria-setsize": siblings,
        "aria-expanded": children > 0 ? !folded.has(id) : null,
        "aria-selected": id === scene.selected.id,
        style: { top: `${top}rem`, height: `${height}rem`, "--depth": Math.min(depth, 6) },
        onclick: () => select(row),
      },
      h("span.twist", { "aria-hidden": true, onclick: children > 0 && (() => toggle(id)) }),
      h("div.label", null, step ? stepLabel(step, scene.now) : assignmentLabel(record)),
      track(scene, step ? stepBar(scene, step) : stretchBars(scene, record)),
    );
  }

  return (/** @type {Scene} */ scene) => {
    const { assignments, steps, selected, axis } = scene;
    const words = (here.query.find ?? "").trim().toLowerCase();
    const showsSteps = here.query.steps !== "hidden";
    const outlineNow = () => rowsOf(assignments, steps, showsSteps, folded, words);
    const { rows, height, tally } = outlineNow();
    const current = rows.find(({ id }) => id === selected.id);
    // The pane must have its new height before it can scroll to a row that has only just been listed.
    if (pane && current && revealed !== current.id) {
      revealed = current.id;
      requestAnimationFrame(() => reveal(current));
    }
    const inSight = innerHeight / remInPixels();
    const scrolled = Math.min((pane?.scrollTop ?? 0) / remInPixels(), height - inSight);
    const near = rows.slice(
      rowAt(rows, scrolled - SPARE_REM),
      rowAt(rows, Math.max(scrolled, 0) + inSight + SPARE_REM) + 1,
    );
    const kept =
      current && !near.includes(current) ? [...near, current].sort((one, other) => one.top - other.top) : near;
    const drawn = kept.map((row) => rowView(row, scene));
    /** @param {number} shown @param {number} all @param {string} noun */
    const counted = (shown, all, noun) => (words ? `${shown.toLocaleString("en")} of ` : "") + count(all, noun);
    const toggleSteps = () => shell.adjust({ steps: showsSteps ? "hidden" : null });
    const findFailed = () => shell.adjust({ find: words === "failed" ? null : "failed", steps: null });
    const oninput = (/** @type {Event} */ event) => shell.adjust({ find: entered(event) });
    /** @param {HTMLElement} element */
    function mounted(element) {
      [pane, revealed] = [element, ""];
      shell.redraw();
    }
    return h(
      "section.card.waterfall",
      { "aria-label": "Tree" },
      h(
        "div.row.top",
        null,
        h(
          "h2.grow",
          null,
          counted(tally.assignmentsFound, assignments.length, "assignment"),
          tally.steps > 0 && `, ${counted(tally.stepsFound, tally.steps, "step")}`,
        ),
        tally.failedSteps > 0 &&
          h(
            "button.chip.bad",
            { "aria-pressed": words === "failed", onclick: findFailed },
            count(tally.failedSteps, "failed step"),
          ),
        tally.steps > 0 && h("button.inline.small", { onclick: toggleSteps }, showsSteps ? "Hide steps" : "Show steps"),
        (assignments.length + tally.steps > 1 || here.query.find) &&
          h("input", {
            type: "search",
            value: here.query.find,
            placeholder: "Name, state or words",
            "aria-label": "Find",
            oninput,
          }),
      ),
      rows.length > 0 &&
        h(
          "div.pane",
          {
            role: "tree",
            tabindex: 0,
            "aria-label": "Assignments",
            "aria-activedescendant": current ? `row-${current.id}` : null,
            style: { "--height": `${height}rem` },
            onscroll: shell.redraw,
            // Keys may come faster than frames, so each one gets the rows as the last one left them.
            onkeydown: (/** @type {KeyboardEvent} */ event) => press(event, outlineNow().rows),
            mounted,
          },
          drawn,
        ),
      h(
        "div.row.small.muted.legend",
        null,
        Object.entries(LEGEND).map(([kind, label]) => h("span", null, h("i.bar", { class: kind }), label)),
        scene.restarts.length > 0 && h("span", null, h("i.restart"), "Restart"),
        h("span.scale", null, `Over ${span(axis.length)}`, axis.shortened && ", with long waits drawn shorter"),
      ),
    );
  };
}

/** @param {Scene} scene @param {Assignment} record */
function stretchBars({ lives, axis: { place }, now }, record) {
  return (lives.get(record.id)?.stretches ?? []).map(({ kind, from, to = now, turn }) => {
    const went = turn?.ending ? ended(turn.ending) : "has run";
    const title = turn
      ? `Turn ${numberOf(turn.id)} ${went} after ${span(to - from)}`
      : `${LEGEND[kind]} for ${span(to - from)}`;
    const broke = ["cut", "failed", "stalled"].includes(turn?.ending ?? "");
    const style = { left: `${place(from)}%`, width: `${place(to) - place(from)}%` };
    return h("i.bar", { class: broke ? "cut" : kind, title, style });
  });
}

/** @param {Scene} scene @param {Step} step */
function stepBar({ axis: { place }, now }, step) {
  const [from, to] = [place(Date.parse(step.started_at)), place(step.ended_at ? Date.parse(step.ended_at) : now)];
  const look = ["of-step", step.outward ? "outward" : step.kind, step.state !== "done" && stateOf(step)[1]];
  return h("i.bar", { class: look, title: figuresOf(step, now), style: { left: `${from}%`, width: `${to - from}%` } });
}

/** @param {Scene} scene @param {import("../shared/dom.js").Child} bars */
function track({ axis: { place }, now, restarts }, bars) {
  const marks = restarts.map(({ at }) => h("i.restart", { style: { left: `${place(Date.parse(at))}%` } }));
  const cursor = place(now) < 100 && h("i.cursor", { style: { left: `${place(now)}%` } });
  return h("div.track", { "aria-hidden": true }, bars, marks, cursor);
}
