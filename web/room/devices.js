// A room's devices: their minting, their approval, and what each holds or reports.

import { route } from "../shared/api.js";
import { h } from "../shared/dom.js";
import { copyable, fold, length, list, onlyYou, panel, removal, span } from "./parts.js";
import { measure, readings } from "./readings.js";

/** @typedef {import("../shared/room-types.js").Device} Device */
/** What a manifest has that the feed leaves out. @typedef {{minutes?: number, resource?: string, silence?: string}} Manifest */

/** @type {Record<string, string>} */
const STAGES = { read: "Read", design: "Design", attack: "Test", publish: "Publish" };
/** @type {Record<string, [string, string]>} */
const STATES = {
  minting: ["Being made", "accent"],
  approve: ["To approve", "brass"],
  failed: ["Failed", "bad"],
  live: ["Live", "good"],
  offline: ["Offline", "bad"],
  removed: ["Removed", "neutral"],
};
/** @type {Record<string, [string, string]>} */
const HOLDS = { held: ["Held", "brass"], confirmed: ["Booked", "good"], released: ["Released", "neutral"] };

/** @param {Device} device */
const isSensor = ({ fields }) => fields.length > 0;

/** @param {[string, string] | undefined} look */
const chip = (look) => look && h("span.chip", { class: look[1] }, look[0]);

/** @param {Device} device */
function stages({ stages }) {
  return list("ol.row.small.stages", stages, ({ name, state }) =>
    h(
      "li",
      { class: [state, state === "running" && "busy"] },
      STAGES[name] ?? name,
      h("span.unseen", null, `: ${state}`),
    ),
  );
}

/** @param {Device} device @param {Manifest} [manifest] */
function terms(device, { minutes, resource, silence } = {}) {
  const { windows, fields, needs, attacks, manifest } = device;
  /** @param {string} name @param {(string | false | null | undefined)[]} lines */
  const term = (name, lines) =>
    lines.some(Boolean) && [h("dt.muted", null, name), lines.map((line) => h("dd", null, line))];
  const titles = needs.map(({ title }) => title);
  return h(
    "dl.terms.small",
    null,
    term("Free", windows.map(span)),
    term("Longest", [Boolean(minutes) && length(minutes ?? 0)]),
    term("Known as", [resource && `“${resource}”, in all of the opener's rooms`]),
    term(
      "Reports",
      fields.map(({ id, unit, threshold }) => `${id}, with a threshold of ${measure(threshold, unit)}`),
    ),
    term("Offline", [silence && `After ${silence} of silence`]),
    term(isSensor(device) ? "May reopen" : "Offers for", titles),
    term("Self-tests", [attacks && `${attacks.passed} of ${attacks.total} passed`]),
    manifest && [h("dt.muted", null, "Manifest"), h("dd", null, h("code", null, manifest))],
  );
}

export class Devices {
  /** By device. They are kept nowhere else. @type {Map<string, string>} */
  #tokens = new Map();
  /** @type {Map<string, Manifest>} */
  #manifests = new Map();
  #wanted = "";

  /** @param {import("./sitting.js").Seen} seen */
  constructor(seen) {
    this.seen = seen;
  }

  /** Turns to a device, once it is on the page. @param {string} id */
  reveal(id) {
    this.#wanted = id;
    this.seen.redraw();
  }

  /** Call after each draw. */
  keepFocus() {
    const card = this.#wanted && document.getElementById(this.#wanted);
    if (!card) return;
    this.#wanted = "";
    card.focus({ preventScroll: true });
    card.scrollIntoView({ block: "center" });
  }

