// The scenarios of MCP's conformance suite that apply to a client and a server that have only tools.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { mkdtemp, readdir, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { promisify } from "node:util";
import { startProxy } from "./mcp-reference/proxy.mjs";
import { inFolder, program } from "./mcp-reference/support.mjs";
import { bearer, Server } from "./support.mjs";

const [OLDER, NEWER] = ["2025-11-25", "2026-07-28"];

const CLIENT_SCENARIOS = [
  { name: "initialize", version: OLDER },
  { name: "tools_call", version: OLDER },
  { name: "sse-retry", version: OLDER },
  { name: "tools_call", version: NEWER },
  { name: "http-custom-headers", version: NEWER },
  { name: "http-invalid-tool-headers", version: NEWER },
  { name: "json-schema-ref-no-deref", version: NEWER },
  // These two would hold the older `initialize`, which Wardroom tries first, to the newer version's rules.
  { name: "request-metadata", version: NEWER, flag: "--decline-initialize" },
  { name: "http-standard-headers", version: NEWER, flag: "--decline-initialize" },
];

const SERVER_SCENARIOS = [
  { name: "server-initialize", version: OLDER },
  { name: "ping", version: OLDER },
  { name: "tools-list", version: OLDER },
  { name: "dns-rebinding-protection", version: OLDER },
  { name: "tools-list", version: NEWER },
  { name: "dns-rebinding-protection", version: NEWER },
  { name: "http-header-validation", version: NEWER },
  // Two checks need the suite's own tool `test_missing_capability`.
  { name: "server-stateless", version: NEWER, ignore: ({ id }) => /(undeclared|missing)-capability/.test(id) },
  { name: "caching", version: NEWER, ignore: ({ id }) => /prompts|resources/.test(id) },
];

/** Runs one scenario, and fails unless it has checks that passed and none that failed. */
async function assertPasses(t, { name, version, ignore }, ...args) {
  const folder = await mkdtemp(join(tmpdir(), "wardroom-conformance-"));
  t.after(() => rm(folder, { recursive: true, force: true }));
  const options = ["--scenario", name, "--spec-version", version, "--timeout", "120000", "--output-dir", folder];
  const [node, ...command] = program("conformance", ...args, ...options);
  const { stdout, stderr } = await promisify(execFile)(node, command).catch((failure) => failure);
  assert.doesNotMatch(stdout + stderr, /Client exited with code [1-9]/);
  const [results] = await readdir(folder);
  const checks = JSON.parse(await readFile(join(folder, results, "checks.json"), "utf8"));
  const failed = checks.filter((check) => ["FAILURE", "WARNING"].includes(check.status) && !ignore?.(check));
  assert.deepEqual(
    failed.map(({ id, errorMessage }) => `${id}: ${errorMessage}`),
    [],
  );
  assert.ok(
    checks.some(({ status }) => status === "SUCCESS"),
    stdout + stderr,
  );
}

for (const scenario of CLIENT_SCENARIOS) {
  const client = `"${process.execPath}" "${inFolder("client.mjs")}" ${scenario.flag ?? ""}`;
  test(`a bot's client passes ${scenario.name} of ${scenario.version}`, (t) =>
    assertPasses(t, scenario, "client", "--command", client));
}

test("/v1/mcp", async (t) => {
  const server = await Server.start(t, "[bots.writer]");
  // The suite cannot send a token.
  const headers = bearer(await server.token("runtime", "conformance"));
  const url = await startProxy(t, `${server.url}/v1/mcp`, { headers });
  for (const scenario of SERVER_SCENARIOS) {
    await t.test(`passes ${scenario.name} of ${scenario.version}`, (t) =>
      assertPasses(t, scenario, "server", "--url", url),
    );
  }
});
