// Units on a stand-in for GitHub, which takes and gives only what GitHub's OpenAPI description allows.

import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { admit } from "./forges/description.mjs";
import { GitHub } from "./forges/github.mjs";
import { lifetime } from "./forges/lifetime.mjs";
import { restoring } from "./forges/restoring.mjs";
import { lostWrites } from "./forges/writes.mjs";
import { findingsIn, Yard } from "./forges/yard.mjs";

const github = new GitHub();
before(() => github.start());
after(() => github.stop());

describe("on GitHub's description", { concurrency: 2 }, () => {
  lifetime(github);
  restoring(github);
  lostWrites(github, ["its answer is dropped"]);

  test("the description refuses Gitea's words, and a reply with a field of our own", () => {
    const pulls = "/repos/{owner}/{repo}/pulls";
    assert.throws(() => admit("PUT", `${pulls}/{pull_number}/merge`, {}, { Do: "merge" }), /additional/);
    assert.throws(() => admit("GET", pulls, { limit: "50" }), /additional/);
    assert.throws(() => admit("GET", pulls, {})(200, [{ merged: true }]), /additional/);
  });

  test("a failed check run is found on the second page, and an unfinished one is awaited", async (t) => {
    const yard = await Yard.start(t, github);
    yard.ci = (head) => {
      for (let n = 0; n < 120; n++) yard.repo.checkRun(head, `shard ${n}`, n % 2 ? "success" : "skipped");
      yard.repo.checkRun(head, "last", yard.turns.coder.length === 1 ? "timed_out" : null, { summary: "Too slow" });
    };
    const id = await yard.ship({ task: "Greet" });
    const { head } = await yard.until(id, "checking", (unit) => unit.rounds === 2 && unit.checks.length === 121);
    assert.equal(findingsIn(yard.turns.coder[1])[0].detail, "https://ci.example/run\nToo slow");
    yard.repo.checkRun(head, "last", "success");
    await yard.ended(id, "merge_ready");
  });

  test("a rate limit puts off a read and a write, and neither is in doubt", async (t) => {
    const yard = await Yard.start(t, github);
    const body = JSON.stringify({ message: "You have exceeded a secondary rate limit." });
    const limited = async () => ({ status: 403, headers: { "retry-after": "1" }, body });
    const sprung = ["read", "pull.create"].map((kind) => yard.relay.trap(kind, limited));
    const { id } = await yard.ended(await yard.ship({ task: "Greet" }), "merge_ready");
    await Promise.all(sprung);
    const { events } = await yard.server.get(`/v1/units/${id}/events`);
    const [settled, again] = [events.filter((event) => event.state), events.find((event) => event.repeats === 1)];
    assert.deepEqual(
      settled.map((event) => event.state),
      ["accepted", "refused", "accepted", "accepted"],
    );
    assert.equal(Date.parse(again.not_before) - Date.parse(again.at), 1000);
  });

  test("a redirect is not followed", async (t) => {
    const yard = await Yard.start(t, github);
    const location = `${yard.relay.url}/api/v3/repos/${yard.repo.name}/pulls`;
    yard.relay.trap("pull.create", async () => ({ status: 307, headers: { location } }));
    assert.match((await yard.ended(await yard.ship({ task: "Greet" }), "failed")).why, /Redirects are not followed/);
    assert.equal(yard.relay.count("pull.create"), 0);
  });
});
