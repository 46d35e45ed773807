// Each bot's slots and queue.

import { h } from "../shared/dom.js";
import { count } from "../shared/words.js";
import { link } from "./address.js";
import { empty, facts, heading, loaded, when } from "./parts.js";

/** It takes work from rooms alone. */
const ROOM_BOT = "room.steps";

/** @param {import("./types.js").Bot} bot */
function botView({ id, description, chief, slots, running, queued, last_claim }) {
  return h(
    "li.card.stack",
    { key: id },
    h("div.row", null, h("h2", null, id), chief && h("span.chip.accent", null, "Chief")),
    h("p.small.muted.grow", null, description),
    h("div.slots", { style: { "--taken": running / slots, "--slots": Math.min(slots, 32) } }),
    facts([
      ["Slots", `${running} of ${slots} taken`],
      ["Queue", queued > 0 ? count(queued, "assignment") : "Empty"],
      ["Last claim", last_claim ? when(last_claim) : "None since the server started"],
    ]),
    h(
      "div.row",
      null,
      id !== ROOM_BOT && h("a.button.primary", { href: link(["bots", id]), "aria-label": `Chat with ${id}` }, "Chat"),
      h("a.button", { href: link(["roots"], { bot: id }), "aria-label": `Roots of ${id}` }, "Roots"),
    ),
  );
}

/** @type {import("./shell.js").Page} */
export function botsPage(shell) {
  const read = shell.reader(() => shell.api.get("v1/bots"), 2_000);
  const none = empty("No bots", h("code", null, "wardroom init"), " writes a configuration in which to name some.");
  return () => [
    heading("Bots"),
    loaded(read(null), ({ bots }) => (bots.length > 0 ? h("ul.plain.tiles", null, bots.map(botView)) : none)),
  ];
}
