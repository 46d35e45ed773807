// Trees and rooms for the inspector to show, grown through the API as workers and members would.

import assert from "node:assert/strict";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { messages } from "../../web/shared/stream.js";
import { bearer, eventually } from "../interop/support.mjs";

export const TEAM = `
[limits]
worker_lease = "1h"

[bots.lead]
chief = true
description = "Splits a request among the team, and merges what they report"
[bots.scout]
slots = 2
description = "Reads code, tickets and logs"
[bots.writer]
description = "Drafts anything that people will read"
[bots.mailer]
level = "ask"
slots = 1
description = "Sends mail"
`;

export async function hand(server, turn, bot, message, more) {
  const answer = await server.inTurn(turn, "tools/coordinate_bots", { bot_ids: [bot], message, ...more });
  assert.ok(answer.ok, answer.reason);
}

/** A restart from which no worker comes back, so each running turn is cut when its lease lapses. */
async function restartWithoutWorkers(server) {
  const path = join(server.home, "wardroom.toml");
  const config = await readFile(path, "utf8");
  await server.kill();
  await writeFile(path, config.replace('worker_lease = "1h"', 'worker_lease = "1s"'));
  await server.revive();
  await eventually(async () => (await server.get("/v1/bots")).bots.every(({ running }) => running === 0));
  await writeFile(path, config);
  await server.post("/v1/config/reload", {});
}

/**
 * A tree that has been through a restart, and now waits on one approval. `work` is awaited wherever a bot would take time.
 * #1 and #2 are scouts, #3 is the writer, which was cut and ran again, and #4 is the mailer, which asks.
 */
export async function stuckRelease(server, work = () => {}) {
  const root = await server.ask("lead", "Prepare the 2.4 release and tell our customers");
  const lead = await server.claim("lead");
  await work(2);
  await hand(server, lead, "scout", "List what changed since 2.3");
  await hand(server, lead, "scout", "Check that no blocker is open", { thread: "new" });
  await hand(server, lead, "writer", "Write the announcement, and have it sent", { done_when: "It has been sent" });
  await server.complete(lead, "I have asked the team.");
  const scouts = [await server.claim("scout"), await server.claim("scout")];
  await work(1);
  await server.claim("writer");
  await work(2);
  await server.inTurn(scouts[0], "end", {
    kind: "completed",
    text: "14 changes: 3 features and 11 fixes.",
    evidence: { ok_tool_calls: 6, errors: ["git: unknown tag v2.3, so I used 2.3.0"] },
  });
  await work(1);
  await server.complete(scouts[1], "No blocker is open.");
  await work(1);
  await restartWithoutWorkers(server);
  await work(1);
  const writer = await server.claim("writer");
  await work(4);
  await hand(server, writer, "mailer", "Send the announcement to the customer list");
  await server.complete(writer, "The draft is with the mailer.");
  const mailer = await server.claim("mailer");
  await work(1);
  const card = { kind: "approval", title: "Send “Version 2.4 is out” to 1,280 customers?" };
  await server.inTurn(mailer, "end", { kind: "needs_input", cards: [card] });
  await server.complete(await server.claim("writer"), "It waits for your approval.");
  return { root, writer };
}

/** A root that failed because a restart cut it in the middle of an outward action. */
export async function cutInvoice(server, text = "Send the March invoice", label = "mail.send") {
  const { id } = await server.post("/v1/bots/mailer/messages", { text, thread: "new" });
  await server.inTurn(await server.claim("mailer"), "effects", { label, args: { subject: text } });
  await restartWithoutWorkers(server);
  return id;
}

/** A room with `names` seated, of whom the first owns it. Nobody has signed. */
export async function seatedRoom(server, goal, names, more) {
  const owner = await server.post("/v1/rooms", { goal, name: names[0], seats: names.length, ...more });
  const seats = [owner];
  for (const name of names.slice(1)) seats.push(await server.post("/v1/room/join", { invite: owner.invite, name }));
  return { id: owner.room_id, seats };
}

/** The `room` of the snapshot that opens a token's feed. */
async function seenBy(server, token) {
  const reading = new AbortController();
  const { body } = await fetch(`${server.url}/v1/feed`, { headers: bearer(token), signal: reading.signal });
  const { value } = await messages(body, () => {}).next();
  reading.abort();
  return JSON.parse(value).snapshot.room;
}

/** Everyone says yes to their first ask, is free at every time and has an hour, until the room is in `phase`. */
export function playUntil(server, { seats }, phase) {
  return eventually(async () => {
    for (const [n, { token }] of seats.entries()) {
      const { mine, slots, needs, ...room } = await seenBy(server, token);
      if (room.phase === phase) return true;
      for (const { summary: _, ...ask } of mine.asks.slice(0, 1)) {
        await server.post("/v1/room/decide", { ...ask, consent: true }, token);
      }
      const values = { slots: slots.map(({ id }) => id), amount: 60, choice: needs[n % needs.length]?.id };
      for (const { id, component } of mine.brief.filter(({ status }) => status === "open")) {
        const answer = component in values ? { value: values[component] } : { skip: true };
        await server.post("/v1/room/brief", { question_id: id, ...answer }, token);
      }
    }
  });
}
