// Repositories that allow only one method of merging.

import assert from "node:assert/strict";
import { test } from "node:test";
import { git } from "./git.mjs";
import { Yard } from "./yard.mjs";

/** The method of each merge that a unit or a plan sent. */
export async function mergesOf(yard, id) {
  const { events } = await yard.server.get(`/v1/units/${id}/events`);
  return events.flatMap((event) => event.calls ?? []).flatMap((call) => call.method ?? []);
}

export function merging(forge, methods) {
  test("squashed units free their dependants and workspaces, and a lost answer is still observed", async (t) => {
    const yard = await Yard.start(t, forge);
    await yard.repo.allowOnly("squash");
    yard.relay.trap("pull.merge", (pass) => pass().then(() => undefined));
    const request = { plan: "plan.md", select: ["U2", "U3"], merge: true };
    const plan = await yard.ended(await yard.ship(request), "merged");
    assert.deepEqual([await mergesOf(yard, plan.id), yard.relay.count("pull.merge")], [["squash", "squash"], 2]);

    const units = await Promise.all(plan.units.map((id) => yard.ended(id, "merged")));
    const commits = await yard.repo.inClone("main", (folder) => git(folder, "rev-list", "HEAD"));
    assert.equal(commits.split("\n").length, 3);
    for (const { head, workspaces } of units) assert.deepEqual([commits.includes(head), workspaces], [false, []]);
    assert.equal(await yard.repo.read(units[1].branch, "work-1.txt"), "Done.");
    await yard.ended(await yard.ship(request), "already_landed");
  });

  test(`a repository that allows only one of ${methods.join(", ")} is merged into by that`, async (t) => {
    const yard = await Yard.start(t, forge);
    for (const [n, method] of methods.entries()) {
      await yard.repo.allowOnly(method);
      const plan = await yard.ship({ plan: "plan.md", select: [["U2", "U3", "U1"][n]], merge: true });
      await yard.ended(plan, "merged");
      assert.deepEqual([...new Set(await mergesOf(yard, plan))], [method]);
      assert.equal(await yard.repo.read("main", `work-${n + 1}.txt`), "Done.");
    }
  });
}
