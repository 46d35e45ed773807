// Packs, and their private sets.

import assert from "node:assert/strict";
import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";
import { Party, start } from "./party.mjs";

const CLUB = `title = "Book club"
[[compare]]
id = "books"
label = "Books"
question = "Which have you read?"
mode = "count"
`;

test("a pack's sets publish only what all share, and only once enough have answered", async (t) => {
  const server = await start(t);
  const party = await Party.open(server, ["Ann", "Bo", "Cy"], { pack: "dinner" });
  const [ann, bo, cy] = party.seats;
  ann.answers = { cuisines: "Thai, haggis, PIZZA.", prices: "cheap, bargain-basement" };
  bo.answers = { cuisines: " pizza ,thai,,lutefisk, surströmming", prices: "cheap", times: [] };
  const room = await party.playUntil("live");
  assert.deepEqual(
    room.sets.map(({ id, state, values, count, compared }) => [id, state, values, count, compared]),
    [
      ["cuisines", "done", ["pizza", "thai"], 2, 2],
      ["prices", "done", null, null, 2],
    ],
  );
  const kept = await Promise.all(party.seats.map(async (seat) => (await seat.state()).room.mine.sets));
  assert.deepEqual(kept, [{ cuisines: 1, prices: 2 }, { cuisines: 2, prices: 1 }, {}]);
  const data = (kind) => room.results.find((result) => result.kind === kind).data;
  assert.deepEqual(
    data("place").options.map(({ name }) => name),
    ["Pizza", "Thai"],
  );
  assert.match(JSON.stringify(data("list")), /Candles.*step-free/);
  const others = [await cy.state(), await cy.log(), (await server.command("export", party.id)).stdout];
  assert.doesNotMatch(JSON.stringify(others), /haggis|lutefisk|bargain/);

  // A late answer counts at the next change, and a published set cannot be probed by a new one.
  await cy.post("brief", { question_id: "prices", value: "cheap, expensive" });
  await ann.post("brief", { question_id: "cuisines", value: "lutefisk" });
  await ann.post("say", { text: "We need a bigger table", to: "change", needs: ["nd_1"] });
  assert.deepEqual(
    (await party.playUntil("live")).sets.map(({ values }) => values),
    [["pizza", "thai"], ["cheap"]],
  );

  const { stopped } = await bo.post("say", { text: "My I.B.A.N is on its way", to: "room" });
  assert.match(stopped, /account details/);
  assert.equal((await cy.state()).room.stops.at(-1).policy, "payment_details");
  await party.finish();
});

test("a room keeps the pack that it was opened with, and a bad one is refused by its line", async (t) => {
  const save = (home, text) => writeFile(join(home, "packs/club.toml"), text);
  const server = await start(t, async (home) => {
    await mkdir(join(home, "packs"));
    await save(home, CLUB);
    return "";
  });
  assert.deepEqual(
    (await server.get("/v1/packs")).packs.map(({ id }) => id),
    ["club", "dinner", "trip"],
  );
  const unknown = await server.refusal("/v1/rooms", { goal: "Read", name: "Ann", seats: 1, pack: "../club" });
  assert.match(unknown.detail, /pack is one of \["club"/);
  const party = await Party.open(server, ["Ann", "Bo"], { pack: "club" });
  await save(server.home, `${CLUB}audience = "room"\n`);
  assert.match((await server.refusal("/v1/config/reload", {})).detail, /club\.toml, line 7: unknown field `audience`/);
  await save(server.home, CLUB.replace("count", "overlap"));
  await server.post("/v1/config/reload", {});

  for (const seat of party.seats) seat.answers = { books: `Middlemarch, Diary of ${seat.seat}` };
  const { sets } = await party.playUntil("live");
  assert.deepEqual([sets[0].mode, sets[0].values, sets[0].count], ["count", null, 1]);
  assert.deepEqual((await party.seats[0].state()).room.mine.sets, { books: 2 });
  assert.doesNotMatch((await server.command("export", party.id)).stdout, /middlemarch/i);
  await party.finish();
});
