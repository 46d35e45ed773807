// The systemd unit leaves coding agents what they need. `run` prepares the machine that this expects.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { CLAUDE_CODE, CODEX, inRepository } from "../coding-agents/bots.mjs";
import { startModel } from "../coding-agents/model.mjs";
import { eventually, OPERATOR, Server } from "../support.mjs";

const HOME = "/var/lib/wardroom";

/** A user's manager leaves the kernel's settings alone. As root's, it applies all of a unit's protections. */
async function startService(t) {
  const env = {
    SYSTEMD_UNIT_PATH: "/run/units",
    XDG_RUNTIME_DIR: "/run",
    XDG_CONFIG_HOME: "/var/lib",
    XDG_STATE_HOME: "/var/lib",
  };
  const args = ["--user", "--unit=wardroom.service", "--log-target=console"];
  const manager = spawn("/usr/lib/systemd/systemd", args, { env, stdio: "inherit" });
  t.after(() => manager.kill("SIGKILL"));
  const server = Object.assign(new Server(), { url: "http://127.0.0.1:7411" });
  await eventually(() => server.get("/readyz").catch(() => false));
  return server;
}

test("under the unit each example's agent runs a command, and so does examples/confine", async (t) => {
  const commands = {
    claude: `node -p process.getuid\\(\\) > claude.txt && confine ${HOME}/project sh -c 'echo $$ > confined.txt'`,
    codex: `id -un > codex.txt; touch ${HOME}/outside 2> refused.txt`,
  };
  const models = [];
  let config = "";
  for (const agent of [CLAUDE_CODE, CODEX]) {
    const model = await startModel(t, [agent.command(commands[agent.bot]), "Done."]);
    models.push(model);
    await mkdir(dirname(join(HOME, agent.settingsFile)), { recursive: true });
    await writeFile(join(HOME, agent.settingsFile), agent.settings(model.url));
    config += (await readFile(inRepository(agent.example), "utf8")).replace('"project"', `"${HOME}/project"`);
  }
  await mkdir(join(HOME, "project"));
  execFileSync("chown", ["-R", "wardroom:", HOME]);
  await writeFile("/etc/wardroom/wardroom.toml", config);
  await writeFile(
    "/etc/wardroom/secrets.env",
    `WARDROOM_ADMIN_TOKEN=${OPERATOR}\nANTHROPIC_API_KEY=sk-for-the-script\n`,
  );
  const server = await startService(t);
  // If a command could not write its file, what the models last heard says why.
  const heard = () =>
    JSON.stringify(models.map(({ requests }) => (requests.at(-1)?.input ?? requests.at(-1)?.messages)?.at(-1)));
  const written = (file) => readFile(join(HOME, "project", file), "utf8").then((text) => text.trim(), heard);

  const codex = await server.ended(await server.ask("codex", "Who are you?"));
  assert.equal(codex.result, "Done.", codex.outcome_detail);
  assert.equal(await written("codex.txt"), "wardroom");
  assert.match(await written("refused.txt"), /Read-only file system/);

  const root = await server.ask("claude", "Who are you?");
  await server.post(`/v1/cards/${(await server.nextCard()).id}`, { allow: true });
  assert.equal((await server.ended(root)).result, "Done.");
  assert.ok(Number(await written("claude.txt")) > 0);
  // It is the second process of a namespace of its own.
  assert.equal(await written("confined.txt"), "2");
});
