// One tree, live or as it stood at any event.

import { route } from "../shared/api.js";
import { h } from "../shared/dom.js";
import { follow } from "../shared/feed.js";
import { here, link, linkHere, linkToStep, numberOf } from "./address.js";
import { assignmentPane, cancelButton, waitView } from "./assignment.js";
import { axisOf } from "./axis.js";
import { cardView, isOpen } from "./cards.js";
import { changesView } from "./changes.js";
import { effectView } from "./effects.js";
import { groupBy } from "./group.js";
import { lives, unlived } from "./history.js";
import { withSettledEffects } from "./interruptions.js";
import { memo } from "./memo.js";
import { narrate, restarts } from "./narration.js";
import { copyLink, empty, masthead, statusChip, when } from "./parts.js";
import { relatedLinks } from "./related.js";
import { metadataLinks } from "./roots.js";
import { stepLoader, stepsAt } from "./steps/log.js";
import { stepPane } from "./steps/pane.js";
import { previewer } from "./steps/previews.js";
import { changedView, chosenEvent, eventReader, eventsView, slider } from "./timeline.js";
import { briefUsage, sumUsage } from "./usage.js";
import { waterfall } from "./waterfall.js";
import { nameOf, partyName, span } from "./words.js";

/** @typedef {import("./types.js").Assignment} Assignment */
/** @typedef {import("./types.js").Tree} Tree */
/** @typedef {import("./types.js").Step} Step */
/** @typedef {import("./types.js").Logged} Logged */
/** @typedef {import("./shell.js").Shell} Shell */

const MAX_HOLDUPS = 3;
/** What has yet to be read. It is one object, so that what is computed from it is kept. @type {never[]} */
const NONE = [];

/** @param {Tree | undefined} tree */
const byName = (tree) => Object.fromEntries((tree?.assignments ?? []).map((record) => [nameOf(record), record]));

