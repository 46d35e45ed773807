// One unit or plan: what it waits for, where its pull request stands, and how it got there.

import { route } from "../shared/api.js";
import { h, submitted } from "../shared/dom.js";
import { spaced } from "../shared/words.js";
import { here, link, linkHere, linkToAssignment } from "./address.js";
import { waitView } from "./assignment.js";
import { cardView } from "./cards.js";
import { effectView } from "./effects.js";
import { copyLink, facts, loaded, masthead, prose, section, when } from "./parts.js";
import { linked } from "./text.js";
import { findingsView, roundsOf } from "./unit-findings.js";
import { withRunWaits } from "./unit-runs.js";
import { titleOf, unitChip, unitRow } from "./units.js";
import { clock } from "./words.js";

/** @typedef {import("./types.js").Unit} Unit */
/** @typedef {import("./types.js").Logged} Logged */
/** @typedef {import("./shell.js").Shell} Shell */
/** @typedef {import("../shared/dom.js").Child} Child */
/** @typedef {Record<"recover" | "rebase", import("./types.js").Availability>} Actions */

/** @type {Record<string, string>} */
const TONES = { passed: "good", failed: "bad" };

/** Whether a rebase is allowed depends on the forge, which is asked no more often than this. */
const ACTIONS_POLL = 60_000;

/** @param {string} word */
const chip = (word) => h("span.chip", { class: TONES[word] ?? "neutral" }, spaced(word));

/** @template T @param {T[]} items @param {(item: T) => Child} line */
function lines(items, line) {
  const rows = items.map((item) => h("li.words", null, line(item)));
  return items.length > 0 && h("ul.plain.stack.small.lines", null, rows);
}

/** @param {string} label @param {string} action @param {(text: string) => unknown} send */
function reply(label, action, send) {
  return h(
    "form.row.ends",
    { onsubmit: submitted(({ text = "" }) => send(text)) },
    h("label.field.grow.reply", null, label, h("input", { name: "text", required: true, autocomplete: "off" })),
    h("button.primary", null, action),
  );
}

/** @param {Shell} shell @param {Unit} unit @param {Child} asker */
export function unitWaitView(shell, { id, wait }, asker) {
  return (
    wait &&
    h(
      "div.card.stack.ask.brass",
      { key: `${id} ${wait.number}`, role: "group", "aria-label": "Wait" },
      h("p.small.muted", null, asker, " waits for an answer"),
      prose(wait.why),
      reply("Your answer", "Answer", (text) =>
        shell.post(route`v1/units/${id}/wake`, { wait: wait.number, text }, "Answered."),
      ),
    )
  );
}

/** @param {Unit} unit */
function runWaitView({ run_waits }) {
  const held = run_waits?.held;
  const bot = held && h("a", { href: linkToAssignment(held.id) }, held.assignee.bot);
  return held && h("p.card.small.ask", null, "The run of ", bot, " ", waitView(held, Date.now()));
}

/** @param {Shell} shell @param {Unit} unit @param {Actions | undefined} actions */
function header(shell, unit, actions) {
  const { id, forge, repo, pr, state, plan_id } = unit;
  const stop = () => confirm(`Stop ${titleOf(unit)}?`) && shell.post(route`v1/units/${id}/stop`, {}, "Stopping.");
  const rebase = () => shell.post("v1/pulls/rebase", { forge, repo, pr }, "Rebasing.");
  const release = () => shell.post(route`v1/units/${id}/release`, {}, "Released.");
  const atRest = state === "ended" || state === "settling";
  return masthead(
    titleOf(unit),
    [
      unitChip(unit),
      h("span", null, `${unit.person} asked `, when(unit.created_at)),
      plan_id && h("a", { href: link(["units", plan_id]) }, "Its plan"),
    ],
    copyLink(shell),
    actions?.rebase.allowed && h("button", { onclick: rebase }, "Rebase"),
    state === "held" && shell.session.kind === "operator" && h("button", { onclick: release }, "Release"),
    !atRest && h("button.danger", { onclick: stop }, "Stop"),
  );
}

/** @param {Unit} unit */
function standing({ repo, base, branch, pr, pr_url, head, approved_head, rounds, deadline, state, why, report }) {
  const commit = head && [h("code", null, head.slice(0, 12)), head === approved_head && ", approved"];
  return facts([
    ["Repository", repo],
    ["Pull request", pr_url && h("a", { href: pr_url, rel: "noreferrer" }, `#${pr}`)],
    ["Branch", branch],
    ["Into", base],
    ["Head", commit],
    ["Reviews", branch && `${rounds}`],
    ["Lease until", state !== "ended" && deadline && clock(deadline)],
    [state === "ended" ? "Since its report" : "Held up", !report?.includes(why ?? "") && why],
  ]);
}

/** @param {Shell} shell @param {Unit} unit @param {Actions} actions @param {number} seq Its last event, which names this recovery. */
function recovery(shell, { id }, { recover }, seq) {
  if (!recover.allowed) return h("p.small.muted", null, `It cannot be recovered: ${recover.why_not}.`);
  /** @param {string} text */
  const send = (text) => shell.post(route`v1/units/${id}/recover`, { source: `inspector ${seq}`, text }, "It goes on.");
  return reply("What should the coder do next?", "Recover", send);
}

