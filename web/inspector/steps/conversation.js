// A model's request and response as a conversation, with what changed since the previous request marked.

import { h } from "../../shared/dom.js";
import { equal } from "../../shared/patch.js";
import { count, listed } from "../../shared/words.js";
import { asText } from "../text.js";
import { excerpt } from "../words.js";
import { diff, diffParts } from "./diff.js";

/** @typedef {import("../../shared/dom.js").Child} Child */
/** @typedef {import("./wire.js").Conversation} Conversation */
/** @typedef {import("./wire.js").Part} Part */
/** @typedef {import("../text.js").Folds} Folds */

/** How many messages are drawn at once, the latest first. */
const BATCH = 20;
/** How much of an unchanged stretch is kept on either side of a change. */
const CONTEXT_CHARS = 120;
const SYSTEM_OPENING_CHARS = 1000;

/** @type {Record<string, string>} */
const SPEAKERS = { user: "User", assistant: "Model", thinking: "Model's thinking", system: "System" };

/** @param {Folds} folds @param {string} key @param {Part} part @param {Child} [badge] */
export function partView(folds, key, { kind, name, text, failed }, badge) {
  const isTool = kind === "call" || kind === "result";
  const speaker = isTool
    ? [kind === "call" ? "Model calls " : "Result of ", h("code", null, name ?? "a call")]
    : (SPEAKERS[kind] ?? kind);
  return h(
    "div.stack.utterance",
    { class: [isTool ? kind : Object.hasOwn(SPEAKERS, kind) && kind, failed && "failed"] },
    h("p.row.small.speaker", null, h("strong", null, speaker), failed && h("span.chip.bad", null, "Error"), badge),
    folds.text(key, text, isTool ? "pre" : "p.words"),
  );
}

/** The last of `parts`, under a button for those before them. @param {Folds} folds @param {string} key @param {Part[]} parts @param {Child} [badge] @returns {Child} */
function partsView(folds, key, parts, badge) {
  const hidden = Math.max(0, parts.length - BATCH);
  const earlier = () => partsView(folds, key, parts.slice(0, hidden), badge);
  const foldKey = `${key} before ${hidden}`;
  return [
    hidden > 0 &&
      (folds.isOpen(foldKey) ? earlier() : folds.button(foldKey, `${hidden.toLocaleString("en")} more before these`)),
    parts.slice(hidden).map((part, n) => partView(folds, `${key} ${hidden + n}`, part, badge)),
  ];
}

/** Word by word, with long unchanged stretches left out. @param {string} before @param {string} after */
function textChanges(before, after) {
  const runs = diff(before.split(/(?<=\s)(?=\S)/), after.split(/(?<=\s)(?=\S)/), (word) => word.trimEnd());
  const pieces = runs.map(({ change, items }, n) => {
    const text = items.join("");
    if (change === "added") return h("ins.good", null, h("span.unseen", null, "added: "), text);
    if (change === "removed") return h("del.bad", null, h("span.unseen", null, "removed: "), text);
    if (text.length < 3 * CONTEXT_CHARS) return text;
    return `${n > 0 ? text.slice(0, CONTEXT_CHARS) : ""} … ${n < runs.length - 1 ? text.slice(-CONTEXT_CHARS) : ""}`;
  });
  return h("p.words.whole.changes", { tabindex: 0 }, pieces);
}

/** @param {Conversation} now @param {Conversation} before */
function compare(now, before) {
  const [old, tools] = [before, now].map(({ tools }) => new Map(tools.map((tool) => [tool.name, tool])));
  const names = [...new Set([...(old?.keys() ?? []), ...(tools?.keys() ?? [])])];
  const settings = Object.keys({ ...before.settings, ...now.settings });
  return {
    system: now.system !== before.system,
    toolsAdded: names.filter((name) => !old?.has(name)),
    toolsRemoved: names.filter((name) => !tools?.has(name)),
    toolsChanged: names.filter((name) => old?.has(name) && tools?.has(name) && !equal(old.get(name), tools.get(name))),
    settings: settings.filter((name) => !equal(before.settings[name], now.settings[name])),
    runs: diffParts(before.parts, now.parts),
  };
}

