// Writes the folder for a new format: `FORMAT=2 node tests/stored/make.mjs`, after `tests/interop/run`. It needs
// Debian's libfaketime, under which the server runs a century ahead, so that no deadline in the folder ever passes.

import { copyFile, mkdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";
import { GitHub } from "../interop/forges/github.mjs";
import { Yard } from "../interop/forges/yard.mjs";
import { Party } from "../interop/rooms/party.mjs";
import { bearer } from "../interop/support.mjs";

const folder = join(import.meta.dirname, `format-${process.env.FORMAT}`);
const AHEAD = { LD_PRELOAD: "/usr/$LIB/faketime/libfaketimeMT.so.1", FAKETIME: "+100y", DONT_FAKE_MONOTONIC: "1" };
const BOTS = "[bots.coder]\n[bots.reviewer]\n[bots.lead]\n[bots.scout]\n[limits]\nseat_rate = 0\n";

async function trees(server) {
  const [person, keyed] = [await server.token("person", "ann"), { text: "Survey the shop", thread: "new" }];
  const headers = { ...bearer(person), "Idempotency-Key": "first" };
  const request = { method: "POST", headers, body: JSON.stringify(keyed) };
  const { id: finished_root } = await (await fetch(`${server.url}/v1/bots/lead/messages`, request)).json();
  await server.delegate("lead", ["scout"], "Count the shelves");
  await server.complete(await server.claim("scout"), "Nine");
  await server.complete(await server.claim("lead"), "It has nine shelves");

  const begin = async (text) => (await server.post("/v1/bots/lead/messages", { text, thread: "new" })).id;
  const asking_root = await begin("Book a table");
  await server.complete(await server.claim("lead"), "NEEDS INPUT: For how many?");
  const live_root = await begin("Take stock");
  await server.delegate("lead", ["scout"], "Count the boxes");
  await server.inTurn(await server.claim("scout"), "progress", { state: { counted: 7 } });
  const doubted_root = await begin("Mail the supplier");
  await server.inTurn(await server.claim("lead"), "effects", { label: "mail", args: { to: "supplier" } });
  return { person, keyed, finished_root, asking_root, live_root, doubted_root };
}

async function rooms(server) {
  const goal = "Team dinner on Friday at 7pm, €100 in all. Bring candles.";
  const ended = await Party.open(server, ["Ann", "Bo"], { goal, follow: false });
  await ended.playUntil((room) => room.results.length > 1);
  await ended.finish();
  const live = await Party.open(server, ["Ann", "Bo"], { goal, follow: false, seats: 3 });
  await live.seats[1].post("say", { text: "I am short of money" });
  return { ended_room: ended.id, live_room: live.id, seat: live.seats[1].token, invite: live.opened.invite };
}

test("a data folder with live and finished roots, rooms and units", async (t) => {
  await mkdir(folder);
  const github = new GitHub();
  await github.start();
  const yard = await Yard.start(t, github, { bots: BOTS, env: AHEAD });
  t.after(() => github.stop());
  const { server } = yard;
  yard.work();
  const ended_unit = await yard.ship({ task: "Greet the customer", deliver: "stored" });
  await yard.ended(ended_unit, "merge_ready");
  yard.coder = () => {};
  const live_unit = await yard.ship({ task: "Thank the customer" });
  await yard.until(live_unit, "coding", () => yard.turns.coder.length === 2);

  const contents = { ended_unit, live_unit, ...(await rooms(server)), ...(await trees(server)), answers: {} };
  for (const path of [`/v1/assignments/${contents.finished_root}`, `/v1/units/${ended_unit}`]) {
    contents.answers[path] = await server.get(path);
  }
  await yard.close();
  const config = await readFile(join(server.home, "wardroom.toml"), "utf8");
  const portable = config.replace(new URL(yard.relay.url).host, "FORGE_ADDRESS").replaceAll(/^ +/gm, "");
  await writeFile(join(folder, "wardroom.toml"), portable.trimStart());
  await writeFile(join(folder, "contents.json"), `${JSON.stringify(contents, null, 2)}\n`);
  await copyFile(join(server.home, "wardroom-data/wardroom.db"), join(folder, "wardroom.db"));
});
