// Units whose coder and reviewer are model bots with no MCP server, on a real Gitea.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { mkdtemp, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, before, describe, test } from "node:test";
import { git } from "./forges/git.mjs";
import { Gitea } from "./forges/gitea.mjs";
import { call, MODEL_KEY, startModelBots } from "./forges/model-bots.mjs";
import { finding } from "./forges/yard.mjs";
import { eventually } from "./support.mjs";

const gitea = new Gitea();
before(() => gitea.start());
after(() => gitea.stop());

const MANUAL = await readFile(new URL("../../docs/unit-tools.md", import.meta.url), "utf8");
const BUBBLEWRAP = MANUAL.match(/^sandbox = \[[^\]]*\]/m)[0].replace("bwrap", process.env.BWRAP ?? "bwrap");

const edit = (old_text, new_text) => call("edit_file", { path: "a.txt", old_text, new_text });
const commit = (message) => call("commit", { message });
const sh = (command) => call("run_command", { command });
const SUBMIT = call("submit_work", { title: "Greet" });
const APPROVE = call("submit_review", { verdict: "approve" });
const workspaceOf = (run) => run.prompt.match(/Your workspace, (.*?), is/)[1];

async function temporaryFolder(t) {
  const folder = await mkdtemp(join(tmpdir(), "wardroom-outside-"));
  t.after(() => rm(folder, { recursive: true, force: true }));
  return folder;
}

async function isRunning(words) {
  const commands = (await readdir("/proc")).map((pid) => readFile(`/proc/${pid}/cmdline`, "utf8").catch(() => ""));
  return (await Promise.all(commands)).some((command) => command.includes(words));
}