/** @param {Unit} unit */
function details({ checks, runs, workspaces, maintenance }) {
  return [
    section(
      "Checks",
      lines(checks, ({ state, name, url }) => [chip(state), " ", h("a", { href: url, rel: "noreferrer" }, name)]),
    ),
    section(
      "Runs",
      lines(runs, ({ root_id, role }) => [`To ${role}: `, h("a", { href: linkToAssignment(root_id) }, root_id)]),
    ),
    section(
      "Rebases",
      lines(maintenance, ({ outcome, by, why }) => [chip(outcome ?? "running"), ` By ${by}. ${why ?? ""}`]),
    ),
    section(
      "Workspaces",
      lines(workspaces, ({ path, kept }) => [h("code", null, path), kept && h("p", null, `Kept. ${kept}`)]),
    ),
  ];
}

/** @type {import("./shell.js").Page} */
export function unitPage(shell, id) {
  /** @type {Logged[]} */
  const events = [];
  /** @type {Map<string, Unit>} */
  const records = new Map();
  let after = 0;
  /** A record is read again only when an event has touched it. */
  async function load() {
    for (;;) {
      /** @type {{events: Logged[], next: number}} */
      const page = await shell.api.get(route`v1/units/${id}/events`, { after });
      if (page.events.length === 0) return;
      for (const touched of new Set(page.events.map((event) => event.unit_id))) {
        records.set(touched, await shell.api.get(route`v1/units/${touched}`));
      }
      events.push(...page.events);
      after = page.next;
    }
  }
  const read = shell.reader(async () => {
    await load();
    const shown = [id, ...(records.get(id)?.units ?? [])].flatMap((part) => records.get(part) ?? []);
    return Promise.all(shown.map((unit) => withRunWaits(shell.api, unit)));
  }, 1_000);
  /** Asked with the last event that was read. @type {(seq: number) => import("./shell.js").Reading<Actions>} */
  const readActions = shell.reader(() => shell.api.get(route`v1/units/${id}/actions`), ACTIONS_POLL);

  /** An effect has no page, so its id leads to the event that says what it was to do. @param {Logged} event */
  function toldWithLinks({ seq, unit_id, told, effect_id }) {
    if (!effect_id) return linked(told);
    const admitted = events.findLast(
      (event) => event.seq < seq && event.unit_id === unit_id && event.kind === "effect_admitted",
    );
    const toEffect = h("a", { href: linkHere({ event: admitted?.seq }) }, effect_id);
    return told
      .split(effect_id)
      .map((/** @type {string} */ piece, /** @type {number} */ n) => [n > 0 && toEffect, linked(piece)]);
  }

  /** An event that is mere bookkeeping is not listed, so the next stands in for it. */
  function eventsView() {
    const listed = events.filter((event) => event.told);
    const chosen = listed.find(({ seq }) => seq >= Number(here.query.event));
    return h(
      "ul.plain.stack.small.lines",
      null,
      listed.map((event) => eventView(event, event === chosen)),
    );
  }

  /** @param {Logged} event @param {boolean} isChosen */
  function eventView(event, isChosen) {
    const { seq, at, unit_id, pull } = event;
    const name = records.get(unit_id)?.name;
    return h(
      "li.words.said",
      {
        key: `${seq} ${isChosen}`,
        "aria-current": isChosen || null,
        mounted: isChosen && ((/** @type {Element} */ element) => element.scrollIntoView({ block: "center" })),
      },
      h("time.muted", { datetime: at, title: clock(at) }, new Date(at).toLocaleTimeString()),
      " ",
      name && unit_id !== id ? h("a", { href: link(["units", unit_id]) }, name) : (name ?? "It"),
      " ",
      toldWithLinks(event),
      pull?.url && [" ", h("a", { href: pull.url, rel: "noreferrer" }, `Open #${pull.number}`)],
    );
  }

  return () =>
    loaded(read(null), ([unit, ...parts]) => {
      if (!unit) return null;
      const reading = unit.state === "ended" ? readActions(after) : undefined;
      const actions = reading?.stale ? undefined : reading?.value;
      const holdUps = [unit, ...parts].map((held) => [
        unitWaitView(shell, held, held.name ?? "It"),
        held.run_waits?.cards.map((card) =>
          cardView(shell, card, h("a", { href: linkToAssignment(card.assignment_id) }, card.bot)),
        ),
        runWaitView(held),
        held.current_effect?.calls.map(
          (call) => call.state === "uncertain" && effectView(shell, call, held.name ?? "It"),
        ),
      ]);
      return [
        header(shell, unit, actions),
        holdUps,
        parts.length > 0 &&
          h(
            "ul.card.plain.listing",
            { "aria-label": "Units" },
            parts.map((part) => unitRow(part)),
          ),
        h(
          "div.halves",
          null,
          h(
            "div.stack",
            null,
            section("Report", unit.report && [prose(unit.report), actions && recovery(shell, unit, actions, after)]),
            section("Where it stands", standing(unit)),
            section("Findings", findingsView(roundsOf(events.filter((event) => event.unit_id === id)))),
            details(unit),
          ),
          section("Events", eventsView()),
        ),
      ];
    });
}
