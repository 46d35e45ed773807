// Codex as a bot, through its real ACP adapter and its own sandbox, against a scripted model.

import "./coding-agents/offline.mjs";
import assert from "node:assert/strict";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";
import { shipWith, testAsBot } from "./coding-agents/behaviour.mjs";
import { CODEX, isRunning, prepare, start } from "./coding-agents/bots.mjs";
import { git } from "./forges/git.mjs";
import { Server } from "./support.mjs";

const { command, newFile } = CODEX;
const COMMIT = [newFile("hello.txt", "Hello.\n"), command("git add -A && git commit -m Greet")];

testAsBot(CODEX);

test("it is told that its commands end with its turn, and one that it leaves running is uncertain", async (t) => {
  const replies = [];
  const { server, folder, ask, heard } = await start(t, CODEX, replies);
  const marker = join(folder, "left-running");
  replies.push(command(`node -e 'setInterval(() => {}, 1000)' ${marker}`, { yield_time_ms: 250 }), "It is running.");
  assert.equal((await server.ended(await ask("Run the tests"))).result, "It is running.");
  assert.match(heard(), /Whatever you leave running is killed when you end your turn/);
  assert.ok(!(await isRunning(marker)));
  const { effects } = await server.get("/v1/effects");
  assert.deepEqual([effects.length, effects[0].state], [1, "uncertain"]);
});

test("it commits in a unit's clone from within its sandbox, with no card", async (t) => {
  const read = await shipWith(t, CODEX, COMMIT);
  assert.match(await read("hello.txt"), /^Hello\./);
});

test("in its own folder, where a person also runs git, .git stays read-only", async (t) => {
  const { server, folder, ask, heard } = await start(t, CODEX, [...COMMIT, "I could not commit."]);
  await git(folder, "init");
  await server.ended(await ask("Greet"));
  assert.match(heard(), /index.lock.*Read-only file system/);
});

test("with no sign-in it says so, and it takes a key as its example describes", async (t) => {
  const settings = (url) => CODEX.settings(url).replace('model_provider = "scripted"', `openai_base_url = "${url}/v1"`);
  const { config, env, remove } = await prepare(t, { ...CODEX, settings }, ["Aboard."]);
  const key = { CODEX_API_KEY: "sk-for-the-script", DEFAULT_AUTH_REQUEST: '{"methodId": "api-key"}' };
  const inPlace = config.replace('"project"', '"."');
  const server = await Server.start(t, inPlace, { ...env, ...key });
  t.after(remove);
  const greet = async () => server.ended(await server.ask("codex", "Hello"));
  assert.match((await greet()).outcome_detail, /Sign it in as the server's user/);

  await writeFile(join(server.home, "wardroom.toml"), inPlace.replace("# env =", "env ="));
  await server.post("/v1/config/reload", {});
  const { result, outcome_detail } = await greet();
  assert.equal(result, "Aboard.", outcome_detail);
});
