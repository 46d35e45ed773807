// What the goal needs, who has each part, and the latest change.

import { h } from "../shared/dom.js";
import { count, setOutcome } from "../shared/words.js";
import { list, madeBy, panel } from "./parts.js";

/** @typedef {import("./sitting.js").Seen} Seen */

/** Each status's label and tone. @type {Record<string, [string, string]>} */
const STATUSES = {
  open: ["Open", "neutral"],
  "no offers": ["No offers", "bad"],
  proposed: ["In the plans", "neutral"],
  assigned: ["To be signed for", "brass"],
  committed: ["Signed for", "accent"],
  ready: ["Under way", "accent"],
  done: ["Done", "good"],
};

/** @param {Seen} seen @param {string} status */
function statusChip({ state: { room } }, status) {
  const abandoned = room.phase === "ended" && status !== "done";
  const [label, tone] = abandoned ? ["Not done", "neutral"] : (STATUSES[status] ?? [status, "neutral"]);
  return h("span.chip", { class: tone }, label);
}

/** A successor has the title of the done need that it follows, and takes its place. @param {Seen} seen */
export const currentNeeds = ({ state: { room } }) =>
  room.needs.filter((need) => room.needs.findLast(({ title }) => title === need.title) === need);

/** It is news until the room has settled again. @param {Seen} seen */
export function change(seen) {
  const { change, phase } = seen.state.room;
  if (!change || phase === "live" || phase === "ended") return null;
  const effect = `It reopens ${count(change.moved.length, "need")}, and leaves ${change.untouched} alone.`;
  // A device's words already begin with its name.
  const named = change.from && seen.seatOf(change.from)?.kind !== "device";
  return panel(
    "A change",
    { class: "accent" },
    h("p.words", null, named && h("strong", null, `${seen.nameOf(change.from)}: `), change.text),
    change.moved.length > 0 && h("p.small.muted", null, effect),
  );
}

/** @param {Seen} seen */
export function tasks(seen) {
  const current = currentNeeds(seen).map(({ id }) => id);
  const own = seen.state.room.mine.tasks.filter(
    ({ task_id, status }) => status !== "assigned" && current.includes(task_id),
  );
  /** @param {import("../shared/room-types.js").Task} task */
  const task = ({ task_id, title, status, can_mark_done }) =>
    h(
      "li.line",
      { key: task_id },
      h("span.grow", null, title),
      can_mark_done
        ? h("button.primary", { onclick: () => seen.act("done", { task_id }), "aria-label": `Done: ${title}` }, "Done")
        : statusChip(seen, status),
    );
  const due = own.some((task) => task.can_mark_done);
  return own.length > 0 && panel("Your tasks", { class: due ? "brass" : "" }, list("ul.divided", own, task));
}

/** @param {Seen} seen */
function commonTimes({ state: { room } }) {
  // From then on the schedule says when, and a change may have moved it.
  if (!room.common || room.results.length > 0) return null;
  const { slots, compared, count_private } = room.common;
  const labels = room.slots.filter(({ id }) => slots.includes(id)).map(({ label }) => h("span.chip.good", null, label));
  return h(
    "div.row.small",
    null,
    h(
      "span.muted",
      null,
      labels.length > 0
        ? `Times that suit all ${compared} who answered:`
        : `No time suits all ${compared} who answered.`,
    ),
    labels,
    Boolean(count_private) && h("span.chip.private.locked", null, `${count_private} of yours stayed private`),
  );
}

/** What the pack's private questions found in common. @param {Seen} seen */
export function sets({ state: { room } }) {
  /** @param {import("../shared/room-types.js").PrivateSet} set */
  function shared(set) {
    const kept = room.mine.sets[set.id];
    return h(
      "li",
      { key: set.id },
      h("p", null, set.label),
      h(
        "div.row.small",
        null,
        set.values?.length
          ? set.values.map((value) => h("span.chip.good", null, value))
          : h("span.muted", null, setOutcome(set)),
        Boolean(kept) && h("span.chip.private.locked", null, `${kept} of yours stayed private`),
      ),
    );
  }
  return room.sets && panel("In common", {}, list("ul.divided", room.sets, shared));
}

/** @param {Seen} seen */
export function needs(seen) {
  const [needs, { phase }] = [currentNeeds(seen), seen.state.room];
  /** @param {import("../shared/room-types.js").Need} need */
  function need({ id, title, detail, status, offers, assignee }) {
    const offered = offers > 0 ? count(offers, "offer") : detail;
    const note =
      status === "no offers"
        ? "To take it, allow some minutes under “Your answers”, then announce a change that ticks it."
        : assignee
          ? seen.nameOf(assignee)
          : offered;
    return h(
      "li.line",
      { key: id },
      h("div.grow", null, h("p", null, title), h("p.small.muted", null, note)),
      phase !== "gather" && phase !== "brief" && statusChip(seen, status),
    );
  }
  return panel(
    "What it needs",
    { beside: needs[0] && madeBy(needs[0].source) },
    list("ul.divided", needs, need) || (phase !== "ended" && h("p.muted.busy", null, "Reading the goal…")),
    commonTimes(seen),
  );
}
