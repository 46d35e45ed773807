// Units in a server that was restored from a backup, and in one that prunes.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { rename, rm } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";
import { eventually } from "../support.mjs";
import { Yard } from "./yard.mjs";

/** Starts a yard whose coder leaves its turns open, ships `request`, and goes on from a backup taken during the first. */
async function restoredDuring(t, forge, request) {
  const yard = await Yard.start(t, forge);
  const { server, coder } = yard;
  yard.coder = () => {};
  const id = await yard.ship(request);
  await yard.until(id, request.plan ? "sequencing" : "coding", () => yard.turns.coder.length === 1);
  await server.command("backup", "backup.db");
  await server.kill();
  await server.command("restore", "backup.db", "--data", "copy");
  yard.coder = coder;
  // The workspaces stay where they were, as beside the original on one machine.
  for (const name of ["wardroom.db-wal", "wardroom.db-shm"]) {
    await rm(join(server.home, "wardroom-data", name), { force: true });
  }
  await rename(join(server.home, "copy/wardroom.db"), join(server.home, "wardroom-data/wardroom.db"));
  await server.revive();
  return { yard, server, id };
}

export function restoring(forge) {
  test("a restored plan writes nothing, through restarts too, until it is released", async (t) => {
    const { yard, server, id } = await restoredDuring(t, forge, { plan: "plan.md", select: ["U2", "U3"], merge: true });
    await server.kill();
    await server.revive();
    const { units } = await server.get("/v1/units");
    assert.deepEqual(
      units.map((unit) => unit.state),
      ["held", "held", "held"],
    );
    const run = await server.get(`/v1/assignments/${yard.turns.coder[0].root_id}`);
    assert.equal(run.waiting_on.kind, "held");
    assert.deepEqual([yard.turns.coder.length, yard.relay.writes], [1, []]);

    await server.command("release", id);
    await yard.ended(id, "merged");
  });

  test("a restored unit that is stopped leaves the original's workspace alone", async (t) => {
    const { yard, server, id } = await restoredDuring(t, forge, { task: "Greet the customer", deliver: "stored" });
    await server.post(`/v1/units/${id}/stop`, {});
    const { workspaces } = await yard.ended(id, "stopped");
    assert.match(workspaces[0].kept, /before a restore/);
    assert.ok(existsSync(workspaces[0].path));
    assert.deepEqual([(await server.get("/v1/roots?held=true")).roots, yard.relay.writes], [[], []]);
  });

  test("retention takes an ended unit and its runs, and spares the runs of one that goes on", async (t) => {
    const yard = await Yard.start(t, forge, { ship: '[retention]\nkeep = "1ms"' });
    const listed = async (kind) => (await yard.server.get(`/v1/${kind}`))[kind];
    await yard.ship({ task: "Greet the customer", deliver: "stored" });
    await eventually(async () => (await listed("units")).length === 0);

    yard.reviewer = () => {};
    const id = await yard.ship({ task: "Thank the customer", deliver: "stored" });
    const { runs } = await yard.until(id, "reviewing", (unit) => unit.runs.length === 2);
    // It is younger than the coder's finished run, which the same pass has therefore seen.
    const later = await yard.server.post("/v1/bots/reviewer/messages", { text: "Never mind", thread: "new" });
    await yard.server.post(`/v1/assignments/${later.id}/cancel`, {});
    await eventually(async () => (await listed("roots")).every((root) => root.id !== later.id));
    assert.deepEqual((await listed("roots")).map((root) => root.id).sort(), runs.map((run) => run.root_id).sort());
  });
}