/** @param {ReturnType<typeof compare>} changes @param {Conversation} now @param {Conversation} before */
function summaryOf({ system, toolsAdded, toolsRemoved, toolsChanged, settings, runs }, now, before) {
  /** @param {string} wanted */
  const total = (wanted) => runs.reduce((sum, { change, items }) => sum + (change === wanted ? items.length : 0), 0);
  /** @param {unknown} value */
  const shown = (value) => (value === undefined ? "unset" : excerpt(JSON.stringify(value), 60));
  const notes = [
    total("added") > 0 && count(total("added"), "new message"),
    total("removed") > 0 && `${count(total("removed"), "message")} left out`,
    system && "the system prompt changed",
    toolsAdded.length > 0 && `tools added: ${listed(toolsAdded)}`,
    toolsRemoved.length > 0 && `tools removed: ${listed(toolsRemoved)}`,
    toolsChanged.length > 0 && `tools changed: ${listed(toolsChanged)}`,
    ...settings.map((name) => `${name} went from ${shown(before.settings[name])} to ${shown(now.settings[name])}`),
  ];
  return notes.filter(Boolean).join("; ") || "nothing changed";
}

/** @param {Folds} folds @param {string} key @param {Conversation} now @param {Conversation | null} before @param {boolean} isChanged */
function systemView(folds, key, { system }, before, isChanged) {
  const whole = () => folds.text(`${key} text`, system, "p.words", SYSTEM_OPENING_CHARS);
  if (before && !isChanged) return system && folds.section(key, "System prompt, unchanged", whole);
  return (
    (system || isChanged) &&
    h(
      "div.stack.utterance.system",
      { role: "group", "aria-label": "System prompt" },
      h(
        "p.row.small.speaker",
        null,
        h("strong", null, "System prompt"),
        isChanged && h("span.chip.brass", null, "Changed"),
      ),
      isChanged && before ? [textChanges(before.system, system), folds.section(key, "As it was sent", whole)] : whole(),
    )
  );
}

/** @param {Folds} folds @param {string} key @param {Conversation} now @param {Conversation | null} before @param {ReturnType<typeof compare> | null} changes */
function toolsView(folds, key, { tools }, before, changes) {
  /** @param {import("./wire.js").Tool | undefined} tool */
  const definition = (tool) => `${tool?.description}\n${asText(tool?.schema ?? {})}`;
  /** @param {import("./wire.js").Tool} tool */
  function toolView(tool) {
    const old = changes?.toolsChanged.includes(tool.name) && before?.tools.find(({ name }) => name === tool.name);
    const label = [
      h("code", null, tool.name),
      changes?.toolsAdded.includes(tool.name) && h("span.chip.good", null, "New"),
      old && h("span.chip.brass", null, "Changed"),
    ];
    const body = () =>
      old
        ? textChanges(definition(old), definition(tool))
        : folds.text(`${key} ${tool.name} text`, definition(tool), "pre");
    return h("li", null, folds.section(`${key} ${tool.name}`, label, body));
  }
  const list = () => h("ul.plain.stack.part.indented", null, tools.map(toolView));
  return tools.length > 0 && folds.section(key, `${count(tools.length, "tool")} offered`, list);
}

/**
 * @param {Folds} folds
 * @param {string} key Tells this request's folds from another's.
 * @param {Conversation} now
 * @param {{request: Conversation, link: string} | null} previous
 */
export function requestView(folds, key, now, previous) {
  const before = previous?.request ?? null;
  const changes = before && compare(now, before);
  const runs = changes?.runs.map(({ change, items }, n) => {
    const runKey = `${key} run ${n}`;
    if (change === "added") return partsView(folds, runKey, items, h("span.chip.good", null, "New"));
    const [label, badge] =
      change === "same"
        ? [`${count(items.length, "earlier message")}, unchanged`]
        : [`${count(items.length, "message")} left out of this request`, h("span.chip.bad", null, "Left out")];
    return [folds.button(runKey, label), folds.isOpen(runKey) && partsView(folds, runKey, items, badge)];
  });
  return [
    changes &&
      h(
        "p.notice.accent.small",
        null,
        "Since ",
        h("a", { href: previous?.link }, "the previous request"),
        `: ${summaryOf(changes, now, before)}.`,
      ),
    systemView(folds, `${key} system`, now, before, Boolean(changes?.system)),
    toolsView(folds, `${key} tools`, now, before, changes),
    runs ?? partsView(folds, `${key} all`, now.parts),
  ];
}
