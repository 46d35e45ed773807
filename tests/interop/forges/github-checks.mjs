// GitHub's check runs and Actions, read with a classic token and with a fine-grained one.

import assert from "node:assert/strict";
import { test } from "node:test";
import { findingsIn, Yard } from "./yard.mjs";

const FINE_GRAINED = ["statuses", "actions"];
const EXIT = "##[error]Process completed with exit code 1.";
const ONE_UNIT = { plan: "plan.md", select: ["U2"], merge: true };

const statesOf = (unit) => unit.checks.map(({ name, state }) => `${name}: ${state}`);

export function checks(github) {
  test("a failed check run is found on the second page, and an unfinished one is awaited", async (t) => {
    const yard = await Yard.start(t, github);
    const { ci } = yard.repo;
    yard.ci = (head) => {
      for (let n = 0; n < 120; n++) ci.checkRun(head, `shard ${n}`, n % 2 ? "success" : "skipped");
      const output = { summary: "Too slow \ud83c" };
      ci.checkRun(head, "last", yard.turns.coder.length === 1 ? "timed_out" : null, { output });
    };
    const id = await yard.ship({ task: "Greet" });
    const { head } = await yard.until(id, "checking", (unit) => unit.rounds === 2 && unit.checks.length === 121);
    const [{ detail }] = findingsIn(yard.turns.coder[1]);
    assert.equal(detail, "https://ci.example/run\nIts conclusion is timed_out.\nToo slow \uFFFD");
    ci.checkRun(head, "last", "success");
    await yard.ended(id, "merge_ready");
  });

  test("a failed job reaches the coder with its annotations and the plain end of a long log", async (t) => {
    const yard = await Yard.start(t, github);
    const annotations = [
      { annotation_level: "warning", path: ".github", message: "Node 16 is deprecated" },
      { annotation_level: "failure", path: "greet.js", start_line: 3, title: "greets", message: "It is rude" },
    ];
    const noise = Array.from({ length: 60_000 }, (_, n) => `Downloading package ${n}`);
    const log = [...noise, `\x1b[31mexpected ${github.token}\x1b[0m`, EXIT, "Post job cleanup."];
    const jobs = { a: "cancelled", test: { conclusion: "failure", log, annotations } };
    yard.ci = (head) => yard.turns.coder.length === 1 && yard.repo.ci.workflowRun(head, "CI", "failure", jobs);
    await yard.ended(await yard.ship({ task: "Greet" }), "merge_ready");

    const [failed, cancelled] = findingsIn(yard.turns.coder[1]);
    assert.equal(failed.title, "The check CI / test failed");
    assert.ok(failed.detail.includes("/run\ngreet.js:3: greets: It is rude\nThe end of its log:\n"), failed.detail);
    assert.ok(failed.detail.endsWith(`\nDownloading package 59999\nexpected ***\n${EXIT}`), failed.detail);
    assert.ok(failed.detail.length < 4200);
    assert.deepEqual(github.logStore.ranges, [1 << 20]);
    assert.match(cancelled.detail, /conclusion is cancelled.\nIts log could not be read: it answered 404/);
  });

  for (const [token, permissions] of Object.entries({ classic: undefined, "fine-grained": FINE_GRAINED })) {
    test(`with a ${token} token a replaced run does not count, and another workflow's failure does`, async (t) => {
      const yard = await Yard.start(t, github);
      const { ci } = yard.repo;
      if (permissions) yard.repo.permissions = permissions;
      yard.ci = (head) => {
        const conclusion = yard.turns.coder.length === 1 ? "failure" : "success";
        ci.workflowRun(head, "Docs", conclusion, { test: { conclusion, log: ["A dead link", EXIT] } });
        ci.workflowRun(head, "CI", "cancelled", { test: "cancelled" });
        ci.workflowRun(head, "CI", "success", { test: "success" });
      };
      const { units } = await yard.ended(await yard.ship(ONE_UNIT), "merged");
      const [finding, ...others] = findingsIn(yard.turns.coder[1]);
      assert.deepEqual([finding.title, others], ["The check Docs / test failed", []]);
      assert.ok(finding.detail.endsWith(`A dead link\n${EXIT}`), finding.detail);
      assert.equal(finding.detail.includes("The step Run test failed."), Boolean(permissions));
      assert.deepEqual(statesOf(await yard.ended(units[0], "merged")), ["CI / test: passed", "Docs / test: passed"]);
    });
  }

  for (const mergeableState of ["unstable", "unknown"]) {
    test(`with a fine-grained token a merge waits for a run, and while GitHub says ${mergeableState}`, async (t) => {
      const yard = await Yard.start(t, github);
      Object.assign(yard.repo, { permissions: FINE_GRAINED, mergeableState });
      let run;
      yard.ci = (head) => {
        yard.repo.check(head, "build", "success");
        run = yard.repo.ci.workflowRun(head, "CI", null, { test: "success" });
      };
      const [id] = (await yard.server.get(`/v1/units/${await yard.ship(ONE_UNIT)}`)).units;
      await yard.until(id, "checking", (unit) => statesOf(unit).includes("CI: pending"));
      Object.assign(run, { status: "completed", conclusion: "success" });
      await yard.until(id, "checking", (unit) =>
        statesOf(unit).includes("Any checks that the token cannot read: pending"),
      );
      assert.equal(yard.relay.count("pull.merge"), 0);
      yard.repo.mergeableState = "clean";
      await yard.ended(id, "merged");
    });
  }

  test("a skip hides neither a cancelled job nor another app's failure", async (t) => {
    const yard = await Yard.start(t, github);
    const { ci } = yard.repo;
    yard.ci = (head) => {
      ci.workflowRun(head, "CI", "cancelled", { lint: "success", test: "cancelled" }).event = "push";
      ci.workflowRun(head, "CI", "success", { lint: "success", test: "skipped" });
      for (const conclusion of ["failure", "skipped"]) ci.checkRun(head, "scan", conclusion);
    };
    const [id] = (await yard.server.get(`/v1/units/${await yard.ship({ ...ONE_UNIT, rounds: 1 })}`)).units;
    const failed = statesOf(await yard.ended(id, "round_cap")).filter((state) => state.endsWith("failed"));
    assert.deepEqual(failed, ["scan: failed", "CI / test: failed"]);
    assert.equal(yard.relay.count("pull.merge"), 0);
  });

  test("a token that cannot read checks is refused at once, and told the permission", async (t) => {
    const yard = await Yard.start(t, github);
    await yard.repo.push("feature", { "b.txt": "By hand.\n" });
    const pr = await yard.repo.openPull("feature");
    for (const [has, lacks] of Object.entries({ statuses: "Actions", actions: "Commit statuses" })) {
      yard.repo.permissions = [has];
      for (const request of [{ task: "Greet" }, { pr }, ONE_UNIT]) {
        const refusal = await yard.server.refusal("/v1/units", { repo: yard.repo.name, ...request });
        assert.equal(refusal.code, "forge_failed");
        assert.match(
          refusal.detail,
          new RegExp(`permission "${lacks}: read".*GitHub asks for the permission \\w+=read`),
        );
      }
    }
    assert.deepEqual((await yard.server.get("/v1/units")).units, []);
  });
}
