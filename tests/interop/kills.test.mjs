// Kills under trees, rooms, units and steps, held against the client's own ledger. KILLS and SEED set how many, and when.

import assert from "node:assert/strict";
import { cp, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";
import { run } from "./forges/git.mjs";
import { bearer } from "./support.mjs";
import { Bench } from "./torture/bench.mjs";
import { cutAtEveryBoundary } from "./torture/boundaries.mjs";

const KILLS = Number(process.env.KILLS ?? 10);
const SEED = process.env.SEED ?? "1";
assert.ok(Number.isInteger(KILLS) && KILLS > 0, "KILLS is a whole number above 0");

test(`${KILLS} kills with seed ${SEED} lose nothing, double nothing and leave nothing unfinished`, async (t) => {
  const bench = await Bench.start(t, SEED);
  await bench.torture(KILLS);
  const breaches = await bench.audit();
  t.diagnostic(JSON.stringify(bench.figures()));
  assert.deepEqual(breaches, []);
});

/** @param {import("./torture/client.mjs").Breach[]} breaches @param {string} check @param {RegExp[]} patterns */
function assertFound(breaches, check, ...patterns) {
  const found = breaches.filter((breach) => breach.check === check).map((breach) => breach.what);
  for (const pattern of patterns) assert.match(found.join("\n"), pattern);
}

const OUTAGES = {
  "a SIGKILL": { signals: ["SIGKILL"], killsWorkers: false },
  "a SIGKILL that takes the workers too": { signals: ["SIGKILL"], killsWorkers: true },
  "a SIGTERM": { signals: ["SIGTERM"], killsWorkers: false },
  "two SIGTERMs that take the workers too": { signals: ["SIGTERM", "SIGTERM"], killsWorkers: true },
  "the death of the workers": { signals: [], killsWorkers: true },
};

test("at every step boundary, nothing is sent twice and no finished step runs again", { concurrency: 2 }, (t) => {
  const tests = Object.entries(OUTAGES).map(([name, outage]) =>
    t.test(name, async (t) => {
      const { server, steps, found, due, breaches } = await cutAtEveryBoundary(t, outage);
      assert.deepEqual(found, due);
      assert.deepEqual(breaches, []);
      await server.command("verify");

      // Only here are there logs of a model bot, and of real leases, for `--as-scenario` to tell again.
      const retold = [...steps.jobs.values()].filter((job) => /^(send|ask 2): after the call/.test(job.stopsAt));
      const stories = retold.flatMap((job) => job.attempts).map((id) => [id, `${id}.toml`]);
      for (const [id, file] of stories) {
        await writeFile(join(server.home, file), (await server.command("replay", id, "--as-scenario")).stdout);
      }
      await server.command("scenario", ...stories.map(([, file]) => file));

      // The audit must be able to fail.
      const [job] = steps.jobs.values();
      for (const step of ["look", "send"]) job.call(step);
      for await (const breach of steps.audit()) breaches.push(breach);
      assertFound(breaches, "doubled", /look of Job 1/, /send of Job 1/);
    }),
  );
  return Promise.all(tests);
});

test("the audit finds each kind of harm", async (t) => {
  const bench = await Bench.start(t, SEED);
  const { server, killer, client, trees, rooms, units, relay, forge } = bench;
  const [data, copy] = ["wardroom-data", "copy"].map((name) => join(server.home, name));
  const whileDown = async (harm) => {
    await killer.kill();
    await harm();
    await killer.boot();
  };

  const [root, room] = [await trees.begin(), await rooms.begin()];
  await whileDown(() => cp(data, copy, { recursive: true }));
  const unit = await units.begin();

  await t.test("work that has not ended", async () => {
    assertFound(await bench.audit(), "unfinished", /the assignment/, /the room/, /the unit/, /the plan/);
    await bench.staffed(() => Promise.all([trees.finish(root), rooms.finish(room), units.finish(unit)]));
    assert.deepEqual(await bench.audit(), []);
  });

  await t.test("requests that were taken twice", async () => {
    const again = await client.post("/v1/bots/lead/messages", { text: root.brief, thread: "new" });
    await client.post(`/v1/assignments/${again.id}/cancel`, {});
    await client.post("/v1/rooms", { goal: "Picnic", name: "Ann", seats: 2, ref: room.ref });
    const other = await rooms.begin();
    await rooms.play(other, other.seats[0]);
    await rooms.act(other.seats[0], "say", { text: other.lines[0], to: "room" });
    await rooms.act(other.seats[0], "say", { text: other.seats[0].notes[0], to: "private" });
    assertFound(await bench.audit(), "doubled", /the root/, /the room/, /the line/, /the private line/);
  });

  await t.test("writes that reached the forge twice", async () => {
    for (const { kind, url, what } of units.writes(unit)) {
      if (!["pull.create", "pull.comment"].includes(kind)) continue;
      assert.ok((await fetch(relay.url + url, { method: "POST", headers: bearer(forge.token), body: what })).ok);
    }
    assertFound(await bench.audit(), "doubled", /pull.create/, /pull.comment/);
  });

  await t.test("a data folder that went back in time", async () => {
    await whileDown(() => rm(data, { recursive: true }).then(() => cp(copy, data, { recursive: true })));
    const breaches = await bench.audit();
    assertFound(breaches, "lost", /the assignment/, /a turn/, /the answer/, /the result/, /the effect/);
    assertFound(breaches, "lost", /the seat/, /the event/, /the line/, /the private line/, /the log/, /the streamed/);
    assertFound(breaches, "lost", /the unit/, /the record of a git.push/, /the record of a pull.merge/);
  });

  await t.test("mail that such a server has sent again", async () => {
    await bench.staffed(() => trees.finish(root));
    assertFound(await bench.audit(), "doubled", /north's mail/, /south's mail/);
  });

  await t.test("an event that was changed on disk", async () => {
    await server.kill("SIGTERM");
    assert.deepEqual(await bench.verify(), []);
    const edit = "import sqlite3, sys; sqlite3.connect(sys.argv[1], isolation_level=None).execute(sys.argv[2])";
    const sql = "UPDATE assignment_events SET body = replace(body, 'Errand', 'Picnic')";
    await run("python3", ["-c", edit, join(data, "wardroom.db"), sql]);
    assertFound(await bench.verify(), "verify", /does not match its hash/);
  });
});
