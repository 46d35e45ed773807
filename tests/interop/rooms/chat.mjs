// A chat room, followed by the stock AG-UI client.

import assert from "node:assert/strict";
import { test } from "node:test";
import { Seat, start } from "./party.mjs";

test("the stock client follows a chat, in which a lone person answers a lone bot's question with no mention", async (t) => {
  const server = await start(t, "[bots.scout]");
  const ann = new Seat(server, await server.post("/v1/rooms", { kind: "chat", name: "Ann", as_me: true }));
  ann.follow();
  await ann.until(({ chat }) => chat.present.length > 0);
  await ann.post("bots", { bot: "scout" });
  await ann.post("say", { text: "A secret", to: "private" });
  await ann.post("say", { text: "Book a table" });
  const first = await server.claim("scout");
  await server.inTurn(first, "end", { kind: "needs_input", cards: [{ kind: "question", title: "For how many?" }] });
  await ann.until(({ bots }) => bots.turns[0].state === "asking");

  await ann.post("say", { text: "Four of us" });
  const { turns, queue } = (await ann.state()).room.bots;
  assert.deepEqual([turns.length, queue], [1, []]);
  const resumed = await server.claim("scout");
  assert.match(JSON.stringify(resumed), /Four of us/);
  await server.complete(resumed, "**Booked**");
  await ann.until(({ chat }) => chat.writing.length === 0);
  await ann.post("finish");

  const { lines } = (await ann.followed()).room.chat;
  assert.deepEqual(
    lines.flatMap(({ html }) => html?.trim() ?? []),
    ["Book a table", "For how many?", "Four of us", "<strong>Booked</strong>"].map((words) => `<p>${words}</p>`),
  );
});
