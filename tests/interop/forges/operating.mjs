// Ownership, secrets, odd input, watches and the commands.

import assert from "node:assert/strict";
import { createHmac } from "node:crypto";
import { existsSync } from "node:fs";
import { chmod, mkdir, readdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";
import { bearer, eventually, OPERATOR } from "../support.mjs";
import { commit, git, run } from "./git.mjs";
import { APPROVE, done, finding, PLAN, WATCH_SECRET, Yard } from "./yard.mjs";

async function everyByteOf(folder) {
  const entries = await readdir(folder, { recursive: true, withFileTypes: true });
  const files = entries.filter((entry) => entry.isFile()).map((entry) => join(entry.parentPath, entry.name));
  return (await Promise.all(files.map((file) => readFile(file, "latin1").catch(() => "")))).join("");
}

export function operating(forge) {
  test("of 20 requests for one pull request, one is admitted and the rest are told its owner", async (t) => {
    const yard = await Yard.start(t, forge);
    yard.reviewer = () => {};
    await yard.repo.push("feature", { "b.txt": "By hand.\n" });
    const pr = await yard.repo.openPull("feature");
    const ask = async (_, n) => {
      const repo = n % 2 ? yard.repo.name.toUpperCase() : yard.repo.name;
      const request = { method: "POST", headers: bearer(OPERATOR), body: JSON.stringify({ repo, pr }) };
      return (await fetch(`${yard.server.url}/v1/units`, request)).json();
    };
    const rush = () => Promise.all(Array.from({ length: 20 }, ask));
    const answers = await rush();
    const [admitted, ...others] = answers.filter((answer) => answer.id);
    assert.deepEqual(others, []);
    await yard.server.kill();
    await yard.server.revive();
    assert.deepEqual(
      [...answers.filter((answer) => !answer.id), ...(await rush())].map((no) => [no.status, no.code, no.owner]),
      Array(39).fill([409, "owned", admitted.id]),
    );
    await yard.server.post(`/v1/units/${admitted.id}/stop`, {});
    await yard.ended(admitted.id, "stopped");
    assert.ok((await ask()).id);
  });

  test("the token is in no argument list, workspace, log, event or error", async (t) => {
    const yard = await Yard.start(t, forge, { env: { WARDROOM_LOG: "trace" }, ship: 'setup = "env > .git/env"' });
    const [bin, usual, seen] = [join(yard.server.home, "bin"), yard.coder, []];
    const real = (await run("sh", ["-c", "command -v git"])).stdout.trim();
    await mkdir(bin);
    await writeFile(join(bin, "git"), `#!/bin/sh\necho "$@" >> ${bin}/calls\nexec ${real} "$@"\n`, { mode: 0o755 });
    await yard.server.kill();
    yard.server.env.PATH = `${bin}:${process.env.PATH}`;
    await yard.server.revive();
    yard.coder = async (turn) => {
      seen.push(await everyByteOf(turn.workspace), JSON.stringify(turn));
      return usual(turn);
    };
    const quoting = async () => ({ status: 422, body: JSON.stringify({ message: `Bad token ${forge.token}` }) });
    yard.relay.trap("pull.create", quoting);
    const { id, why } = await yard.ended(await yard.ship({ task: "Greet" }), "failed");
    assert.match(why, /Bad token \*\*\*/);

    seen.push(yard.server.log, await everyByteOf(yard.server.home), (await yard.server.command("replay", id)).stdout);
    const all = seen.join("");
    for (const proof of ["push --porcelain", "PATH=", "TRACE"]) assert.ok(all.includes(proof), proof);
    for (const secret of [forge.token, btoa(`x-access-token:${forge.token}`)]) assert.ok(!all.includes(secret));
  });

  test("a branch, title or finding stays text, and nothing that a bot put in .git is run", async (t) => {
    const yard = await Yard.start(t, forge);
    const mark = join(yard.server.home, "ran");
    const [words, branch] = [`--upload-pack=touch ${mark}; $(touch ${mark})`, `a;touch$IFS${mark.slice(1)}&'"#%20é`];
    yard.coder = async (turn, n) => {
      await git(turn.workspace, "-c", "core.fsmonitor=", "-c", "core.hooksPath=/dev/null", "status");
      await commit(turn.workspace, { [`--${n}.txt`]: "Done.\n" });
      const script = join(turn.workspace, ".git/script");
      await writeFile(script, `#!/bin/sh\ntouch ${mark}\n`);
      await chmod(script, 0o755);
      for (const key of ["core.fsmonitor", "uploadpack.packObjectsHook", "core.sshCommand", "diff.external"]) {
        await git(turn.workspace, "config", key, script);
      }
      return done(turn, words);
    };
    yard.reviewer = (_, n) => (n === 1 ? { ...APPROVE, findings: [finding({ title: words, file: words })] } : APPROVE);
    await yard.repo.push(branch, { "b.txt": "By hand.\n" });
    const reviewed = await yard.ended(await yard.ship({ pr: await yard.repo.openPull(branch, words) }), "merge_ready");
    assert.deepEqual([reviewed.head, reviewed.rounds], [await yard.repo.tip(branch), 2]);

    const made = await yard.ended(await yard.ship({ task: words, base: branch }), "merge_ready");
    const pull = (await yard.repo.pulls()).at(-1);
    assert.deepEqual([pull.title, pull.base.ref, made.workspaces], [words, branch, []]);
    const refused = await yard.server.refusal("/v1/units", { repo: yard.repo.name, task: "Greet", base: words });
    assert.match(refused.detail, /cannot be the name of a branch/);
    assert.ok(!existsSync(mark));
  });

  test("a plan reads the same however it was saved, and a bad one is refused by line", async (t) => {
    const files = {
      "windows.md": `\uFEFF${PLAN.slice(PLAN.indexOf("###")).replaceAll("\n", "\r\n")}`,
      "lower.md": PLAN.toLowerCase(),
      "cycle.md": PLAN.replace("Prices\n", "Prices\nDependencies: U1\n"),
      "unknown.md": PLAN.replace("Dependencies: U2", "Dependencies: U9"),
      "wide.md": Buffer.from(`\uFEFF${PLAN}`, "utf16le"),
      "latin.md": Buffer.from(`Café\n${PLAN}`, "latin1"),
    };
    const yard = await Yard.start(t, forge, { files });
    yard.coder = () => {};
    for (const plan of ["plan.md", "windows.md", "wide.md", "lower.md"]) {
      const { events } = await yard.server.get(`/v1/units/${await yard.ship({ plan })}/events`);
      const jobs = events.filter((event) => event.job?.name).map(({ job }) => `${job.name} ${job.title} ${job.after}`);
      assert.equal(jobs.join("; ").toLowerCase(), "u1 checkout u3; u2 prices ; u3 basket u2");
    }
    const why = async (plan) => (await yard.server.refusal("/v1/units", { repo: yard.repo.name, plan })).detail;
    assert.match(await why("cycle.md"), /cycle\.md, line \d+.*U1/);
    assert.match(await why("unknown.md"), /unknown\.md, line 9.*U9/);
    assert.match(await why("latin.md"), /not UTF-8/);
    assert.match(await why("none.md"), /no such plan/);
  });

  test("the forge's own signed push starts a rebase, and no other does", async (t) => {
    const yard = await Yard.start(t, forge);
    const { id, branch } = await yard.ended(await yard.ship({ task: "Greet" }), "merge_ready");
    const url = `${yard.server.url}/v1/watches/shop`;
    const body = JSON.stringify({ ref: "refs/heads/main", repository: { full_name: yard.repo.name } });
    const headers = { "X-Hub-Signature-256": `sha256=${createHmac("sha256", "a guess").update(body).digest("hex")}` };
    assert.equal((await fetch(url, { method: "POST", headers, body })).status, 401);
    // The signature is of the bytes that were sent, although half an emoji in them is then replaced.
    const cut = JSON.stringify({ ref: "refs/tags/v1", head_commit: { message: "Ship \ud83c" } });
    const signed = { "X-Hub-Signature-256": `sha256=${createHmac("sha256", WATCH_SECRET).update(cut).digest("hex")}` };
    assert.ok((await fetch(url, { method: "POST", headers: signed, body: cut })).ok);

    const config = { url, content_type: "json", secret: WATCH_SECRET };
    await yard.repo.api("POST", "/hooks", { type: "gitea", config, events: ["push"], active: true });
    await yard.repo.push("main", { "b.txt": "Elsewhere.\n" });
    const { maintenance } = await yard.until(id, "ended", (unit) => unit.maintenance.length > 0);
    assert.deepEqual([maintenance[0].by, maintenance[0].outcome], ["shop", "rebased"]);
    assert.equal(await yard.repo.read(branch, "b.txt"), "Elsewhere.");
  });

  test("a base that moves into conflict during a review is rebased onto at the end, past a restart", async (t) => {
    const yard = await Yard.start(t, forge);
    yard.coder = (turn) => commit(turn.workspace, { "a.txt": "one\nTWO\nthree\n" }).then(() => done(turn));
    yard.ci = (head) => yard.repo.check(head, "build", "pending");
    yard.reviewer = async () => {
      await yard.repo.push("main", { "a.txt": "one\n2\nthree\n" });
      await yard.announce("main");
      return APPROVE;
    };
    const id = await yard.ship({ task: "Shout" });
    const { head } = await yard.until(id, "checking");
    await yard.server.kill();
    await yard.server.revive();
    // A conflict would end the unit only after a minute, and a draft ends it at once.
    await yard.repo.edit(1, { title: "WIP: Shout" });
    await yard.repo.check(head, "build", "success");
    const { maintenance } = await yard.ended(id, "held");
    assert.deepEqual(
      maintenance.map(({ by, outcome }) => [by, outcome]),
      [["shop", "conflict"]],
    );
    assert.match((await yard.server.command("replay", id)).stdout, /hears from shop that its base moved/);
  });

  test("`merge` with no plan is refused by the route and by the command", async (t) => {
    const yard = await Yard.start(t, forge);
    const refusal = await yard.server.refusal("/v1/units", { repo: yard.repo.name, task: "Greet", merge: true });
    assert.match(refusal.detail, /merges only a plan's units/);
    for (const work of [["Greet"], ["--pr", "1"]]) {
      await assert.rejects(yard.server.command("ship", yard.repo.name, ...work, "--merge"), /cannot be used with/);
    }
    assert.deepEqual((await yard.server.get("/v1/units")).units, []);
  });

  test("`ship` follows a unit through a wait and a restart, and the other commands read it back", async (t) => {
    const yard = await Yard.start(t, forge);
    const gated = { verdict: "request_changes", findings: [finding({ human_gated: true })] };
    yard.reviewer = (_, round) => (round === 1 ? gated : APPROVE);
    const shipping = yard.server.command("ship", yard.repo.name, "Greet the customer");
    const { id } = await eventually(async () => (await yard.server.get("/v1/units?state=idle")).units[0]);
    await yard.server.kill();
    await yard.server.revive();
    assert.match((await yard.server.command("units", id)).stdout, /wait +1: .*It is rude/);
    await yard.server.command("units", "wake", id, "1", "Be polite");

    const { stdout, stderr } = await shipping;
    const unit = await yard.ended(id, "merge_ready");
    assert.equal(stdout.trim(), unit.report);
    assert.match(stderr, new RegExp(`wardroom units wake ${id} 1 TEXT`));
    assert.match(yard.turns.coder[1].brief, /Be polite/);
    assert.deepEqual(JSON.parse((await yard.server.command("replay", id, "--json")).stdout), unit);
    const { roots } = await yard.server.get("/v1/roots");
    assert.equal(roots.filter((root) => root.requester.role === "report").length, 1);
  });

  test("a setup that fails ends the unit with what it said, and the unit can be recovered", async (t) => {
    const setup = 'setup = "test -e ../../../../ready || { echo see the log; echo no toolchain >&2; exit 3; }"';
    const yard = await Yard.start(t, forge, { ship: setup });
    const failed = await yard.server.command("ship", yard.repo.name, "Greet").catch((error) => error);
    assert.deepEqual([failed.code, /failed.*no toolchain.*see the log/s.test(failed.stdout)], [1, true]);
    await writeFile(join(yard.server.home, "ready"), "");
    const [{ id }] = (await yard.server.get("/v1/units")).units;
    await yard.server.command("units", "recover", id, "It is installed now");
    await yard.ended(id, "merge_ready");
  });
}
