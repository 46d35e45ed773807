// Units on a stand-in for GitHub, which takes and gives only what GitHub's OpenAPI description allows.

import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { admit } from "./forges/description.mjs";
import { GitHub } from "./forges/github.mjs";
import { checks } from "./forges/github-checks.mjs";
import { lifetime } from "./forges/lifetime.mjs";
import { mergesOf, merging } from "./forges/merging.mjs";
import { restoring } from "./forges/restoring.mjs";
import { lostWrites } from "./forges/writes.mjs";
import { APPROVE, findingsIn, Yard } from "./forges/yard.mjs";

const github = new GitHub();
before(() => github.start());
after(() => github.stop());

describe("on GitHub's description", { concurrency: 2 }, () => {
  lifetime(github);
  checks(github);
  merging(github, ["rebase"]);
  restoring(github);
  lostWrites(github, ["its answer is dropped"]);

  test("the description refuses Gitea's words, and a reply with a field of our own", () => {
    const pulls = "/repos/{owner}/{repo}/pulls";
    assert.throws(() => admit("PUT", `${pulls}/{pull_number}/merge`, {}, { Do: "merge" }), /additional/);
    assert.throws(() => admit("GET", pulls, { limit: "50" }), /additional/);
    assert.throws(() => admit("GET", pulls, {})(200, [{ merged: true }]), /additional/);
  });

  test("rulesets and a classic protection narrow the method, and a merge queue is named", async (t) => {
    const yard = await Yard.start(t, github);
    await yard.repo.push("main", { "plan.md": [1, 2, 3, 4].map((n) => `### U${n}. Part ${n}\n`).join("") });
    const parameters = {
      ...{ allowed_merge_methods: ["merge", "rebase"], required_approving_review_count: 0 },
      ...{ dismiss_stale_reviews_on_push: false, require_code_owner_review: false },
      ...{ require_last_push_approval: false, required_review_thread_resolution: false },
    };
    const cases = [
      [[{ type: "required_linear_history" }, { type: "pull_request", parameters }], {}, "merged", ["rebase"]],
      [[], { linearHistory: true }, "merged", ["merge", "squash"]],
      [[{ type: "merge_queue" }], {}, "merge_ready", []],
      [[], { mergeQueue: true }, "merge_ready", ["merge"]],
    ];
    for (const [n, [rules, protection, ending, methods]] of cases.entries()) {
      Object.assign(yard.repo, { rules, protection });
      const plan = await yard.ended(await yard.ship({ plan: "plan.md", select: [`U${n + 1}`], merge: true }), ending);
      const { why } = await yard.ended(plan.units[0], ending);
      assert.deepEqual([await mergesOf(yard, plan.id), /main has a merge queue/.test(why)], [methods, n > 1]);
    }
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

  /** Ships one unit with a grant to merge, on which `login` asks for changes during its first review. */
  async function shipWithRequest(yard, login) {
    yard.reviewer = (_, round) => {
      if (round === 1) yard.repo.requestChanges(1, "Not like this", login);
      return APPROVE;
    };
    const plan = await yard.ship({ plan: "plan.md", select: ["U2"], merge: true });
    return (await yard.server.get(`/v1/units/${plan}`)).units[0];
  }

  test("a maintainer who shows as a contributor withholds the merge, even after a failed read", async (t) => {
    const yard = await Yard.start(t, github);
    yard.repo.roles.mia = "maintain";
    yard.relay.trap("permission", async () => ({ status: 502, body: "Bad gateway" }));
    const unit = await yard.ended(await shipWithRequest(yard, "mia"), "merge_ready");
    assert.match(unit.why, /still open: mia asks for changes/);
    assert.deepEqual([findingsIn(yard.turns.coder[1])[0].detail, yard.relay.count("pull.merge")], ["Not like this", 0]);
  });

  test("a contributor who cannot write, or is no user, withholds nothing", async (t) => {
    for (const role of ["read", "deleted"]) {
      const yard = await Yard.start(t, github);
      yard.repo.roles.cy = role;
      await yard.ended(await shipWithRequest(yard, "cy"), "merged");
      assert.equal(yard.turns.coder.length, 1);
    }
  });

  test("a reviewer whose permission cannot be read withholds the merge, and reaches no bot", async (t) => {
    const yard = await Yard.start(t, github);
    const deny = async () => {
      yard.relay.trap("permission", deny);
      return { status: 403, body: JSON.stringify({ message: "Resource not accessible by personal access token" }) };
    };
    yard.relay.trap("permission", deny);
    const unit = await yard.ended(await shipWithRequest(yard, "mia"), "merge_ready");
    assert.match(unit.why, /mia asks for changes, and the forge did not say whether they may write/);
    assert.deepEqual([yard.turns.coder.length, yard.relay.count("pull.merge")], [1, 0]);
  });

  test("a pull request that is blocked or behind is handed over with that word", async (t) => {
    const yard = await Yard.start(t, github);
    for (const state of ["blocked", "behind"]) {
      yard.repo.mergeableState = state;
      assert.match(
        (await yard.ended(await yard.ship({ task: "Greet" }), "merge_ready")).why,
        new RegExp(`is ${state}`),
      );
    }
  });

  test("a write that is answered with 303 may have happened", async (t) => {
    const yard = await Yard.start(t, github);
    yard.relay.trap("pull.create", (pass) => pass().then(() => ({ status: 303, headers: { location: "/pulls/1" } })));
    const unit = await yard.until(await yard.ship({ task: "Greet" }), "uncertain");
    assert.equal(unit.current_effect.calls.at(-1).label, "pull.create");
  });

  test("a redirect is not followed", async (t) => {
    const yard = await Yard.start(t, github);
    const location = `${yard.relay.url}/api/v3/repos/${yard.repo.name}/pulls`;
    yard.relay.trap("pull.create", async () => ({ status: 307, headers: { location } }));
    assert.match((await yard.ended(await yard.ship({ task: "Greet" }), "failed")).why, /Redirects are not followed/);
    assert.equal(yard.relay.count("pull.create"), 0);
  });
});
