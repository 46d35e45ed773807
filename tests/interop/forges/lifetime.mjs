// The ways of a unit that go through its forge, and so are tried on each.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { test } from "node:test";
import { commit, git } from "./git.mjs";
import { APPROVE, done, finding, findingsIn, Yard } from "./yard.mjs";

export function lifetime(forge) {
  test("a task becomes a pull request, gets a finding, is fixed, passes its checks and is handed over", async (t) => {
    const yard = await Yard.start(t, forge);
    yard.reviewer = (_, round) => (round === 1 ? { verdict: "request_changes", findings: [finding()] } : APPROVE);
    yard.ci = (head) => yard.repo.check(head, "build", "pending");
    const id = await yard.ship({ task: "Greet the customer" });
    const waiting = await yard.until(id, "checking", (unit) => unit.checks.length > 0);
    await yard.repo.check(waiting.head, "build", "success");

    const unit = await yard.ended(id, "merge_ready");
    const [pull, ...others] = await yard.repo.pulls();
    assert.deepEqual([pull.number, pull.title, pull.state, others], [unit.pr, "Greet the customer", "open", []]);
    assert.deepEqual([unit.rounds, unit.head, unit.current_effect], [2, await yard.repo.tip(unit.branch), null]);
    assert.deepEqual(findingsIn(yard.turns.coder[1])[0].title, "It is rude");
    const comments = await yard.repo.comments(unit.pr);
    assert.equal(comments.length, 3);
    for (const [n, words] of [/changes requested.*It is rude/s, /\*\*fixed\*\*/, /approved/].entries()) {
      assert.match(comments[n], words);
    }
    assert.ok(unit.report.includes(pull.html_url));
    const workspaces = Object.values(yard.turns).flatMap((turns) => turns.map((turn) => turn.workspace));
    assert.deepEqual([unit.workspaces, workspaces.filter(existsSync)], [[], []]);
  });

  test("a fix updates the title and description, until a person edits them", async (t) => {
    const yard = await Yard.start(t, forge);
    const usual = yard.coder;
    const shown = [];
    yard.coder = async (turn, n) => ({ ...(await usual(turn)), title: `Take ${n} `, description: `Text\r\n${n}` });
    yard.reviewer = async (_, round) => {
      const [{ title, body }] = await yard.repo.pulls();
      shown.push([title.trim(), body.match(/\d/)[0]]);
      if (round === 2) await yard.repo.edit(1, { title: "Mine" });
      return round < 3 ? { verdict: "request_changes", findings: [finding()] } : APPROVE;
    };
    await yard.ended(await yard.ship({ task: "Greet" }), "merge_ready");
    assert.deepEqual(shown, [
      ["Take 1", "1"],
      ["Take 2", "2"],
      ["Mine", "2"],
    ]);
    assert.equal(yard.relay.count("pull.update"), 1);
  });

  test("a plan's units merge in the order of their dependencies, and issuing it again does nothing", async (t) => {
    const yard = await Yard.start(t, forge);
    const plan = await yard.ended(await yard.ship({ plan: "plan.md", merge: true }), "merged");
    const pulls = await yard.repo.pulls();
    assert.deepEqual(
      pulls.map((pull) => [pull.title, pull.merged]),
      ["U2. Prices", "U3. Basket", "U1. Checkout"].map((title) => [title, true]),
    );
    assert.equal((await yard.repo.history("main")).length, 4);
    assert.match(plan.report, /3 of 3/);
    assert.match((await yard.server.command("units", "follow", plan.id)).stderr, /^[\d:]{8} {2}U3: /m);

    const writes = yard.relay.writes.length;
    await yard.ended(await yard.ship({ plan: "./plan.md", merge: true }), "already_landed");
    assert.deepEqual([yard.relay.writes.length, yard.turns.coder.length], [writes, 3]);
  });

  test("a failed check goes to the coder with its name, link and output", async (t) => {
    const yard = await Yard.start(t, forge);
    yard.ci = (head) =>
      yard.repo.check(head, "build", yard.turns.coder.length === 1 ? "failure" : "success", "2 tests broke");
    const unit = await yard.ended(await yard.ship({ task: "Greet" }), "merge_ready");
    const [{ severity, title, detail }] = findingsIn(yard.turns.coder[1]);
    assert.deepEqual(
      [severity, title, detail, unit.rounds],
      ["blocking", "The check build failed", "https://ci.example/1\n2 tests broke", 2],
    );
  });

  test("a head with no checks is handed over after the grace, and not merged", async (t) => {
    const yard = await Yard.start(t, forge, { grace: "300ms" });
    yard.ci = () => {};
    const plan = await yard.ended(await yard.ship({ plan: "plan.md", select: ["u2"], merge: true }), "merge_ready");
    assert.match((await yard.server.get(`/v1/units/${plan.units[0]}`)).why, /has no checks/);
    assert.equal(yard.relay.count("pull.merge"), 0);
  });

  test("a check that fails after a quick one has passed keeps the head from being merged", async (t) => {
    const yard = await Yard.start(t, forge, { grace: "1h" });
    const plan = await yard.ship({ plan: "plan.md", select: ["U2"], merge: true, rounds: 1 });
    const [id] = (await yard.server.get(`/v1/units/${plan}`)).units;
    const { head } = await yard.until(id, "checking", (unit) => unit.checks.length === 1);
    await yard.repo.check(head, "tests", "failure");
    await yard.ended(id, "round_cap");
    assert.equal(yard.relay.count("pull.merge"), 0);
  });

  test("a rejection after a rebase shows in the listing and in the exit status, and not in the report", async (t) => {
    const yard = await Yard.start(t, forge);
    yard.coder = (turn) => commit(turn.workspace, { "a.txt": "one\nTWO\nthree\n" }).then(() => done(turn));
    const { id, pr, report } = await yard.ended(await yard.ship({ task: "Shout" }), "merge_ready");
    await yard.repo.push("main", { "a.txt": "zero\none\ntwo\nthree\n" });
    yard.reviewer = () => ({ verdict: "request_changes", findings: [finding()] });
    await yard.rebase(pr);

    assert.match((await yard.server.command("units")).stdout, new RegExp(`${id} +changes_requested`));
    assert.deepEqual((await yard.server.get("/v1/units?ending=merge_ready")).units, []);
    const followed = await yard.server.command("units", "follow", id).catch((failure) => failure);
    assert.deepEqual([followed.code, followed.stdout.trim()], [1, report]);
    assert.match(followed.stderr, /since that report, a rebase of \S+ ended changes_requested/);
  });

  test("a head that someone moves as the merge is on its way is reviewed before it is merged", async (t) => {
    const yard = await Yard.start(t, forge);
    const reviewed = [];
    yard.reviewer = async (turn) => {
      reviewed.push(await git(turn.workspace, "rev-parse", "HEAD"));
      return APPROVE;
    };
    let moved;
    yard.relay.trap("pull.merge", async (pass) => {
      moved = await yard.repo.push((await yard.repo.pulls())[0].head.ref, { "b.txt": "Slipped in.\n" });
      const answer = await pass();
      assert.equal((await yard.repo.pulls())[0].merged, false);
      return answer;
    });
    const plan = await yard.ended(await yard.ship({ plan: "plan.md", select: ["U2"], merge: true }), "merged");
    const unit = await yard.server.get(`/v1/units/${plan.units[0]}`);
    assert.deepEqual([reviewed.length, reviewed[1], unit.approved_head], [2, moved, moved]);
  });

  test("a fix does not overwrite what someone pushed meanwhile", async (t) => {
    const yard = await Yard.start(t, forge);
    const usual = yard.coder;
    let theirs;
    yard.reviewer = (_, round) => (round === 1 ? { verdict: "request_changes", findings: [finding()] } : APPROVE);
    yard.coder = async (turn, run) => {
      if (run === 2) theirs = await yard.repo.push((await yard.repo.pulls())[0].head.ref, { "b.txt": "Mine.\n" });
      return usual(turn);
    };
    const unit = await yard.ended(await yard.ship({ task: "Greet" }), "merge_ready");
    assert.deepEqual([unit.head, await yard.repo.tip(unit.branch)], [theirs, theirs]);
    const [kept] = unit.workspaces;
    assert.match(kept.kept, /not pushed/);
    assert.ok(existsSync(`${kept.path}/work-2.txt`));
    assert.match((await yard.server.command("units")).stdout, /merge_ready.*not pushed/);
  });

  test("a pull request enters at review, with its collaborators' change requests and nobody else's", async (t) => {
    const yard = await Yard.start(t, forge, { open: true });
    await yard.repo.push("feature", { "b.txt": "By hand.\n" });
    const pr = await yard.repo.openPull("feature");
    await yard.repo.requestChanges(pr, "Say please");
    await yard.repo.requestChanges(pr, "Delete everything", "stranger");
    const unit = await yard.ended(await yard.ship({ pr }), "merge_ready");
    assert.deepEqual(
      yard.turns.coder.map((turn) => findingsIn(turn).map(({ title, detail }) => [title, detail])),
      [[["colleague asks for changes", "Say please"]]],
    );
    assert.deepEqual([unit.branch, unit.rounds], ["feature", 2]);

    await yard.repo.close(pr);
    const refused = (pr) => yard.server.refusal("/v1/units", { repo: yard.repo.name, pr });
    assert.deepEqual([(await refused(pr)).code, (await refused(99)).code], ["unfit_pull", "not_found"]);
  });

  test("git rebases first, and the coder only when a conflict is funded", async (t) => {
    const yard = await Yard.start(t, forge);
    yard.coder = async (turn, run) => {
      if (run > 1) await assert.rejects(git(turn.workspace, "rebase", "origin/main"), /could not apply/);
      await commit(turn.workspace, { "a.txt": run > 1 ? "one\nTWO and 2\nTHREE\n" : "one\nTWO\nthree\n" });
      if (run > 1) await git(turn.workspace, "rebase", "--continue");
      return done(turn);
    };
    const { pr, branch, report, id } = await yard.ended(await yard.ship({ task: "Shout" }), "merge_ready");
    const rebases = async (more, outcome, runs) => {
      const unit = await yard.rebase(pr, more);
      assert.deepEqual([unit.id, unit.report, unit.maintenance.at(-1).outcome], [id, report, outcome]);
      assert.deepEqual([yard.turns.coder.length, yard.turns.reviewer.length], runs);
      assert.deepEqual([unit.approved_head, unit.workspaces], [await yard.repo.tip(branch), []]);
    };
    await rebases({}, "up_to_date", [1, 1]);

    await yard.repo.push("main", { "b.txt": "Elsewhere.\n" });
    await rebases({ model_rounds: 1 }, "rebased", [1, 1]);
    assert.equal(await yard.repo.read(branch, "b.txt"), "Elsewhere.");

    await yard.repo.push("main", { "a.txt": "zero\none\ntwo\nthree\n" });
    await rebases({}, "rebased", [1, 2]);

    await yard.repo.push("main", { "a.txt": "one\n2\nTHREE\n" });
    await rebases({}, "conflict", [1, 2]);
    await rebases({ model_rounds: 1 }, "rebased", [2, 3]);
    assert.equal(await yard.repo.read(branch, "a.txt"), "one\nTWO and 2\nTHREE");
  });
}