/** @type {import("./shell.js").Page} */
export function rootPage(shell, id, left) {
  /** @type {Tree | undefined} */
  let latest;
  /** @type {{status: string, refusal?: import("../shared/feed.js").Refusal}} */
  let feed = { status: "connecting" };
  /** @type {Record<string, string>} */
  let writing = {};
  const { close } = follow({
    url: route`v1/roots/${id}/feed`,
    token: shell.session.token,
    onState(/** @type {Tree} */ tree) {
      latest = tree;
      shell.redraw();
    },
    onWords(words) {
      writing = words;
      shell.redraw();
    },
    onStatus(status, refusal) {
      feed = { status, refusal };
      shell.redraw();
    },
  });
  left.addEventListener("abort", close);

  const readEvents = eventReader(shell, route`v1/roots/${id}/events`);
  /** @type {Tree[]} */
  let recent = [];
  /** A step to either side finds one of its two states already here. @param {number} at @returns {Promise<Tree>} */
  const treeAt = async (at) => recent.find(({ seq }) => seq === at) ?? shell.api.get(route`v1/roots/${id}`, { at });
  const readPast = shell.reader(async (/** @type {number} */ at) => {
    const [tree, before] = await Promise.all([treeAt(at), at > 1 ? treeAt(at - 1) : undefined]);
    recent = before ? [tree, before] : [tree];
    return { tree, changes: changesView(byName(before), byName(tree)) };
  });
  const readSteps = shell.reader(stepLoader(shell.api, id));
  const preview = previewer(shell);
  const relatedView = relatedLinks(shell);
  const [treeView, assignmentView, stepView] = [waterfall(shell, preview), assignmentPane(shell), stepPane(shell)];
  // The log only grows, in place, so its length says when it has changed.
  const wholeLog = memo((/** @type {Logged[]} */ events, /** @type {number} */ _length) => ({
    turns: [...lives(events).values()].flatMap((life) => life.turns),
    restarts: restarts(events),
  }));
  const stepsById = memo((/** @type {Step[]} */ steps) => new Map(steps.map((step) => [step.id, step])));
  const momentOf = memo(treeAsOf);

  return () => {
    if (feed.refusal?.status === 404)
      return empty(
        "There is no such tree, or it is someone else's",
        h("a", { href: link(["roots"]) }, "Go to the roots"),
      );
    if (feed.refusal) return empty("This tree cannot be shown", feed.refusal.detail);
    if (!latest) return h("p.muted", null, feed.status === "reconnecting" ? "Reconnecting…" : "Loading…");
    const { seq: last, assignments: all } = latest;
    const chosen = chosenEvent(last);
    const past = chosen === null ? null : readPast(chosen);
    const shown = past?.value?.tree ?? latest;
    const { seq } = shown;
    const { value: events = NONE, trouble } = readEvents(last);
    const { value: allSteps = NONE, trouble: stepTrouble, stale: stepsAreStale } = readSteps(last);
    const { assignments, lived, steps } = momentOf(shown, events, events.length, allSteps, Boolean(past));
    const [root] = assignments;
    if (!root) return null;

    const whole = wholeLog(events, events.length);
    const { axis, now } = timeOf(all, events, whole.turns, past && seq);
    const known = stepsById(allSteps);
    const named = known.get(here.query.step ?? "");
    const step = named && steps.get(named.assignment_id)?.find(({ id }) => id === named.id);
    const selected = assignments[step ? numberOf(step.assignment_id) : chosenNode(lived)] ?? root;
    const life = lived.get(selected.id) ?? unlived();
    const own = steps.get(selected.id) ?? [];
    /** @param {Logged | undefined} event */
    const stepOf = (event) => known.get(event?.step_id ?? event?.effect_id);
    const tell = (/** @type {Logged} */ event) => {
      const [record, step] = [all[numberOf(event.assignment_id)], stepOf(event)];
      const told = step && { name: step.name, failed: step.state === "failed", ...preview(step) };
      return [h("strong", null, record && nameOf(record)), ` ${narrate(event, told)}`];
    };
    const select = (/** @type {Logged | undefined} */ event) => ({ step: stepOf(event)?.id ?? null });
    const log = { last, events, tell, select, restarts: whole.restarts };
    const isStepMissing = here.query.step && !named && !stepsAreStale;
    const moment = { now, present: !past };
    const [held, met] = [holdUps(shell, assignments, lived, moment), log.restarts.filter((event) => event.seq <= seq)];
    const failure = past?.trouble ?? trouble ?? stepTrouble;
    return [
      header(shell, root, assignments, now, !past && all.some(({ ended_at }) => !ended_at)),
      relatedView(root, known),
      root.fork_of && forkNotice(root.id, root.fork_of),
      isStepMissing && h("p.notice.bad", { role: "alert" }, "This tree has no such step."),
      feed.status === "reconnecting"
        ? h("p.notice.brass", { role: "status" }, "Reconnecting. This is the tree as it was last seen.")
        : failure && h("p.notice.bad", { role: "alert" }, failure.message),
      slider(shell, log),
      h(
        "div.columns",
        { "aria-busy": Boolean(past?.stale && !failure), class: allSteps.length > 0 && "with-steps" },
        // In the past the hold-ups come second, so that the tree stays put as the slider moves.
        h(
          "div.stack",
          null,
          !past && held,
          treeView({ assignments, lives: lived, steps, selected: step ?? selected, axis, now, restarts: met }),
          past && held,
        ),
        h(
          "div.stack",
          null,
          !step && changedView(log, past?.value?.changes),
          step
            ? stepView(step, { siblings: own, record: selected, life, ...moment })
            : assignmentView(selected, life, own, moment, past ? undefined : writing[selected.id]),
          step && changedView(log, past?.value?.changes),
        ),
        eventsView(shell, log),
      ),
    ];
  };
}

/**
 * A tree's records, lives and steps at one moment. The steps are by assignment.
 * @param {Tree} tree
 * @param {Logged[]} events
 * @param {number} read How many events have been read so far.
 * @param {Step[]} steps As they stand now.
 * @param {boolean} isPast
 */
function treeAsOf({ seq, assignments }, events, read, steps, isPast) {
  const lived = lives(events.slice(0, Math.min(seq, read)));
  return {
    assignments: assignments.map((record) => withSettledEffects(record, lived.get(record.id))),
    lived,
    steps: groupBy(isPast ? stepsAt(steps, seq, lived) : steps, (step) => step.assignment_id),
  };
}

/** The assignment that the address names, by its number or by a turn or card that it holds. @param {Map<string, import("./history.js").Life>} lived */
function chosenNode(lived) {
  const { node, holding } = here.query;
  if (node || !holding) return Number(node ?? 0);
  const holder = [...lived].find(([, { turns, cards }]) => [...turns, ...cards].some(({ id }) => id === holding));
  return holder ? numberOf(holder[0]) : 0;
}

/** @param {string} id @param {string} source */
function forkNotice(id, source) {
  return h(
    "p.notice.private",
    null,
    "This is a fork from ",
    h("a", { href: linkToStep(source) }, "a step of another tree"),
    ". ",
    h("a", { href: link(["forks", id]) }, "See it beside its source"),
  );
}

