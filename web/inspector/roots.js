// The roots, newest first.

import { h } from "../shared/dom.js";
import { count, spaced } from "../shared/words.js";
import { here, link, linkToAssignment, linkToStep } from "./address.js";
import { hitPlacer } from "./hits.js";
import { listingPage } from "./listing.js";
import { choose, empty, entry, statusChip, typed, when } from "./parts.js";
import { briefUsage } from "./usage.js";
import { excerpt, isForkAwaitingApproval, OUTCOMES, partyName, STATUSES, standing } from "./words.js";

/** @typedef {import("./types.js").Assignment} Assignment */

/** What the root's own status does not tell of its tree. @param {Assignment} root */
function flags(root) {
  const { tree, status, fork_of, retry_of, metadata = {} } = root;
  const failedBelow = (tree?.failed ?? 0) - Number(status === "failed");
  const askingBelow =
    Number(tree?.waiting_on_person ?? 0) - Number(status === "needs_input" || isForkAwaitingApproval(root));
  return [
    failedBelow > 0 && h("span.chip.bad", null, `${failedBelow.toLocaleString("en")} failed below`),
    askingBelow > 0 && h("span.chip.brass", null, "Needs input below"),
    !!tree?.uncertain_effects && h("span.chip.brass", null, count(tree.uncertain_effects, "uncertain effect")),
    fork_of && h("span.chip.private", null, "Fork"),
    retry_of && h("span.chip.neutral", null, "Retry"),
    Object.entries(metadata).map(([key, value]) => h("span.chip.neutral", null, excerpt(`${key}=${value}`, 60))),
  ];
}

/** An interrupted root's detail was written before anyone could resolve its effects. @param {Assignment} root */
function note(root) {
  const isSettled = root.outcome === "interrupted" && root.effects.length > 0 && root.tree?.uncertain_effects === 0;
  return isSettled ? "Interrupted. None of its effects is in doubt." : standing(root);
}

/** @param {Assignment} root @param {import("../shared/dom.js").Child} [hits] */
export function rootRow(root, hits) {
  const usage = briefUsage(root.tree?.usage);
  return entry(["roots", root.id], {
    state: statusChip(root),
    title: excerpt(root.brief),
    note: note(root),
    flags: flags(root),
    by: `${partyName(root.requester)} → ${root.assignee.bot}`,
    at: [when(root.created_at), usage && h("span.clip.usage", null, usage)],
    hits,
  });
}

/** A root's metadata, each pair as a link to the roots that have it. @param {Assignment} root */
export function metadataLinks({ metadata = {} }) {
  return Object.entries(metadata).map(([key, value]) =>
    h("a.chip.neutral", { href: link(["roots"], { meta: `${key}=${value}` }) }, `${key}=${value}`),
  );
}

/** @param {import("./address.js").Query} address */
function queryOf({ status, outcome, bot, person, live, scope, meta }) {
  const prefix = scope === "root" ? "" : "any_";
  const [key, ...value] = meta?.split("=") ?? [];
  return {
    [`${prefix}status`]: status,
    [`${prefix}outcome`]: outcome,
    [`${prefix}bot`]: bot,
    person,
    ...(live === "uncertain" ? { uncertain: "true" } : { live }),
    ...(value.length > 0 && { [`meta.${key?.trim()}`]: value.join("=").trim() }),
  };
}

/** @type {import("./shell.js").Page} */
export function rootsPage(shell) {
  const readBots = shell.reader(() => shell.api.get("v1/bots"));

  function filters() {
    /** @type {import("./types.js").Bot[]} */
    const bots = readBots(null).value?.bots ?? [];
    const statuses = Object.entries(STATUSES).map(([word, [label]]) => [word, label]);
    const outcomes = OUTCOMES.map((word) => [word, spaced(word)]);
    const names = bots.map(({ id }) => [id, id]);
    const { meta } = here.query;
    return [
      choose(shell, "Tree", "live", [
        ["true", "Still live"],
        ["false", "All ended"],
        ["uncertain", "Has an uncertain effect"],
      ]),
      choose(shell, "Status", "status", statuses),
      choose(shell, "Outcome", "outcome", outcomes),
      choose(shell, "Bot", "bot", names),
      choose(shell, "Apply them to", "scope", [["root", "The root only"]], "Any assignment"),
      shell.session.kind === "operator" && typed(shell, "Person", "person", "Whole name"),
      typed(shell, "Metadata", "meta", "key=value"),
      meta &&
        !/.=./.test(meta) &&
        h("p.notice.bad.small", { role: "alert" }, "Write metadata as key=value, such as ticket=4711."),
    ];
  }

  return listingPage(shell, {
    name: "roots",
    noun: "root",
    searches: "Words in a message, result or step; a person; an id",
    skips: "A model bot's system prompt is not searched. Open one of its requests to read it.",
    filters,
    query: queryOf,
    row: rootRow,
    placeOfHit: hitPlacer(shell),
    linkToHit: (root, { step_id, assignment_id }) =>
      step_id
        ? linkToStep(step_id, { q: here.query.q })
        : linkToAssignment(assignment_id ?? root.id, { q: here.query.q }),
    none: empty("No work yet", "Each message to a bot begins a root. ", h("a", { href: link(["bots"]) }, "Send one")),
  });
}
