// One tree, live or as it stood at any event.

import { route } from "../shared/api.js";
import { h } from "../shared/dom.js";
import { follow } from "../shared/feed.js";
import { here, link, linkHere, numberOf } from "./address.js";
import { assignmentPane, cancelButton, waitView } from "./assignment.js";
import { axisOf } from "./axis.js";
import { cardView, isOpen } from "./cards.js";
import { changesView } from "./changes.js";
import { effectView } from "./effects.js";
import { lives, unlived } from "./history.js";
import { narrate, restarts } from "./narration.js";
import { copyLink, empty, masthead, statusChip, when } from "./parts.js";
import { changedView, chosenEvent, eventReader, eventsView, slider } from "./timeline.js";
import { waterfall } from "./waterfall.js";
import { nameOf, partyName } from "./words.js";

/** @typedef {import("./types.js").Assignment} Assignment */
/** @typedef {import("./types.js").Tree} Tree */
/** @typedef {import("./shell.js").Shell} Shell */

const MAX_HOLDUPS = 3;

/** @param {Tree | undefined} tree */
const byName = (tree) => Object.fromEntries((tree?.assignments ?? []).map((record) => [nameOf(record), record]));

/** @type {import("./shell.js").Page} */
export function rootPage(shell, id, left) {
  /** @type {Tree | undefined} */
  let latest;
  /** @type {{status: string, refusal?: import("../shared/feed.js").Refusal}} */
  let feed = { status: "connecting" };
  const { close } = follow({
    url: route`v1/roots/${id}/feed`,
    token: shell.session.token,
    onState(/** @type {Tree} */ tree) {
      latest = tree;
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
  const [treeView, assignmentView] = [waterfall(shell), assignmentPane(shell)];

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
    const { seq, assignments } = past?.value?.tree ?? latest;
    const [root] = assignments;
    if (!root) return null;

    const { value: events = [], trouble } = readEvents(last);
    const lived = lives(events.slice(0, seq));
    const { axis, now } = timeOf(all, events, past && seq);
    const selected = assignments[Number(here.query.node)] ?? root;
    const tell = (/** @type {import("./types.js").Logged} */ event) => {
      const record = all[numberOf(event.assignment_id)];
      return [h("strong", null, record && nameOf(record)), ` ${narrate(event)}`];
    };
    const log = { last, events, tell, restarts: restarts(events) };
    const moment = { now, present: !past };
    const [held, met] = [holdUps(shell, assignments, lived, moment), log.restarts.filter((event) => event.seq <= seq)];
    const failure = past?.trouble ?? trouble;
    return [
      header(shell, root, !past && all.some(({ ended_at }) => !ended_at)),
      feed.status === "reconnecting"
        ? h("p.notice.brass", { role: "status" }, "Reconnecting. This is the tree as it was last seen.")
        : failure && h("p.notice.bad", { role: "alert" }, failure.message),
      slider(shell, log),
      h(
        "div.columns",
        { "aria-busy": Boolean(past?.stale && !failure) },
        // In the past the hold-ups come second, so that the tree stays put as the slider moves.
        h(
          "div.stack",
          null,
          !past && held,
          treeView({ assignments, lives: lived, selected, axis, now, restarts: met }),
          past && held,
        ),
        h(
          "div.stack",
          null,
          changedView(log, past?.value?.changes),
          assignmentView(selected, lived.get(selected.id) ?? unlived(), moment),
        ),
        eventsView(shell, log),
      ),
    ];
  };
}

/**
 * The moment shown, and an axis that spans the whole tree even in the past, so that bars stay put as the slider moves.
 * @param {Assignment[]} all
 * @param {import("./types.js").Logged[]} events
 * @param {number | null} seq The event shown, if it is not the present.
 */
function timeOf(all, events, seq) {
  const from = Date.parse(all[0]?.created_at ?? "");
  const time = (/** @type {number} */ index) => Date.parse(events.at(index)?.at ?? "") || from;
  const present = seq === null ? Math.max(Date.now(), time(-1)) : time(-1);
  const to = all.reduce((end, { ended_at }) => Math.max(end, ended_at ? Date.parse(ended_at) : present), from);
  const turns = [...lives(events).values()].flatMap((life) => life.turns);
  return { axis: axisOf(turns, from, to), now: seq === null ? to : time(seq - 1) };
}

/** @param {Shell} shell @param {Assignment} root @param {boolean} cancellable */
function header(shell, root, cancellable) {
  const save = () => shell.attempt(shell.api.download(route`v1/roots/${root.id}/export`));
  const release = () => shell.post(route`v1/assignments/${root.id}/release`, {}, "Released.");
  const bot = h("a", { href: link(["roots"], { bot: root.assignee.bot }) }, root.assignee.bot);
  const [{ unit_id }, name] = [root.requester, partyName(root.requester)];
  const asker = unit_id ? h("a", { href: link(["units", unit_id]) }, name) : name;
  return masthead(
    root.brief,
    [statusChip(root), h("span", null, asker, " asked ", bot, " ", when(root.created_at))],
    copyLink(shell),
    h("button", { onclick: save }, "Export"),
    cancellable && root.waiting_on?.kind === "held" && h("button", { onclick: release }, "Release"),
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
  const who = (record) => h("a", { href: linkHere({ node: numberOf(record.id) }) }, nameOf(record));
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
    if (!kind || kind === "children" || kind === "person") continue;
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