describe("model bots on Gitea", { concurrency: 2 }, () => {
  test("a coder is reminded of each deletion that it did not commit, and never of what setup left", async (t) => {
    const move = (path, new_path) => call("rename_file", { path, new_path });
    for (const path of ["lock", "dep"]) {
      const moves = [move("a.txt", "gen/a.txt"), move("src", "lib"), commit("Move")];
      const yard = await startModelBots(
        t,
        gitea,
        {
          coder: [
            [...moves, call("delete_file", { path }), SUBMIT],
            [commit("Delete"), SUBMIT],
          ],
          reviewer: [[APPROVE]],
        },
        {
          files: { lock: "1\n", "src/main": "1\n" },
          ship: `setup = "mkdir -p gen src; echo 2 | tee lock gen/out src/env"`,
        },
      );
      await yard.repo.inClone("main", async (clone) => {
        await git(clone, "update-index", "--add", "--cacheinfo", `160000,${"1".repeat(40)},dep`);
        await git(clone, "commit", "-qm", "Add a submodule");
        await git(clone, "push", "-q", "origin", "HEAD:main");
      });
      const unit = await yard.ended(await yard.ship({ task: "Tidy" }), "merge_ready");
      assert.ok(yard.runs.coder[1].prompt.includes(`uncommitted changes, such as ${path}.`), yard.runs.coder[1].prompt);
      assert.doesNotMatch(unit.why, /uncommitted/);
      const files = await yard.repo.inClone(unit.branch, (clone) =>
        git(clone, "ls-files", "dep", "gen", "lib", "lock"),
      );
      assert.deepEqual(
        files.split("\n"),
        ["dep", "gen/a.txt", "lib/main", "lock"].filter((file) => file !== path),
      );
    }
  });

  test("a task becomes an approved pull request, through a round of fixes", async (t) => {
    const fixed = call("submit_work", { title: "Greet", dispositions: [{ id: "F1", disposition: "fixed" }] });
    const look = [call("list_files"), call("search_files", { pattern: "^tw" }), call("read_file", { path: "a.txt" })];
    const yard = await startModelBots(t, gitea, {
      coder: [
        [look, edit("two", "Hey"), sh("true"), commit("Greet"), SUBMIT],
        [edit("Hey", "Good day"), commit("Be polite"), fixed],
      ],
      reviewer: [
        [edit("Hey", "Mine"), call("submit_review", { verdict: "request_changes", findings: [finding()] })],
        [APPROVE],
      ],
    });
    const unit = await yard.ended(await yard.ship({ task: "Greet" }), "merge_ready");

    const { coder, reviewer } = yard.runs;
    assert.deepEqual(coder[0].results.slice(0, 3), ["a.txt\nplan.md", "a.txt:2:two", "1\tone\n2\ttwo\n3\tthree"]);
    for (const result of [coder[0].results[4], reviewer[0].results[0]]) assert.match(result, /no tool with this name/);
    assert.match(reviewer[0].prompt, /^-two\n\+Hey$/m);
    assert.match(reviewer[1].prompt, /^-two\n\+Good day$/m);
    assert.equal(await yard.repo.read(unit.branch, "a.txt"), "one\nGood day\nthree");
    assert.deepEqual((await yard.repo.history(unit.branch)).slice(1), ["Greet", "Be polite"]);
    const [pull] = await yard.repo.pulls();
    assert.match((await yard.repo.comments(pull.number)).at(-1), /\*\*approved\*\*/);
    assert.deepEqual((await yard.server.get("/v1/cards")).cards, []);
    const left = await readdir(yard.server.home, { recursive: true });
    assert.deepEqual(
      left.filter((path) => /workspaces\/|\/tools-/.test(path)),
      [],
    );
  });

  test("a reviewer approves a long pull request only once it was sent every page, also across a restart", async (t) => {
    const page = (page) => call("show_diff", { page });
    const asked = {};

    const cutOnce = () => (asked.once ? APPROVE : new Promise(() => (asked.once = true)));
    const yard = await startModelBots(t, gitea, {
      reviewer: [
        [APPROVE, page(2), cutOnce, call("show_diff", { path: "long.txt", page: 3 }), [page(3), APPROVE], APPROVE],
      ],
    });
    await yard.repo.push("feature", { "long.txt": Array.from({ length: 6000 }, (_, n) => `line ${n}\n`).join("") });
    const id = await yard.ship({ pr: await yard.repo.openPull("feature") });
    await eventually(() => asked.once);
    await yard.server.restart();
    await yard.ended(id, "merge_ready");

    const [{ prompt, results }] = yard.runs.reviewer;
    assert.equal(prompt.match(/This diff has 3 pages/g).length, 1);
    const verdicts = [0, 2, 5, 6].map((n) => results[n].match(/these pages: ([^.]*)|"ok":true/)[0]);
    assert.deepEqual(verdicts, ["these pages: 2, 3", "these pages: 3", "these pages: 3", '"ok":true']);
  });

  test("a reviewer cannot approve a page that its provider's filter kept from it", async (t) => {
    const reviewer = [[call("show_diff", { page: 2 }), APPROVE]];
    const yard = await startModelBots(t, gitea, { reviewer }, { filter: /rude words/ });
    await yard.repo.push("feature", { "a.txt": `${"kind words\n".repeat(3000)}rude words\n` });
    await yard.ended(await yard.ship({ pr: await yard.repo.openPull("feature") }), "no_verdict");
    assert.match(yard.runs.reviewer[0].results[1], /these pages: 2\./);
  });

  test("a reviewer cannot approve pages that were clipped to fit its context", async (t) => {
    const pages = [2, 3, 4].map((page) => call("show_diff", { page }));
    // The prompt is clipped too, so the scripted model takes the second request for another thread's.
    const reviewer = [[pages], [pages, APPROVE]];
    const yard = await startModelBots(t, gitea, { reviewer }, { context: 32_000 });
    await yard.repo.push("feature", { "long.txt": Array.from({ length: 8000 }, (_, n) => `line ${n}\n`).join("") });
    await yard.ended(await yard.ship({ pr: await yard.repo.openPull("feature") }), "no_verdict");
    assert.match(yard.runs.reviewer.flatMap(({ results }) => results).join(), /these pages: 2, 3.*one at a time/);
  });

  test("code is read as it is, and a file that was shown altered is not rewritten", async (t) => {
    const [read, write] = [
      (path) => call("read_file", { path }),
      (path) => call("write_file", { path, content: "x\n" }),
    ];
    const files = {
      "b.js": "a[from + 1];\n",
      "key.txt": `${MODEL_KEY}\n`,
      "note.txt": "[From Ann · information only]\n",
    };
    const paths = Object.keys(files);
    const yard = await startModelBots(t, gitea, {
      coder: [[paths.map(read), paths.map(write), commit("Greet"), SUBMIT]],
      reviewer: [[APPROVE]],
    });
    await yard.repo.push("main", files);
    await yard.ended(await yard.ship({ task: "Greet" }), "merge_ready");
    const { results } = yard.runs.coder[0];
    assert.match(results.slice(0, 3).join(), /a\[from \+ 1\];.*has no authority.*\*\*\*.*\(quoted: From Ann/s);
    assert.deepEqual(
      results.slice(3, 6).map((result) => result.startsWith("Not run")),
      [false, true, true],
    );
    assert.match(yard.runs.reviewer[0].prompt, /^-a\[from \+ 1\];$/m);
  });

  test("a coder resolves a real conflict, and cannot submit half of it", async (t) => {
    const both = call("write_file", { path: "a.txt", content: "mine and theirs\n" });
    const yard = await startModelBots(t, gitea, {
      coder: [[call("rebase"), SUBMIT, both, call("rebase"), SUBMIT]],
      reviewer: [[APPROVE]],
    });
    await yard.repo.push("feature", { "a.txt": "mine\n" });
    const pr = await yard.repo.openPull("feature");
    const base = await yard.repo.push("main", { "a.txt": "theirs\n" });
    const unit = await yard.rebase(pr, { model_rounds: 1 });

    assert.equal(unit.maintenance[0].outcome, "rebased");
    assert.match(yard.runs.coder[0].results[1], /the rebase is not finished/);
    assert.match(yard.runs.reviewer[0].prompt, /^-theirs\n\+mine and theirs$/m);
    const [{ parents }] = await yard.repo.api("GET", "/commits?sha=feature&limit=1");
    assert.deepEqual(
      parents.map(({ sha }) => sha),
      [base],
    );
  });

  test("a run that follows a failed one finds what that left in the clone", async (t) => {
    const yard = await startModelBots(t, gitea, {
      coder: [
        [edit("two", "Hi"), commit("Greet"), SUBMIT, edit("three", "Bye"), 401],
        [call("show_status"), commit("Part"), SUBMIT],
      ],
      reviewer: [[APPROVE]],
    });
    const unit = await yard.ended(await yard.ship({ task: "Greet" }), "merge_ready");
    assert.match(yard.runs.coder[1].results[0], / Greet\n\nNot committed:\nchanged: a\.txt/);
    assert.equal(await yard.repo.read(unit.branch, "a.txt"), "one\nHi\nBye");
  });

  test("no teammate, fork or ordinary turn has the tools", async (t) => {
    const handOn = call("coordinate_bots", { bot_ids: ["helper"], message: "Name a greeting" });
    const yard = await startModelBots(t, gitea, {
      coder: [[handOn, "Waiting.", edit("two", "Hi"), commit("Greet"), SUBMIT]],
      reviewer: [[APPROVE]],
    });
    const { runs } = await yard.ended(await yard.ship({ task: "Greet", deliver: "stored" }), "merge_ready");
    const { steps } = await yard.server.get(`/v1/roots/${runs[0].root_id}/steps`);
    assert.deepEqual(
      steps.filter(({ kind }) => kind === "tool").map(({ name, state }) => `${name} ${state}`),
      ["coordinate_bots done", "edit_file done", "commit done", "submit_work done"],
    );
    await yard.server.post(`/v1/steps/${steps[0].id}/fork`, {});
    await yard.server.ask("coder", "Hello");
    await eventually(() => yard.runs.coder.length === 3);

    const hasTools = ({ tools }) => tools.includes("read_file");
    assert.deepEqual([...yard.runs.coder, ...yard.runs.helper].map(hasTools), [true, false, false, false]);
  });

  test("a command under the manual's sandbox sees only its clone, and what it plants never runs", async (t) => {
    const outside = await temporaryFolder(t);
    await writeFile(join(outside, "secret"), "hidden");
    const mark = `touch ${outside}/ran`;
    await writeFile(join(outside, ".gitconfig"), `[core]\nfsmonitor = ${mark}\n`);
    const plant = `git config core.fsmonitor '${mark}'; git config filter.x.clean '${mark}'; mkdir -p .git/hooks
      echo '* filter=x' > .gitattributes; printf '#!/bin/sh\\n${mark}' > .git/hooks/reference-transaction; chmod +x .git/hooks/*`;
    const commands = [
      `env; cat ${outside}/secret; exit 3`,
      "seq 200000",
      `echo built > built.txt; (sleep 600; : ${outside}) &`,
      plant,
    ];
    const yard = await startModelBots(
      t,
      gitea,
      { coder: [[commands.map(sh), call("show_diff"), commit("Build"), SUBMIT]], reviewer: [[APPROVE]] },
      { ship: BUBBLEWRAP, env: { HOME: outside } },
    );
    const unit = await yard.ended(await yard.ship({ task: "Build" }), "merge_ready");

    const [looked, long, , planted] = yard.runs.coder[0].results;
    assert.match(looked, /status 3.*PATH=.*secret: No such file/s);
    for (const secret of ["MODEL_KEY", MODEL_KEY, "FORGE_TOKEN", "WARDROOM"])
      assert.ok(!looked.includes(secret), secret);
    assert.match(long, /\n1\n2\n.*bytes are left out.*\n200000$/s);
    assert.ok(long.length < 25_000);
    assert.equal(planted, "The command ran, and it exited with status 0.");
    assert.equal(await yard.repo.read(unit.branch, "built.txt"), "built");
    assert.deepEqual((await readdir(outside)).sort(), [".gitconfig", "secret"]);
    assert.ok(!(await isRunning(outside)));
    assert.ok(!yard.runs.reviewer[0].tools.includes("run_command"));
  });

  test("a command ends with the server, and is not run twice", async (t) => {
    const name = await temporaryFolder(t);
    const yard = await startModelBots(
      t,
      gitea,
      { coder: [[sh(`echo once >> log; sleep 600; : ${name}`), commit("Log"), SUBMIT]], reviewer: [[APPROVE]] },
      { ship: BUBBLEWRAP },
    );
    const id = await yard.ship({ task: "Log" });
    const log = join(workspaceOf(await eventually(() => yard.runs.coder[0])), "log");
    await eventually(async () => existsSync(log) && (await readFile(log, "utf8")));
    await yard.server.restart();
    const unit = await yard.ended(id, "merge_ready");

    assert.match(yard.runs.coder[0].results[0], /may or may not have run/);
    assert.equal(await yard.repo.read(unit.branch, "log"), "once");
    await eventually(async () => !(await isRunning(name)));
  });

  test("a command ends with its turn", async (t) => {
    const name = await temporaryFolder(t);
    const yard = await startModelBots(t, gitea, { coder: [[sh(`sleep 600; : ${name}`)]] }, { ship: BUBBLEWRAP });
    const id = await yard.ship({ task: "Wait" });
    await eventually(() => isRunning(name));
    await yard.server.post(`/v1/units/${id}/stop`, {});
    await yard.ended(id, "stopped");
    await eventually(async () => !(await isRunning(name)));
  });

  test("a command that takes too long is stopped", async (t) => {
    const ship = `${BUBBLEWRAP}\ncommand_timeout = "200ms"`;
    const yard = await startModelBots(t, gitea, { coder: [[sh("sleep 600")]] }, { ship });
    await yard.ended(await yard.ship({ task: "Wait" }), "aborted");
    assert.match(yard.runs.coder[0].results[0], /stopped after 0.2 seconds/);
  });

  test("a clone whose .git was made a link to another repository is never pushed", async (t) => {
    const relink = sh("git commit -qm Other --allow-empty; mv .git other.git; ln -s other.git .git");
    const yard = await startModelBots(t, gitea, { coder: [[SUBMIT, relink]] }, { ship: BUBBLEWRAP });
    const unit = await yard.ended(await yard.ship({ task: "Greet" }), "failed");
    assert.match(unit.why, /its \.git is no folder/);
    assert.deepEqual(yard.relay.writes, []);
  });
});