  /** The whole manifest is in the log. @param {string} id */
  async #readManifest(id) {
    this.#manifests.set(id, {});
    for (let after = 0; after !== null; ) {
      const { events, next } = await this.seen.api.get("v1/room/events", { after, limit: 1000 });
      for (const { payload } of events) {
        if (payload?.device === id && payload.step?.stage === "design") this.#manifests.set(id, payload.step.manifest);
      }
      after = next;
    }
    this.seen.redraw();
  }

  /** @param {Device} device */
  async #approve(device) {
    const approved = await this.seen.act(route`devices/${device.id}/approve`, { manifest: device.manifest });
    if (!approved) return;
    if (isSensor(device)) this.#tokens.set(device.id, approved.token);
    this.reveal(device.id);
  }

  /** @param {Device} device */
  #approval(device) {
    const { id, can_approve, owner, state } = device;
    if (can_approve && !this.#manifests.has(id)) this.seen.attempt(this.#readManifest(id));
    const effect = isSensor(device)
      ? "It takes a seat, and whoever has its token can report for it."
      : "It takes a seat, holds a time when it offers, and books it if its plan is decided.";
    return [
      stages(device),
      device.error && h("p.notice.bad.small", null, `It could not be made: ${device.error}`),
      terms(device, this.#manifests.get(id)),
      can_approve
        ? [
            h("p.small.muted", null, `You approve exactly this. ${effect}`),
            h("div.row", null, h("button.primary", { onclick: () => this.#approve(device) }, "Approve")),
          ]
        : state === "approve" && h("p.small.muted", null, `Only ${this.seen.nameOf(owner)} can approve it.`),
    ];
  }

  /** @param {Device} device */
  #token({ id, fields }) {
    const [{ seen }, token] = [this, this.#tokens.get(id)];
    const onclick = () => {
      this.#tokens.delete(id);
      this.reveal(id);
    };
    return (
      token &&
      h(
        "div.card.private.stack",
        null,
        h("p.small", null, onlyYou(), " Copy its token now. It is not shown again."),
        copyable(seen, "Its token", token),
        copyable(seen, "The address for its readings", seen.api.url(route`v1/room/devices/${id}/readings`).href),
        h(
          "p.small.muted",
          null,
          "POST ",
          h("code", null, JSON.stringify({ field: fields[0]?.id, value: 1 })),
          " there, with the token as its bearer.",
        ),
        h("div.row", null, h("button", { onclick }, "I have copied it")),
      )
    );
  }

  /** @param {Device} device @param {import("../shared/room-types.js").Seat | undefined} seat Unless it has left. */
  #seated(device, seat) {
    const [{ seen }, { hold, mine }] = [this, device];
    const renew = () => confirm("Make a new token? The old one stops working.") && this.#approve(device);
    return [
      seat && this.#token(device),
      readings(device),
      hold && h("p.small", null, chip(HOLDS[hold.state]), ` ${span(hold)}, for “${seen.titleOf(hold.need)}”`),
      fold(
        "Details",
        h(
          "div.stack",
          null,
          terms(device, this.#manifests.get(device.id)),
          seat &&
            h(
              "div.row",
              null,
              mine && seen.seated && isSensor(device) && h("button.small", { onclick: renew }, "New token"),
              removal(seen, seat, isSensor(device) ? "Its token stops working." : "What it holds is released."),
            ),
        ),
      ),
    ];
  }

  /** @param {Device} device */
  #seatOf(device) {
    return this.seen.state.room.seats.find(({ seat, state }) => seat === device.seat && state !== "left");
  }

  /** @param {Device} device */
  #card(device) {
    const { id, label, state, health, owner, template } = device;
    const seat = this.#seatOf(device);
    const standing = state !== "seated" ? state : seat ? health : "removed";
    const kind = template && (isSensor(device) ? "A sensor, added" : "Something to book, added");
    return h(
      "li.stack.device",
      { key: id, id, tabindex: -1 },
      h(
        "div.line",
        null,
        h(
          "div.grow",
          null,
          h("h3.words", null, label),
          h("p.small.muted", null, `${kind || "Added"} by ${this.seen.nameOf(owner)}`),
        ),
        chip(STATES[standing]),
      ),
      state === "seated" ? this.#seated(device, seat) : this.#approval(device),
    );
  }

  view() {
    const all = this.seen.state.room.devices;
    if (all.length === 0) return null;
    // A failure is news until its owner tries again.
    const over = all.filter((device) =>
      device.state === "failed"
        ? all.findLast(({ owner }) => owner === device.owner) !== device
        : device.state === "seated" && !this.#seatOf(device),
    );
    const cards = (/** @type {Device[]} */ some) => list("ul.divided", some, (device) => this.#card(device));
    return panel(
      "Devices",
      { class: all.some(({ can_approve }) => can_approve) ? "brass" : "" },
      cards(all.filter((device) => !over.includes(device))),
      over.length > 0 && fold(`Failed or removed (${over.length})`, cards(over)),
    );
  }
}
