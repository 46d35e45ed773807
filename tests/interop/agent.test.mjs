// Qwen Code, a real ACP agent, started by the server against a scripted model.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { startModel } from "./agent-model.mjs";
import { GitHub } from "./forges/github.mjs";
import { Yard } from "./forges/yard.mjs";
import { Server } from "./support.mjs";

const QWEN = fileURLToPath(new URL("node_modules/@qwen-code/qwen-code/cli.js", import.meta.url));

const SETTINGS = {
  privacy: { usageStatisticsEnabled: false },
  telemetry: { enabled: false },
  general: { enableAutoUpdate: false },
  security: { auth: { selectedType: "openai" } },
};

/** The model gives `replies` in order. */
const scripted = (t, replies) => startModel(t, () => replies.shift() ?? "The script has run out.");

/** The settings and variables that make the agent the bot `coder`, with a home of its own. */
async function agent(model, level) {
  const home = await mkdtemp(join(tmpdir(), "qwen-"));
  await mkdir(join(home, ".qwen"));
  await writeFile(join(home, ".qwen/settings.json"), JSON.stringify(SETTINGS));
  const folder = join(home, "work");
  await mkdir(folder);
  const env = { OPENAI_BASE_URL: model.url, OPENAI_MODEL: "scripted", OPENAI_API_KEY: "sk-for-the-script" };
  const config = `
    [bots.coder]
    engine = "acp"
    command = ${JSON.stringify([process.execPath, QWEN, "--acp", "--allowed-tools", "mcp__wardroom"])}
    folder = ${JSON.stringify(folder)}
    env = ${JSON.stringify(Object.keys(env))}
    modes = { ask = "default", edits = "auto-edit", full = "yolo" }
    level = "${level}"
    instructions = "Answer like a ship's cook."
  `;
  return { config, env: { ...env, HOME: home }, folder, remove: () => rm(home, { recursive: true, force: true }) };
}

async function start(t, level, replies) {
  const model = await scripted(t, replies);
  const { config, env, folder, remove } = await agent(model, level);
  const server = await Server.start(t, `[bots.scout]${config}`, env);
  t.after(remove);
  return { server, folder, heard: () => JSON.stringify(model.requests.at(-1)) };
}

async function effects(server) {
  return (await server.get("/v1/effects")).effects.map(({ state }) => state);
}

test("it answers, and remembers its session through a SIGKILL of the server", async (t) => {
  const { server, heard } = await start(t, "full", ["Noted, and stowed.", "It was marlinspike."]);
  const first = await server.ended(await server.ask("coder", "The password is marlinspike."));
  assert.equal(first.result, "Noted, and stowed.", first.outcome_detail);
  assert.match(heard(), /like a ship's cook/);

  await server.restart();
  const second = await server.ended(await server.ask("coder", "What was the password?"));
  assert.equal(second.result, "It was marlinspike.", second.outcome_detail);
  assert.match(heard(), /The password is marlinspike.*Noted, and stowed.*What was the password/);
  assert.deepEqual(await effects(server), ["accepted", "accepted"]);
});

test("it hands work on through /v1/mcp, with no card even at ask", async (t) => {
  const handOn = { name: "mcp__wardroom__coordinate_bots", args: { bot_ids: ["scout"], message: "Count the casks" } };
  const { server, heard } = await start(t, "ask", [handOn, "I have asked.", "There are twelve."]);
  const root = await server.ask("coder", "How many casks?");
  const turn = await server.claim("scout");
  assert.equal(turn.brief, "Count the casks");
  await server.complete(turn, "Twelve casks in the hold.");
  assert.equal((await server.ended(root)).result, "There are twelve.");
  assert.match(heard(), /Twelve casks in the hold/);
});

test("at ask a command runs only once its card is allowed", async (t) => {
  const touch = (file) => ({ name: "run_shell_command", args: { command: `touch ${file}`, is_background: false } });
  const { server, folder } = await start(t, "ask", [touch("denied"), touch("allowed"), "One of two."]);
  const root = await server.ask("coder", "Make two files");
  for (const file of ["denied", "allowed"]) {
    const card = await server.nextCard();
    assert.deepEqual([card.kind, card.args.command], ["approval", `touch ${file}`]);
    assert.ok(!existsSync(join(folder, file)));
    await server.post(`/v1/cards/${card.id}`, { allow: file === "allowed" });
  }
  assert.equal((await server.ended(root)).result, "One of two.");
  assert.deepEqual([existsSync(join(folder, "denied")), existsSync(join(folder, "allowed"))], [false, true]);
  assert.deepEqual(await effects(server), ["accepted"]);
});

test("it codes a unit in that unit's clone, without the forge's token, and a model reviews it", async (t) => {
  const command = "env > env.txt && git add env.txt && git commit -m 'List the variables'";
  const submit = { name: "mcp__wardroom__submit_work", args: { title: "List the variables" } };
  const coding = await scripted(t, [{ name: "run_shell_command", args: { command, is_background: false } }, submit]);
  const reviewing = await scripted(t, [{ name: "submit_review", args: { verdict: "approve" } }]);
  const [forge, { config, env, remove }] = [new GitHub(), await agent(coding, "full")];
  const bots = `${config}
    [bots.reviewer]
    engine = "model"
    model = "main"
    [models.main]
    provider = "openai"
    base_url = "${reviewing.url}"
    model = "scripted"`;
  await forge.start();
  const yard = await Yard.start(t, forge, { bots, env });
  t.after(() => Promise.all([remove(), forge.stop()]));
  const { branch, workspaces } = await yard.ended(await yard.ship({ task: "List the variables" }), "merge_ready");
  const variables = await yard.repo.read(branch, "env.txt");
  assert.deepEqual([variables.includes("PATH="), variables.includes(forge.token), workspaces], [true, false, []]);
});
