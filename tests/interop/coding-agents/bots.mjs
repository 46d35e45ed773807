// Claude Code and Codex as the examples set them up, each with a home of its own that names a scripted model.

import { mkdir, mkdtemp, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { Server } from "../support.mjs";
import { startModel } from "./model.mjs";

export const inRepository = (path) => fileURLToPath(new URL(`../../../${path}`, import.meta.url));

export const CLAUDE_CODE = {
  bot: "claude",
  example: "examples/claude-code.toml",
  settingsFile: ".claude/settings.json",
  settings: (url) =>
    JSON.stringify({
      env: { ANTHROPIC_BASE_URL: url, CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1", DISABLE_AUTOUPDATER: "1" },
    }),
  wardroomTool: (name, args) => ({ name: `mcp__wardroom__${name}`, args }),
  command: (command, more) => ({ name: "Bash", args: { command, ...more } }),
  riskyCommand: (command) => ({ name: "Bash", args: { command } }),
  outcomeAfterDenial: "done",
  newFile: (file_path, content) => ({ name: "Write", args: { file_path, content } }),
};

/** Codex's models call every tool from a script. */
const scriptCalling = (tool, args) => ({ name: "exec", args: `text(await tools.${tool}(${JSON.stringify(args)}))` });

export const CODEX = {
  bot: "codex",
  example: "examples/codex.toml",
  settingsFile: ".codex/config.toml",
  settings: (url) => `
    model_provider = "scripted"
    check_for_update_on_startup = false
    analytics.enabled = false
    feedback.enabled = false
    features.plugins = false
    model_providers.scripted = { name = "Scripted", base_url = "${url}/v1", wire_api = "responses" }`,
  wardroomTool: (name, args) => scriptCalling(`mcp__wardroom__${name}`, args),
  command: (cmd, more) => scriptCalling("exec_command", { cmd, ...more }),
  riskyCommand: (cmd) =>
    scriptCalling("exec_command", { cmd, sandbox_permissions: "require_escalated", justification: "May I?" }),
  // Its only way to refuse a command also ends its turn.
  outcomeAfterDenial: "denied",
  newFile: (path, line) =>
    scriptCalling("apply_patch", `*** Begin Patch\n*** Add File: ${path}\n+${line}*** End Patch`),
};

/** The example's text and the server's variables. `remove` must wait until the server has ended. */
export async function prepare(t, agent, replies) {
  const model = await startModel(t, replies);
  const home = await mkdtemp(join(tmpdir(), "agent-home-"));
  await mkdir(dirname(join(home, agent.settingsFile)));
  await writeFile(join(home, agent.settingsFile), agent.settings(model.url));
  const programs = [dirname(process.env.NODE_CURRENT), inRepository("tests/interop/coding-agents/node_modules/.bin")];
  const env = { HOME: home, PATH: [...programs, process.env.PATH].join(":"), ANTHROPIC_API_KEY: "sk-for-the-script" };
  const config = await readFile(inRepository(agent.example), "utf8");
  return { model, config, env, remove: () => rm(home, { recursive: true, force: true }) };
}

/** A server with the agent's example, at another level if one is given, and the worker `scout`. */
export async function start(t, agent, replies, level) {
  const { model, config, env, remove } = await prepare(t, agent, replies);
  const atLevel = level ? config.replace(/^level = .*/m, `level = "${level}"`) : config;
  const withFolder = (home) => mkdir(join(home, "project")).then(() => `${atLevel}\n[bots.scout]`);
  const server = await Server.start(t, withFolder, env);
  t.after(remove);
  return {
    server,
    model,
    folder: join(server.home, "project"),
    ask: (text) => server.ask(agent.bot, text),
    heard: () => JSON.stringify(model.requests.at(-1)),
  };
}

/** Whether any process has `text` in its command line. */
export async function isRunning(text) {
  const ids = (await readdir("/proc")).filter((name) => /^\d+$/.test(name));
  const lines = await Promise.all(ids.map((id) => readFile(`/proc/${id}/cmdline`, "utf8").catch(() => "")));
  return lines.some((line) => line.includes(text));
}