/**
 * The moment shown, and an axis that spans the whole tree even in the past, so that bars stay put as the slider moves.
 * @param {Assignment[]} all
 * @param {Logged[]} events
 * @param {import("./history.js").Turn[]} turns
 * @param {number | null} seq The event shown, if it is not the present.
 */
function timeOf(all, events, turns, seq) {
  const from = Date.parse(all[0]?.created_at ?? "");
  const time = (/** @type {number} */ index) => Date.parse(events.at(index)?.at ?? "") || from;
  const present = seq === null ? Math.max(Date.now(), time(-1)) : time(-1);
  const to = all.reduce((end, { ended_at }) => Math.max(end, ended_at ? Date.parse(ended_at) : present), from);
  return { axis: axisOf(turns, from, to), now: seq === null ? to : time(seq - 1) };
}

/** @param {Shell} shell @param {Assignment} root @param {Assignment[]} assignments @param {number} now @param {boolean} cancellable */
function header(shell, root, assignments, now, cancellable) {
  const end = assignments.reduce((end, { ended_at }) => Math.max(end, ended_at ? Date.parse(ended_at) : now), 0);
  const length = span(end - Date.parse(root.created_at));
  const figures = [
    assignments.every(({ ended_at }) => ended_at) ? `took ${length}` : `${length} so far`,
    briefUsage(sumUsage(assignments.map(({ usage }) => usage))),
  ];
  const canRelease = cancellable && root.waiting_on?.kind === "held" && shell.session.kind === "operator";
  const save = () => shell.attempt(shell.api.download(route`v1/roots/${root.id}/export`));
  const release = () => shell.post(route`v1/assignments/${root.id}/release`, {}, "Released.");
  const bot = h("a", { href: link(["roots"], { bot: root.assignee.bot }) }, root.assignee.bot);
  const [{ unit_id, kind }, name] = [root.requester, partyName(root.requester)];
  const href = unit_id
    ? link(["units", unit_id])
    : kind === "person" && link(["roots"], { person: root.origin.person });
  const asker = href ? h("a", { href }, name) : name;
  return masthead(
    root.brief,
    [
      statusChip(root),
      h("span", null, asker, " asked ", bot, " ", when(root.created_at)),
      h("span", { title: "The whole tree" }, `· ${figures.filter(Boolean).join(" · ")}`),
      metadataLinks(root),
    ],
    copyLink(shell),
    h("button", { onclick: save }, "Export"),
    canRelease && h("button", { onclick: release }, "Release"),
    cancellable && cancelButton(shell, root, "Cancel all"),
  );
}

/**
 * Where the waiting ends: the cards, the uncertain effects, and whatever waits on something other than its children.
 * @param {Shell} shell
 * @param {Assignment[]} assignments
 * @param {Map<string, import("./history.js").Life>} lived
 * @param {{now: number, present: boolean}} moment
 */
function holdUps(shell, assignments, lived, { now, present }) {
  const acting = present ? shell : null;
  /** @param {Assignment} record */
  const who = (record) => h("a", { href: linkHere({ node: numberOf(record.id), step: null }) }, nameOf(record));
  /** @type {(() => import("../shared/dom.js").Child)[]} */
  const asks = [];
  /** @type {Map<string, Assignment[]>} */
  const alike = new Map();
  for (const record of assignments) {
    const { cards, effects } = lived.get(record.id) ?? unlived();
    for (const card of cards.filter(isOpen)) asks.push(() => cardView(acting, card, who(record)));
    for (const effect of effects)
      if (effect.state === "uncertain") asks.push(() => effectView(acting, effect, who(record)));
    const { kind, id } = record.waiting_on ?? {};
    if (!kind || ["children", "person", "approvers"].includes(kind)) continue;
    const reason = kind === "thread" || kind === "shared_answer" ? kind : `${kind} ${id}`;
    if (!alike.get(reason)?.push(record)) alike.set(reason, [record]);
  }
  const waits = [...alike].map(([key, [first, ...others]]) => () => {
    const more = others.length > 0 && `, like ${others.length.toLocaleString("en")} more,`;
    return first && h("p.card.small.ask", { key }, who(first), more, " ", waitView(first, now));
  });
  const all = [...asks, ...waits];
  return (
    all.length > 0 &&
    h(
      "section.stack.holdups",
      { "aria-label": "Hold-ups" },
      h("h2", null, present ? "What it waits for" : "What it waited for"),
      all.slice(0, MAX_HOLDUPS).map((view) => view()),
      all.length > MAX_HOLDUPS && h("p.small.muted", null, `And ${all.length - MAX_HOLDUPS} more in the tree below.`),
    )
  );
}
